package resilyaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxSubstituted bounds the text that placeholders read in one load, and so its time. Each counts as
// placeholderSize bytes beside its text.
const (
	maxSubstituted  = 64 << 20
	placeholderSize = 32
)

// placeholders replaces ${NAME} and ${NAME:default} from the environment, and then from the documents.
type placeholders struct {
	env  environment
	json propertyIndex // SPRING_APPLICATION_JSON, which wins over the other variables
	all  propertyIndex // the documents' values
	// fill reads a value that was left unread.
	fill  func(*node) error
	used  map[string]bool // the variables that were read
	spent int
	// These are the whole load's.
	total    *amount
	warnings *warnings
}

// use replaces the documents, which come weakest first.
func (p *placeholders) use(documents []*document) {
	p.all = propertyIndex{}
	for _, doc := range documents {
		p.all.add(doc.root)
	}
}

func (p *placeholders) expand(text string) (string, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	text, err := p.expandWithin(text, nil, 0)
	if err != nil {
		return "", err
	}
	if err := p.total.add(amountOf(text)); err != nil {
		return "", fmt.Errorf("with placeholders filled in, %w", err)
	}
	return text, nil
}

// expandWithin expands text that is part of the values of the names in open.
func (p *placeholders) expandWithin(text string, open []string, depth int) (string, error) {
	if p.spent > maxSubstituted-placeholderSize-len(text) {
		return "", fmt.Errorf("placeholders expand to more than the limit of %d MiB", maxSubstituted>>20)
	}
	p.spent += placeholderSize + len(text)
	if depth > maxDepth {
		return "", fmt.Errorf("placeholders are nested deeper than the limit of %d levels", maxDepth)
	}
	var out strings.Builder
	for {
		before, inside, found := strings.Cut(text, "${")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		end := indexOutsideBraces(inside, '}')
		if end < 0 {
			return "", fmt.Errorf("%.200q lacks its closing brace", "${"+inside)
		}
		value, err := p.substitute(inside[:end], open, depth+1)
		if err != nil {
			return "", err
		}
		if out.Len()+len(value) > maxText {
			return "", fmt.Errorf("with placeholders filled in, %w", errTooLong)
		}
		out.WriteString(value)
		text = inside[end+1:]
	}
}

// substitute gives the value of one placeholder, from what stands between its braces.
func (p *placeholders) substitute(inside string, open []string, depth int) (string, error) {
	name, colon := inside, indexOutsideBraces(inside, ':')
	if colon >= 0 {
		name = inside[:colon]
	}
	name, err := p.expandWithin(name, open, depth)
	if err != nil {
		return "", err
	}
	name = strings.TrimSpace(name)
	if slices.Contains(open, name) {
		return "", fmt.Errorf("${%.200s} refers to itself", name)
	}
	found := p.lookup(name)
	if found == nil {
		switch similar := p.all.table(name, false).value(name); {
		case colon < 0: // Spring would not start, so another spelling contradicts nothing.
			found = similar
		case similar != nil && !similar.isEmpty() && similar.text() != inside[colon+1:] && !strings.Contains(similar.text(), "${"+name):
			found = similar
			p.warnings.warn(warning{"a placeholder reads a key that is spelt differently, where Spring would take its default; write the name in lower case with dashes",
				"placeholder", name, similar.position()})
		}
	}
	if found != nil {
		if err := cmp.Or(p.fill(found.value), found.checkOctal(), checkReadable(found.text())); err != nil {
			return "", fmt.Errorf("${%.200s}: %w", name, err)
		}
		return p.expandWithin(found.text(), append(open, name), depth)
	}
	if colon < 0 {
		return "", fmt.Errorf("${%.200s} is neither in the environment nor in the file; set it, or give a default as in ${%.200[1]s:value}", name)
	}
	return p.expandWithin(inside[colon+1:], open, depth)
}

// lookup returns the strongest value of a property, or nil.
func (p *placeholders) lookup(name string) *field {
	if found := p.outside(name); found != nil {
		return found
	}
	return p.all.tableFor(name).value(name)
}

// outside returns the value that the environment gives a property, or nil.
func (p *placeholders) outside(name string) *field {
	if found := p.json.tableFor(name).value(name); found != nil {
		return found
	}
	variable, ok := p.env.variableFor(name)
	if !ok {
		return nil
	}
	p.used[variable] = true
	return new(override{variable: variable, text: p.env[variable]}.field(name, ""))
}

// outsideList is outside for a list, which may be given item by item, as SPRING_PROFILES_ACTIVE_0.
func (p *placeholders) outsideList(name string) (items []*field) {
	if items := p.json.tableFor(name).items(name); items != nil {
		return items
	}
	if whole := p.outside(name); whole != nil {
		return []*field{whole}
	}
	for {
		item := p.outside(fmt.Sprintf("%s[%d]", name, len(items)))
		if item == nil {
			return items
		}
		items = append(items, item)
	}
}

// indexOutsideBraces finds the first c that no pair of braces encloses, or returns -1.
func indexOutsideBraces(text string, c byte) int {
	depth := 0
	for i := range len(text) {
		switch {
		case text[i] == c && depth == 0:
			return i
		case text[i] == '{':
			depth++
		case text[i] == '}':
			depth--
		}
	}
	return -1
}
