package resilyaml

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
)

// outline is which keys of a file have values, in the file's order. A list has one for each item.
type outline struct {
	// keys are hashes of their whole names and of their documents' conditions, so that one profile's
	// values do not stand in for another's.
	keys     []nameHash
	texts    []string // their values
	lastName string   // the last step of the last one's name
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
	starts := make([]int, len(documents)+1)
	for i, doc := range documents {
		for f := range doc.root.all {
			o.cleared = o.cleared || isRoot(f) && f.isEmptyMapping()
			o.add(0, f, f.name)
		}
		starts[i+1] = len(o.keys)
	}
	if last := len(documents) - 1; last > 0 && conditionOf(documents[last]) == 0 {
		earlier := slices.Sorted(slices.Values(o.keys[:starts[last]]))
		o.overrides = slices.ContainsFunc(o.keys[starts[last]:], func(key nameHash) bool {
			_, found := slices.BinarySearch(earlier, key)
			return found
		})
	}
	for i, doc := range documents {
		condition := conditionOf(doc)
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
	if o.endsEmpty = f.isEmpty(); f.isScalar() {
		for i, text := range splitList(f.text()) {
			o.keys, o.texts, o.lastName = append(o.keys, key.then(strconv.Itoa(i))), append(o.texts, text), name
		}
		return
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

// losesEndOf reports whether o lacks keys that may have been at its end. A writer that dies loses
// the end of a file, so one that keeps the others in their order, down to the same last key, was edited.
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
	return slices.ContainsFunc(before.keys, func(key nameHash) bool { return lost[key] > 0 }) &&
		(!inOrder || lost[before.lastKey()] > 0 || o.lastKey() != before.lastKey())
}

// endsInValueOf reports whether o's last value is the start of the one that before has for that key.
func (o outline) endsInValueOf(before outline) bool {
	last := len(o.keys) - 1
	for i, key := range before.keys {
		if last >= 0 && key == o.keys[last] && before.texts[i] != o.texts[last] && strings.HasPrefix(before.texts[i], o.texts[last]) {
			return true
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

// endsAtBlock reports whether a file has a new end, just where a block does.
func endsAtBlock(before, now []byte) bool {
	_, oldEnd := cutLastLine(before)
	_, newEnd := cutLastLine(now)
	return len(now) > 0 && len(now)%blockSize == 0 && !bytes.Equal(oldEnd, newEnd)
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

// signOfCut says why a file may be only a part of what its writer meant, or returns "".
func signOfCut(before, now fileState) string {
	switch {
	case len(bytes.TrimSpace(now.data)) == 0 && len(bytes.TrimSpace(before.data)) > 0:
		return `it is empty; to remove its settings, write "resilience4j: {}"`
	case hasEndMarker(before.data) && !hasEndMarker(now.data):
		return `it no longer ends with the line "...", so it may be cut short; if it is whole, put that line back`
	case endsLine(before.data) && len(now.data) > 0 && !endsLine(now.data):
		return "it no longer ends with a line break, so it may be cut short; if it is whole, add one"
	case now.replaced || now.outline.cleared && now.outline.documents == 1 && !before.outline.cleared:
		return ""
	}
	switch sign := signInPlace(before, now); {
	case sign == "":
		return ""
	case hasInnerMarker(before.data) || hasInnerMarker(now.data):
		return sign + ", so it may be cut short; if that is meant, write a copy and rename that over it"
	case hasEndMarker(now.data):
		return ""
	default:
		return sign + `, so it may be cut short; if that is meant, add "..." as its last line, or write a copy and rename that over it`
	}
}

// signInPlace finds the signs that count only in a file that was not moved into place whole.
func signInPlace(before, now fileState) string {
	switch {
	case now.outline.losesEndOf(before.outline):
		return fmt.Sprintf("it was rewritten in place and has lost values up to its end (%s)", before.outline.lastName)
	case bytes.HasPrefix(before.data, now.data) && lineOfContent.Match(before.data[len(now.data):]):
		return "it was rewritten in place with only the start of what it held"
	case !endsLine(now.data) && now.outline.endsInValueOf(before.outline):
		return fmt.Sprintf("it was rewritten in place and stops in the value of %s, with no line break", now.outline.lastName)
	case endsOpen(now.data) && !endsOpen(before.data), !endsLine(now.data) && now.outline.endsEmpty && !before.outline.endsEmpty:
		return "it was written in place and stops before its last value"
	case now.outline.overrides && now.outline.documents > before.outline.documents && before.outline.documents > 0:
		return "it was rewritten in place and ends with a new document that overrides values but names no profile"
	case endsAtBlock(before.data, now.data):
		return fmt.Sprintf("it was written in place and stops after exactly %d KiB, as on a full disk", len(now.data)>>10)
	}
	return ""
}
