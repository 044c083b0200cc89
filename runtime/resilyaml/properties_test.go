package resilyaml_test

import (
	"fmt"
	"testing"
)

// triesLine is tries for a .properties file.
func triesLine(n any) string {
	return fmt.Sprintf("resilience4j.retry.instances.a.maxAttempts=%v\n", n)
}

func TestProperties(t *testing.T) {
	const a, inProd = "resil.retry.instances.a.", "spring.config.activate.on-profile=prod\n"
	var cases []loadCase
	for _, c := range []struct{ name, content, want, wantErr string }{
		{name: "separators", content: a + "maxAttempts : 2 \n\t" + a + "budget 5", want: "retry a budget=5 maxAttempts=2"},
		{name: "BOM and CRLF", content: "\uFEFF" + a + "retryErrors=a,\\\r\n  b\r\n\uFEFF" + a + "budget=5\r" + a + "maxAttempts=2", want: "retry a budget=5 maxAttempts=2 retryErrors=a,b"},
		{name: "continued key, and the end", content: a + "max\\\n  Attempts=2\\", want: attempts(2)},
		{name: "what does not continue", content: "# a\\\n" + triesLine(2) + "dir=c:\\\\\n" + a + "budget=5", want: "retry a budget=5 maxAttempts=2"},
		{name: "escapes", content: `resil.retry.tags.z\ one=gr\u00f6ße\:1`, want: "retry tag z one=größe:1"},
		{name: "lines of others", content: "! caf\xe9\n=======\nflag\nname=caf\xe9\nv=@project.version@\nx=${nowhere\n" + triesLine(2), want: attempts(2)},
		{name: "the later line wins", content: triesLine(1) + triesLine(2), want: attempts(2)},
		{name: "no octal", content: triesLine("010"), want: attempts(10)},
		{name: "list with brackets", content: a + "retryErrors[]=a,b", want: "retry a retryErrors=a,b"},
		{name: "empty values", content: a + "tags=\n" + a + "maxAttempts=\n" + a + "budget:", want: "retry a"},
		{name: "no settings, on purpose", content: "resilience4j={}"},
		{name: "documents", content: triesLine(1) + "#---\n" + inProd + triesLine(2) + "!--- \n" + a + "budget=5", want: "retry a budget=5 maxAttempts=1"},
		{name: "dashes after a comment", content: triesLine(1) + "# a\n#---\n" + inProd},
		{name: "dashes before a comment", content: triesLine(1) + "#---\n\n# a\n" + inProd},
		{name: "indented dashes", content: triesLine(1) + " #---\n" + inProd},
		{name: "position", content: "x=a\\\nb\n  " + a + "maxAtempts=2", wantErr: `3:3: maxAtempts: not a setting of retry; did you mean "maxAttempts"?`},
		{name: "comment after a value", content: triesLine("2 # two"), wantErr: `1:1: maxAttempts: "2 # two" is not a whole number`},
		{name: "one misspelt root", content: triesLine(2) + "resilence4j.retry.instances.a.budget=5", wantErr: `2:1: resilence4j: …did you mean "resilience4j"?`},
		{name: "bad escape", content: `dir=c:\users`, wantErr: `1:1: \u needs four hexadecimal digits…`},
		{name: "YAML", content: "resilience4j:\n retry.instances.a.maxAttempts: 2", wantErr: "1:1: this line is YAML…"},
		{name: "Latin-1", content: "resil.retry.instances.caf\xe9.budget=5", wantErr: "1:1: a character cannot be read…"},
		{name: "Latin-1 through a placeholder", content: "z=caf\xe9\nresil.retry.tags.z=${z}", wantErr: "2:1: z: ${z}: a character cannot be read…"},
		{name: "space after the backslash", content: a + "retryErrors=a,\\\n b,\\ \r\n c", wantErr: "1:1: a space follows the backslash…"},
		{name: "two dots", content: "resil.retry..instances.a..maxAttempts=2", want: attempts(2)},
		{name: "UTF-16", content: "\xff\xfea\x00=\x00", wantErr: " the file holds zero bytes…"},
	} {
		if c.wantErr != "" {
			c.wantErr = "application.properties:" + c.wantErr
		}
		cases = append(cases, loadCase{name: c.name, files: map[string]string{"application.properties": c.content}, want: c.want, wantErr: c.wantErr})
	}
	runCases(t, cases)
}

func TestQuotesInPropertiesAreNamed(t *testing.T) {
	runCases(t, []loadCase{{name: "number", files: map[string]string{"application.properties": `resil.retry.instances.a.maxAttempts="5"`},
		wantErr: "application.properties:1:1: …is not a whole number; remove the quotes, which are part of the value here"}})
}
