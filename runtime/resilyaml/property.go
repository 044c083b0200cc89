package resilyaml

import (
	"hash/maphash"
	"strconv"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
)

// nameHash stands for a whole dotted name, so that a deep key takes no more memory than a short one.
// That of the empty name is 0.
type nameHash uint64

var hashSeed = maphash.MakeSeed()

// then returns the hash of the name with one more step.
func (h nameHash) then(step string) nameHash {
	type name struct {
		start nameHash
		step  string
	}
	return nameHash(maphash.Comparable(hashSeed, name{h, step}))
}

// propertyTable holds values by their dotted names. It serves the keys that are not ours: Spring's
// own, and those that placeholders refer to.
type propertyTable struct {
	exact  bool // set if names must be spelt as in the document
	values map[nameHash]property
	// lists has the count at which each list began. It replaces what was under its name until then.
	lists map[nameHash]int
	count int // of the values added
}

type property struct {
	source     string
	key, value *node
	number     int // the table's count before it
}

func (t *propertyTable) step(h nameHash, step string) nameHash {
	if !t.exact {
		step = settings.Fold(step)
	}
	return h.then(step)
}

// add files the content of f under a name, over what is there.
func (t *propertyTable) add(name nameHash, f field) {
	for f.rest != "" {
		f = f.nextStep()
		name = t.step(name, f.name)
	}
	switch {
	case f.isScalar():
		if t.values == nil {
			t.values = map[nameHash]property{}
		}
		t.values[name] = property{f.source, f.key, f.value, t.count}
		t.count++
		return
	case f.isList():
		if t.lists == nil {
			t.lists = map[nameHash]int{}
		}
		t.lists[name] = t.count
	}
	for inner := range f.all {
		t.add(t.step(name, inner.name), inner)
	}
}

// locate returns the hash of a dotted name, and the count from which values under it still hold.
func (t *propertyTable) locate(name string) (h nameHash, since int) {
	for name != "" {
		var step string
		step, name = cutStep(strings.TrimPrefix(name, "."))
		h = t.step(h, step)
		since = max(since, t.lists[h])
	}
	return h, since
}

func (t *propertyTable) at(h nameHash, since int) *field {
	if p, ok := t.values[h]; ok && p.number >= since {
		return &field{source: p.source, key: p.key, value: p.value}
	}
	return nil
}

// value returns a property's one value, or nil.
func (t *propertyTable) value(name string) *field { return t.at(t.locate(name)) }

// items returns a property's one value, or the items of its list.
func (t *propertyTable) items(name string) (items []*field) {
	h, since := t.locate(name)
	if whole := t.at(h, since); whole != nil {
		return []*field{whole}
	}
	for {
		item := t.at(h.then(strconv.Itoa(len(items))), since)
		if item == nil {
			return items
		}
		items = append(items, item)
	}
}

// has reports whether a property has a value or a list, even an empty one.
func (t *propertyTable) has(name string) bool {
	h, _ := t.locate(name)
	_, isList := t.lists[h]
	return isList || t.items(name) != nil
}

// propertyIndex finds a property of some documents as Spring's placeholders do. A name in Spring's
// canonical form, such as max-tries, finds every spelling. One with a capital or an underscore finds
// only its own, so "tries: ${TRIES:3}" does not refer to itself.
type propertyIndex struct {
	roots []field
	parts map[partKind]*indexPart
}

// partKind divides an index into parts that are made only when needed. Every load asks for a few of
// Spring's own properties, and hardly any asks for ours, which are the most.
type partKind struct {
	exact bool
	owner owner
}

type owner struct{ spring, us bool }

func ownerOf(firstStep string) owner {
	return owner{oneOf(firstStep, "spring", "management"), oneOf(firstStep, settings.Roots...)}
}

type indexPart struct {
	propertyTable
	roots int // how many of the index's it holds
}

func (x *propertyIndex) add(root field) { x.roots = append(x.roots, root) }

// tableFor returns the table in which to look for a name.
func (x *propertyIndex) tableFor(name string) *propertyTable {
	return x.table(name, name != strings.ToLower(name) || strings.Contains(name, "_"))
}

func (x *propertyIndex) table(name string, exact bool) *propertyTable {
	first, _ := cutStep(strings.TrimPrefix(name, "."))
	kind := partKind{exact, ownerOf(first)}
	if x.parts == nil {
		x.parts = map[partKind]*indexPart{}
	}
	part := x.parts[kind]
	if part == nil {
		part = &indexPart{propertyTable: propertyTable{exact: exact}}
		x.parts[kind] = part
	}
	for ; part.roots < len(x.roots); part.roots++ {
		for f := range x.roots[part.roots].all {
			if ownerOf(f.name) == kind.owner {
				part.add(part.step(0, f.name), f)
			}
		}
	}
	return &part.propertyTable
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
