package parser

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/parser/internal/directive"
	"github.com/resilgen/resilgen/parser/internal/load"
)

// WrapperNames returns the names of the type and the constructor that are generated with a
// prefix, "Resilient" or "Balanced". They are exported if what they wrap is.
func (i *Wrapped) WrapperNames(prefix string) (wrapper, constructor string) {
	if token.IsExported(i.Name) {
		return prefix + i.Name, "New" + prefix + i.Name
	}
	first, size := utf8.DecodeRuneInString(i.Name)
	name := string(unicode.ToUpper(first)) + i.Name[size:]
	return string(unicode.ToLower(rune(prefix[0]))) + prefix[1:] + name, "new" + prefix + name
}

// isWrapperName reports whether WrapperNames could give a type the name.
func isWrapperName(name string) bool {
	for _, prefix := range []string{"Resilient", "resilient", "Balanced", "balanced"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok && rest != "" {
			return true
		}
	}
	return false
}

// builder makes the model of one type or function.
type builder struct {
	*scope
	src     *source
	wrapped *Wrapped
	methods map[string]*method // by methodID
	// queueing holds those of them that may take in data for another to send.
	queueing []*method
	// declaring is the package of the method whose signature is being written.
	declaring *types.Package
	// functions holds the annotated functions that run as fallbacks, by their source text, and
	// fallingBack the chain of them that is being built.
	functions   map[string]*Method
	fallingBack []*source
	effects     *effectCounter // nil until a body is read
	// implementers is nil until the interface's implementations are asked for.
	implementers []*load.Decl
}

// method is a Method with what the checks need.
type method struct {
	*Method
	signature *types.Signature
	coverage  *coverage // nil unless the method is fallible or takes a context
	obstacle  string    // why the package cannot declare the method, if it cannot
}

// values returns the types of the results before the error.
func (m *method) values() []types.Type { return typesOf(m.signature.Results())[:len(m.Results)-1] }

func typesOf(vars *types.Tuple) []types.Type {
	list := make([]types.Type, vars.Len())
	for i := range list {
		list[i] = vars.At(i).Type()
	}
	return list
}

// buildWrapped returns nil for a declaration that turns out to need no wrapper, or to be too
// broken to check.
func (s *scope) buildWrapped(src *source, file *File) *Wrapped {
	if !s.wantsWrapper(src) {
		return nil
	}
	b := &builder{
		scope: s, src: src, methods: map[string]*method{}, functions: map[string]*Method{},
		wrapped: &Wrapped{Kind: src.kind, Name: src.name(), Pos: s.position(src.ident().Pos()), File: file},
	}
	if !b.compiles(src, map[*source]bool{}) {
		return nil
	}
	if src.flaw != "" {
		for _, a := range src.annotations() {
			a.failf(directive.Word{}, "%s has no effect: %s %s", a, src.name(), src.flaw)
		}
		return nil
	}
	methods := b.readMethods()
	b.queueing = slices.DeleteFunc(slices.Clone(methods), func(m *method) bool { return !b.queues(m) })
	b.readTypeParams()
	switch src.kind {
	case StructKind:
		b.fitStructToBuild()
	case FuncKind:
		b.wrapped.Signature, b.fallingBack = b.typeSource(src.fns[0].Signature()).expr, []*source{src}
	default:
	}
	if a := byVerb(src.own)[settings.Balancer.Directive()]; a != nil && !a.broken {
		b.wrapped.Balance = b.policy(a, nil)
	}
	b.buildGuards(methods)
	b.reportUnguardable(methods)

	s.accountable = append(s.accountable, src.annotations()...)
	if b.wrapped.Balance == nil && !slices.ContainsFunc(methods, func(m *method) bool { return m.Guard != nil }) {
		return nil
	}
	if src.kind == InterfaceKind {
		b.leaveToPlatform(src, map[*source]bool{})
	}
	for _, m := range methods {
		if m.obstacle == "" {
			b.wrapped.Methods = append(b.wrapped.Methods, m.Method)
			continue
		}
		b.wrapped.Sealed = true
		if b.wrapped.Balance != nil {
			b.errorAt(b.wrapped.Balance.Pos, "%s cannot be balanced: its method %s %s", b.wrapped.Name, m.Name, m.obstacle)
		}
	}
	b.checkNames()
	s.built = append(s.built, b)
	return b.wrapped
}

// compiles reports the compile errors in a declaration and in those it embeds. With any, methods
// could be missing or mistyped.
func (b *builder) compiles(src *source, seen map[*source]bool) bool {
	if seen[src] {
		return true
	}
	seen[src] = true
	errs := b.ownErrors(src)
	for _, err := range errs {
		b.diagnostics = append(b.diagnostics, Diagnostic{Pos: b.position(err.Pos), Message: oneLine(err.Msg), Compile: true})
	}
	b.reportSyntax(src.decl.File)
	ok := len(errs) == 0 && src.decl.File.Err == nil
	for _, method := range src.decl.Methods() {
		b.reportSyntax(method.File)
		ok = ok && method.File.Err == nil
	}
	for _, embedded := range src.embeds {
		ok = b.compiles(embedded, seen) && ok
	}
	return ok
}

func (b *builder) readTypeParams() {
	b.declaring = nil
	params := typeParamsOf(b.program.Object(b.pkg, b.wrapped.Name).Type())
	if b.src.kind == FuncKind {
		params = b.src.fns[0].Signature().TypeParams()
	}
	for param := range params.TypeParams() {
		constraint := b.typeSource(param.Constraint())
		if constraint.obstacle != "" {
			b.errorAt(b.position(param.Obj().Pos()), "the constraint of %s mentions %s", param, constraint.obstacle)
		}
		b.wrapped.TypeParams = append(b.wrapped.TypeParams, Var{Name: param.Obj().Name(), Type: constraint.expr})
	}
}

func (b *builder) readMethods() []*method {
	place, fns := b.src.declaredOrder(), b.wrappedFuncs()
	slices.SortStableFunc(fns, func(x, y *types.Func) int { return cmp.Compare(place[x.Id()], place[y.Id()]) })
	coverages := b.coverageByMethod(b.src)
	methods := make([]*method, len(fns))
	for i, fn := range fns {
		methods[i] = b.readMethod(fn)
		b.methods[fn.Id()] = methods[i]
		// A method that only another package can name is that package's to call, and stays as it is.
		if fn.Pkg() == nil || b.canName(fn) {
			methods[i].coverage = coverages[fn.Id()]
		} else {
			methods[i].obstacle = "is private to package " + fn.Pkg().Path()
		}
	}
	return methods
}

func (b *builder) readMethod(fn *types.Func) *method {
	signature := fn.Signature()
	m := &method{signature: signature, Method: &Method{
		Name: fn.Name(), Pipeline: b.src.qualify(fn.Name()), Pos: b.position(fn.Pos()),
		Variadic: signature.Variadic(), Fallible: isFallible(signature), Context: b.findContext(signature),
	}}
	if b.declaring = fn.Pkg(); b.declaring != nil {
		m.DeclaredIn = b.declaring.Path()
	}
	read := func(vars *types.Tuple, variadic bool) []Var {
		list := make([]Var, vars.Len())
		for i, t := range typesOf(vars) {
			if variadic && i == len(list)-1 {
				t = t.(*types.Slice).Elem()
			}
			written := b.typeSource(t)
			list[i] = Var{Name: vars.At(i).Name(), Type: written.expr}
			if written.invalid {
				b.diagnostics = append(b.diagnostics, Diagnostic{Pos: m.Pos, Message: m.Name + " mentions " + written.obstacle, Compile: true})
			} else if written.obstacle != "" {
				m.obstacle = "mentions " + written.obstacle
			}
		}
		return list
	}
	m.Params, m.Results = read(signature.Params(), m.Variadic), read(signature.Results(), false)
	m.Rows = b.readRows(m)
	return m
}

// findContext picks the first parameter of the best kind.
func (r *reader) findContext(signature *types.Signature) Context {
	var best Context
	for i, t := range typesOf(signature.Params()) {
		kind := NoContext
		_, isParam := types.Unalias(t).(*types.TypeParam)
		switch {
		case !isValid(t):
		case !isParam && types.Identical(t.Underlying(), r.context):
			kind = PlainContext
		case isPointerTo(t, "net/http.Request"):
			kind = RequestContext
		case hasMethod(t, "Deadline") != nil && types.Implements(t, r.context):
			kind = WiderContext
		}
		if kind != NoContext && (best.Kind == NoContext || kind < best.Kind) {
			best = Context{Kind: kind, Param: i}
		}
	}
	return best
}

// checkNames reports the declarations of the package that are in the generated code's way.
func (b *builder) checkNames() {
	prefixes, predeclared := []string{"Resilient"}, []string{"error", "nil"}
	if b.wrapped.Balance != nil {
		prefixes, predeclared = append(prefixes, "Balanced"), append(predeclared, "string")
	}
	for _, prefix := range prefixes {
		wrapper, constructor := b.wrapped.WrapperNames(prefix)
		names := []string{constructor}
		if !b.wrapped.Kind.IsFunc() {
			names = append(names, wrapper)
		}
		for _, name := range names {
			if decl := b.program.Lookup(b.pkg, name); decl != nil {
				b.errorAt(b.wrapped.Pos, "the wrapper of %s needs the name %s, which is declared at %s; rename that",
					b.wrapped.Name, name, b.position(decl.Node.Pos()))
			}
		}
	}
	for _, name := range predeclared {
		b.requirePredeclared(b.wrapped.Pos, name)
	}
}

func (b *builder) requirePredeclared(pos token.Position, name string) {
	if b.declared[name] {
		b.errorAt(pos, "the wrapper of %s needs the predeclared %s, which package %s redefines; rename that", b.wrapped.Name, name, b.pkg.Name)
	}
}
