package generator

import (
	"go/token"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// scope hands out identifiers that neither it nor a scope around it has taken.
type scope struct {
	outer *scope
	taken map[string]bool
}

func (s *scope) inner() *scope { return &scope{outer: s} }

func (s *scope) has(name string) bool {
	return s != nil && (s.taken[name] || s.outer.has(name))
}

func (s *scope) reserve(names ...string) {
	if s.taken == nil {
		s.taken = map[string]bool{}
	}
	for _, name := range names {
		s.taken[name] = true
	}
}

// take returns the first free candidate, or else the last with a number after it.
func (s *scope) take(candidates ...string) string {
	for i := 0; ; i++ {
		name := candidates[min(i, len(candidates)-1)]
		if i >= len(candidates) {
			name += strconv.Itoa(i - len(candidates) + 2)
		}
		if isNamed(name) && token.IsIdentifier(name) && !s.has(name) {
			s.reserve(name)
			return name
		}
	}
}

func isNamed(name string) bool { return name != "" && name != "_" }

// unexported lowers a name's first word: GetURL gives getURL, and URLFor gives urlFor.
func unexported(name string) string {
	runes := []rune(name)
	for i := 0; i < len(runes) && unicode.IsUpper(runes[i]); i++ {
		if i > 0 && i+1 < len(runes) && unicode.IsLower(runes[i+1]) {
			break
		}
		runes[i] = unicode.ToLower(runes[i])
	}
	if token.IsExported(string(runes)) { // a capital without a small form
		return "_" + name
	}
	return string(runes)
}

// capitalized raises a name's first letter, if it has a capital form.
func capitalized(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	switch name {
	case "":
		return ""
	case "id", "ok", "url":
		return map[string]string{"id": "ID", "ok": "OK", "url": "URL"}[name]
	}
	return string(unicode.ToUpper(first)) + name[size:]
}
