package resilyaml

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// field is one step down a document. It hides the difference between "a.b: 1" and "a: {b: 1}":
// either is a field a that holds a field b.
type field struct {
	name string
	// rest is what a dotted key holds after name, such as ".b" or "[0]".
	rest       string
	source     string
	key, value *node // value belongs to the key's last step
	// merged marks what came through "<<", and so gives way to a key that is written out.
	merged bool
	// repeats is the line on which the same mapping already had this key, or 0.
	repeats int32
}

func (f field) position() position { return f.key.position(f.source) }

func (f field) isScalar() bool { return f.rest == "" && f.value.kind == scalarNode }

func (f field) isList() bool { return f.rest == "" && f.value.kind == listNode }

func (f field) hasFields() bool { return f.rest != "" || f.value.kind == mappingNode }

func (f field) isEmpty() bool { return f.isScalar() && f.text() == "" }

func (f field) isEmptyMapping() bool {
	return f.rest == "" && f.value.kind == mappingNode && len(f.value.content) == 0
}

// holds reports whether any of the fields in f passes a test.
func (f field) holds(test func(field) bool) bool {
	for inner := range f.all {
		if test(inner) {
			return true
		}
	}
	return false
}

// text is a scalar's value, with null as "".
func (f field) text() string {
	if f.value.tag == nullTag {
		return ""
	}
	return f.value.text
}

// checkOctal refuses a number such as 010, which YAML 1.1 and so Spring read as 8, and people as 10.
func (f field) checkOctal() error {
	if f.value.tag != intTag {
		return nil
	}
	digits := strings.ReplaceAll(strings.TrimLeft(f.value.text, "+-"), "_", "")
	if octal, err := strconv.ParseUint(digits, 8, 64); err == nil && digits[0] == '0' && octal > 7 {
		return fmt.Errorf("%s is octal to Spring, which reads it as %d; write %[2]d or %s, or quote it", f.value.text, octal, strings.TrimLeft(digits, "0"))
	}
	return nil
}

// all yields what f holds. The items of a list are named by their index.
func (f field) all(yield func(field) bool) {
	switch {
	case f.rest != "":
		yield(f.nextStep())
	case f.isList():
		for i := range f.value.content {
			item := &f.value.content[i]
			if !yield(field{name: strconv.Itoa(i), source: f.source, key: item, value: item, merged: f.merged}) {
				return
			}
		}
	default:
		f.allOfMapping(f.value, nil, yield)
	}
}

// fields collects all that f holds.
func (f field) fields() []field { return slices.Collect(f.all) }

// nextStep returns the one field that the rest of a dotted key makes.
func (f field) nextStep() field {
	f.name, f.rest = cutStep(strings.TrimLeft(f.rest, ".")) // To Spring, two dots are one.
	f.repeats = 0
	return f
}

// allOfMapping yields a mapping's own keys, and then those that it merges in and does not override.
// seen is nil for f's own mapping, and else has the keys that came before.
func (f field) allOfMapping(mapping *node, seen map[string]bool, yield func(field) bool) bool {
	var bases []*node
	for i := 0; i+1 < len(mapping.content); i += 2 {
		key, value := &mapping.content[i], &mapping.content[i+1]
		if key.tag == mergeTag {
			if merged, ok := mergedMappings(value); ok {
				bases = append(bases, merged...)
				continue
			}
		}
		child := field{source: f.source, key: key, value: value, merged: f.merged, repeats: key.repeats}
		if seen != nil {
			if seen[key.text] {
				continue
			}
			seen[key.text] = true
		}
		if child.name, child.rest = cutStep(key.text); !yield(child) {
			return false
		}
	}
	if seen == nil && bases != nil {
		seen = map[string]bool{}
		for i := 0; i < len(mapping.content); i += 2 {
			seen[mapping.content[i].text] = true
		}
	}
	f.merged = true
	for _, base := range bases {
		if !f.allOfMapping(base, seen, yield) {
			return false
		}
	}
	return true
}

// mergedMappings reads the value of "<<", which must be a mapping or a list of them.
func mergedMappings(value *node) (mappings []*node, ok bool) {
	if value.kind != listNode {
		return []*node{value}, value.kind == mappingNode
	}
	for i := range value.content {
		item := &value.content[i]
		if item.kind != mappingNode {
			return nil, false
		}
		mappings = append(mappings, item)
	}
	return mappings, true
}

// cutStep takes the first step off a dotted key. Brackets keep a step whole: "[a.b].c".
func cutStep(key string) (step, rest string) {
	if inner, ok := strings.CutPrefix(key, "["); ok {
		if step, rest, ok = strings.Cut(inner, "]"); ok {
			return step, rest
		}
		return key, ""
	}
	if i := strings.IndexAny(key, ".["); i >= 0 {
		return key[:i], key[i:]
	}
	return key, ""
}

// extend makes the next step of a dotted key part of f's name.
func (f field) extend() field {
	_, rest := cutStep(strings.TrimLeft(f.rest, "."))
	f.name += f.rest[:len(f.rest)-len(rest)]
	f.rest = rest
	return f
}
