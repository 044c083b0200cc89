package resilyaml

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
)

// environment holds variables by name.
type environment map[string]string

func newEnvironment(variables []string) environment {
	env := environment{}
	for _, variable := range variables {
		if name, value, ok := strings.Cut(variable, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}

var underscores = strings.NewReplacer(".", "_", "[", "_", "]", "")

// variableFor finds the variable that holds a property, in the spellings that Spring tries.
func (e environment) variableFor(property string) (string, bool) {
	underscored := underscores.Replace(property)
	names := []string{property, underscored, strings.ReplaceAll(underscored, "-", ""), strings.ReplaceAll(underscored, "-", "_")}
	if strings.HasSuffix(property, "]") {
		names = append(names, names[2]+"_", names[3]+"_")
	}
	for _, name := range names {
		for _, variable := range []string{name, strings.ToUpper(name)} {
			if _, ok := e[variable]; ok {
				return variable, true
			}
		}
	}
	return "", false
}

// springJSON reads SPRING_APPLICATION_JSON as a document.
func (l *loader) springJSON() []*document {
	variable, _ := l.env.variableFor("spring.application.json")
	if strings.TrimSpace(l.env[variable]) == "" {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(l.env[variable]))
	decoder.UseNumber()
	var top map[string]any
	if err := decoder.Decode(&top); err != nil {
		l.addf(position{source: "$" + variable}, "want a JSON object: %w", err)
		return nil
	}
	return l.documentsOf(location{path: "$" + variable, inMemory: true}, jsonNode(top))
}

// jsonNode leaves out the keys that are null, which in Spring override nothing.
func jsonNode(value any) (n node) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		n.kind = mappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key] != nil {
				n.content = append(n.content, jsonNode(key), jsonNode(value[key]))
			}
		}
	case []any:
		n.kind = listNode
		for _, item := range value {
			n.content = append(n.content, jsonNode(item))
		}
	default:
		n.text = fmt.Sprint(value)
	}
	return n
}

// stray is a variable that looks like an override and is none. That is a mistake unless a placeholder reads it.
type stray struct{ variable, problem string }

// addEnvironment lays the overriding variables over the files. Other variables may start with one
// of our roots, as those of a Kubernetes service called resil do, so a variable is ours only if it
// goes on to a key of a section, or ends with one of that section's settings.
func (d *draft) addEnvironment(env environment) []stray {
	d.layer++
	var strays []stray
	names := declaredNames{}
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		if strings.TrimSpace(env[variable]) == "" {
			continue // A script or a container's manifest passes on an unset variable as an empty one.
		}
		root, rest := cutStep(variable)
		o := override{draft: d, names: names, variable: variable, text: env[variable]}
		if rest != "" && oneOf(root, settings.Roots...) {
			d.addRoot(o.field(root, rest)) // A container may be given the dotted name itself.
		} else if words := strings.FieldsFunc(variable, func(r rune) bool { return r == '_' }); len(words) > 2 && oneOf(words[0], settings.Roots...) {
			if err := o.apply(words[1:]); err != nil {
				strays = append(strays, stray{variable, err.Error()})
			}
		}
	}
	return strays
}

// override is one variable such as RESILIENCE4J_RETRY_INSTANCES_BILLING_MAXATTEMPTS.
type override struct {
	*draft
	names          declaredNames
	variable, text string
}

// field makes the variable look like a dotted key of a file.
func (o override) field(name, rest string) field {
	return field{name: name, rest: rest, source: "$" + o.variable,
		key: &node{text: name + rest}, value: &node{text: o.text}}
}

// apply takes the words after the root. An underscore may stand for a dot or for a dash.
func (o override) apply(words []string) error {
	for i := 1; i < len(words); i++ {
		section, key, rest := strings.Join(words[:i], ""), words[i], words[i+1:]
		p, known := policyOf(section)
		switch {
		case known && isGroupKey(key):
			return o.applyToEntry(p, key, rest)
		case known && oneOf(key, settings.TagsKey) && len(rest) > 0:
			name, err := o.names.find(p.Section()+".tags", maps.Keys(o.sections[p].tags), rest)
			if name == "" {
				name = strings.ToLower(strings.Join(rest, "_"))
			}
			if err == nil {
				o.addSection(p, o.field(section, ".tags["+name+"]"))
			}
			return err
		case known && (strings.HasSuffix(settings.Fold(o.variable), "aspectorder") || len(rest) == 0 && isSwitch(p, key)):
			o.addSection(p, o.field(section, "."+strings.Join(words[i:], "_")))
			return nil
		case !known && isGroupKey(key) && len(rest) > 1 && !oneOf(words[0], settings.JVMSections...):
			return fmt.Errorf("%s: unknown section%s", section, sectionHint(section))
		case known && endsWithSetting(p, words[i:]):
			return fmt.Errorf("want INSTANCES_<name> or CONFIGS_DEFAULT between %s and the setting", strings.Join(words[:i], "_"))
		}
	}
	return nil
}

func endsWithSetting(p settings.Policy, words []string) bool {
	for i := range words {
		if fileSetting(p, strings.Join(words[i:], "")) != nil {
			return true
		}
	}
	return false
}

// applyToEntry takes the words of a name, a setting and perhaps the index of a list's item.
func (o override) applyToEntry(p settings.Policy, group string, words []string) error {
	isTemplate, index := oneOf(group, settings.TemplatesKey), ""
	entries := func() map[string]*draftEntry {
		if isTemplate {
			return o.sections[p].templates
		}
		return o.sections[p].instances
	}
	if last := len(words) - 1; last > 1 && strings.Trim(words[last], "0123456789") == "" {
		words, index = words[:last], "["+words[last]+"]"
	}
	if len(words) < 2 {
		return fmt.Errorf("want a name and a setting after %s", group)
	}
	// The longest setting leaves the shortest name; a declared name wins over that.
	name, key, declared := "", "", false
	for i := 1; i < len(words) && !declared; i++ {
		s := fileSetting(p, strings.Join(words[i:], ""))
		if s == nil {
			continue
		}
		found, err := o.names.find(fmt.Sprint(p.Section(), isTemplate), maps.Keys(entries()), words[:i])
		if err != nil {
			return err
		}
		if found == "" && !isTemplate {
			path, err := o.overridePath(p, words[:i])
			if err != nil {
				return err
			}
			if path != "" {
				o.addSection(p, o.field(p.Section(), "."+group+path+"."+s.Key+index))
				return nil
			}
		}
		switch declared = found != ""; {
		case declared:
			name, key = found, s.Key
		case key == "" && isTemplate:
			name, key = strings.ToLower(strings.Join(words[:i], "-")), s.Key
		case key == "":
			name, key = settings.BareName(strings.Join(words[:i], "")), s.Key
		}
	}
	if key == "" {
		last := words[len(words)-1]
		return fmt.Errorf("%s: %s", last, unknownSetting(p, o.field(last, "")))
	}
	isNew := entries()[name] == nil
	o.addSection(p, o.field(p.Section(), "."+group+"["+name+"]."+key+index))
	if entry := entries()[name]; entry != nil && isNew && !isTemplate {
		entry.anySpelling = true
	}
	return nil
}

// declaredNames indexes each group's names by what a variable can say of them.
type declaredNames map[string]map[string][]string

// find returns the name in a group that words stand for, or "" if there is none.
func (d declaredNames) find(group string, names iter.Seq[string], words []string) (string, error) {
	if d[group] == nil {
		d[group] = map[string][]string{}
		for name := range names {
			bare := settings.BareName(name)
			d[group][bare] = append(d[group][bare], name)
		}
	}
	switch matches := d[group][settings.BareName(strings.Join(words, ""))]; len(matches) {
	case 0:
		return "", nil
	case 1:
		return matches[0], nil
	default:
		slices.Sort(matches)
		return "", fmt.Errorf("%s could mean any of %q; put a ${NAME} placeholder in the file instead", strings.Join(words, "_"), matches)
	}
}
