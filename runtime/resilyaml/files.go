package resilyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// format says how a source's content is read.
type format uint8

const (
	yamlFormat format = iota
	propertiesFormat
	xmlFormat  // Java's XML properties, which are refused if they hold settings
	treeFormat // a folder with a file for each property
)

// location names a source: a file, a folder, a variable, or the bytes given to Parse.
type location struct {
	path     string // a folder's ends with a slash
	format   format
	inMemory bool
}

type parsedFile struct {
	data      []byte
	documents []*document
	err       error // from reading; the parser reports its own
}

// file reads and parses a source, once in a load.
func (l *loader) file(at location) parsedFile {
	file, ok := l.files[at]
	if ok || l.stopped {
		return file
	}
	if at.format == treeFormat {
		file.documents, file.err = l.readTree(at)
	} else if file.data, file.err = l.read(at.path); file.err == nil {
		file.documents = l.parse(at, file.data)
	}
	l.files[at] = file
	return file
}

// provide stands in for the reading of a source that is in memory.
func (l *loader) provide(at location, data []byte) {
	if _, ok := l.files[at]; !ok && l.admit(at.path, data) {
		l.files[at] = parsedFile{data: data, documents: l.parse(at, data)}
	}
}

// read returns what readPath does, and the same each time. Past a limit it returns nothing.
func (l *loader) read(path string) ([]byte, error) {
	file, ok := l.contents[path]
	if ok || l.stopped {
		return file.data, file.err
	}
	if l.paths += 1 + len(path)/256; l.paths > maxPaths { // A long one takes the memory of several.
		l.stop(position{source: path}, fmt.Errorf("imports and profiles stand for more files than the limit of %d", maxPaths))
		return nil, nil
	}
	if file.data, file.err = l.readSource(path); !l.admit(path, file.data) {
		return nil, nil
	}
	l.contents[path] = file
	return file.data, file.err
}

// admit reports whether there is room for a source's content.
func (l *loader) admit(source string, data []byte) bool {
	if err := l.total.add(amount{size: len(data)}); err != nil {
		l.stop(position{source: source}, err)
	}
	return !l.stopped
}

// mentions reports whether a file has a placeholder for the variable, even one that is not in force.
func (l *loader) mentions(variable string) bool {
	for _, file := range l.files {
		if bytes.Contains(file.data, []byte("${"+variable+":")) || bytes.Contains(file.data, []byte("${"+variable+"}")) {
			return true
		}
	}
	return false
}

func isFolder(name string) bool { return strings.HasSuffix(name, "/") }

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// list returns the names in a folder, in order. Those of folders end with a slash.
func (l *loader) list(folder string) ([]string, error) {
	data, err := l.read(folder)
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 }), err
}

// readTree reads a configtree: import, in which a file's path is a property's name and its content
// the value. Such folders mostly hold secrets, so others' files are left until a placeholder names them.
func (l *loader) readTree(at location) ([]*document, error) {
	const maxFiles = 10_000 // It also ends a loop of links.
	var files []string
	for queue, seen := []string{""}, 0; len(queue) > 0; queue = queue[1:] {
		names, err := l.list(at.path + queue[0])
		if err != nil {
			return nil, err
		}
		if seen += len(names); seen > maxFiles {
			return nil, fmt.Errorf("the folder holds more than the limit of %d files", maxFiles)
		}
		for _, name := range names {
			if name = queue[0] + name; isFolder(name) {
				queue = append(queue, name)
			} else {
				files = append(files, name)
			}
		}
	}
	top := node{kind: mappingNode, content: make([]node, 2*len(files))}
	for i, name := range files {
		key, value := &top.content[2*i], &top.content[2*i+1]
		key.text, l.unread[value] = strings.ReplaceAll(name, "/", "."), at.path+name
		if first, _ := cutStep(key.text); isRoot(field{name: first}) || oneOf(first, "spring") {
			if err := l.fill(value); err != nil {
				return nil, err
			}
		}
	}
	return l.documentsOf(at, top), nil
}

// fill reads a value of a config tree, if it is one and has not been read.
func (l *loader) fill(value *node) error {
	name, ok := l.unread[value]
	if !ok {
		return nil
	}
	data, err := l.read(name)
	if err == nil {
		err = l.total.add(amount{values: bytes.Count(data, []byte(","))})
	}
	if err == nil {
		value.text = strings.TrimRight(string(data), "\r\n")
		delete(l.unread, value)
	}
	return err
}

// opened describes a file that was read. It is empty for a folder, and for a file that cannot be opened.
type opened struct {
	info   fs.FileInfo
	onDisk string // its path, if it is on a disk
}

// readPath returns a file's content, or a folder's names with a zero byte after each. That gives
// Watch one way to notice a change in either.
func (o *options) readPath(name string) ([]byte, opened, error) {
	open, stat := func(name string) (fs.File, error) { return os.Open(name) }, os.Stat
	if o.fsys != nil {
		open = func(name string) (fs.File, error) { return o.fsys.Open(strings.TrimSuffix(name, "/")) }
		stat = func(name string) (fs.FileInfo, error) { return fs.Stat(o.fsys, path.Clean(name)) }
		name = strings.TrimPrefix(name, "./")
		if name == "" {
			name = "./"
		}
	}
	file, err := open(name)
	if err != nil {
		return nil, opened{}, err
	}
	defer file.Close()
	if !isFolder(name) {
		// One byte past the limit is enough for the loader to refuse the file.
		data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
		info, statErr := file.Stat()
		if err == nil {
			err = statErr
		}
		if onDisk, ok := file.(*os.File); ok && statErr == nil && info.Mode().IsRegular() {
			return data, opened{info, onDisk.Name()}, err
		}
		return data, opened{info: info}, err
	}
	folder, ok := file.(fs.ReadDirFile)
	if !ok {
		return nil, opened{}, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOTDIR}
	}
	entries, err := folder.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	var names []byte
	for _, entry := range entries {
		// Kubernetes keeps a volume's versions under names with two dots, and links to the current one.
		switch info, err := stat(name + entry.Name()); {
		case err != nil || strings.HasPrefix(entry.Name(), ".."):
		case info.IsDir():
			names = append(names, entry.Name()+"/\x00"...)
		case info.Mode().IsRegular():
			names = append(names, entry.Name()+"\x00"...)
		}
	}
	return names, opened{}, err
}

func (o *options) readFile(name string) ([]byte, error) {
	data, _, err := o.readPath(name)
	return data, err
}
