package parser

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/clients"
	"github.com/resilgen/resilgen/parser/internal/load"
)

// Bodies have no types, so this file follows their names to declarations.

// A referent is what an expression stands for. The zero value is something unknown.
type referent struct {
	decl    *load.Decl // a function, a method or a type
	name    string     // the last one on the way
	isValue bool       // whether it is a value of that type or a member of one, and not what is declared
	inert   string     // in place of decl, the path of the package, if its calls have no effect
	// harmless marks a built-in, and what a request returned, such as a connection.
	harmless bool
	// active marks a function value or a channel, in place of decl.
	active bool
	// pointers counts the stars before the type.
	pointers int
	// element is that of a slice, an array or a map, in place of decl.
	element *referent
	// parts holds a generic type's arguments, the fields of a struct without a name, or the results of
	// the library's function that made a package's variable.
	parts []referent
	// opaque marks a type that may stand for any other: a type parameter, or an interface with methods and without a name.
	opaque bool
	// untyped marks the type any.
	untyped bool
}

func (r referent) isUnknown() bool {
	return r.decl == nil && r.inert == "" && !r.harmless && !r.active && r.element == nil && r.parts == nil && !r.opaque && !r.untyped
}

// isActive reports whether r is a function, an iterator or a channel, which does something when it is used.
func (r referent) isActive() bool {
	if r.decl != nil && r.decl.TypeSpec() != nil {
		switch r.decl.TypeSpec().Type.(type) {
		case *ast.FuncType, *ast.ChanType:
			return true
		}
	}
	return r.active || r.function() != nil
}

func (r referent) pointer() referent {
	r.pointers++
	return r
}

func (r referent) function() (fn *ast.FuncDecl) {
	if r.decl != nil {
		fn, _ = r.decl.Node.(*ast.FuncDecl)
	}
	return fn
}

// functionBody is the scope in which names are resolved. That of a declaration has only decl.
type functionBody struct {
	*effectCounter
	decl    *load.Decl
	body    *ast.BlockStmt
	locals  locals
	context *local // the parameter that brings the context, or nil
	// These hold the answers of hasContext and holdsOwn.
	withContext, withOwn answers
	effects              effects
	// takesAny says that it hands on an any that outlasts it, and sendsAny that it calls a client which may read from one.
	takesAny, sendsAny bool
}

func (c *effectCounter) scopeOf(decl *load.Decl) *functionBody {
	return &functionBody{effectCounter: c, decl: decl}
}

// A reading is a function with a bit for each parameter that is given the attempt's own memory.
type reading struct {
	decl *load.Decl
	own  uint64
}

// read returns a function's body with its effects, which are any if it cannot be read or calls itself.
func (c *effectCounter) read(decl *load.Decl, isGivenOwn func(at int, typ ast.Expr) bool) *functionBody {
	key := reading{decl: decl}
	for at, param := range paramsOf(decl.Node.(*ast.FuncDecl)) {
		if _, isVariadic := param.typ.(*ast.Ellipsis); !isVariadic && isGivenOwn(at, param.typ) {
			key.own |= 1 << at
		}
	}
	if f := c.known[key]; f != nil {
		return f
	}
	f := &functionBody{effectCounter: c, decl: decl, effects: anyEffects, withContext: answers{}, withOwn: answers{}}
	c.known[key] = f
	fn := c.resolved(decl)
	if fn == nil {
		return f
	}
	f.body, f.locals = fn.Body, localsOf(fn)
	context := c.contextParam(decl)
	for at, param := range paramsOf(fn) {
		if v := f.locals.of(param.name); v != nil {
			if v.isGivenOwn = key.own&(1<<at) != 0; at == context {
				f.context = v
			}
		}
	}
	if f.requestsFirst() {
		f.effects = oneRequest
	} else {
		f.effects = f.effectsIn(f.body)
	}
	return f
}

// calledBy returns the body of a function that a call follows.
func (f *functionBody) calledBy(call *ast.CallExpr, callee referent) *functionBody {
	return f.read(callee.decl, func(at int, _ ast.Expr) bool { return at < len(call.Args) && f.holdsOwn(call.Args[at]) })
}

// resolved returns a function's declaration with its body, or nil.
func (c *effectCounter) resolved(decl *load.Decl) *ast.FuncDecl {
	syntax, err := c.program.Resolved(decl.Pkg, decl.File)
	if err != nil {
		return nil
	}
	wanted := decl.Node.(*ast.FuncDecl)
	for _, node := range syntax.Decls {
		if fn, ok := node.(*ast.FuncDecl); ok && fn.Body != nil && fn.Name.Name == wanted.Name.Name && load.Receiver(fn) == load.Receiver(wanted) {
			return fn
		}
	}
	return nil
}

type namedParam struct{ name, typ ast.Expr }

func paramsOf(fn *ast.FuncDecl) (params []namedParam) {
	for _, field := range fn.Type.Params.List {
		for _, name := range field.Names {
			params = append(params, namedParam{name, field.Type})
		}
	}
	return params
}

// longestChain bounds the steps from a name to its declaration, which may go round in a circle.
const longestChain = 16

func (f *functionBody) resolve(expr ast.Expr, depth int) referent {
	if depth++; depth > longestChain {
		return referent{}
	}
	switch e := expr.(type) {
	case *ast.ParenExpr:
		return f.resolve(e.X, depth)
	case *ast.StarExpr:
		r := f.resolve(e.X, depth)
		if r.isValue {
			r.pointers--
			return r
		}
		return r.pointer()
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return f.resolve(e.X, depth).pointer()
		}
	case *ast.IndexExpr:
		if generic := f.resolve(e.X, depth); !generic.isValue { // An element is not of its collection's type.
			generic.parts = f.resolveAll(depth, e.Index)
			return generic
		}
	case *ast.StructType:
		var r referent
		for _, field := range e.Fields.List {
			r.parts = append(r.parts, f.resolve(field.Type, depth))
		}
		return r
	case *ast.InterfaceType:
		return referent{opaque: e.Methods.NumFields() > 0, untyped: e.Methods.NumFields() == 0}
	case *ast.FuncType, *ast.ChanType:
		return referent{active: true}
	case *ast.ArrayType:
		return referent{element: new(f.resolve(e.Elt, depth))}
	case *ast.MapType:
		return referent{element: new(f.resolve(e.Value, depth))}
	case *ast.IndexListExpr:
		generic := f.resolve(e.X, depth)
		generic.parts = f.resolveAll(depth, e.Indices...)
		return generic
	case *ast.CompositeLit:
		return f.resolve(e.Type, depth)
	case *ast.CallExpr:
		return f.resultOf(e, depth)
	case *ast.Ident:
		if v := f.locals.of(e); v != nil {
			return f.valueOfLocal(v, depth)
		}
		if hasTypeParam(f.decl, e.Name) {
			return referent{opaque: true}
		}
		if decl := f.program.InScope(f.decl, e.Name); decl != nil {
			return f.declared(decl.Pkg, e.Name, depth)
		}
		return referent{untyped: e.Name == "any", harmless: e.Name != "any" && types.Universe.Lookup(e.Name) != nil}
	case *ast.SelectorExpr:
		if qualifier, ok := e.X.(*ast.Ident); ok && f.locals.of(qualifier) == nil {
			if pkg := f.program.Imported(f.decl, qualifier.Name); pkg != nil {
				return f.declared(pkg, e.Sel.Name, depth)
			}
		}
		owner := f.resolve(e.X, depth)
		if owner.harmless || owner.inert != "" {
			owner.name, owner.isValue = e.Sel.Name, true
			return owner
		}
		member, _ := f.findMember(owner, e.Sel.Name, depth)
		return member
	}
	return referent{}
}

func (f *functionBody) resolveAll(depth int, exprs ...ast.Expr) (all []referent) {
	for _, expr := range exprs {
		all = append(all, f.resolve(expr, depth))
	}
	return all
}

// hasTypeParam errs on the side of yes: it takes any name in a list of type parameters for one.
func hasTypeParam(decl *load.Decl, name string) bool {
	var list *ast.FieldList
	switch node := decl.Node.(type) {
	case *ast.TypeSpec:
		list = node.TypeParams
	case *ast.FuncDecl:
		list = cmp.Or(node.Recv, node.Type.TypeParams)
	}
	if list == nil || name == load.Receiver(decl.Node) {
		return false
	}
	for node := range ast.Preorder(list) {
		if ident, ok := node.(*ast.Ident); ok && ident.Name == name {
			return true
		}
	}
	return false
}

func (f *functionBody) valueOfLocal(v *local, depth int) referent {
	if values := v.values(); len(values) == 1 {
		return f.valueOf(values[0], depth)
	} else if values == nil {
		return referent{}
	}
	// One that is set again keeps its type, but a library's may be an interface with anything behind it.
	if first := f.valueOf(v.origins[0], depth); first.decl != nil || first.active || first.inert == "context" {
		return first
	}
	return referent{}
}

// valueOf resolves the type or the value of a variable. One that holds a function may come to hold another.
func (f *functionBody) valueOf(origin ast.Expr, depth int) referent {
	r := f.resolve(origin, depth)
	if r.isValue = true; r.function() != nil {
		return referent{active: true, isValue: true}
	}
	return r
}

// varies reports whether some build of the wrapper may have another declaration of a name, or of a
// receiver's method. The known clients are known in all their builds.
func (c *effectCounter) varies(pkg *load.Package, receiver, name string) bool {
	if pkg.Standard || clients.Known(pkg.Path) {
		return false
	}
	constraints := c.program.Constraints(pkg, receiver, name)
	return constraints != nil && !slices.Contains(constraints, c.constraint)
}

// declared resolves a package-level name.
func (c *effectCounter) declared(pkg *load.Package, name string, depth int) referent {
	if isInert(pkg, name) {
		return referent{inert: pkg.Path, name: name}
	}
	decl := c.program.Lookup(pkg, name)
	if decl == nil || c.varies(pkg, "", name) {
		return referent{}
	}
	variable, ok := decl.Node.(*ast.ValueSpec)
	switch {
	case !ok:
		return referent{decl: decl, name: name}
	case variable.Type != nil:
		return c.scopeOf(decl).valueOf(variable.Type, depth)
	case len(variable.Values) != 1:
		at := slices.IndexFunc(variable.Names, func(id *ast.Ident) bool { return id.Name == name })
		if at < 0 || at >= len(variable.Values) {
			return referent{isValue: true}
		}
		return referent{isValue: true, parts: c.scopeOf(decl).resolveAll(depth, variable.Values[at])}
	}
	// One that starts as io.Discard or os.Stderr is there to be given a file.
	scope, origin := c.scopeOf(decl), variable.Values[0]
	if value := scope.valueOf(origin, depth); len(variable.Names) == 1 && !value.isUnknown() && value.inert != "io" && value.inert != "os" {
		return value
	}
	return referent{isValue: true, parts: scope.declaredResults(origin, depth)}
}

// declaredResults returns the types that a function is declared to return, if expr is a call of one.
func (f *functionBody) declaredResults(expr ast.Expr, depth int) (all []referent) {
	call, ok := expr.(*ast.CallExpr)
	if !ok {
		return nil
	}
	switch callee := f.resolve(call.Fun, depth); {
	case callee.inert == "io" || callee.inert == "bufio":
		return []referent{{opaque: true}}
	case callee.function() != nil && callee.function().Type.Results != nil:
		for _, result := range callee.function().Type.Results.List {
			all = append(all, f.scopeOf(callee.decl).resolve(result.Type, depth))
		}
	}
	return all
}

func (f *functionBody) resultOf(call *ast.CallExpr, depth int) (result referent) {
	if name, ok := call.Fun.(*ast.Ident); ok && len(call.Args) > 0 {
		switch name.Name {
		case "new":
			return f.valueOf(call.Args[0], depth).pointer()
		case "make":
			return f.valueOf(call.Args[0], depth)
		}
	}
	callee := f.resolve(call.Fun, depth)
	// An encoder in a package's variable was given its writer out of sight.
	if callee.inert != "" && !slices.Contains(containers, callee.inert) && (f.body != nil || streamsOf(call, callee) == nil) {
		if result = (referent{inert: callee.inert, isValue: true}); f.body == nil && strings.HasPrefix(callee.name, "New") {
			result.name = strings.TrimPrefix(callee.name, "New") // It is all that shows the type of a package's variable.
		}
		return result
	}
	if f.follows(callee) {
		results := callee.function().Type.Results
		if n := results.NumFields(); n == 1 || n == 2 && types.ExprString(results.List[len(results.List)-1].Type) == "error" {
			result = f.scopeOf(callee.decl).valueOf(results.List[0].Type, depth)
		}
	}
	switch {
	case f.body == nil:
	case result.decl != nil && result.decl.Pkg.Path == "net", callee.isClient() && f.follows(callee):
		return referent{harmless: f.ofFollowed(call, callee) == oneRequest}
	case callee.isClient():
		return referent{harmless: f.ofClient(call, callee) == oneRequest}
	}
	return result
}

// findMember returns a type's method, or the type of its field, which may be promoted. The method of
// an interface is unknown. It reports false only if the type is known to have no such member.
func (c *effectCounter) findMember(owner referent, name string, depth int) (member referent, mayHave bool) {
	switch {
	case owner.inert != "":
		decl := c.program.Lookup(c.program.Import(owner.inert), owner.name)
		_, mayHave = c.findMember(referent{decl: decl}, name, depth+1)
		return referent{inert: owner.inert, name: name, isValue: true, parts: owner.parts}, mayHave
	case owner.decl == nil || owner.decl.TypeSpec() == nil || depth > longestChain:
		return referent{}, !owner.harmless
	case owner.isConnection():
		return referent{decl: owner.decl, name: name, isValue: true}, name == "Invoke" || name == "NewStream"
	}
	if c.varies(owner.decl.Pkg, owner.decl.TypeSpec().Name.Name, name) {
		return referent{}, true
	}
	for _, method := range owner.decl.Methods() {
		if method.Node.(*ast.FuncDecl).Name.Name == name && (!method.File.IsTest() || owner.decl.File.IsTest()) {
			return referent{decl: method, name: name}, true
		}
	}
	return c.findInside(owner.decl, name, depth)
}

// findInside is findMember without the type's own methods.
func (c *effectCounter) findInside(typ *load.Decl, name string, depth int) (member referent, mayHave bool) {
	scope := c.scopeOf(typ)
	var fields []*ast.Field
	switch t := typ.TypeSpec().Type.(type) {
	case *ast.StructType:
		fields = t.Fields.List
	case *ast.InterfaceType:
		fields = t.Methods.List
	case *ast.Ident, *ast.SelectorExpr, *ast.StarExpr, *ast.IndexExpr, *ast.IndexListExpr:
		base := scope.resolve(t, depth)
		if isAlias := typ.TypeSpec().Assign.IsValid(); !isAlias && base.decl != nil && base.decl.TypeSpec() != nil && depth <= longestChain {
			return c.findInside(base.decl, name, depth+1)
		}
		return c.findMember(base, name, depth+1)
	}
	var promoted []referent
	for _, field := range fields {
		if slices.ContainsFunc(field.Names, func(id *ast.Ident) bool { return id.Name == name }) {
			return scope.valueOf(field.Type, depth), true
		} else if field.Names != nil {
			continue
		}
		if embedded := scope.valueOf(field.Type, depth); embedded.name == name {
			return embedded, true
		} else if inner, ok := c.findMember(embedded, name, depth+1); ok {
			promoted = append(promoted, inner)
		}
	}
	if len(promoted) == 1 {
		return promoted[0], true
	}
	return referent{}, promoted != nil
}
