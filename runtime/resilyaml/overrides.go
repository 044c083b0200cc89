package resilyaml

import (
	"fmt"
	"maps"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
)

// maxOverrides bounds the sets of values of all instances together: one for each key, each scope, and
// each key in each scope.
const maxOverrides = 100_000

// entryKind says what an entry gives values to.
type entryKind uint8

const (
	ofInstance entryKind = iota
	ofTemplate
	ofScope
	ofKey
)

// addOverrides reads f, which is the keys or the scopes of an entry of the given kind.
func (d *draft) addOverrides(p settings.Policy, entry *draftEntry, f field, kind entryKind) {
	entries, inner := &entry.scopes, ofScope
	if oneOf(f.name, settings.KeysKey) {
		entries, inner = &entry.keys, ofKey
	}
	switch {
	case kind != ofInstance:
		d.addf(f.position(), "%s: only an instance has them; move them directly under %s.<name>", f.name, p.InstancesKeys()[0])
	case inner == ofKey && !p.Keyable():
		d.addf(f.position(), "%s: a %s has no instance for each key, so this applies to no call; remove it", f.name, p)
	default:
		if *entries == nil {
			*entries = map[string]*draftEntry{}
		}
		d.addEntries(p, *entries, f, inner)
		if unnamed := entry.scopes[""]; unnamed != nil {
			d.addf(unnamed.at, "%s: a scope needs a name; values for calls outside any scope go on the instance", f.name)
			delete(entry.scopes, "")
		}
	}
}

// withBrackets takes a key such as the address "[::1]:443" as it is written, since its brackets are
// not Spring's.
func withBrackets(f field) field {
	if whole := "[" + f.name + "]" + f.rest; strings.HasPrefix(f.rest, ":") && f.key.text == whole {
		f.name, f.rest = whole, ""
	}
	return f
}

// overridePath reads the words of a variable that stand between INSTANCES and the setting as a
// declared instance, KEYS or SCOPES, and a name. It returns them as steps of a dotted key, or "".
func (o override) overridePath(p settings.Policy, words []string) (string, error) {
	instances := o.sections[p].instances
	for i := 1; i < len(words)-1; i++ {
		if !oneOf(words[i], settings.KeysKey, settings.ScopesKey) {
			continue
		}
		instance, err := o.names.find(p.Section()+".owners", maps.Keys(instances), words[:i])
		if instance == "" {
			if err != nil {
				return "", err
			}
			continue
		}
		group, declared := strings.ToLower(words[i]), instances[instance].scopes
		if group == settings.KeysKey {
			declared = instances[instance].keys
		}
		// Keys and scopes are matched exactly, and a variable cannot spell case or punctuation.
		name, err := o.names.find(fmt.Sprint(p.Section(), group, " of ", instance), maps.Keys(declared), words[i+1:])
		if name == "" && err == nil {
			err = fmt.Errorf("the %s of %q have no %s; a variable cannot spell one, so list it in a file first", group, instance, strings.Join(words[i+1:], "_"))
		}
		return "[" + instance + "]." + group + "[" + name + "]", err
	}
	return "", nil
}

// checkOverrides reports the conflicts that the values of an instance's keys and scopes bring about.
func (b *builder) checkOverrides(p settings.Policy, name string, values settings.Values, at position) {
	entry := b.cfg.Section(p).Instances[name]
	if b.overrides > maxOverrides {
		return
	}
	if b.overrides += (len(entry.Keys)+1)*(len(entry.Scopes)+1) - 1; b.overrides > maxOverrides {
		b.addf(at, "%s: %d keys and %d scopes take the configuration past the limit of %d combinations", name, len(entry.Keys), len(entry.Scopes), maxOverrides)
		return
	}
	for o := range b.cfg.Overrides(p, name, values) {
		if conflicts := settings.CheckFile(p, o.Values); len(conflicts) > 0 {
			b.add(at, fmt.Errorf("%w (for %s)", conflicts[0], o))
			return
		}
	}
}
