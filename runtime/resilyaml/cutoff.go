package resilyaml

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
)

// outline is which keys of a file have values, in the file's order. A list has one for each item,
// but what is in brackets is one value, since a cut in it is a syntax error.
type outline struct {
	// keys are hashes of their whole names and of their documents' conditions, so that one profile's
	// values do not stand in for another's.
	keys     []nameHash
	texts    []string // their values
	lastName string   // the last step of the last one's name
	// holders are the keys of its other lists and mappings. A value that has become one is not lost.
	holders []nameHash
	// endsEmpty is set if a key without a value comes last.
	endsEmpty bool
	documents int
	// cleared is set for "resilience4j: {}", which removes the settings on purpose.
	cleared bool
	// overrides is set if the last document has no condition, and repeats a key of an earlier one.
	overrides bool
}

func outlineOf(documents []*document) outline {
	o := outline{documents: len(documents)}
	starts, conditions := make([]int, len(documents)+1), make([]nameHash, len(documents))
	for i, doc := range documents {
		for f := range doc.root.all {
			o.cleared = o.cleared || isRoot(f) && f.isEmptyMapping()
		}
		first := len(o.holders)
		conditions[i] = conditionOf(doc)
		o.add(0, doc.root, "")
		for k := first; k < len(o.holders); k++ {
			o.holders[k] += conditions[i]
		}
		starts[i+1] = len(o.keys)
	}
	if last := len(documents) - 1; last > 0 && conditions[last] == 0 {
		earlier := slices.Sorted(slices.Values(o.keys[:starts[last]]))
		o.overrides = slices.ContainsFunc(o.keys[starts[last]:], func(key nameHash) bool {
			_, found := slices.BinarySearch(earlier, key)
			return found
		})
	}
	for i, condition := range conditions {
		for k := starts[i]; k < starts[i+1]; k++ {
			o.keys[k] += condition
		}
	}
	return o
}

// conditionOf hashes the profiles and the platform that a document is for. It is 0 if there are none.
func conditionOf(doc *document) (hash nameHash) {
	for _, key := range []string{"config.activate.on-profile", "config.activate.on-cloud-platform", "profiles"} {
		for _, item := range doc.spring.items(key) {
			if item.text() != "" {
				hash += nameHash(0).then(item.text())
			}
		}
	}
	return hash
}

func (o *outline) add(parent nameHash, f field, name string) {
	key := parent.then(settings.Fold(f.name))
	if o.endsEmpty = f.isEmpty(); o.endsEmpty {
		return
	}
	if f.isScalar() || f.rest == "" && f.value.bracketed && len(f.value.content) > 0 {
		o.keys, o.texts, o.lastName = append(o.keys, key), append(o.texts, f.text()), cmp.Or(name, "the document")
		return
	}
	if f.rest == "" && f.name != "" {
		o.holders = append(o.holders, key)
	}
	for inner := range f.all {
		if !f.isList() {
			name = inner.name
		}
		o.add(key, inner, name)
	}
}

func (o outline) lastKey() nameHash {
	if len(o.keys) == 0 {
		return 0
	}
	return o.keys[len(o.keys)-1]
}

// endsInComma reports whether the last value is a list that was to go on.
func (o outline) endsInComma() bool {
	return len(o.texts) > 0 && strings.HasSuffix(strings.TrimSpace(o.texts[len(o.texts)-1]), ",")
}

// losesEndOf reports whether o lacks keys that may have been at its end. A writer that dies loses
// the end of a file, so one that keeps the others in their order, down to the old last key, was edited.
func (o outline) losesEndOf(before outline) bool {
	lost := make(map[nameHash]int, len(before.keys))
	for _, key := range before.keys {
		lost[key]++
	}
	rest, inOrder := before.keys, true
	for _, key := range o.keys {
		if lost[key] > 0 {
			lost[key]--
			if inOrder {
				i := slices.Index(rest, key)
				rest, inOrder = rest[i+1:], i >= 0
			}
		}
	}
	for _, key := range o.holders {
		delete(lost, key)
	}
	return slices.ContainsFunc(before.keys, func(key nameHash) bool { return lost[key] > 0 }) && (!inOrder || lost[before.lastKey()] > 0)
}

// endsInValueOf reports whether o's last value is the start of the one that before has for that key,
// or a shorter list.
func (o outline) endsInValueOf(before outline) bool {
	for i, key := range slices.Backward(before.keys) {
		if key == o.lastKey() {
			old, text := before.texts[i], o.texts[len(o.texts)-1]
			return text != "" && old != text && (strings.HasPrefix(old, text) || strings.Count(text, ",") < strings.Count(old, ","))
		}
	}
	return false
}

var (
	lineOfContent = regexp.MustCompile(`(?m)^[ \t]*[^\s#]`)
	// openLine is a key, a list's item or a document that has only begun, perhaps with an anchor or a comment.
	openLine = regexp.MustCompile(`^(#?---|-|[^#]*:(\s+[|>][+-]?|\s+&\S+)?)(\s+#.*)?$`)
)

// cutLastLine splits off the last line that is not blank, without the spaces around it.
func cutLastLine(data []byte) (before, line []byte) {
	data = bytes.TrimSpace(data)
	start := bytes.LastIndexByte(data, '\n') + 1
	return data[:start], bytes.TrimSpace(data[start:])
}

// endsOpen reports whether the last line but for comments calls for another, as "key:" and "key=a,\" do.
func endsOpen(data []byte) bool {
	for len(data) > 0 {
		var line []byte
		if data, line = cutLastLine(data); openLine.Match(line) {
			return true
		} else if lineOfContent.Match(line) {
			return continues(string(line))
		}
	}
	return false
}

// blockSize divides the size of a file that was stopped by a full disk, or whose writer died with
// the rest in its buffer. It does that of one edited file in 4,096 too.
const blockSize = 4096

// endsAtBlock reports whether a file stops just where a block does, at a new key or in a new line.
func endsAtBlock(before, now fileState) bool {
	_, oldEnd := cutLastLine(before.data)
	_, newEnd := cutLastLine(now.data)
	return len(now.data) > 0 && len(now.data)%blockSize == 0 &&
		(now.outline.lastKey() != before.outline.lastKey() || !endsLine(now.data) && !bytes.Equal(oldEnd, newEnd))
}

func hasEndMarker(data []byte) bool { return bytes.HasSuffix(bytes.TrimSpace(data), []byte("\n...")) }

// hasInnerMarker reports whether "..." ends a document before the last, and so says nothing of the file.
func hasInnerMarker(data []byte) bool {
	data, _ = cutLastLine(data)
	return bytes.Contains(data, []byte("\n...\n")) || bytes.Contains(data, []byte("\n...\r\n"))
}

func endsLine(data []byte) bool { return bytes.HasSuffix(data, []byte("\n")) }

func signOfWriter(_, now fileState) string {
	if now.writing {
		return "it is still open for writing"
	}
	return ""
}

// signOfCut says why a file may be only a part of what its writer meant, and what to do if it is
// whole. It returns "" if there is no sign.
func signOfCut(before, now fileState) string {
	switch {
	case bytes.Equal(before.data, now.data):
		return ""
	case len(bytes.TrimSpace(now.data)) == 0 && len(bytes.TrimSpace(before.data)) > 0:
		return `it is empty; to remove its settings, write "resilience4j: {}"`
	case hasEndMarker(before.data) && !hasEndMarker(now.data):
		return `it no longer ends with the line "...", so it may be cut short; if it is whole, put that line back`
	case endsLine(before.data) && len(now.data) > 0 && !endsLine(now.data):
		return "it no longer ends with a line break, so it may be cut short; if it is whole, add one"
	case now.replaced || now.outline.cleared && now.outline.documents == 1 && !before.outline.cleared:
		return ""
	}
	markerTells := !hasInnerMarker(before.data) && !hasInnerMarker(now.data)
	switch sign := signOfLostLines(before, now); {
	case markerTells && hasEndMarker(now.data):
		return ""
	case sign != "" && markerTells:
		return sign + `, so it may be cut short; if that is meant, add "..." as its last line, or write a copy and rename that over it`
	case sign != "":
		return sign + ", so it may be cut short; if that is meant, write a copy and rename that over it"
	case endsInLine(before, now):
		return "it was rewritten in place and its last value is shorter, with no line break after it, so it may be cut short; if it is whole, add one"
	case endsAtBlock(before, now):
		return fmt.Sprintf("it was written in place and stops after exactly %d KiB, as on a full disk; if it is whole, add an empty line", len(now.data)>>10)
	}
	return ""
}

// signOfLostLines finds the signs that a file, which was not moved into place whole, was to go on.
func signOfLostLines(before, now fileState) string {
	rest, isStart := bytes.CutPrefix(before.data, now.data)
	if !endsLine(now.data) {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	switch {
	case now.outline.losesEndOf(before.outline):
		return fmt.Sprintf("it was rewritten in place and has lost values up to its end (%s)", before.outline.lastName)
	case isStart && lineOfContent.Match(rest):
		return "it was rewritten in place with only the start of what it held"
	case endsOpen(now.data) && !endsOpen(before.data),
		now.outline.endsInComma() && !before.outline.endsInComma(),
		!endsLine(now.data) && now.outline.endsEmpty && !before.outline.endsEmpty:
		return "it was written in place and stops before its last value"
	case now.outline.overrides && now.outline.documents > before.outline.documents && before.outline.documents > 0:
		return "it was rewritten in place and ends with a new document that overrides values but names no profile"
	}
	return ""
}

// endsInLine reports whether a file without a last line break stops short of where that line did.
func endsInLine(before, now fileState) bool {
	rest, isStart := bytes.CutPrefix(before.data, now.data)
	return !endsLine(now.data) && (isStart && lineOfContent.Match(rest) || now.outline.endsInValueOf(before.outline))
}
