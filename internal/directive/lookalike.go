package directive

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/resilgen/resilgen/internal/suggest"
)

// lookalike reports whether a comment was meant as a directive, and returns it put right.
// The further it strays from the form, the more its words must be a directive's.
func lookalike(comment string) (meant string, ok bool) {
	text := comment[min(2, len(comment)):]
	if strings.HasPrefix(comment, "/*") {
		text, _, _ = strings.Cut(strings.TrimSpace(strings.TrimSuffix(text, "*/")), "\n")
	} else if !strings.HasPrefix(text, "//") { // Four slashes are a directive commented out.
		text = strings.TrimPrefix(text, "/")
	}
	text = strings.TrimLeft(strings.TrimSpace(text), "@+")
	end := strings.IndexFunc(text, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' })
	if end < len("resl") || end > len("resilience") {
		return "", false
	}
	namespace, tail := strings.ToLower(text[:end]), text[end:]
	rest := strings.TrimLeft(tail, " \t:;.-_")
	separator := tail[:len(tail)-len(rest)]
	if separator == "" || rest == "" || !nearResil(namespace) {
		return "", false
	}
	words := fields(rest, 0)
	if len(words) == 0 {
		return "", false
	}
	head, _ := cut(words[0])
	verb := strings.ToLower(head.Key.Text)
	onlyPairs := !slices.ContainsFunc(words[1:], func(w Word) bool { return !strings.Contains(w.Text, "=") })
	known := slices.Contains(Verbs, verb)
	switch {
	case namespace == "resil" && separator == ":":
		ok = onlyPairs || known
	case strings.Contains(separator, ":"):
		ok = onlyPairs && known && (namespace == "resil" || separator == ":")
	default: // With a space in front too, it may be the name of a span or a log line.
		ok = onlyPairs && strings.HasPrefix(comment, "//resil") && namespace == "resil" && slices.Contains(Verbs, head.Key.Text)
	}
	if known {
		rest = verb + rest[len(head.Key.Text):]
	}
	return Prefix + strings.TrimSpace(rest), ok
}

func nearResil(namespace string) bool {
	if strings.HasPrefix(namespace, "resil") {
		return true
	}
	return len(namespace) <= len("resil")+1 && strings.Contains(namespace[:2], "r") && strings.Contains(namespace, "s") &&
		suggest.Closest(namespace, []string{"resil"}) != ""
}

// Appears reports whether a Go file may hold a directive or a lookalike. It is quicker than
// parsing the file, and errs towards yes.
func Appears(src []byte) bool {
	for {
		i := bytes.IndexByte(src, '/')
		if i < 0 || i+1 == len(src) {
			return false
		}
		if src[i+1] == '/' || src[i+1] == '*' {
			if mayStartResil(src[i+2:]) {
				return true
			}
		}
		src = src[i+1:]
	}
}

// mayStartResil reports whether the first word of a comment's text could pass for the namespace.
func mayStartResil(text []byte) bool {
	text = bytes.TrimLeft(bytes.TrimLeftFunc(text, unicode.IsSpace), "@+")
	end := 0
	for end < len(text) && 'a' <= text[end]|0x20 && text[end]|0x20 <= 'z' {
		end++
	}
	if end < len("resl") || text[0]|0x20 != 'r' && text[1]|0x20 != 'r' {
		return false
	}
	word := strings.ToLower(string(text[:end]))
	return word == "resil" || end < len(text) && text[end] == ':' && nearResil(word)
}
