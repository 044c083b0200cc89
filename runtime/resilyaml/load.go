// Package resilyaml reads a [resil.Config] from YAML, such as the application.yml of a Spring
// service that uses Resilience4j.
//
// Settings stand under the top-level key resilience4j or resil. Profiles, imports, placeholders
// and environment overrides work as they do in Spring Boot. Unlike Spring, the loader refuses a
// key that it does not know, and it reports every mistake in one error, a line for each.
package resilyaml

import (
	"os"

	"github.com/resilgen/resilgen/runtime/resil"
)

// Load reads the file at path, with the files of its active profiles (application-prod.yml for
// application.yml) and the YAML files that it imports, and applies the environment's overrides.
//
// Names of errors and predicates are checked later, by the registry that is given the result.
func Load(path string, options ...Option) (*resil.Config, error) {
	o := newOptions(options)
	return newLoader(o, o.readFile).load(location{path: path})
}

// Parse is like [Load] for a file's content. Messages call it "config". It follows imports only
// within a file system given by [WithFS].
func Parse(data []byte, options ...Option) (*resil.Config, error) {
	o := newOptions(options)
	l := newLoader(o, o.readFile)
	main := location{path: "config", inMemory: true}
	l.files[main] = parsedFile{data: data, documents: l.parse(main, data)}
	return l.load(main)
}

// loader is the state of one load.
type loader struct {
	options
	problems
	read  func(path string) ([]byte, error)
	env   environment
	files map[location]parsedFile
	// placeholders reads the documents that are known to apply so far.
	placeholders *placeholders
	// found is set once a file has said anything under one of our roots.
	found bool
}

func newLoader(o options, read func(path string) ([]byte, error)) *loader {
	environ := o.environ
	if !o.hasEnviron {
		environ = os.Environ()
	}
	return &loader{options: o, read: read, env: newEnvironment(environ), files: map[location]parsedFile{}}
}

func (l *loader) load(main location) (*resil.Config, error) {
	locations := []location{main}
	for _, path := range l.layers {
		locations = append(locations, location{path: path})
	}
	documents := l.activeDocuments(locations)
	// A file that cannot be read may hold the bases and properties that the others refer to.
	if err := l.err(); err != nil {
		return nil, err
	}

	d := &draft{problems: &l.problems}
	for _, doc := range documents {
		d.addDocument(doc)
	}
	l.found = d.found
	strays := d.addEnvironment(l.env)
	d.checkSpringJSON(l.env)
	cfg := d.build(l.placeholders)
	for _, s := range strays {
		if !l.placeholders.used[s.variable] && !l.mentions(s.variable) {
			l.addf(position{source: "$" + s.variable}, "%s", s.problem)
		}
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	cfg.SetClasses(classes())
	return (*resil.Config)(cfg), nil
}
