package resilyaml

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// location names a file, or the bytes given to Parse.
type location struct {
	path     string
	inMemory bool
}

type parsedFile struct {
	data      []byte
	documents []*document
	err       error // from reading; the parser reports its own
}

// file reads and parses a file, once in a load.
func (l *loader) file(at location) parsedFile {
	file, ok := l.files[at]
	if !ok {
		if file.data, file.err = l.read(at.path); file.err == nil {
			file.documents = l.parse(at, file.data)
		}
		l.files[at] = file
	}
	return file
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

// gathering is one walk over the files, which lists the documents that apply, weakest first.
type gathering struct {
	*loader
	// profiles is nil until they are chosen. Only documents that name no profile apply then.
	profiles  *profileSet
	classpath string // the first file, beside which classpath: imports are looked for
	imported  map[location]bool
	documents []*document
}

func (l *loader) gather(locations []location, profiles *profileSet) []*document {
	g := gathering{loader: l, profiles: profiles, classpath: locations[0].path, imported: map[location]bool{}}
	for _, at := range locations {
		g.imported[at] = true
		if err := g.addWithProfiles(at); err != nil {
			l.add(position{source: at.path}, err)
		}
	}
	return g.documents
}

// addWithProfiles adds a file, and then the files beside it that are named after an active profile.
func (g *gathering) addWithProfiles(at location) error {
	if err := g.addFile(at); err != nil || at.inMemory || g.profiles == nil {
		return err
	}
	extension := filepath.Ext(at.path)
	extensions := []string{extension}
	if isYAML(at.path) {
		extensions = []string{".yaml", ".yml"}
	}
	for _, profile := range g.profiles.names {
		if !validProfile(profile) {
			continue
		}
		for _, e := range extensions {
			sibling := location{path: strings.TrimSuffix(at.path, extension) + "-" + profile + e}
			if err := g.addFile(sibling); err != nil && !errors.Is(err, fs.ErrNotExist) {
				g.add(position{source: sibling.path}, err)
			}
		}
	}
	return nil
}

func (g *gathering) addFile(at location) error {
	file := g.file(at)
	for _, doc := range file.documents {
		if !g.applies(doc, g.profiles) {
			continue
		}
		g.documents = append(g.documents, doc)
		for _, item := range doc.spring.find("config.import").items() {
			// An import that is not ours, such as a config server's, may need variables that are not set.
			text, err := g.placeholders.expand(item.text())
			if err != nil && g.profiles != nil && isYAML(item.text()) {
				g.addf(item.position(), "spring.config.import: %w", err)
			}
			for _, target := range splitList(strings.ReplaceAll(text, ";", ",")) {
				g.addImport(doc, item.position(), target)
			}
		}
	}
	return file.err
}

// addImport follows one item of spring.config.import, if it names a YAML file or a folder.
func (g *gathering) addImport(doc *document, at position, target string) {
	name, optional := strings.CutPrefix(target, "optional:")
	switch {
	case isYAML(name):
		g.importYAML(doc, at, name, optional)
	case strings.HasSuffix(name, "/") && !strings.Contains(name, "*"):
		g.importYAML(doc, at, name+"application.yaml", true)
		g.importYAML(doc, at, name+"application.yml", true)
	case strings.HasSuffix(name, ".properties") && g.profiles != nil && g.canImport(doc):
		// It is not ours to read, so all that matters is that no setting is dropped with it.
		if file, ok := g.importPath(doc, name); ok && !g.imported[location{path: file}] {
			g.imported[location{path: file}] = true
			if data, err := g.read(file); err == nil && propertiesSetting.Match(data) {
				g.addf(at, "spring.config.import: %s: settings are not read from a .properties file; move them to a YAML file", name)
			}
		}
	}
}

func (g *gathering) canImport(doc *document) bool { return !doc.from.inMemory || g.fsys != nil }

func (g *gathering) importYAML(doc *document, at position, target string, optional bool) {
	name, ok := g.importPath(doc, target)
	file := location{path: name}
	if !ok || g.imported[file] {
		return
	}
	var err error
	if !g.canImport(doc) {
		if !optional {
			err = errors.New("the content given to Parse has no folder to import from; use Load, or give WithFS")
		}
	} else {
		g.imported[file] = true
		err = g.addWithProfiles(file)
	}
	if err != nil && g.profiles != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
		g.addf(at, "spring.config.import: %s: %w", target, err)
	}
}

// importPath turns an import into a path. It reports false for a source other than a file.
func (g *gathering) importPath(doc *document, name string) (string, bool) {
	name = strings.TrimSuffix(strings.TrimSuffix(name, "[.yml]"), "[.yaml]")
	beside := doc.from.path
	switch scheme, rest, found := strings.Cut(name, ":"); {
	case filepath.IsAbs(name):
		beside = ""
	case scheme == "classpath":
		name, beside = strings.TrimLeft(rest, "/"), g.classpath
	case scheme == "file":
		name, beside = strings.TrimPrefix(rest, "//"), ""
	case found:
		return "", false
	}
	switch {
	case g.fsys != nil:
		return strings.TrimPrefix(path.Join(path.Dir(beside), name), "/"), true
	case beside == "":
		return filepath.Clean(name), true
	default:
		return filepath.Join(filepath.Dir(beside), name), true
	}
}

// isYAML also knows Spring's hint for a file without an extension: "settings[.yml]".
func isYAML(name string) bool {
	return slices.Contains([]string{".yml", ".yaml"}, path.Ext(strings.TrimSuffix(name, "]")))
}
