// Package yamlsyntax words the syntax errors of configuration files and of scenarios.
package yamlsyntax

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	mavenValue = regexp.MustCompile(`[:-] +(@[\w.-]+@)`)
)

// noBreakSpace comes with text copied from a web page.
const noBreakSpace = "\u00a0"

// Explain gives the YAML library's error our form, and names the fix for its commonest causes.
func Explain(path string, data []byte, err error) error {
	message := err.Error()
	match := syntaxLine.FindStringSubmatch(message)
	if match == nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	message = message[len(match[0]):]
	number, _ := strconv.Atoi(match[1])
	badCharacter := strings.Contains(message, "cannot start any token")
	if badCharacter {
		number = max(number, 1) // The library gives no number for the first line.
	}
	var line []byte
	if number > 0 {
		path, line = path+":"+strconv.Itoa(number), data
		for range number - 1 {
			_, line, _ = bytes.Cut(line, []byte("\n"))
		}
		line, _, _ = bytes.Cut(line, []byte("\n"))
	}
	switch maven := mavenValue.FindSubmatch(line); {
	case strings.Contains(message, "UTF-8"):
		message += "; save the file as UTF-8"
	case badCharacter && maven != nil:
		message += fmt.Sprintf("; put %s in quotes, or load the file that Maven has filtered", maven[1])
	case badCharacter && bytes.HasPrefix(line, []byte("```")):
		message += "; remove the Markdown fence"
	case badCharacter && bytes.ContainsRune(line, '\t'):
		message += "; indent with spaces, not tabs"
	case bytes.Contains(data, []byte(noBreakSpace)):
		before, _, _ := bytes.Cut(data, []byte(noBreakSpace))
		message += fmt.Sprintf("; line %d has a no-break space (U+00A0), which YAML does not take for a space", 1+bytes.Count(before, []byte("\n")))
	}
	return fmt.Errorf("%s: invalid YAML: %s", path, message)
}
