package resilyaml

import (
	"strconv"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
)

// property is a tree of a document's values by their dotted names, in any spelling. It serves
// the keys that are not ours: Spring's own, and those that placeholders refer to.
type property struct {
	scalar   *field
	children map[string]*property
}

// add files the content of f under p, over what is there.
func (p *property) add(f field) {
	if f.isScalar() {
		p.scalar = &f
		return
	}
	if f.isList() {
		*p = property{}
	}
	for _, inner := range f.fields() {
		name := settings.Fold(inner.name)
		if p.children == nil {
			p.children = map[string]*property{}
		}
		if p.children[name] == nil {
			p.children[name] = &property{}
		}
		p.children[name].add(inner)
	}
}

// find returns the property with a dotted name, or nil.
func (p *property) find(name string) *property {
	for p != nil && name != "" {
		var step string
		step, name = cutStep(strings.TrimPrefix(name, "."))
		p = p.children[settings.Fold(step)]
	}
	return p
}

// items returns the property's one value, or the items of its list. p may be nil.
func (p *property) items() []*field {
	if p == nil {
		return nil
	}
	if p.scalar != nil {
		return []*field{p.scalar}
	}
	var items []*field
	for {
		item := p.children[strconv.Itoa(len(items))]
		if item == nil || item.scalar == nil {
			return items
		}
		items = append(items, item.scalar)
	}
}

// splitList splits text at its commas, dropping spaces and empty items.
func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
