package resilyaml

import (
	"os"

	"github.com/resilgen/resilgen/runtime/resil"
)

// Load reads the file at path, which is YAML unless its name ends with .properties. As Spring
// does, it adds the file's namesake in the other format, the files of the active profiles
// (application-prod.yml for application.yml), what these import, and the environment's overrides.
// A remote import, such as configserver:, is skipped, with a warning through log/slog.
//
// The files together may have 32 MiB and 400,000 keys, list items, anchors and comments. A long
// comment counts as several, and an alias or a placeholder as what it stands for. They may hold
// 50,000 instances, templates, keys and scopes, 20,000 documents and 1,000 imports, and with their
// profiles stand for 20,000 files. A key or a value may have 1 MiB and be 100 levels deep.
// Placeholders may read 64 MiB. There may be 100 active profiles, 100 templates in a chain of
// baseConfig, and 10,000 files in a configtree: import. An error lists at most 200 mistakes.
//
// Names of errors and predicates are checked later, by the registry that is given the result.
func Load(path string, options ...Option) (*resil.Config, error) {
	o := newOptions(options)
	return newLoader(o, location{path: path}, o.readFile).loadAndWarn()
}

// Parse is like [Load] for a YAML file's content. Messages call it "config". It imports files only
// from a file system given by [WithFS].
func Parse(data []byte, options ...Option) (*resil.Config, error) {
	o := newOptions(options)
	l := newLoader(o, location{path: "config", inMemory: true}, o.readFile)
	l.provide(l.main, data)
	return l.loadAndWarn()
}

// loader is the state of one load.
type loader struct {
	options
	*problems
	main       location
	readSource func(path string) ([]byte, error)
	contents   map[string]parsedFile // what readSource returned
	env        environment
	files      map[location]parsedFile
	// unread has the paths of the values of config trees that nothing has needed yet.
	unread map[*node]string
	// placeholders reads the documents that are known to apply so far.
	placeholders *placeholders
	platform     string // the cloud platform, folded
	// These count what the limits bound.
	total                     amount
	documents, imports, paths int
	// found is set once a file has said anything under one of our roots.
	found    bool
	warnings warnings
}

func newLoader(o options, main location, read func(path string) ([]byte, error)) *loader {
	environ := o.environ
	if !o.hasEnviron {
		environ = os.Environ()
	}
	l := &loader{options: o, problems: &problems{}, main: main, readSource: read, env: newEnvironment(environ),
		contents: map[string]parsedFile{}, files: map[location]parsedFile{}, unread: map[*node]string{}}
	l.placeholders = &placeholders{env: l.env, fill: l.fill, used: map[string]bool{}, total: &l.total, warnings: &l.warnings}
	return l
}

func (l *loader) loadAndWarn() (*resil.Config, error) {
	d, err := l.draft()
	l.warnings.log()
	if err != nil {
		return nil, err
	}
	return d.build()
}

// draft reads the sources. The result does not refer to the loader, so the memory of the files can
// be used again for the configuration.
func (l *loader) draft() (*draft, error) {
	fromJSON := l.springJSON()
	for _, doc := range fromJSON {
		l.placeholders.json.add(doc.root)
	}
	documents := l.activeDocuments()
	l.checkReplaced()
	// A file that cannot be read may hold the bases and properties that the others refer to.
	if err := l.err(); err != nil {
		return nil, err
	}

	d := &draft{problems: l.problems}
	for _, doc := range documents {
		d.addDocument(doc)
	}
	l.found = d.found
	strays := d.addEnvironment(l.env)
	for _, doc := range fromJSON {
		d.addDocument(doc)
	}
	if d.entries > maxEntries || l.stopped {
		return nil, l.err()
	}
	d.findHealthSwitches(l.placeholders)
	if d.expand(l.placeholders); l.stopped {
		return nil, l.err()
	}
	for _, s := range strays {
		if !l.placeholders.used[s.variable] && !l.mentions(s.variable) {
			l.addf(position{source: "$" + s.variable}, "%s", s.problem)
		}
	}
	return d, nil
}
