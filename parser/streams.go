package parser

import (
	"go/types"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/directive"
	"github.com/resilgen/resilgen/internal/settings"
)

// qualifiedName returns "path.Name" for a named type, and "" for any other.
func qualifiedName(t types.Type) string {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
	return ""
}

func isPointerTo(t types.Type, name string) bool {
	pointer, ok := types.Unalias(t).(*types.Pointer)
	return ok && qualifiedName(pointer.Elem()) == name
}

// hasMethod returns the signature of an exported method of t, or nil.
func hasMethod(t types.Type, name string) *types.Signature {
	return lookupMethod(t, false, name)
}

func lookupMethod(t types.Type, addressable bool, name string) *types.Signature {
	object, _, _ := types.LookupFieldOrMethod(t, addressable, nil, name)
	if fn, ok := object.(*types.Func); ok {
		return fn.Signature()
	}
	return nil
}

// methodShape is a method by which a kind of type is known. A nil signature stands for any.
type methodShape struct {
	name      string
	signature *types.Signature
}

func (shape methodShape) in(t types.Type, addressable bool) bool {
	signature := lookupMethod(t, addressable, shape.name)
	return signature != nil && (shape.signature == nil || types.Identical(signature, shape.signature))
}

var (
	intType, int64Type = types.Typ[types.Int], types.Typ[types.Int64]
	transfer           = funcType([]types.Type{types.NewSlice(types.Typ[types.Byte])}, intType, errorType)

	reads    = methodShape{"Read", transfer}
	writes   = methodShape{"Write", transfer}
	seeks    = methodShape{"Seek", funcType([]types.Type{int64Type, intType}, int64Type, errorType)}
	advances = methodShape{"Next", funcType(nil, boolType)}
)

// oneShotShapes are the methods that use a value up, with what such a value is called.
var oneShotShapes = []struct {
	methodShape
	noun string
}{
	{reads, "a reader"},
	{methodShape{name: "ReadByte"}, "a reader"},
	{methodShape{name: "ReadRune"}, "a reader"},
	{writes, "a writer"},
	{methodShape{name: "WriteByte"}, "a writer"},
	{methodShape{name: "WriteString"}, "a writer"},
	{advances, "an iterator"},
	{methodShape{"Scan", advances.signature}, "an iterator"},
	{methodShape{name: "Recv"}, "a stream"},
	{methodShape{name: "RecvMsg"}, "a stream"},
	{methodShape{name: "SendMsg"}, "a stream"},
}

// isIterator reports whether t is a function that a for statement can range over.
func isIterator(t types.Type) bool {
	fn, ok := t.Underlying().(*types.Signature)
	if !ok || fn.Params().Len() != 1 || fn.Results().Len() != 0 {
		return false
	}
	yield, ok := fn.Params().At(0).Type().Underlying().(*types.Signature)
	return ok && yield.Results().Len() == 1 && types.Identical(yield.Results().At(0).Type(), boolType)
}

// oneShotNoun says what t is if using it once leaves it unfit for a second call, and else "".
func oneShotNoun(t types.Type) string {
	for _, shape := range oneShotShapes {
		if shape.in(t, true) {
			return shape.noun
		}
	}
	// Next() (T, error) and Next(ctx) (T, bool), but not the Next() *T of a linked list.
	if next := lookupMethod(t, true, "Next"); next != nil && next.Params().Len() <= 1 && next.Results().Len() > 1 || isIterator(t) {
		return "an iterator"
	}
	if _, ok := t.Underlying().(*types.Chan); ok {
		return "a channel"
	}
	return ""
}

// terms returns the types that a type parameter's constraint lists, or nil if it lists none.
func terms(constraint types.Type) []types.Type {
	var list []types.Type
	switch t := constraint.Underlying().(type) {
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			list = append(list, terms(embedded)...)
		}
	case *types.Union:
		for term := range t.Terms() {
			list = append(list, terms(term.Type())...)
		}
	default:
		list = append(list, constraint)
	}
	return list
}

// elements returns the types of what a value of type t holds or points to, other than fields.
func elements(t types.Type) []types.Type {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		return terms(param.Constraint())
	}
	switch t := t.Underlying().(type) {
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		return []types.Type{t.Elem()}
	}
	return nil
}

// maxNesting ends the search of a generic type that mentions ever larger instances of itself.
const maxNesting = 50

// oneShot finds what in a value of type t is used up by a call. The path is that of its fields.
//
// The private fields of another module's type are its own business: a *sql.DB holds channels and
// is made to be shared. There only a reader, writer or iterator that the type wraps counts.
func (b *builder) oneShot(t types.Type, seen map[types.Type]bool, depth int) (noun, path string) {
	if seen[t] || depth > maxNesting {
		return "", ""
	}
	seen[t] = true
	if noun := oneShotNoun(t); noun != "" {
		return noun, ""
	}
	for _, element := range elements(t) {
		if noun, path := b.oneShot(element, seen, depth+1); noun != "" {
			return noun, path
		}
	}
	fields, ok := t.Underlying().(*types.Struct)
	if !ok || qualifiedName(t) == "crypto/tls.Config" {
		return "", ""
	}
	for field := range fields.Fields() {
		if owner := b.program.Source(field.Pkg()); field.Exported() || owner != nil && owner.Main {
			noun, path = b.oneShot(field.Type(), seen, depth+1)
		} else if noun = oneShotNoun(field.Type()); noun == "a channel" {
			noun = ""
		}
		if noun != "" {
			return noun, "." + field.Name() + path
		}
	}
	return "", ""
}

// readArguments decides how each argument survives being passed more than once.
func (b *builder) readArguments(m *method, active directives, g *Guard) {
	retry, hedge, fallback := active[settings.Retry.Directive()], active[settings.Hedge.Directive()], active[directive.Fallback]
	vouches := func(a *annotation) bool { return a != nil && a.values.Text("replay") != "" }
	// culprit is a directive that passes the arguments again without vouching for them. Vouching
	// for one use after another says nothing about the two at once of a hedge.
	var culprit *annotation
	repeats := false
	for _, a := range []*annotation{fallback, retry, hedge} {
		if a != nil {
			repeats = true
			if !vouches(a) && !vouches(hedge) && (a == hedge || !vouches(retry) && !vouches(fallback)) {
				culprit = a
			}
		}
	}
	g.ClosesBody = len(m.values()) > 0 && isPointerTo(m.values()[0], "net/http.Response")
	derives := g.Detached || active[settings.TimeLimiter.Directive()] != nil || active[settings.Cache.Directive()] != nil

	for i, t := range typesOf(m.signature.Params()) {
		if isPointerTo(t, "net/http.Request") {
			if repeats || g.ClosesBody || derives && m.Context == (Context{RequestContext, i}) {
				g.Replay = append(g.Replay, i)
			}
			continue
		}
		if !repeats {
			continue
		}
		seekable := reads.in(t, false) && seeks.in(t, false)
		if seekable && !g.Detached {
			g.Rewind = append(g.Rewind, i)
		} else if culprit != nil {
			b.checkOneShot(culprit, m, i, seekable)
		}
	}
}

func (b *builder) checkOneShot(a *annotation, m *method, param int, seekable bool) {
	noun, path := b.oneShot(m.signature.Params().At(param).Type(), map[types.Type]bool{}, 0)
	if noun == "" {
		return
	}
	name := m.paramName(param)
	harm, fix := "a second attempt would find it used", "pass plain data such as a []byte"
	switch {
	case a.verb() == settings.Hedge.Directive():
		harm = "two attempts cannot share it at once"
	case seekable:
		harm = "it cannot be rewound while an attempt that was left running may still read it"
	case a.verb() == directive.Fallback:
		harm = "the fallback would find it used"
	}
	if noun == "a reader" && path == "" && !seekable && !detaches(a) {
		fix = "take an io.ReadSeeker or a []byte"
	}
	if _, isList := m.signature.Params().At(param).Type().Underlying().(*types.Slice); isList && path == "" && oneShotNoun(m.signature.Params().At(param).Type()) == "" {
		path = "[i]"
	}
	a.misfit(directive.Word{}, "%s cannot repeat %s: %s%s is %s, and %s; %s, or say replay=safe if it can be passed again%s",
		a, m.Name, name, path, noun, harm, fix, b.exemptHint(a, m))
}

// paramName returns what to call a parameter in a message.
func (m *method) paramName(i int) string {
	if name := m.Params[i].Name; name != "" && name != "_" {
		return name
	}
	return "(" + m.Params[i].Type.String() + ")"
}

// The runtime infers from a result's reflect.Type whether it goes on using the call's context.
// The rest of this file is the same rule for go/types.

var (
	liveMethodNames = []string{"Read", "Write", "Close", "Recv", "RecvMsg", "Send", "SendMsg", "Next", "Rollback", "Done"}
	liveShapes      = []methodShape{
		reads, writes, advances,
		{"Close", funcType(nil, errorType)}, {"Close", funcType(nil)}, {"Rollback", funcType(nil, errorType)},
		{name: "CloseSend"}, {name: "RecvMsg"},
		{"Done", funcType(nil, types.NewChan(types.RecvOnly, types.NewStruct(nil, nil)))},
	}
)

func isLive(t types.Type) bool {
	_, isFunc := t.Underlying().(*types.Signature)
	return isFunc || holdsStream(t, map[types.Type]bool{}, 0)
}

func holdsStream(t types.Type, seen map[types.Type]bool, depth int) bool {
	if seen[t] || depth > maxNesting || isData(t) {
		return false
	}
	seen[t] = true
	inner := elements(t)
	switch u := t.Underlying().(type) {
	case *types.Chan:
		return true
	case *types.Interface:
		if slices.ContainsFunc(liveMethodNames, func(name string) bool { return hasMethod(t, name) != nil }) {
			return true
		}
	case *types.Struct:
		for field := range u.Fields() {
			inner = append(inner, field.Type())
		}
	}
	return isIterator(t) || slices.ContainsFunc(liveShapes, func(shape methodShape) bool { return shape.in(t, false) }) ||
		slices.ContainsFunc(inner, func(t types.Type) bool { return holdsStream(t, seen, depth+1) })
}

// isData picks out types that look like streams, inside or out, and are not.
func isData(t types.Type) bool {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	name := qualifiedName(t)
	path := name[:max(0, strings.LastIndexByte(name, '.'))]
	return name != "crypto/tls.Conn" && slices.Contains([]string{"bytes", "strings", "time", "sync", "reflect", "hash", "crypto/tls", "crypto/x509"}, path) ||
		strings.HasPrefix(path, "google.golang.org/protobuf/")
}
