package resilyaml

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// The limits on one load, over all its files. Most of its memory goes to the YAML library's nodes.
const (
	// maxSize and maxValues count an alias or a placeholder as what it stands for. A value of two
	// bytes takes hundreds to parse. 10,000 breakers with every setting written are under both.
	maxSize   = 32 << 20
	maxValues = 400_000

	maxText      = 1 << 20 // of one key or value
	maxDepth     = 100
	maxDocuments = 20_000
	maxImports   = 1_000
	// maxPaths bounds the files looked for: each import stands for some in each format and profile.
	maxPaths = 20_000
)

var (
	errTooLarge      = fmt.Errorf("the files are larger than the limit of %d MiB", maxSize>>20)
	errTooManyValues = fmt.Errorf("there are more keys, list items, anchors and comments than the limit of %d", maxValues)
	errTooLong       = fmt.Errorf("a key or a value is longer than the limit of %d MiB", maxText>>20)
	errTooDeep       = fmt.Errorf("keys are nested deeper than the limit of %d levels", maxDepth)
)

// amount is an amount of text.
type amount struct{ size, values int }

// amountOf measures a key or a value. Its commas may make it a list.
func amountOf(text string) amount { return amount{len(text), strings.Count(text, ",")} }

// add adds more to a, and fails if that takes it past a limit.
func (a *amount) add(more amount) error {
	a.size, a.values = a.size+more.size, a.values+more.values
	switch {
	case a.size > maxSize:
		return errTooLarge
	case a.values > maxValues:
		return errTooManyValues
	}
	return nil
}

// countDocument reports whether there is room for one more document.
func (l *loader) countDocument(from location) bool {
	if l.documents++; l.documents > maxDocuments {
		l.stop(position{source: from.path}, fmt.Errorf("there are more documents than the limit of %d", maxDocuments))
	}
	return !l.stopped
}

// countProperties counts, without parsing, the lines and the items of lists.
func countProperties(data []byte) int {
	count, starts := bytes.Count(data, []byte(",")), true
	for _, c := range data {
		ends := c == '\n' || c == '\r'
		if starts && !ends && c != '#' {
			count++
		}
		starts = ends
	}
	return count
}

// commentPerValue is how many bytes of a comment cost the YAML library as much memory as a value.
const commentPerValue = 64

// countYAML counts, without parsing, the marks that can start what the library keeps in memory: a
// key's value, a list's item, an anchor or a paragraph of comments. Those in comments and quotes count too.
func countYAML(data []byte) (count int) {
	var (
		brackets    []byte // those that are open
		counted     bool   // set if the next colon belongs to a key that its "{" or "," has counted
		inParagraph bool   // set from a "#" to the next line that is no comment
		lineStarts  = true
		previous    byte
	)
	for i, c := range data {
		var next byte
		if i+1 < len(data) {
			next = data[i+1]
		}
		if lineStarts && c != ' ' && c != '\t' && (c != '\n' || previous != '\r') {
			inParagraph, lineStarts = inParagraph && c == '#', false
		}
		if inParagraph && i%commentPerValue == 0 {
			count++
		}
		spaced := next <= ' ' || next >= utf8.RuneSelf
		switch {
		case c == '\n' || c == '\r':
			lineStarts = true
		case c == '#' && !inParagraph:
			count, inParagraph = count+1, true
		case c == '{' && previous == '$':
			brackets = append(brackets, '$')
		case c == '{' || c == '[':
			brackets = append(brackets, c)
			fallthrough
		case c == ',':
			count, counted = count+1, bytes.HasSuffix(brackets, []byte("{"))
		case c == '}' || c == ']':
			brackets, counted = brackets[:max(len(brackets)-1, 0)], false
		case c == ':' && counted:
			counted = false
		case c == ':' && strings.IndexByte(`"']}`, previous) >= 0, (c == ':' || c == '-' || c == '?') && spaced, c == '&' && !spaced:
			count++
		}
		previous = c
	}
	return count
}

// longTagPrefix is a directive whose text the library would copy into every value that has the tag.
var longTagPrefix = regexp.MustCompile(`%TAG[ \t]+!\S*[ \t]+\S{64}`)

// checkShape finds the first node under n that is too long or too deep, so that later passes need not care.
func checkShape(n *node, depth int) (culprit *node, err error) {
	switch {
	case depth > maxDepth:
		return n, errTooDeep
	case len(n.text) > maxText:
		return n, errTooLong
	}
	for i := range n.content {
		levels := 1
		if n.kind == mappingNode {
			key := n.content[i&^1].text
			levels += strings.Count(key, ".") + strings.Count(key, "[")
		}
		if culprit, err := checkShape(&n.content[i], depth+levels); err != nil {
			return culprit, err
		}
	}
	return nil, nil
}
