package resilyaml

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/resilgen/resilgen/internal/settings"
)

// maxEntries bounds the instances, templates, keys and scopes, which take the most memory for their text.
const maxEntries = 50_000

// draft is the text that the documents and the environment give each key, layered but not yet
// read. Only the winning text is expanded and judged, as in Spring.
type draft struct {
	*problems
	sections [settings.NumSections]draftSection
	layer    int32 // counts the documents, and then the environment
	entries  int   // counts what maxEntries bounds
	found    bool
	// health has the values of the healthSwitches.
	health [len(healthSwitches)]*draftValue
}

type draftSection struct {
	templates, instances map[string]*draftEntry
	tags                 map[string]*draftValue
	order, enabled       *draftValue
}

type draftEntry struct {
	at          position
	values      map[string]*draftValue // by the Key of a setting or of an older key
	base        *draftValue            // that of baseConfig, once the values are built
	anySpelling bool
	// keys and scopes are nil until an instance's entry has them.
	keys, scopes map[string]*draftEntry
}

type draftValue struct {
	at    position
	texts []string // one, unless it is a list
	// indexes is set for a list given item by item, as "key[0]".
	indexes map[string]position
	err     error // what is wrong with the text, should it win
	layer   int32
	merged  bool
}

func (d *draft) addDocument(doc *document) {
	d.layer++
	afterRoot := false
	d.checkManifest(doc.root)
	d.checkOthers(doc.root, doc.from.format == propertiesFormat)
	for f := range doc.root.all {
		// A line of ours that is indented with odd spaces lands at the top, among the keys of others.
		afterRoot = isRoot(f) || afterRoot && hasOddIndent(f)
		if afterRoot && d.checkKey(f) {
			d.addRoot(f)
		}
	}
}

// givenUp reports whether a limit has been passed, after which reading on would only cost time.
func (d *draft) givenUp() bool { return d.full() || d.entries > maxEntries }

func oneOf(name string, keys ...string) bool {
	name = settings.Fold(name)
	return name != "" && slices.ContainsFunc(keys, func(key string) bool { return settings.Fold(key) == name })
}

// hasOddIndent reports whether a key starts with what looks like a space and is none to YAML.
func hasOddIndent(f field) bool {
	first, _ := utf8.DecodeRuneInString(f.name)
	return first > unicode.MaxASCII && unicode.IsSpace(first)
}

// checkKey refuses a key that is not where it seems to be, or that its mapping holds twice.
func (d *draft) checkKey(f field) bool {
	switch {
	case hasOddIndent(f):
		d.addf(f.position(), "%+q: the line is indented with something other than plain spaces; retype them", f.name)
	case f.repeats != 0:
		d.addf(f.position(), "%s: the key is already on line %d; join the two, or rename one", f.name+f.rest, f.repeats)
	default:
		return true
	}
	return false
}

// fieldsOf yields the keys under f, and reports f if it holds anything else. want names such keys.
func (d *draft) fieldsOf(f field, want string) iter.Seq[field] {
	return func(yield func(field) bool) {
		if d.checkHasFields(f, want) {
			f.all(func(inner field) bool { return !d.givenUp() && (!d.checkKey(inner) || yield(inner)) })
		}
	}
}

func (d *draft) checkHasFields(f field, want string) bool {
	switch {
	case f.hasFields():
		return true
	case f.isList() && len(f.value.content) > 0:
		d.addf(f.position(), "%s: want %s under it, not a list; remove the dashes", f.name, want)
	case f.isScalar() && !f.isEmpty():
		d.addf(f.position(), "%s: want %s under it, each followed by a colon and a space, not the value %q", f.name, want, f.text())
	}
	return false
}

func (d *draft) addRoot(root field) {
	d.found = d.found || root.isEmptyMapping() // "{}" says so on purpose.
	for f := range d.fieldsOf(root, "sections such as retry") {
		if p, ok := policyOf(f.name); ok {
			d.addSection(p, f)
		} else if !oneOf(f.name, settings.JVMSections...) {
			d.addf(f.position(), "%s: unknown section%s", f.name, sectionHint(f.name))
		}
	}
}

func policyOf(section string) (settings.Policy, bool) {
	i := slices.IndexFunc(settings.Sections(), func(p settings.Policy) bool { return oneOf(section, p.Section()) })
	return settings.Policy(max(i, 0)), i >= 0
}

func (d *draft) addSection(p settings.Policy, section field) {
	s := &d.sections[p]
	if s.instances == nil {
		*s = draftSection{templates: map[string]*draftEntry{}, instances: map[string]*draftEntry{}, tags: map[string]*draftValue{}}
	}
	for f := range d.fieldsOf(section, "instances or configs") {
		switch {
		case oneOf(f.name, p.InstancesKeys()...):
			d.addEntries(p, s.instances, f, ofInstance)
		case oneOf(f.name, settings.TemplatesKey):
			d.addEntries(p, s.templates, f, ofTemplate)
		case oneOf(f.name, settings.TagsKey):
			for tag := range d.fieldsOf(f, "labels and their values") {
				for tag.rest != "" {
					tag = tag.extend()
				}
				s.tags[tag.name] = d.set(s.tags[tag.name], tag, nil)
			}
		case isSwitch(p, f.name):
			s.enabled = d.set(s.enabled, f, nil)
		case oneOf(f.name, p.AspectOrderKey()):
			s.order = d.set(s.order, f, nil)
		case oneOf(f.name, settings.MetricsKey) && isMetricsSwitch(f):
		default:
			d.addf(f.position(), "%s: unknown key under %s%s", f.name, p.Section(), sectionKeyHint(p, f))
		}
	}
}

// isSwitch reports whether a key directly under the section turns all its instances on or off.
func isSwitch(p settings.Policy, key string) bool {
	return oneOf(key, settings.EnabledKey) && p.Lookup(key) != nil
}

// isMetricsSwitch tells Micrometer's switches from a misplaced instance that is called metrics.
func isMetricsSwitch(f field) bool {
	return !f.holds(func(inner field) bool { return !oneOf(inner.name, "enabled", "legacy") })
}

func (d *draft) addEntries(p settings.Policy, entries map[string]*draftEntry, group field, kind entryKind) {
	for f := range d.fieldsOf(group, "names") {
		if f = wholeName(p, f); kind == ofKey {
			f = withBrackets(f)
		}
		if f.isScalar() && !f.isEmpty() && fileSetting(p, f.name) != nil {
			d.addf(f.position(), "%s: a setting needs a name above it; put it under %s.<name>", f.name, group.name)
			continue
		}
		if kind <= ofTemplate && isGroupKey(f.name) && f.hasFields() && !holdsSettings(p, f) {
			d.addf(f.position(), "%s: it is no name; move it directly under %s", f.name, p.Section())
			continue
		}
		entry := entries[f.name]
		if entry == nil {
			if d.entries++; d.entries > maxEntries {
				d.addf(f.position(), "%s: there are more than the limit of %d instances, templates, keys and scopes", f.name, maxEntries)
				return
			}
			entry = &draftEntry{at: f.position(), values: map[string]*draftValue{}}
			entries[f.name] = entry
		}
		for value := range d.fieldsOf(f, "settings") {
			switch s := fileSetting(p, value.name); {
			case oneOf(value.name, settings.KeysKey, settings.ScopesKey):
				d.addOverrides(p, entry, value, kind)
			case isEmptyTags(value):
			case s == nil:
				d.addf(value.position(), "%s: %s", value.name, unknownSetting(p, value))
			case kind == ofKey && !s.VariesByKey():
				d.addf(value.position(), "%s: all the keys of an instance have one value for it; move it up to the instance", value.name)
			case !s.JVMOnly:
				entry.values[s.Key] = d.set(entry.values[s.Key], value, s)
			}
		}
	}
}

// isEmptyTags finds a "tags:" with nothing under it, which counts as not written even where tags do not belong.
func isEmptyTags(f field) bool {
	return oneOf(f.name, settings.TagsKey) && (f.isEmpty() || !f.isScalar() && len(f.fields()) == 0)
}

// wholeName takes an entry's name to the end of a dotted key, since names such as
// pkg.Interface.Method hold dots. A key that is given a value keeps its last step as the setting.
func wholeName(p settings.Policy, f field) field {
	for f.rest != "" && !strings.Contains(f.key.text, "["+f.name+"]") {
		next := f.nextStep()
		if next.rest == "" && !next.hasFields() && (!next.isEmpty() || fileSetting(p, next.name) != nil) ||
			isEmptyTags(next) || strings.HasPrefix(next.rest, "[") {
			break
		}
		f = f.extend()
	}
	return f
}

// fileSetting finds the row that reads a key of an entry, or returns nil.
func fileSetting(p settings.Policy, key string) *settings.Setting {
	if s := p.Lookup(key); s != nil && s.Place&settings.InFile != 0 {
		return s
	}
	if older := p.Older(key); older != nil {
		return older.Setting(p)
	}
	return nil
}

// set returns the value that a key has once f is laid over old, which may be nil, as may the result.
// s is nil for a key that is not a setting.
func (d *draft) set(old *draftValue, f field, s *settings.Setting) *draftValue {
	d.found = true
	value := d.valueOf(f, s)
	switch {
	case value == nil:
		return old
	case old == nil || old.layer < d.layer || old.merged && !value.merged:
		return value
	case old.indexes != nil && value.indexes != nil:
		for index, at := range value.indexes {
			if first, ok := old.indexes[index]; ok {
				d.addf(at, "%s[%s]: already set at %s; keep one of the two", f.name, index, first)
			}
			old.indexes[index] = at
		}
		old.texts = append(old.texts, value.texts...)
	case !value.merged && !slices.Equal(old.texts, value.texts):
		d.addf(value.at, "%s: already set at %s; keep one of the two", f.name, old.at)
	}
	return old
}

func (d *draft) valueOf(f field, s *settings.Setting) *draftValue {
	value := &draftValue{at: f.position(), layer: d.layer, merged: f.merged}
	if f.isScalar() {
		value.texts, value.err = []string{f.text()}, f.checkOctal()
		return value
	}
	if s == nil || !s.Type.NamesCode() {
		at := f.position()
		if items := f.fields(); len(items) > 0 {
			at = items[0].position()
		}
		d.addf(at, "%s: want one value on the key's own line%s", f.name, valueHint(f, s))
		return nil
	}
	if !f.isList() {
		value.indexes = map[string]position{}
	}
	for item := range f.all {
		if _, err := strconv.ParseUint(item.name, 10, 31); err != nil || !item.isScalar() {
			d.addf(item.position(), `%s: want a list of names, each on a line that starts with "- "`, f.name)
			return nil
		}
		value.texts = append(value.texts, item.text())
		if value.indexes != nil {
			value.indexes[item.name] = item.position()
		}
	}
	return value
}
