package parser

import (
	"go/types"
	"slices"
	"strings"
)

// This file finds what in an argument a call uses up. runtime/internal/argument makes the same
// distinctions with reflection, and looks after what is within its reach.

// The kinds of thing that a call uses up, as messages name them.
const (
	aReader      = "a reader"
	aWriter      = "a writer"
	aCallback    = "a callback"
	aChannel     = "a channel"
	anIterator   = "an iterator"
	aStream      = "a stream"
	aCollector   = "a collector"
	aDestination = "a place for a result"
)

// oneShotShapes are the methods that use a value up, with what such a value is called.
var oneShotShapes = []struct {
	methodShape
	noun string
}{
	{reads, aReader},
	{methodShape{name: "ReadByte"}, aReader},
	{methodShape{name: "ReadRune"}, aReader},
	{writes, aWriter},
	{methodShape{name: "WriteAt"}, aWriter},
	{methodShape{name: "WriteByte"}, aWriter},
	{methodShape{name: "WriteString"}, aWriter},
	{advances, anIterator},
	{methodShape{"Scan", advances.signature}, anIterator},
	{methodShape{name: "Recv"}, aStream},
	{methodShape{name: "RecvMsg"}, aStream},
	{methodShape{name: "SendMsg"}, aStream},
}

// oneShotNoun says what t is if using it once leaves it unfit for a second call, and else "".
func oneShotNoun(t types.Type) string {
	// What a connection yields is the answer to what was written to it, and not a body.
	if writes.in(t, true) && lookupMethod(t, true, "SetWriteDeadline") != nil && !seeks.in(t, true) {
		return aWriter
	}
	for _, shape := range oneShotShapes {
		if shape.in(t, true) {
			return shape.noun
		}
	}
	// Next() (T, error) and Next(ctx) (T, bool), but not the Next() *T of a linked list.
	if next := lookupMethod(t, true, "Next"); next != nil && next.Params().Len() <= 1 && next.Results().Len() > 1 || isIterator(t) {
		return anIterator
	}
	switch u := t.Underlying().(type) {
	case *types.Interface:
		// io.WriterTo and io.ReaderFrom. A message may have these among its methods, and is none the worse for it.
		if u.NumMethods() == 1 {
			return map[string]string{"WriteTo": aReader, "ReadFrom": aWriter}[u.Method(0).Name()]
		}
	case *types.Chan:
		return aChannel
	case *types.Signature:
		return aCallback
	}
	return ""
}

// reach says how a thing is held, and so whether the runtime can get at it.
type reach uint8

const (
	exposed    reach = iota // as the argument itself, or through exported fields
	inElements              // of a slice, an array or a map
	inPrivate               // a field on the way is not exported
)

// oneShot is something in an argument that a call uses up.
type oneShot struct {
	noun string
	typ  types.Type
	route
}

// route is the way from an argument to something in it.
type route struct {
	path     string // such as ".Parts[i].Body"
	reach    reach
	pointers int  // how many it leads through
	foreign  bool // whether it leads through a field of another module's type
}

// oneShotSearch is one walk through an argument. A type may be met by several kinds of route.
type oneShotSearch struct {
	*reader
	searches map[route]search
	found    []oneShot
}

// oneShots lists what in a value of type t is used up by a call.
func (r *reader) oneShots(t types.Type) []oneShot {
	s := &oneShotSearch{reader: r, searches: map[route]search{}}
	s.walk(t, route{})
	for _, done := range s.searches {
		done.end(s.found != nil)
	}
	return s.found
}

func (s *oneShotSearch) walk(t types.Type, at route) {
	if noun := oneShotNoun(t); noun != "" && !embedsReader(t) {
		if noun != aCallback || !isOptionFunc(t, strings.HasSuffix(at.path, "[i]")) {
			s.found = append(s.found, oneShot{noun, t, at})
		}
		if noun == aReader && types.IsInterface(t) && writes.in(t, false) {
			s.found = append(s.found, oneShot{aWriter, t, at})
		}
		return
	}
	if isCollector(t, at.pointers > 0) {
		s.found = append(s.found, oneShot{aCollector, t, at})
	}
	kind := route{reach: at.reach, pointers: min(at.pointers, 2), foreign: at.foreign}
	if _, begun := s.searches[kind]; !begun {
		s.searches[kind] = newSearch(s.reusable)
	}
	// The Rand and the KeyLogWriter of a tls.Config are made to be shared.
	if !s.searches[kind].enter(t) || qualifiedName(t) == "crypto/tls.Config" {
		return
	}
	held, fields := s.searches[kind].inside(t)
	inner := at
	switch t.Underlying().(type) {
	case *types.Pointer:
		inner.pointers++
	case *types.Slice, *types.Array, *types.Map:
		if array, ok := t.Underlying().(*types.Array); ok && array.Len() == 0 {
			return // A [0]func() only keeps a struct from being compared.
		}
		inner.path, inner.reach = at.path+"[i]", max(at.reach, inElements)
	}
	for _, element := range held {
		s.walk(element, inner)
	}
	for _, field := range fields {
		s.walkField(field, at)
	}
}

// The private fields of another module's type are its own business: a *sql.DB holds channels and
// is made to be shared. There only a reader, writer or iterator that the type wraps counts.
func (s *oneShotSearch) walkField(field *types.Var, at route) {
	at.path += "." + field.Name()
	own := s.isOwn(field.Pkg())
	at.foreign = at.foreign || !own
	if !isExposed(field) {
		at.reach = inPrivate
	}
	if own || isExposed(field) {
		s.walk(field.Type(), at)
	} else if noun := oneShotNoun(field.Type()); noun != "" && noun != aChannel && noun != aCallback {
		s.found = append(s.found, oneShot{noun, field.Type(), at})
	}
}

// isOwn reports whether a package belongs to one of the modules being worked on.
func (r *reader) isOwn(pkg *types.Package) bool {
	source := r.program.Source(pkg)
	return source != nil && source.Main
}

// isExposed reports whether a field is exported, or is an embedded struct that may promote some.
func isExposed(field *types.Var) bool {
	_, isStruct := field.Type().Underlying().(*types.Struct)
	return field.Exported() || field.Embedded() && isStruct
}

// embedsReader reports whether t is a struct, or a pointer to one, that is a reader only by way of
// an exported field. A struct with private fields may keep count of what was read, so it is not one.
func embedsReader(t types.Type) bool {
	structure, _ := structOf(t)
	if structure == nil {
		return false
	}
	fields := slices.Collect(structure.Fields())
	_, index, _ := types.LookupFieldOrMethod(t, true, nil, reads.name)
	return len(index) > 1 && reads.in(t, true) && !slices.ContainsFunc(fields, isPrivate)
}

// isOptionFunc reports whether t is a function that sets options, and so may run for each attempt.
// One is known by its name or by that of what it sets. In a list, any that edits through a pointer is.
func isOptionFunc(t types.Type, inList bool) bool {
	fn, ok := t.Underlying().(*types.Signature)
	if !ok || fn.Params().Len() == 0 {
		return false
	}
	if isOption(t) {
		return true
	}
	target, edits := fn.Params().At(fn.Params().Len() - 1).Type().Underlying().(*types.Pointer)
	return edits && givesNothingBack(fn) && (inList || isNamedFor(target.Elem(), "Options", "Opts", "Config"))
}

// isOption reports whether t is named as an option, or is an interface around an option function.
func isOption(t types.Type) bool {
	methods, ok := t.Underlying().(*types.Interface)
	return isNamedFor(t, "Option", "Opt", "OptionFunc", "OptionFn", "OptFunc", "OptFn") ||
		ok && methods.NumMethods() == 1 && isOptionFunc(methods.Method(0).Type(), !methods.Method(0).Exported())
}

func givesNothingBack(fn *types.Signature) bool {
	return fn.Results().Len() == 0 || fn.Results().Len() == 1 && isFallible(fn)
}

// isNamedFor reports whether the name of a type ends in one of the words, in any case.
func isNamedFor(t types.Type, words ...string) bool {
	named, ok := t.(interface{ Obj() *types.TypeName })
	return ok && slices.ContainsFunc(words, func(word string) bool {
		return strings.HasSuffix(named.Obj().Name(), word) || strings.EqualFold(named.Obj().Name(), word)
	})
}
