package resilhttp_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestRuntimeLinksOnlyTheStandardLibrary(t *testing.T) {
	const module = "github.com/resilgen/resilgen"
	for _, system := range []string{"linux", "darwin", "windows"} {
		cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.Module.Path}}:{{.ImportPath}}{{end}}",
			module+"/runtime/resil", module+"/runtime/resilhttp")
		cmd.Env = append(os.Environ(), "GOOS="+system)
		out, err := cmd.Output()
		if err != nil || !strings.Contains(string(out), module+"/runtime/resil\n") {
			t.Fatalf("go list: %v\n%s", err, out)
		}
		for linked := range strings.FieldsSeq(string(out)) {
			if !strings.HasPrefix(linked, module+":") {
				t.Errorf("on %s the runtime links %s", system, linked)
			}
		}
	}
}
