package resilyaml

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// arrival is the kernel's word that a file or a folder was moved into place, or else created or written there.
type arrival struct {
	path  string
	moved bool
}

// arrivals are in the order in which they happened.
type arrivals []arrival

// last finds the last arrival of a file, or of a folder above it.
func (events arrivals) last(file string) (moved, found bool) {
	for _, e := range slices.Backward(events) {
		if rest, ok := strings.CutPrefix(file, e.path); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
			return e.moved, true
		}
	}
	return false, false
}

// wasLinkedOver reports whether a link now leads to another file than it did, as in a ConfigMap.
func (a fileState) wasLinkedOver(old fileState) bool {
	return a.target != "" && old.target != "" && a.target != old.target && (a.isLink || !old.isLink)
}

// seemsMovedOver judges by times whether a file was renamed over old. A folder's time is that of its
// latest change of names, which a file that was created and filled there does not precede.
func (a fileState) seemsMovedOver(old fileState) bool {
	if a.target == "" || !areOtherFiles(a.info, old.info) {
		return false
	}
	folder, err := os.Stat(filepath.Dir(a.target))
	return err == nil && a.info.ModTime().Before(folder.ModTime())
}

// areOtherFiles is false where that cannot be told, as for files that are not on a disk.
func areOtherFiles(a, b fs.FileInfo) bool {
	return os.SameFile(a, a) && os.SameFile(b, b) && !os.SameFile(a, b)
}
