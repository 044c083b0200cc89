package argument

import (
	"context"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strings"
)

// file gives the first use the caller's own descriptor, so that a healthy call keeps sendfile and
// all else that depends on the type. That use may close the file or go on moving its offset, so
// each later one gets the file opened again.
type file struct {
	original *os.File
	first    *revocableFile
	info     fs.FileInfo
	start    int64
	slot     reflect.Type
	vouched  bool
	// reopened is the handle of the latest use after the first, and lent says that it was made.
	reopened *os.File
	lent     bool
	// leftOpen says that the last use keeps reopened. If that use does not close it, the collector does.
	leftOpen bool
	// nameless serves later uses in place of reopened, if the file has been removed, renamed or locked.
	nameless *sharedSeeker
}

// newFile returns nil for a pipe, a terminal or a closed file.
func newFile(f *os.File, slot reflect.Type, vouched bool) *file {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	start, ok := position(f)
	first := newRevocableFile(f)
	if !ok || first == nil {
		return nil
	}
	return &file{original: f, first: first, info: info, start: start, slot: slot, vouched: vouched}
}

func (f *file) lend() reflect.Value {
	f.lent = true
	switch {
	case f.nameless != nil:
		return f.nameless.lend()
	case f.reopened != nil:
		return reflect.ValueOf(f.reopened)
	}
	return reflect.ValueOf(&f.first.handle)
}

func (*file) check() error { return nil }

func (f *file) rewind(ctx context.Context) error {
	if f.nameless != nil {
		return f.nameless.rewind(ctx)
	}
	// The caller's offset cannot be set under a read, and now is the last chance to make no other use.
	if !awaitReads(f.original) {
		return errStillRead
	}
	f.closeReopened()
	f.lent = false
	if f.reopened = f.reopen(); f.reopened != nil {
		f.first.revoke()
		return nil
	}
	section := &fileSection{io.NewSectionReader(f.original, 0, f.info.Size()), f.original}
	nameless := newSharedSeeker(section, f.start)
	if !f.isUnchanged(f.original) || !nameless.fits(f.slot) {
		return errFileChanged
	}
	f.first.revoke()
	f.nameless = nameless
	return nameless.rewind(ctx)
}

// reopen returns a handle with an offset of its own, at the start, or nil.
func (f *file) reopen() *os.File {
	// On BSD, /dev/stdin opens with the same offset. Closing any handle of a file ends the process's record locks on it.
	if strings.HasPrefix(f.original.Name(), "/dev/") || hasRecordLock(f.original) {
		return nil
	}
	again, err := os.OpenFile(f.original.Name(), openFlags(f.original), 0)
	if err != nil {
		return nil
	}
	if _, err = again.Seek(f.start, io.SeekStart); err != nil || !f.isUnchanged(again) {
		_ = again.Close()
		return nil
	}
	return again
}

// openFlags finds out what f allows by writing nothing to it.
func openFlags(f *os.File) int {
	if _, err := f.Write(nil); err != nil {
		return os.O_RDONLY
	}
	if _, err := f.WriteAt(nil, 0); err != nil {
		return os.O_RDWR | os.O_APPEND
	}
	return os.O_RDWR
}

func (f *file) isUnchanged(handle *os.File) bool {
	now, err := handle.Stat()
	return err == nil && os.SameFile(now, f.info) && (f.vouched || now.Size() == f.info.Size() && now.ModTime().Equal(f.info.ModTime()))
}

func (f *file) closeReopened() {
	if f.reopened != nil {
		_ = f.reopened.Close()
		f.reopened = nil
	}
}

// release does to the caller's file what the last use did to its own.
func (f *file) release() {
	switch {
	case f.nameless != nil:
		f.moveTo(f.nameless.last)
		f.nameless.release()
	case f.reopened != nil && f.lent:
		if !f.moveTo(f.reopened) {
			_ = f.original.Close()
		}
		if f.leftOpen {
			return
		}
	}
	f.closeReopened()
}

// moveTo gives the caller's file the offset of another handle, and reports whether that is open.
func (f *file) moveTo(other io.Seeker) bool {
	if isNil(reflect.ValueOf(other)) {
		return false
	}
	offset, open := position(other)
	if !open {
		return false
	}
	if now, open := position(f.original); open && now != offset {
		f.first.settle()
		betweenReads(f.original, func() { _ = seekTo(f.original, offset) })
	}
	return true
}

// fileSection reads a file without its offset.
type fileSection struct {
	*io.SectionReader
	file *os.File
}

func (s *fileSection) Name() string               { return s.file.Name() }
func (s *fileSection) Stat() (fs.FileInfo, error) { return s.file.Stat() }
func (s *fileSection) Close() error               { return s.file.Close() }
