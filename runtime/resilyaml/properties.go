package resilyaml

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/resilgen/resilgen/internal/settings"
)

// propertiesSpace is what the format takes for a space.
const propertiesSpace = " \t\f"

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseProperties reads a .properties file into mappings of dotted keys. The library knows neither
// of Spring's documents nor of line numbers, so it is given one property at a time.
// The file has at most count properties.
func (l *loader) parseProperties(from location, data []byte, count int) []node {
	if bytes.IndexByte(data, 0) >= 0 {
		l.addf(position{source: from.path}, "the file holds zero bytes, as UTF-16 does; save it as UTF-8")
		return nil
	}
	tops := []node{{kind: mappingNode, content: make([]node, 0, 2*count)}}
	places := map[string]int{} // of the keys in the last mapping
	// A separator is an ordinary comment after a comment with the same mark, and before any comment.
	var commentMark byte
	separated := false
	lines := propertyLines{rest: lineBreaks.Replace(string(data))}
	for lines.rest != "" && !l.full() {
		line, indent := lines.next()
		at := position{from.path, lines.number, int32(indent) + 1}
		if line != "" && (line[0] == '#' || line[0] == '!') {
			if separated = indent == 0 && line[0] != commentMark && strings.TrimRight(line[1:], propertiesSpace) == "---"; !separated {
				commentMark = line[0]
			}
			continue
		}
		commentMark = 0
		key, value, err := readProperty(lines.joinContinued(line))
		if err != nil {
			l.addf(at, "%w", err)
		}
		if key == "" {
			continue
		}
		if separated {
			if !l.countDocument(from) {
				return nil
			}
			last := tops[len(tops)-1].content
			tops, places, separated = append(tops, node{kind: mappingNode, content: last[len(last):]}), map[string]int{}, false
		}
		top := &tops[len(tops)-1]
		pair := []node{{text: key, line: at.line, column: at.column}, {text: value}}
		if value == "{}" && oneOf(key, settings.Roots...) {
			pair[1] = node{kind: mappingNode}
		}
		if place, repeated := places[key]; repeated { // The later line wins.
			copy(top.content[place:], pair)
		} else {
			places[key], top.content = len(top.content), append(top.content, pair...)
		}
	}
	return tops
}

type propertyLines struct {
	rest   string
	number int32 // of the line that was last read
}

// next returns a line without its indent. A byte order mark may start any line of files that were joined.
func (p *propertyLines) next() (line string, indent int) {
	line, p.rest, _ = strings.Cut(p.rest, "\n")
	p.number++
	line = strings.TrimPrefix(line, "\uFEFF")
	text := strings.TrimLeft(line, propertiesSpace)
	return text, len(line) - len(text)
}

// continues reports whether a line ends with a backslash of its own.
func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// joinContinued adds the following lines to one that continues.
func (p *propertyLines) joinContinued(line string) string {
	var whole strings.Builder
	for continues(line) {
		whole.WriteString(line[:len(line)-1])
		line, _ = p.next()
	}
	return whole.String() + line
}

// readProperty splits a line and undoes its escapes. The key is empty if the line has none.
func readProperty(line string) (key, value string, err error) {
	if len(line) > maxText {
		return "", "", errTooLong
	}
	// Spring skips a line without a key, such as a rule of equals signs. The library would refuse it.
	if text := strings.TrimLeft(line, propertiesSpace+"\uFEFF"); text == "" || text[0] == '=' || text[0] == ':' {
		return "", "", nil
	}
	parsed, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(line))
	if err != nil {
		return "", "", errors.New(`\u needs four hexadecimal digits after it; write a backslash itself as \\`)
	}
	for name, text := range parsed.Map() {
		key, value = strings.TrimSuffix(name, "[]"), text // Spring's "key[]=a,b" is a list, as "key=a,b" is.
	}
	switch first, _ := cutStep(key); {
	case !isRoot(field{name: first}):
	case value == "" && strings.HasSuffix(strings.TrimSpace(line), ":") && strings.Count(key, ".") < 4:
		return "", "", errors.New("this line is YAML; give the file the extension .yml")
	case continues(strings.TrimRight(line, propertiesSpace)):
		return "", "", errors.New("a space follows the backslash at the end of a line, so the value does not go on; remove the space")
	default:
		if err := checkReadable(key + value); err != nil {
			return "", "", err
		}
	}
	return key, value, nil
}

// checkReadable refuses text in which the library has replaced bytes that are not UTF-8.
func checkReadable(text string) error {
	if strings.ContainsRune(text, utf8.RuneError) {
		return errors.New("a character cannot be read; save the file as UTF-8, and write the character itself")
	}
	return nil
}

var xmlSetting = regexp.MustCompile(`(?i)<entry\s+key\s*=\s*["'](` + strings.Join(settings.Roots, "|") + `|spring\.profiles|spring\.config)\.`)

// checkXML refuses a file of Java's XML properties that bears on the settings.
func (l *loader) checkXML(from location, data []byte) {
	if xmlSetting.Match(data) {
		l.addf(position{source: from.path}, "settings are not read from XML; move them to a .yml or .properties file")
	}
}
