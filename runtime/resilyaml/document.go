package resilyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"gopkg.in/yaml.v3"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/yamlsyntax"
)

// document is one document of a source.
type document struct {
	from location
	root field
	// spring holds the properties under the key spring, which decide what applies.
	spring propertyTable
}

// node is a key or a value, in a third of the memory that the YAML library's takes. An alias is a
// copy of its anchor's node, with which it shares the content.
type node struct {
	text         string // a scalar's
	content      []node // a list's items, or a mapping's keys and values in turn
	line, column int32
	repeats      int32 // for a key, the line on which its mapping already had it, or 0
	kind         nodeKind
	tag          nodeTag
	anchored     bool
	bracketed    bool // set for a list or a mapping in brackets
}

type nodeKind uint8

const (
	scalarNode nodeKind = iota
	listNode
	mappingNode
)

// nodeTag is what YAML takes a scalar for, where that matters.
type nodeTag uint8

const (
	nullTag nodeTag = iota + 1
	intTag
	mergeTag
)

var (
	nodeKinds = map[yaml.Kind]nodeKind{yaml.SequenceNode: listNode, yaml.MappingNode: mappingNode}
	nodeTags  = map[string]nodeTag{"!!null": nullTag, "!!int": intTag, "!!merge": mergeTag}
)

func (n *node) position(source string) position { return position{source, n.line, n.column} }

// parse splits a file into its documents, leaving out the empty ones.
func (l *loader) parse(from location, data []byte) []*document {
	count := countYAML
	switch from.format {
	case xmlFormat:
		l.checkXML(from, data)
		return nil
	case propertiesFormat:
		count = countProperties
	default:
	}
	values := count(data)
	if err := l.total.add(amount{values: values}); err != nil {
		l.stop(position{source: from.path}, err)
		return nil
	}
	if from.format == propertiesFormat {
		return l.documentsOf(from, l.parseProperties(from, data, values)...)
	}
	return l.documentsOf(from, l.parseYAML(from, data)...)
}

// parseYAML returns the top node of each document.
func (l *loader) parseYAML(from location, data []byte) (tops []node) {
	if longTagPrefix.Match(data) {
		l.addf(position{source: from.path}, "a %%TAG directive's prefix is longer than the limit of 63 characters")
		return nil
	}
	c := converter{total: &l.total, anchors: map[*yaml.Node]anchor{}}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var parsed yaml.Node
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			return tops
		} else if err != nil {
			l.add(position{source: from.path}, yamlsyntax.Explain(from.path, data, err))
			return nil
		}
		if !l.countDocument(from) {
			return nil
		}
		top, _, err := c.convert(parsed.Content[0])
		if err != nil {
			l.stop(top.position(from.path), err)
			return nil
		}
		tops = append(tops, top)
	}
}

// converter makes nodes of the library's. It counts each alias as its anchor's text, so later passes
// may follow aliases freely.
type converter struct {
	total   *amount
	anchors map[*yaml.Node]anchor // those that have ended
}

type anchor struct {
	node    node
	written amount // with its own aliases written out
}

// convert returns the node for from, or with an error the alias that caused it. It takes from apart
// as it goes, so that the two trees are never whole at once.
func (c *converter) convert(from *yaml.Node) (n node, written amount, err error) {
	if from.Kind == yaml.AliasNode {
		a, ended := c.anchors[from.Alias]
		a.node.line, a.node.column = int32(from.Line), int32(from.Column)
		if !ended {
			err = fmt.Errorf("the alias *%s stands inside its own anchor", from.Value)
		} else if err = c.total.add(a.written); err != nil {
			err = fmt.Errorf("with aliases written out, %w", err)
		}
		return a.node, a.written, err
	}
	n = node{text: from.Value, content: make([]node, len(from.Content)), line: int32(from.Line), column: int32(from.Column),
		kind: nodeKinds[from.Kind], tag: nodeTags[from.Tag], anchored: from.Anchor != "", bracketed: from.Style&yaml.FlowStyle != 0}
	written = amountOf(n.text)
	for i, child := range from.Content {
		var inner amount
		if n.content[i], inner, err = c.convert(child); err != nil {
			return n.content[i], written, err
		}
		if n.kind == listNode || i%2 == 1 {
			inner.values++
		}
		from.Content[i], written = nil, amount{written.size + inner.size, written.values + inner.values}
	}
	if n.anchored {
		c.anchors[from] = anchor{n, written}
	}
	return n, written, nil
}

// markRepeats finds the keys under n that their mappings have twice.
func markRepeats(n *node) {
	if n.kind == mappingNode {
		lines := make(map[string]int32, len(n.content)/2)
		for i := 0; i < len(n.content); i += 2 {
			if key := &n.content[i]; lines[key.text] == 0 {
				lines[key.text] = key.line
			} else {
				key.repeats = lines[key.text]
			}
		}
	}
	for i := range n.content {
		markRepeats(&n.content[i])
	}
}

// documentsOf makes a source's documents from their top nodes, if these are within the limits.
func (l *loader) documentsOf(from location, tops ...node) (documents []*document) {
	for i := range tops {
		top := &tops[i]
		if culprit, err := checkShape(top, 0); err != nil {
			l.addf(culprit.position(from.path), "%w", err)
			return nil
		}
		if from.format == yamlFormat {
			markRepeats(top)
		}
		root := field{source: from.path, key: top, value: top}
		if root.isEmpty() {
			continue
		}
		if !root.hasFields() {
			l.addf(root.position(), "want YAML keys such as %q, each followed by a colon and a space, or a file whose name ends with .properties", settings.Roots[0])
			continue
		}
		doc := &document{from: from, root: root}
		for f := range root.all {
			if settings.Fold(f.name) == "spring" {
				doc.spring.add(0, f)
			}
		}
		documents = append(documents, doc)
	}
	return documents
}
