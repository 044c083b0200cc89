package resil_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func buildServer(t *testing.T, tags string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server")
	cmd := exec.CommandContext(t.Context(), "go", "build", "-tags="+tags, "-ldflags=-s -w", "-o", path, "./testdata/server")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	program, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestTheRuntimeAddsLittleToAProgram(t *testing.T) {
	bare, guarded := buildServer(t, ""), buildServer(t, "guarded")
	if bytes.Contains(guarded, []byte("a method that nothing calls")) {
		t.Error("the linker has stopped pruning methods: look for an embedded reflect.Type, or a MethodByName without a constant")
	}
	for _, heavy := range []string{"regexp/syntax.parse", "encoding/json.typeFields", "log/slog.(*Logger).log"} {
		if bytes.Contains(guarded, []byte(heavy)) {
			t.Errorf("the program links %s; go build -ldflags=-dumpdep shows why", heavy)
		}
	}
	const most = 1230 // The aim is 1,000.
	added := (len(guarded) - len(bare)) / 1024
	if t.Logf("the runtime adds %d KB to %d KB", added, len(bare)/1024); added > most {
		t.Errorf("the runtime adds %d KB, want at most %d", added, most)
	}
}
