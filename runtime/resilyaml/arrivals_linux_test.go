package resilyaml_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// inotifyUse counts the process's inotify instances, and the watches that they hold.
func inotifyUse(t *testing.T) (instances, watches int) {
	descriptors, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Skip(err)
	}
	for _, fd := range descriptors {
		if link, _ := os.Readlink("/proc/self/fd/" + fd.Name()); strings.HasSuffix(link, "inotify") {
			info, err := os.ReadFile("/proc/self/fdinfo/" + fd.Name())
			must(t, err)
			instances, watches = instances+1, watches+strings.Count(string(info), "inotify wd:")
		}
	}
	return instances, watches
}

func TestWatchKeepsNothingOfOldConfigMapsOrAfterItEnds(t *testing.T) {
	watch(t, func(w *watched) {
		w.publish("..1", tries(1))
		must(w.t, os.Symlink("..data/application.yml", w.path))
	}, func(w *watched) {
		_, first := inotifyUse(w.t)
		for n := 2; n < 10; n++ {
			w.publish(fmt.Sprint("..", n), tries(n))
			must(w.t, os.RemoveAll(filepath.Join(w.dir, fmt.Sprint("..", n-1))))
			w.after(3, "applied "+attempts(n))
		}
		if instances, watches := inotifyUse(w.t); instances > 1 || watches != first {
			w.t.Errorf("got %d instances with %d watches, want one with %d", instances, watches, first)
		}
	})
	if instances, _ := inotifyUse(t); instances != 0 {
		t.Errorf("%d instances are left", instances)
	}
}
