package resilyaml_test

import (
	"os"
	"syscall"
	"testing"
)

func TestWatchWaitsForTheWriterToClose(t *testing.T) {
	var system syscall.Statfs_t
	must(t, syscall.Statfs(t.TempDir(), &system))
	if ext, tmpfs := system.Type == 0xEF53, system.Type == 0x01021994; !ext && !tmpfs {
		t.Skip("the temporary folder is on neither ext4 nor tmpfs")
	}
	watch(t, holding(tries(1)), func(w *watched) {
		file, err := os.Create(w.path)
		must(w.t, err)
		defer file.Close()
		_, err = file.WriteString(tries(2))
		must(w.t, err)
		w.after(60, " not applied: it is still open for writing")

		_, err = file.WriteString("resil.retry.instances.a.budget: 5\n")
		must(w.t, err)
		must(w.t, file.Close())
		w.after(3, "applied retry a budget=5 maxAttempts=2")
	})
}
