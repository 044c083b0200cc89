package resilyaml

import (
	"path/filepath"
	"slices"
)

// importer is a document with what it imports, or one of the places where a load starts. Spring
// follows imports twice, before the profiles are chosen and after, and the second round wins.
type importer struct {
	doc     *document // nil at a start
	targets []target
	// applies is set once the document's conditions are known to hold.
	applies bool
	// ofProfile marks a document of a profile's file that still stands where it was imported.
	ofProfile   bool
	early, late []*importer // what each round brought, weakest first
}

// gathering is one walk over the sources. It goes from the strongest to the weakest, so a file that
// is imported twice takes the stronger place.
type gathering struct {
	*loader
	// profiles is nil in the first round. Only documents that name no profile apply then.
	profiles *profileSet
	loaded   map[location]bool
}

// gather lists the documents that apply, weakest first. Without profiles it makes only the first
// round, and reports nothing about imports.
func (l *loader) gather(profiles *profileSet) []*document {
	g := gathering{loader: l, loaded: map[location]bool{}}
	l.imports = 0
	var starts []*importer
	for _, t := range l.givenTargets() {
		starts = append(starts, &importer{targets: []target{t}, applies: true})
	}
	g.follow(starts)
	if profiles != nil {
		g.profiles = profiles
		g.follow(starts)
	}
	return appendDocuments(nil, starts)
}

func appendDocuments(documents []*document, importers []*importer) []*document {
	for _, im := range importers {
		if im.applies && im.doc != nil {
			documents = append(documents, im.doc)
		}
		documents = appendDocuments(appendDocuments(documents, im.early), im.late)
	}
	return documents
}

// follow makes one round over the importers and all that they import.
func (g *gathering) follow(importers []*importer) {
	g.activate(importers)
	for _, im := range slices.Backward(importers) {
		if !im.applies {
			continue
		}
		if g.profiles == nil {
			im.early = g.importAll(im.targets)
			g.follow(im.early)
			continue
		}
		g.follow(im.early)
		im.late = g.importAll(im.targets)
		g.follow(im.late)
		// The profile files of a document's imports move up one level, over the documents that
		// follow it and over the profile files of its own file.
		for _, child := range im.early {
			child.late = slices.DeleteFunc(child.late, func(inner *importer) bool {
				moves := inner.ofProfile
				if inner.ofProfile = false; moves {
					im.late = append(im.late, inner)
				}
				return moves
			})
		}
	}
}

// activate finds the documents that have come to apply, and reads their lists of imports.
func (g *gathering) activate(importers []*importer) {
	var fresh []*importer
	for _, im := range importers {
		if !im.applies && g.applies(im.doc, g.profiles) {
			im.applies, fresh = true, append(fresh, im)
			if g.profiles != nil { // The placeholders have only the documents of the first round.
				g.placeholders.all.add(im.doc.root)
			}
		}
	}
	for _, im := range fresh {
		beside := im.doc.from.path
		if im.doc.from.inMemory || im.doc.from.format == treeFormat {
			beside = ""
		}
		im.targets = g.targetsOf("spring.config.import", im.doc.spring.items("config.import"), beside)
	}
}

// importAll returns the documents of the targets' sources that are not yet loaded, weakest first.
func (g *gathering) importAll(targets []target) (imported []*importer) {
	profiles := []string{""}
	if g.profiles != nil {
		profiles = append(profiles, g.profiles.names...)
	}
	for _, t := range slices.Backward(targets) {
		if g.stopped {
			return nil
		}
		if g.profiles != nil {
			g.checkTarget(t)
		}
		for _, profile := range slices.Backward(profiles) {
			for _, at := range slices.Backward(g.sourcesOf(t, profile)) {
				for _, doc := range slices.Backward(g.importOnce(t, at)) {
					imported = append(imported, &importer{doc: doc, ofProfile: profile != ""})
				}
			}
		}
	}
	slices.Reverse(imported)
	return imported
}

func (g *gathering) importOnce(t target, at location) []*document {
	id := at
	if id.path = filepath.Clean(at.path); g.loaded[id] {
		return nil
	}
	file := g.file(at)
	if g.profiles != nil && !isAbsent(file.err) {
		g.report(t, file.err)
	}
	if file.err == nil {
		g.loaded[id] = true
	}
	return file.documents
}
