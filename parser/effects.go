package parser

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/clients"
	"github.com/resilgen/resilgen/parser/internal/load"
)

// This file reads a method's body to learn whether it does no more than make one request. A failed dial says
// nothing of what came before it, so only such a write may be repeated.

// effects is what some code may do that outlasts it.
type effects int

const (
	noEffect effects = iota
	// counts is adding one to a number. With no request beside it, that is how a fake notes its calls.
	counts
	changesMemory
	// oneRequest is a call that has done nothing if it could not connect, unless its context's trace says so.
	oneRequest
	anyEffects
)

func (e effects) plus(other effects) effects {
	if min(e, other) != noEffect && max(e, other) >= oneRequest {
		return anyEffects
	}
	return max(e, other)
}

// effectsOf returns those of m, or the worst of its implementations' if it is an interface's.
func (b *builder) effectsOf(m *method) (worst effects) {
	if b.effects == nil {
		b.effects = &effectCounter{
			program: b.program, constraint: b.src.decl.File.Constraint(),
			known: map[reading]*functionBody{}, fields: map[*load.Package]map[string][]referent{},
		}
		if b.effects.receivers = []*load.Decl{b.src.decl}; b.src.kind == InterfaceKind {
			b.effects.receivers = b.implementations()
		}
	}
	for _, typ := range b.effects.receivers {
		switch callee, _ := b.effects.findMember(referent{decl: typ}, m.Name, 0); {
		case callee.isClient() && m.isTraced():
			worst = max(worst, oneRequest)
		case callee.function() != nil && (callee.decl.Pkg.Main || b.src.kind == InterfaceKind):
			body := b.effects.read(callee.decl, b.effects.scopeOf(callee.decl).isReplayed)
			found := body.effects
			if at := b.effects.contextParam(callee.decl); found == oneRequest && at >= 0 && (!m.isTraced() || at != m.Context.Param) {
				return anyEffects
			}
			if found == changesMemory && !body.returnsFixedErrors() || body.takesAny && body.sendsAny {
				return anyEffects
			}
			worst = max(worst, found)
		default:
			return anyEffects
		}
	}
	return worst
}

// isTraced reports whether the wrapper gives m a context of its own, which shows what a client has sent with it.
func (m *method) isTraced() bool {
	return m.Context.Kind == PlainContext || m.Context.Kind == RequestContext
}

type effectCounter struct {
	program *load.Program
	// constraint is that of the wrapped type's file, which every build of the wrapper meets.
	constraint string
	// receivers holds the wrapped type, or its implementations.
	receivers []*load.Decl
	known     map[reading]*functionBody
	// fields holds the answers of fieldsOf.
	fields map[*load.Package]map[string][]referent
}

// requestsFirst reports whether a function's first effect is a request, it returns at once if that fails,
// and nothing later can seem never to have been sent. After a dial with its own context the trace sees to that.
func (f *functionBody) requestsFirst() bool {
	first := slices.IndexFunc(f.body.List, func(s ast.Stmt) bool { return f.effectsIn(s) != noEffect })
	if first < 0 {
		return false
	}
	request, rest := f.checkedRequest(f.body.List[first:])
	if request == nil {
		return false
	}
	if callee := f.resolve(request.Fun, 0); callee.isClient() && callee.decl.Pkg.Standard && callee.name == "DialContext" && f.passesContext(request, 0) {
		return true
	}
	return !slices.ContainsFunc(rest, func(s ast.Stmt) bool { return f.effectsIn(s) >= oneRequest })
}

// checkedRequest returns the request with which statements begin, and those after the return of its
// error. It returns nil if they begin in any other way.
func (f *functionBody) checkedRequest(statements []ast.Stmt) (request *ast.CallExpr, rest []ast.Stmt) {
	first := statements[0]
	check, _ := first.(*ast.IfStmt)
	if check != nil {
		first, rest = check.Init, statements[1:]
	} else if len(statements) > 1 {
		check, _ = statements[1].(*ast.IfStmt)
		rest = statements[2:]
	}
	assign, ok := first.(*ast.AssignStmt)
	if !ok || check == nil || check.Init != nil && check.Init != first || check.Else != nil || len(check.Body.List) == 0 || len(assign.Rhs) != 1 {
		return nil, nil
	}
	_, returns := check.Body.List[len(check.Body.List)-1].(*ast.ReturnStmt)
	checksError := types.ExprString(check.Cond) == types.ExprString(assign.Lhs[len(assign.Lhs)-1])+" != nil"
	if !returns || !checksError || f.effectsIn(assign) != oneRequest || f.effectsIn(check.Body) != noEffect {
		return nil, nil
	}
	request, _ = assign.Rhs[0].(*ast.CallExpr)
	return request, rest
}

func (f *functionBody) effectsIn(root ast.Node) (found effects) {
	ast.PreorderStack(root, []ast.Node{nil}, func(node ast.Node, above []ast.Node) bool {
		switch node.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.FuncLit, *ast.GoStmt:
			if node != root { // It may run more than once, or after the function has returned.
				once := f.effectsIn(node)
				found = found.plus(once).plus(once)
				return false
			}
		}
		found = found.plus(f.takeKept(node, above[len(above)-1]))
		if f.leavesSight(node) {
			found = anyEffects
		} else if call, ok := node.(*ast.CallExpr); ok {
			found = found.plus(f.effectsOf(call, f.resolve(call.Fun, 0)))
		} else {
			found = found.plus(f.changeIn(node))
		}
		return found != anyEffects
	})
	return found
}

// leavesSight reports whether a node that is no call trades work with another goroutine, runs an iterator, or jumps.
func (f *functionBody) leavesSight(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.SendStmt:
		return true
	case *ast.UnaryExpr:
		if node.Op == token.ARROW {
			from := f.resolve(node.X, 0).inert
			return from != "context" && (from != "time" || f.holdsShared(node.X))
		}
	case *ast.RangeStmt:
		return f.resolve(node.X, 0).isActive()
	case *ast.BranchStmt:
		return node.Tok == token.GOTO
	}
	return false
}

// effectsOf returns those of a call itself, without the calls among its operands.
func (f *functionBody) effectsOf(call *ast.CallExpr, callee referent) effects {
	switch fun := ast.Unparen(call.Fun).(type) {
	case *ast.FuncLit, *ast.ArrayType, *ast.MapType:
		return noEffect
	case *ast.SelectorExpr:
		if len(call.Args) == 0 && (fun.Sel.Name == "Error" || fun.Sel.Name == "String") {
			return noEffect
		}
	}
	switch {
	case f.follows(callee):
		return f.ofFollowed(call, callee)
	case callee.harmless && callee.name == "":
		return f.changeBy(call, callee) // a built-in
	case f.runsArgument(call, callee):
		return anyEffects
	case callee.inert == "sync" && (callee.name == "Signal" || callee.name == "Broadcast"):
		return anyEffects // It sets another goroutine to work.
	case callee.inert != "":
		for _, arg := range streamsOf(call, callee) {
			if stream := f.resolve(arg, 0); stream.inert == "" && !stream.harmless {
				return anyEffects
			}
		}
		return f.changeBy(call, callee)
	case callee.harmless:
		if len(call.Args) > 0 && (f.resolve(call.Args[0], 0).inert == "context" || f.hasContext(call.Args[0])) {
			return anyEffects // It is a request of its own, through a client or a transaction that a call returned.
		}
		return noEffect
	case callee.isClient():
		return f.ofClient(call, callee)
	case callee.decl != nil && callee.decl.TypeSpec() != nil && !callee.isValue:
		return noEffect // a conversion
	}
	return anyEffects
}

// ofFollowed returns the effects of a call of a function whose body is read.
func (f *functionBody) ofFollowed(call *ast.CallExpr, callee referent) effects {
	body := f.calledBy(call, callee)
	f.takesAny, f.sendsAny = f.takesAny || body.takesAny, f.sendsAny || body.sendsAny
	if at := f.contextParam(callee.decl); body.effects == oneRequest && at >= 0 && !f.passesContext(call, at) {
		return anyEffects
	}
	return body.effects
}

// ofClient returns the effects of a call into a known client.
func (f *functionBody) ofClient(call *ast.CallExpr, callee referent) effects {
	f.sendsAny = f.sendsAny || clients.ReadsAny(callee.decl.Pkg.Path)
	switch standard := callee.decl.Pkg.Standard; {
	case standard && strings.HasPrefix(callee.name, "Dial"):
		return oneRequest // It needs no context: unlike a request that is redirected, it sends nothing before it fails.
	case f.passesContext(call, 0):
		return oneRequest
	case !standard && callee.function() != nil && callee.function().Recv == nil && f.contextParam(callee.decl) < 0:
		return noEffect // a helper, such as aws.String
	}
	return anyEffects
}

// runsArgument reports whether a library is given a function to run, other than a literal, whose body is read in place.
func (f *functionBody) runsArgument(call *ast.CallExpr, callee referent) bool {
	// The callee's name tells of a function in its last argument even if that cannot be resolved.
	name := callee.name
	runsLast := strings.HasSuffix(name, "Func") || name == "ForEachRow" || callee.inert == "sync" && (name == "Do" || name == "Go" || name == "Range")
	for i, arg := range call.Args {
		_, isLiteral := arg.(*ast.FuncLit)
		if given := f.resolve(arg, 0); !isLiteral && !given.isClient() && (given.isActive() || runsLast && i == len(call.Args)-1) {
			return true
		}
	}
	return false
}

// isClient reports whether r is a function or a method of a known client.
func (r referent) isClient() bool {
	return r.decl != nil && clients.Known(r.decl.Pkg.Path) && (r.function() != nil || r.isConnection())
}

// isConnection reports whether r is the interface through which every generated gRPC client calls.
func (r referent) isConnection() bool {
	return r.decl != nil && r.decl.Pkg.Path == "google.golang.org/grpc" && r.decl.TypeSpec() != nil && r.decl.TypeSpec().Name.Name == "ClientConnInterface"
}

// follows reports whether callee is a function whose body is read: one of the user's, or of the package being read.
func (f *functionBody) follows(callee referent) bool {
	return callee.function() != nil && (callee.decl.Pkg.Main || callee.decl.Pkg == f.decl.Pkg)
}

// contextParam returns the index of the parameter that brings a function its context, or -1.
func (c *effectCounter) contextParam(decl *load.Decl) int {
	for _, wanted := range []string{"context.Context", "net/http.Request"} {
		for at, param := range paramsOf(decl.Node.(*ast.FuncDecl)) {
			if typ := c.scopeOf(decl).resolve(param.typ, 0); typ.inert+"."+typ.name == wanted {
				return at
			}
		}
	}
	return -1
}

func (f *functionBody) passesContext(call *ast.CallExpr, at int) bool {
	return at >= 0 && at < len(call.Args) && f.hasContext(call.Args[at])
}

// hasContext reports whether expr is the function's own context, or a context or a request made from that.
func (f *functionBody) hasContext(expr ast.Expr) bool { return f.withContext.ask(expr, f.traceContext) }

func (f *functionBody) traceContext(expr ast.Expr) bool {
	switch e := expr.(type) {
	case *ast.Ident:
		v := f.locals.of(e)
		switch {
		case v == nil || v.origins == nil:
			return false
		case v == f.context:
			return !slices.ContainsFunc(slices.Concat(v.origins[1:], v.contexts), f.lacksContext)
		case v.contexts != nil && len(v.values()) == 1:
			return !slices.ContainsFunc(v.contexts, f.lacksContext)
		}
		return !slices.ContainsFunc(slices.Concat(v.values(), v.contexts), f.lacksContext)
	case *ast.CallExpr:
		callee := f.resolve(e.Fun, 0)
		if f.follows(callee) {
			body := f.calledBy(e, callee)
			return f.passesContext(e, f.contextParam(callee.decl)) && body.effects == noEffect && body.returnsOnly(body.hasContext)
		}
		if method, ok := e.Fun.(*ast.SelectorExpr); ok && callee.inert == "net/http" && callee.name == "Context" {
			return f.hasContext(method.X)
		}
		return callee.inert != "" && f.passesContext(e, 0)
	}
	return false
}

func (f *functionBody) lacksContext(expr ast.Expr) bool { return !f.hasContext(expr) }

// returnsOnly reports whether the function's first result is always nil or passes a test.
func (f *functionBody) returnsOnly(test func(ast.Expr) bool) bool {
	for node := range ast.Preorder(f.body) {
		if s, ok := node.(*ast.ReturnStmt); ok && (s.Results == nil || !isNil(s.Results[0]) && !test(s.Results[0])) {
			return false
		}
	}
	return true
}
