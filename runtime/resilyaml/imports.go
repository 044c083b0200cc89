package resilyaml

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// target is what one import, or one file given to Load, stands for.
type target struct {
	at position
	// label starts the target's messages. It is empty for a file given to Load.
	label string
	// candidates are the sources that are read if they exist, weakest first.
	candidates []candidate
	// required are the files and folders that must exist.
	required []string
	// remote are the imports that only a server can answer.
	remote []remoteImport
	err    error
}

// remoteImport is known by its scheme alone, since the rest of it may hold a password.
type remoteImport struct {
	at     position
	scheme string
}

// candidate is a source, whose path may have a wildcard for a folder.
type candidate struct {
	location
	extension string // what follows a profile's name in the profile's file
}

type knownExtension struct {
	name   string
	format format
}

// extensions are in Spring's order, weakest first.
var extensions = []knownExtension{{".yaml", yamlFormat}, {".yml", yamlFormat}, {".xml", xmlFormat}, {".properties", propertiesFormat}}

// defaultName is that of the files that a folder stands for.
const defaultName = "application"

func formatOf(extension string) (format, bool) {
	for _, e := range extensions {
		if strings.EqualFold(extension, e.name) {
			return e.format, true
		}
	}
	return yamlFormat, false
}

// inEveryFormat returns the files that have a name, given without an extension.
func inEveryFormat(stem string) (files []candidate) {
	for _, e := range extensions {
		files = append(files, candidate{location{path: stem + e.name, format: e.format}, e.name})
	}
	return files
}

// givenTargets returns where a load starts, weakest first: the files that the program names, and
// then the environment's.
func (l *loader) givenTargets() []target {
	given := append([]string{l.main.path}, l.layers...)
	for i := range given {
		given[i] = filepath.Clean(given[i])
	}
	targets := []target{{candidates: []candidate{{location: l.main}}}}
	if !l.main.inMemory {
		targets[0] = givenTarget(l.main.path, l.configFolders(given[1:]), given)
	}
	for _, name := range l.layers {
		targets = append(targets, givenTarget(name, nil, given))
	}
	for _, key := range []string{"spring.config.additional-location", "spring.config.import"} {
		targets = append(targets, l.targetsOf(key, l.placeholders.outsideList(key), "")...)
	}
	return targets
}

// givenTarget stands for a file, its namesakes in the other formats, and more. A file that the
// program has given by name keeps the place that the program gave it.
func givenTarget(name string, more []candidate, given []string) target {
	extension := filepath.Ext(name)
	format, known := formatOf(extension)
	own := candidate{location{path: name, format: format}, extension}
	var files []candidate
	if known {
		files = inEveryFormat(strings.TrimSuffix(name, extension))
	}
	if !slices.Contains(files, own) {
		files = append(files, own)
	}
	files = slices.DeleteFunc(append(files, more...), func(c candidate) bool {
		return c != own && slices.Contains(given, filepath.Clean(c.path))
	})
	return target{at: position{source: name}, candidates: files, required: []string{name}}
}

// configFolders returns what Spring reads in the folder config beside an application.yml. A program
// that names a file in there makes its own choice among them.
func (l *loader) configFolders(layers []string) []candidate {
	folder := l.join(l.main.path, "config") + "/"
	chosen := slices.ContainsFunc(layers, func(name string) bool { return strings.HasPrefix(name, filepath.FromSlash(folder)) })
	if chosen || filepath.Base(l.main.path) != defaultName+filepath.Ext(l.main.path) {
		return nil
	}
	files := inEveryFormat(folder + defaultName)
	if folder == "config/" && l.fsys == nil { // Spring looks a level further only in the working directory.
		files = append(files, inEveryFormat("config/*/"+defaultName)...)
	}
	return files
}

// targetsOf reads a list of imports. A plain path is relative to the file beside, or if that is
// empty to the working directory.
func (l *loader) targetsOf(key string, items []*field, beside string) (targets []target) {
	for _, item := range items {
		for rest := item.text(); rest != "" && !l.stopped; {
			written := rest
			if comma := indexOutsideBraces(rest, ','); comma >= 0 {
				written = rest[:comma]
			}
			rest = strings.TrimPrefix(rest[len(written):], ",")
			text, err := l.placeholders.expand(written)
			for _, group := range splitList(text) {
				if l.stopped {
					return nil
				}
				targets = append(targets, l.targetOf(item.position(), key, group, beside))
			}
			if err == nil {
				continue
			}
			// An import that is optional or remote may need variables that are not set.
			t := l.targetOf(item.position(), key, strings.TrimSpace(written), beside)
			if t.err == nil && t.required == nil {
				err = nil
			}
			targets = append(targets, target{at: t.at, label: key, remote: t.remote, err: err})
		}
	}
	return targets
}

// targetOf reads one import, which may be a group of several with semicolons between them.
func (l *loader) targetOf(at position, key, group, beside string) target {
	t := target{at: at, label: key + ": " + group}
	for name := range strings.SplitSeq(group, ";") {
		if name, optional := strings.CutPrefix(strings.TrimSpace(name), "optional:"); name != "" {
			if l.imports++; l.imports > maxImports {
				l.stop(at, fmt.Errorf("%s: there are more imports than the limit of %d", key, maxImports))
				break
			}
			err := l.addImport(&t, name, beside, optional || strings.HasPrefix(group, "optional:"))
			t.err = cmp.Or(t.err, err)
		}
	}
	return t
}

// addImport adds to t what one name stands for.
func (l *loader) addImport(t *target, name, beside string, optional bool) error {
	name, hint := cutHint(strings.TrimPrefix(name, "resource:"))
	scheme, rest, found := strings.Cut(name, ":")
	switch {
	case filepath.IsAbs(name):
		beside = ""
	case !found || strings.Contains(scheme, "${"):
		scheme = ""
	case scheme == "classpath" || scheme == "classpath*":
		name, beside = strings.TrimLeft(rest, "/"), l.main.path
	case scheme == "file" || scheme == "configtree":
		name, beside = strings.TrimPrefix(rest, "//"), ""
	case scheme == "env":
		return l.addVariable(t, rest, hint, optional)
	default:
		t.remote = append(t.remote, remoteImport{t.at, scheme})
		return nil
	}

	file, extension := l.join(beside, name), path.Ext(name)
	format, known := formatOf(extension)
	if hint != "" {
		extension = ""
		format, known = formatOf(hint)
	}
	var files []candidate
	var err error
	switch {
	case l.main.inMemory && l.fsys == nil:
		err = errors.New("the content given to Parse has no folder to import from; use Load, or give WithFS")
	case scheme == "configtree":
		file += "/"
		files = []candidate{{location: location{path: file, format: treeFormat}}}
	case name == "" || isFolder(filepath.ToSlash(name)):
		file += "/"
		files = inEveryFormat(l.join(file, defaultName))
	case known:
		files = []candidate{{location{path: file, format: format}, extension}}
	default:
		err = errors.New(`want a .yml or .properties file, a hint such as "name[.yml]", or a folder that ends with "/"`)
	}
	t.candidates = append(t.candidates, files...)
	if optional {
		return nil
	}
	if err == nil {
		t.required = append(t.required, file)
	}
	return err
}

// addVariable follows an env: import, whose variable holds a whole file.
func (l *loader) addVariable(t *target, variable, hint string, optional bool) error {
	at := location{path: "$" + variable, format: propertiesFormat, inMemory: true}
	if hint != "" {
		at.format, _ = formatOf(hint)
	}
	if text, ok := l.env[variable]; ok {
		l.provide(at, []byte(text))
		t.candidates = append(t.candidates, candidate{location: at})
	} else if !optional {
		return errors.New(`the variable is not set; set it, or start the import with "optional:"`)
	}
	return nil
}

// cutHint takes off Spring's hint for a source without an extension: "settings[.yml]".
func cutHint(name string) (rest, extension string) {
	if i := strings.LastIndex(name, "[."); i >= 0 && strings.HasSuffix(name, "]") {
		return name[:i], name[i+1 : len(name)-1]
	}
	return name, ""
}

// join finds a name from the folder of the file beside, which may be empty.
func (l *loader) join(beside, name string) string {
	switch {
	case l.fsys != nil:
		return path.Join(".", path.Dir(beside), name)
	case beside == "":
		return filepath.Clean(name)
	default:
		return filepath.Join(filepath.Dir(beside), name)
	}
}

// matches returns the paths that a wildcard for a folder stands for, or else the path itself.
func (l *loader) matches(pattern string) (paths []string) {
	parent, name, wild := strings.Cut(filepath.ToSlash(pattern), "*/")
	if !wild {
		return []string{pattern}
	}
	folders, _ := l.list(filepath.ToSlash(filepath.Clean(parent)) + "/") // What cannot be listed has no matches, as in Spring.
	for _, folder := range folders {
		if !isFolder(folder) {
			continue
		}
		if names, _ := l.list(parent + folder); name == "" || slices.Contains(names, name) {
			paths = append(paths, parent+folder+name)
		}
	}
	return paths
}

// sourcesOf lists the sources that t may stand for under one profile, or with "" under none.
func (l *loader) sourcesOf(t target, profile string) (sources []location) {
	for _, c := range t.candidates {
		if profile != "" {
			if c.inMemory || c.format == treeFormat || !validProfile(profile) {
				continue
			}
			c.path = strings.TrimSuffix(c.path, c.extension) + "-" + profile + c.extension
		}
		for _, c.path = range l.matches(c.path) {
			sources = append(sources, c.location)
		}
	}
	return sources
}

// checkTarget reports a target that is malformed, or lacks something that it requires.
func (l *loader) checkTarget(t target) {
	l.report(t, t.err)
	for _, r := range t.remote {
		l.warnings.warn(warning{"a remote import is not read, so any settings in it have no effect", "import", r.scheme + ":", r.at})
	}
	for _, pattern := range t.required {
		if paths := l.matches(pattern); len(paths) == 0 {
			l.report(t, fmt.Errorf("%s: %w", pattern, fs.ErrNotExist))
		} else {
			_, err := l.read(paths[0])
			l.report(t, err)
		}
	}
}

func (l *loader) report(t target, err error) {
	switch {
	case err == nil:
	case t.label == "":
		l.add(t.at, err)
	default:
		l.addf(t.at, "%s: %w", t.label, err)
	}
}

// checkReplaced refuses the variables that would have Spring start from files that were not read.
// Obeying them would drop the file that the program names.
func (l *loader) checkReplaced() {
	if l.main.inMemory {
		return
	}
	const locationKey, nameKey = "spring.config.location", "spring.config.name"
	targets := l.targetsOf(locationKey, l.placeholders.outsideList(locationKey), "")
	for _, item := range l.placeholders.outsideList(nameKey) {
		for _, name := range l.names(nameKey, []*field{item}) {
			targets = append(targets, target{at: item.position(), candidates: inEveryFormat(l.join(l.main.path, name))})
		}
	}
	if len(targets) == 0 {
		return
	}
	read := map[string]bool{}
	for at := range l.files {
		read[absolute(at.path)] = true
	}
	for _, t := range targets {
		for _, at := range l.sourcesOf(t, "") {
			if _, err := l.read(at.path); err == nil && !read[absolute(at.path)] {
				l.addf(t.at, "Spring would read %s in place of %s; give that file to Load, or add it with SPRING_CONFIG_ADDITIONAL_LOCATION", at.path, l.main.path)
			}
		}
	}
}

func absolute(name string) string {
	if whole, err := filepath.Abs(name); err == nil {
		return whole
	}
	return name
}
