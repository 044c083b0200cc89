package parser

import (
	"go/types"

	"github.com/resilgen/resilgen/internal/directive"
	"github.com/resilgen/resilgen/internal/settings"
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

// oneShot finds what in a value of type t is used up by a call. The path is that of its fields.
func (r *reader) oneShot(t types.Type) (noun, path string) {
	s := newSearch(r.reusable)
	noun, path = r.findOneShot(t, s)
	s.end(noun != "")
	return noun, path
}

// The private fields of another module's type are its own business: a *sql.DB holds channels and
// is made to be shared. There only a reader, writer or iterator that the type wraps counts.
func (r *reader) findOneShot(t types.Type, s search) (noun, path string) {
	if !s.enter(t) {
		return "", ""
	}
	if noun := oneShotNoun(t); noun != "" {
		return noun, ""
	}
	held, fields := s.inside(t)
	for _, element := range held {
		if noun, path := r.findOneShot(element, s); noun != "" {
			return noun, path
		}
	}
	if qualifiedName(t) == "crypto/tls.Config" { // Its Rand and KeyLogWriter are made to be shared.
		return "", ""
	}
	for _, field := range fields {
		if owner := r.program.Source(field.Pkg()); field.Exported() || owner != nil && owner.Main {
			noun, path = r.findOneShot(field.Type(), s)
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
		} else if culprit != nil && (!g.Detached || b.checkOutput(culprit, m, i)) {
			b.checkOneShot(culprit, m, i, seekable)
		}
	}
}

func (b *builder) checkOneShot(a *annotation, m *method, param int, seekable bool) {
	noun, path := b.oneShot(m.signature.Params().At(param).Type())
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
