package resilyaml

import (
	"fmt"
	"slices"
	"strings"
)

// maxSubstituted bounds the text that placeholders read in one load, each counting as nodeSize
// bytes beside its text.
const maxSubstituted = 64 << 20

// placeholders replaces ${NAME} and ${NAME:default} from the environment, and then from the documents.
type placeholders struct {
	env       environment
	documents []*document
	all       *property       // the documents' values, gathered when first needed
	used      map[string]bool // the variables that were read
	spent     int
}

func newPlaceholders(env environment, documents []*document) *placeholders {
	return &placeholders{env: env, documents: documents, used: map[string]bool{}}
}

func (p *placeholders) expand(text string) (string, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	return p.expandWithin(text, nil, 0)
}

// expandWithin expands text that is part of the values of the names in open.
func (p *placeholders) expandWithin(text string, open []string, depth int) (string, error) {
	if p.spent > maxSubstituted-nodeSize-len(text) {
		return "", fmt.Errorf("placeholders expand to more than the limit of %d MiB", maxSubstituted>>20)
	}
	p.spent += nodeSize + len(text)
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
			return "", fmt.Errorf("%q lacks its closing brace", "${"+inside)
		}
		value, err := p.substitute(inside[:end], open, depth+1)
		if err != nil {
			return "", err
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
		return "", fmt.Errorf("${%s} refers to itself", name)
	}
	if value, ok := p.lookup(name); ok {
		return p.expandWithin(value, append(open, name), depth)
	}
	if colon < 0 {
		return "", fmt.Errorf("${%s} is neither in the environment nor in the file; set it, or give a default as in ${%[1]s:value}", name)
	}
	return p.expandWithin(inside[colon+1:], open, depth)
}

func (p *placeholders) lookup(name string) (string, bool) {
	if variable, ok := p.env.variableFor(name); ok {
		p.used[variable] = true
		return p.env[variable], true
	}
	if p.all == nil {
		p.all = &property{}
		for _, doc := range p.documents {
			p.all.add(doc.root)
		}
	}
	if found := p.all.find(name); found != nil && found.scalar != nil {
		return found.scalar.text(), true
	}
	return "", false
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
