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

// This file reads a method's body to learn whether it makes at most one request. A failed dial says
// nothing of what came before it, so only such a write may be repeated.

// effects is what some code may do outside the process.
type effects int

const (
	noEffect effects = iota
	// oneRequest is a call that has done nothing if it could not connect, unless its context's trace says so.
	oneRequest
	anyEffects
)

func (e effects) plus(other effects) effects { return min(e+other, anyEffects) }

var (
	// inert holds the packages, with those under them, and the members of others, whose calls change
	// nothing outside the process but for logs.
	inert = strings.Fields(`bytes cmp context crypto/hmac crypto/rand crypto/sha256 encoding/base64 encoding/hex errors fmt log maps math
		net/url path regexp slices sort strconv strings sync time unicode
		bufio.NewReader bufio.NewScanner bufio.NewWriter io.Copy io.Discard io.LimitReader io.ReadAll io.ReadFull io.WriteString
		encoding/json.Marshal encoding/json.NewDecoder encoding/json.NewEncoder encoding/json.Unmarshal net.JoinHostPort os.Getenv os.Stderr
		net/http.Header net/http.NewRequest net/http.NewRequestWithContext net/http.Request net/http.Response net/http.StatusText
		github.com/google/uuid github.com/rs/zerolog go.opentelemetry.io/otel go.uber.org/zap google.golang.org/grpc/metadata
		github.com/resilgen/resilgen/runtime/resil.Attempt`)
	// containers holds the inert packages whose calls return the user's own values, which may be anything.
	containers = strings.Fields(`cmp maps slices sync sync/atomic`)
	// writerPrefixes begin the names of the inert functions that write to their first argument.
	writerPrefixes = strings.Fields(`Copy Fprint NewEncoder NewWriter Write`)
)

// effectsOf returns those of m, or the worst of its implementations' if it is an interface's.
func (b *builder) effectsOf(m *method) effects {
	// What runs may be a known client, whose requests are seen only through the context.
	ofClient := anyEffects
	if m.Context.Kind == PlainContext || m.Context.Kind == RequestContext {
		ofClient = oneRequest
	}
	if b.effects == nil {
		b.effects = &effectCounter{program: b.program, counts: map[*load.Decl]effects{}, bodies: map[*load.File]*ast.File{}}
	}
	worst, receivers := noEffect, []*load.Decl{b.src.decl}
	if b.src.kind == InterfaceKind {
		worst, receivers = ofClient, b.implementations()
	}
	for _, typ := range receivers {
		switch callee, _ := b.effects.findMember(referent{decl: typ}, m.Name, 0); {
		case callee.isClient():
			worst = max(worst, ofClient)
		case callee.function() != nil && (callee.decl.Pkg.Main || b.src.kind == InterfaceKind):
			worst = max(worst, b.effects.ofFunction(callee.decl))
		default:
			return anyEffects
		}
	}
	return worst
}

type effectCounter struct {
	program *load.Program
	counts  map[*load.Decl]effects
	bodies  map[*load.File]*ast.File
}

func (c *effectCounter) ofFunction(decl *load.Decl) effects {
	if _, known := c.counts[decl]; !known {
		c.counts[decl] = anyEffects // It stays so for a function that calls itself.
		if f := c.bodyOf(decl); f != nil && f.connectsFirst() {
			c.counts[decl] = oneRequest // The rest follows a connection, which the trace sees.
		} else if f != nil {
			c.counts[decl] = f.effectsIn(f.body)
		}
	}
	return c.counts[decl]
}

// connectsFirst reports whether a function's first effect is to dial with its own context, and it
// returns at once if that fails.
func (f *functionBody) connectsFirst() bool {
	statements := f.body.List
	first := slices.IndexFunc(statements, func(s ast.Stmt) bool { return f.effectsIn(s) != noEffect })
	if first < 0 || first+1 == len(statements) || f.effectsIn(statements[first]) != oneRequest {
		return false
	}
	assign, ok := statements[first].(*ast.AssignStmt)
	if !ok || len(assign.Lhs) != 2 {
		return false
	}
	dial, ok := assign.Rhs[0].(*ast.CallExpr)
	if !ok {
		return false
	}
	if callee := f.resolve(dial.Fun, 0); !callee.isClient() || !callee.decl.Pkg.Standard || callee.name != "DialContext" || !f.passesContext(dial, 0) {
		return false
	}
	check, ok := statements[first+1].(*ast.IfStmt)
	if !ok || check.Init != nil || types.ExprString(check.Cond) != types.ExprString(assign.Lhs[1])+" != nil" || len(check.Body.List) == 0 {
		return false
	}
	_, returns := check.Body.List[len(check.Body.List)-1].(*ast.ReturnStmt)
	return returns && f.effectsIn(check.Body) == noEffect
}

func (f *functionBody) effectsIn(root ast.Node) (found effects) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.FuncLit:
			if node != root { // It may run more than once.
				once := f.effectsIn(node)
				found = found.plus(once).plus(once)
				return false
			}
		case *ast.SendStmt:
			found = anyEffects
		case *ast.BranchStmt:
			if node.Tok == token.GOTO {
				found = anyEffects
			}
		case *ast.CallExpr:
			found = found.plus(f.effectsOf(node, f.resolve(node.Fun, 0)))
		}
		return found != anyEffects
	})
	return found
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
		found := f.ofFunction(callee.decl)
		if at, _ := f.contextParam(callee.decl); found == oneRequest && at >= 0 && !f.passesContext(call, at) {
			return anyEffects
		}
		return found
	case runsArgument(call, callee):
		return anyEffects
	case callee.inert != "":
		if callee.writesToArgument() && len(call.Args) > 0 {
			if writer := f.resolve(call.Args[0], 0); writer.inert == "" && !writer.harmless {
				return anyEffects
			}
		}
		return noEffect
	case callee.harmless:
		if callee.name != "" && len(call.Args) > 0 && f.resolve(call.Args[0], 0).inert == "context" {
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

// ofClient returns the effects of a call into a known client.
func (f *functionBody) ofClient(call *ast.CallExpr, callee referent) effects {
	switch standard := callee.decl.Pkg.Standard; {
	case standard && (strings.HasPrefix(callee.name, "Dial") || callee.name == "Get" || callee.name == "Head"):
		return oneRequest // A dial has no first half to miss, and a GET may be sent again.
	case f.passesContext(call, 0):
		return oneRequest
	case !standard && callee.function() != nil && callee.function().Recv == nil:
		if at, _ := f.contextParam(callee.decl); at < 0 {
			return noEffect // a helper, such as aws.String
		}
	}
	return anyEffects
}

// runsArgument reports whether a library is given a function to run, other than a literal, whose body is read in place.
func runsArgument(call *ast.CallExpr, callee referent) bool {
	name := callee.name
	runs := strings.HasSuffix(name, "Func") || name == "ForEachRow" || callee.inert == "sync" && (name == "Do" || name == "Go")
	if !runs || len(call.Args) == 0 {
		return false
	}
	_, isLiteral := call.Args[len(call.Args)-1].(*ast.FuncLit)
	return !isLiteral
}

func (r referent) writesToArgument() bool {
	if r.isValue {
		return r.name == "WriteTo" || r.name == "Write" && r.inert == "net/http"
	}
	return slices.ContainsFunc(writerPrefixes, func(prefix string) bool { return strings.HasPrefix(r.name, prefix) })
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

// contextParam returns the index and the name of the parameter that brings a function its context, or -1.
func (c *effectCounter) contextParam(decl *load.Decl) (at int, name string) {
	for _, wanted := range []string{"context.Context", "net/http.Request"} {
		at = 0
		for _, field := range decl.Node.(*ast.FuncDecl).Type.Params.List {
			if param := c.scopeOf(decl).resolve(field.Type, 0); param.inert+"."+param.name == wanted && field.Names != nil {
				return at, field.Names[0].Name
			}
			at += len(field.Names)
		}
	}
	return -1, ""
}

func (f *functionBody) passesContext(call *ast.CallExpr, at int) bool {
	return at >= 0 && at < len(call.Args) && f.hasContext(call.Args[at])
}

// hasContext reports whether expr is the function's own context, or a context or a request made from that.
func (f *functionBody) hasContext(expr ast.Expr) bool {
	if f.asking[expr] {
		return true // In ctx = context.WithValue(ctx, …), the variable's other origins decide.
	}
	f.asking[expr] = true
	defer delete(f.asking, expr)
	switch e := expr.(type) {
	case *ast.Ident:
		origins := f.origins[e.Name]
		if given := f.origins[e.Name+withContext]; given != nil && len(origins) == 1 {
			origins = given
		} else if e.Name == f.context {
			return !slices.ContainsFunc(origins[1:], f.lacksContext)
		}
		return origins != nil && !slices.ContainsFunc(origins, f.lacksContext)
	case *ast.CallExpr:
		callee := f.resolve(e.Fun, 0)
		if f.follows(callee) {
			at, _ := f.contextParam(callee.decl)
			return f.passesContext(e, at) && f.returnsContext(callee.decl)
		}
		if method, ok := e.Fun.(*ast.SelectorExpr); ok && callee.inert == "net/http" && callee.name == "Context" {
			return f.hasContext(method.X)
		}
		return callee.inert != "" && f.passesContext(e, 0)
	}
	return false
}

func (f *functionBody) lacksContext(expr ast.Expr) bool { return !f.hasContext(expr) }

// returnsContext reports whether a function's first result has its context, unless it is nil.
func (f *functionBody) returnsContext(decl *load.Decl) bool {
	if f.ofFunction(decl) != noEffect { // That includes one that calls itself.
		return false
	}
	callee := f.bodyOf(decl)
	for node := range ast.Preorder(callee.body) {
		if s, ok := node.(*ast.ReturnStmt); ok && (s.Results == nil || types.ExprString(s.Results[0]) != "nil" && callee.lacksContext(s.Results[0])) {
			return false
		}
	}
	return true
}
