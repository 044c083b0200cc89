package resilyaml

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// How many looks in a row must find the files unchanged before they are used.
const (
	quietLooks = 2
	// quietLooksIfShorter is for a file that has lost lines, as a half-written one has.
	quietLooksIfShorter = 10
)

// Watch follows the files that [Load] reads and calls apply, usually a registry's Reload, each
// time they change. It blocks until ctx ends. It also applies the files as it first finds them, so
// a change made since Load is not missed.
//
// A file that cannot be loaded, and an error from apply, go to report, once for each change; the
// last good configuration stays in force. Both functions run on Watch's goroutine, and neither may be nil.
//
// Watch reads the files by name once a second, so it follows an editor's rename and a
// Kubernetes ConfigMap's swap of links. It uses a change after two more looks have found the same
// content, or ten if a file has lost lines. It reports, and does not apply, a file that
//   - is still open for writing, which is known on Linux for local files of the same user;
//   - was written in place, or deleted and written again, and does not end with the line "...", if
//     it has lost its last key or list item, stops short of a value, has a shortened last value and
//     no line break after it, has a new last key and a multiple of 4 KiB for its size, or ends with
//     a new document that overrides values but names no profile;
//   - ended with a line break, or with the line "...", and no longer does;
//   - has become empty or lost all its settings (write "resilience4j: {}" to mean that).
//
// Each report says how to have the file applied if it is whole.
//
// On Linux each Watch holds one inotify instance, which says whether a local file was renamed into
// place. Without it, a new file counts as renamed if it is older than the last change to its folder.
func Watch(ctx context.Context, path string, apply func(*resil.Config) error, report func(error), options ...Option) {
	w := watcher{options: newOptions(options), path: path, apply: apply, seen: snapshot{}}
	defer w.notifier.close()
	w.load()
	w.trusted = maps.Clone(w.seen)

	ticker := time.NewTicker(w.pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if ctx.Err() == nil {
			if err := w.poll(); err != nil {
				report(err)
			}
		}
	}
}

// snapshot holds files by path, the absent ones too: a profile's file may yet appear.
type snapshot map[string]fileState

type fileState struct {
	data []byte
	err  error
	opened
	// target is where the links of a file on a disk lead. It is empty for anything else.
	target  string
	isLink  bool
	writing bool
	// replaced is set if the file was moved into place whole, and has not changed since. linked is
	// set too if that was by a swap of links.
	replaced, linked bool
	outline          outline // set by a load
}

func (a fileState) sameContent(b fileState) bool {
	return bytes.Equal(a.data, b.data) && fmt.Sprint(a.err) == fmt.Sprint(b.err)
}

func (a fileState) same(b fileState) bool {
	return a.sameContent(b) && a.writing == b.writing &&
		(a.info == nil || b.info == nil || a.info.ModTime().Equal(b.info.ModTime()) && !areOtherFiles(a.info, b.info))
}

type watcher struct {
	options
	path  string
	apply func(*resil.Config) error

	seen  snapshot // the latest look
	quiet int      // how many looks since then found the same
	// judged is set once seen has been applied or reported.
	judged bool
	// trusted is what was last applied, or else what was first seen.
	trusted snapshot
	applied bool

	notifier notifier
}

func (w *watcher) poll() error {
	w.quiet++
	events := w.notifier.read()
	for path, file := range w.seen {
		keptWhole := false
		if now := w.look(path); !now.same(file) {
			keptWhole = file.replaced && now.sameContent(file)
			now.linked = now.wasLinkedOver(file)
			now.replaced = now.linked || keptWhole || now.seemsMovedOver(file)
			file, w.quiet, w.judged = now, 0, false
		}
		// An event may come a look after its change, which is still before the file is judged.
		if moved, found := events.last(file.target); found && !file.linked && !keptWhole {
			file.replaced = moved
		}
		w.seen[path] = file
	}
	if w.judged || w.quiet != quietLooks && w.quiet != quietLooksIfShorter {
		return nil
	}
	w.judged = true
	unchanged := maps.EqualFunc(w.seen, w.trusted, fileState.sameContent)
	if unchanged && w.applied {
		return nil
	}

	result := w.load()
	if result.foundMore {
		w.judged = false
		return nil
	}
	switch open, cut := w.refuse(signOfWriter), w.refuse(signOfCut); {
	case open != nil:
		return open
	case result.err != nil:
		return result.err
	case cut != nil:
		return cut
	case !result.found && unchanged:
		return nil
	case !result.found:
		return fmt.Errorf(`%s: not applied: it holds no settings; to remove them all, write "resilience4j: {}"`, w.path)
	case w.quiet < quietLooksIfShorter && w.lostLines():
		w.judged = false
		return nil
	}
	if err := w.apply(result.cfg); err != nil {
		return err
	}
	if !unchanged { // Load has warned of the files as they first were.
		result.warnings.log()
	}
	w.trusted, w.applied = maps.Clone(w.seen), true
	return nil
}

type loadResult struct {
	cfg *resil.Config
	err error
	// found is set if the files hold settings.
	found bool
	// foundMore is set if the load needed a file that has not yet been seen to keep still.
	foundMore bool
	warnings  warnings
}

// load reads the configuration from the latest look, and leaves in it just the files that were needed.
func (w *watcher) load() (result loadResult) {
	needed := snapshot{}
	l := newLoader(w.options, location{path: w.path}, func(path string) ([]byte, error) {
		file, ok := w.seen[path]
		if !ok {
			file, result.foundMore, w.quiet = w.look(path), true, 0
		}
		needed[path] = file
		return file.data, file.err
	})
	d, err := l.draft()
	for at, parsed := range l.files {
		if file, ok := needed[at.path]; ok && at.format != treeFormat {
			file.outline = outlineOf(parsed.documents)
			needed[at.path] = file
		}
	}
	result.found, result.warnings, w.seen = l.found, l.warnings, needed
	if result.err = err; err == nil {
		result.cfg, result.err = d.build()
	}
	return result
}

func (w *watcher) look(path string) (state fileState) {
	state.data, state.opened, state.err = w.readPath(path)
	if state.onDisk == "" {
		return state
	}
	if target, err := filepath.EvalSymlinks(absolute(state.onDisk)); err == nil {
		link, err := os.Lstat(state.onDisk)
		state.target, state.isLink = target, err == nil && link.Mode()&fs.ModeSymlink != 0
		w.notifier.follow(target)
	}
	// Asking can hold up a writer for a moment, so a file that is in force is left alone.
	inForce := w.applied && state.sameContent(w.trusted[path])
	state.writing = !inForce && isOpenForWriting(state.onDisk)
	return state
}

func (w *watcher) lostLines() bool {
	for path, file := range w.seen {
		if bytes.Count(file.data, []byte("\n")) < bytes.Count(w.trusted[path].data, []byte("\n")) {
			return true
		}
	}
	return false
}

// refuse reports the files that show a sign of being half-written.
func (w *watcher) refuse(signOf func(before, now fileState) string) error {
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(w.seen)) {
		if now := w.seen[path]; now.err == nil && !isFolder(path) {
			if sign := signOf(w.trusted[path], now); sign != "" {
				errs = append(errs, fmt.Errorf("%s: not applied: %s", path, sign))
			}
		}
	}
	return errors.Join(errs...)
}
