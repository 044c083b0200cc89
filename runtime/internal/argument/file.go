package argument

import (
	"context"
	"io/fs"
	"os"
	"reflect"
)

// file gives each use the caller's own descriptor, so that it keeps sendfile, its locks and all else
// that depends on the type. If a use closes the file, the next gets it opened again.
type file struct {
	original *os.File
	// current is original, or what was opened in its place.
	current *os.File
	last    *revocableFile
	info    fs.FileInfo
	start   int64
	vouched bool
	// leftOpen says that the last use keeps current. If that use does not close it, the collector does.
	leftOpen bool
}

// newFile returns nil for a pipe, a terminal or a closed file.
func newFile(f *os.File, vouched bool) *file {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	start, ok := position(f)
	if !ok {
		return nil
	}
	return &file{original: f, current: f, info: info, start: start, vouched: vouched}
}

func (f *file) lend() reflect.Value {
	if f.last == nil { // An attempt may ask twice, and must not keep a handle that is never revoked.
		f.last = newRevocableFile(f.current)
	}
	return reflect.ValueOf(&f.last.handle)
}

func (*file) check() error { return nil }

func (f *file) rewind(context.Context) error {
	if f.last == nil {
		return nil
	}
	if !f.last.revoke() {
		return errStillRead
	}
	if isClosed(f.current) {
		return f.reopen()
	}
	if !f.isUnchanged(f.current) {
		f.last.restore()
		return errFileChanged
	}
	separate(f.current) // A child process of the last use may live on.
	f.last = nil
	return seekTo(f.current, f.start)
}

func (f *file) reopen() error {
	again, err := os.Open(f.original.Name())
	if err != nil {
		return errFileChanged
	}
	if !f.isUnchanged(again) || seekTo(again, f.start) != nil {
		_ = again.Close()
		return errFileChanged
	}
	f.current, f.last = again, nil
	return nil
}

func (f *file) isUnchanged(handle *os.File) bool {
	now, err := handle.Stat()
	return err == nil && os.SameFile(now, f.info) && (f.vouched || now.Size() == f.info.Size() && now.ModTime().Equal(f.info.ModTime()))
}

func (f *file) release() {
	if f.current != f.original && (f.last == nil || !f.leftOpen) {
		_ = f.current.Close()
	}
}
