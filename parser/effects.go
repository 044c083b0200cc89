package parser

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/parser/internal/load"
)

// This file counts the calls in a method's body that may have an effect. A file or an open connection
// is written without a context, so at run time nothing shows that such a call came before a failed dial.
//
// Bodies have no types, so names are followed to their declarations. A call that cannot be followed counts.

// several is any number of effects above one.
const several = 2

// effects is what some code may do outside the process.
type effects struct {
	count int // up to several
	// opaque says that some call is not known to be a single request, and could do anything inside.
	opaque bool
}

// unknownCall is the effects of a call that cannot be followed.
var unknownCall = effects{count: 1, opaque: true}

func (e effects) plus(other effects) effects {
	return effects{min(e.count+other.count, several), e.opaque || other.opaque}
}

var (
	// inert holds the packages, with those under them, and the members of others, whose calls change
	// nothing outside the process but for logs.
	inert = strings.Fields(`bytes cmp context crypto/hmac crypto/rand crypto/sha256 encoding/base64 encoding/hex errors fmt log maps math
		net/url path regexp slices sort strconv strings sync time unicode
		bufio.NewReader bufio.NewScanner bufio.NewWriter io.Copy io.Discard io.LimitReader io.ReadAll io.ReadFull io.WriteString
		encoding/json.Marshal encoding/json.NewDecoder encoding/json.NewEncoder encoding/json.Unmarshal
		net.JoinHostPort os.Getenv net/http.Header net/http.NewRequest net/http.NewRequestWithContext net/http.StatusText
		github.com/google/uuid github.com/rs/zerolog go.opentelemetry.io/otel go.uber.org/zap
		github.com/resilgen/resilgen/runtime/resil.Attempt`)
	// containers holds the inert packages whose calls return the user's own values, which may be anything.
	containers = strings.Fields(`cmp maps slices sync sync/atomic`)
	// singleRequests holds the methods that have done nothing if they could not connect, but for an
	// HTTP request that was redirected, which the runtime sees.
	singleRequests = strings.Fields(`net/http.Client.Do net/http.DefaultClient.Do net.Dialer.DialContext crypto/tls.Dialer.DialContext`)
	// writerPrefixes begin the names of the inert functions that write to their first argument.
	writerPrefixes = strings.Fields(`Copy Fprint NewEncoder NewWriter Write`)
)

// effectsOf returns those of m's body, if it is declared in the user's code. An interface's method has
// several if it has them in an implementation beside it. Nothing is known of its other implementations.
func (b *builder) effectsOf(m *method) effects {
	if b.src.kind == InterfaceKind {
		if slices.ContainsFunc(b.implementationsOf(m), func(decl *load.Decl) bool { return b.effectsOfBody(decl).count == several }) {
			return effects{count: several}
		}
		return unknownCall
	}
	i := slices.IndexFunc(b.src.fns, func(fn *types.Func) bool { return fn.Name() == m.Name })
	if i < 0 || b.src.kind != StructKind || !b.isOwn(b.src.fns[i].Pkg()) {
		return unknownCall
	}
	fn := b.src.fns[i]
	receiver := types.Unalias(fn.Signature().Recv().Type())
	if pointer, ok := receiver.(*types.Pointer); ok {
		receiver = types.Unalias(pointer.Elem())
	}
	named, ok := receiver.(*types.Named)
	if !ok {
		return unknownCall
	}
	decl := methodNamed(b.program.Lookup(b.program.Source(fn.Pkg()), named.Obj().Name()), m.Name)
	if decl == nil {
		return unknownCall
	}
	return b.effectsOfBody(decl)
}

func (b *builder) effectsOfBody(decl *load.Decl) effects {
	if b.effects == nil {
		b.effects = &effectCounter{program: b.program, counts: map[*load.Decl]effects{}, bodies: map[*load.File]*ast.File{}}
	}
	if found := b.effects.ofFunction(decl); found.count < several || !b.effects.connectsFirst(decl) {
		return found
	}
	return unknownCall // The rest follows a connection, which the runtime sees.
}

// methodNamed returns nil if the type, which may be nil, declares no such method.
func methodNamed(typ *load.Decl, name string) *load.Decl {
	if typ != nil {
		for _, method := range typ.Methods() {
			if method.Node.(*ast.FuncDecl).Name.Name == name {
				return method
			}
		}
	}
	return nil
}

type effectCounter struct {
	program *load.Program
	counts  map[*load.Decl]effects
	bodies  map[*load.File]*ast.File
}

// A referent is what an expression stands for: a package's function, variable or type, or a member of
// one. The zero value is something unknown.
type referent struct {
	pkg          *load.Package
	name, member string
	// harmless marks a built-in, and what a call returned whose effect has been counted, such as a connection.
	harmless bool
	// opaque marks what one of the user's functions returned, whose methods are not followed.
	opaque bool
}

func (r referent) isInert() bool {
	return r.pkg != nil && slices.ContainsFunc(inert, func(entry string) bool {
		return entry == r.pkg.Path+"."+r.name || !r.pkg.Main && strings.HasPrefix(r.pkg.Path+"/", entry+"/")
	})
}

func (r referent) isSingleRequest() bool {
	return r.pkg != nil && slices.Contains(singleRequests, r.pkg.Path+"."+r.name+"."+r.member)
}

func (r referent) isDial() bool { return r.isSingleRequest() && r.member == "DialContext" }

// ofCalling returns the effects of one call. Code outside the user's modules is taken to have one.
func (c *effectCounter) ofCalling(callee referent) effects {
	switch {
	case callee.harmless || callee.isInert():
		return effects{opaque: callee.opaque && callee.member != "Close"}
	case callee.pkg == nil:
		return unknownCall
	case !callee.pkg.Main:
		return effects{count: 1, opaque: !callee.isSingleRequest()}
	}
	decl := c.program.Lookup(callee.pkg, callee.name)
	switch {
	case decl == nil:
		return unknownCall
	case callee.member == "" && decl.TypeSpec() != nil: // a conversion, unless the type is a function's
		if _, isFunc := decl.TypeSpec().Type.(*ast.FuncType); isFunc {
			return unknownCall
		}
		return effects{}
	case callee.member == "":
		return c.ofFunction(decl)
	}
	if method := methodNamed(decl, callee.member); method != nil {
		return c.ofFunction(method)
	}
	return unknownCall
}

func (c *effectCounter) ofFunction(decl *load.Decl) effects {
	if _, known := c.counts[decl]; !known {
		c.counts[decl] = effects{count: several} // It stays so for a function that calls itself.
		found := unknownCall
		if fn := c.withBody(decl); fn != nil && fn.Body != nil {
			found = (&functionBody{c, decl, originsIn(fn)}).effectsIn(fn.Body)
		}
		c.counts[decl] = found
	}
	return c.counts[decl]
}

// connectsFirst reports whether a function's first effect is to dial with its own context, and it
// returns at once if that fails.
func (c *effectCounter) connectsFirst(decl *load.Decl) bool {
	fn := c.withBody(decl)
	if fn == nil || fn.Body == nil {
		return false
	}
	f, statements := &functionBody{c, decl, originsIn(fn)}, fn.Body.List
	first := slices.IndexFunc(statements, func(s ast.Stmt) bool { return f.effectsIn(s).count > 0 })
	if first < 0 || first+1 == len(statements) || f.effectsIn(statements[first]) != (effects{count: 1}) {
		return false
	}
	assign, ok := statements[first].(*ast.AssignStmt)
	if !ok || len(assign.Lhs) != 2 {
		return false
	}
	dial, ok := assign.Rhs[0].(*ast.CallExpr)
	if !ok || !f.resolve(dial.Fun, 0).isDial() || len(dial.Args) == 0 || !f.isContext(dial.Args[0]) || len(f.origins[types.ExprString(dial.Args[0])]) > 1 {
		return false
	}
	check, ok := statements[first+1].(*ast.IfStmt)
	if !ok || check.Init != nil || types.ExprString(check.Cond) != types.ExprString(assign.Lhs[1])+" != nil" || len(check.Body.List) == 0 {
		return false
	}
	_, returns := check.Body.List[len(check.Body.List)-1].(*ast.ReturnStmt)
	return returns && f.effectsIn(check.Body).count == 0
}

// withBody returns nil unless decl is a function whose file can be read.
func (c *effectCounter) withBody(decl *load.Decl) *ast.FuncDecl {
	wanted, ok := decl.Node.(*ast.FuncDecl)
	if !ok || decl.File.Annotated {
		return wanted
	}
	if c.bodies[decl.File] == nil {
		syntax, err := c.program.WithBodies(decl.Pkg, decl.File)
		if err != nil || syntax == nil {
			return nil
		}
		c.bodies[decl.File] = syntax
	}
	for _, node := range c.bodies[decl.File].Decls {
		if fn, ok := node.(*ast.FuncDecl); ok && fn.Name.Name == wanted.Name.Name && load.Receiver(fn) == load.Receiver(wanted) {
			return fn
		}
	}
	return nil
}

type functionBody struct {
	*effectCounter
	decl    *load.Decl
	origins map[string][]ast.Expr
}

// originsIn returns, for each name that a function declares or sets, the types and values that it is given.
func originsIn(fn *ast.FuncDecl) map[string][]ast.Expr {
	origins := map[string][]ast.Expr{}
	unset := map[string]bool{} // the variables that have only been declared so far
	add := func(name, origin ast.Expr) {
		if name, ok := name.(*ast.Ident); ok {
			origins[name.Name] = append(origins[name.Name], origin)
		}
	}
	for node := range ast.Preorder(fn) {
		switch node := node.(type) {
		case *ast.Field:
			for _, name := range node.Names {
				add(name, node.Type)
			}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				add(name, node.Type)
				unset[name.Name] = node.Values == nil && len(origins[name.Name]) == 1
			}
		case *ast.AssignStmt:
			for i, name := range node.Lhs {
				text, value := types.ExprString(name), node.Rhs[min(i, len(node.Rhs)-1)]
				if call, ok := value.(*ast.CallExpr); ok && types.ExprString(call.Fun) == text+".WithContext" {
					continue // It stays what it was.
				}
				if unset[text] && node.Tok == token.ASSIGN {
					origins[text] = nil
				}
				unset[text] = false
				add(name, value)
			}
		case *ast.RangeStmt:
			add(node.Key, nil)
			add(node.Value, nil)
		}
	}
	return origins
}

func (f *functionBody) effectsIn(root ast.Node) (found effects) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			if node != root {
				once := f.effectsIn(node)
				found = found.plus(once).plus(once)
				return false
			}
		case *ast.SendStmt:
			found = found.plus(unknownCall)
		case *ast.CallExpr:
			found = found.plus(f.effectsOf(node, 0))
		}
		return true
	})
	return found
}

// effectsOf returns those of a call itself, without the calls among its operands.
func (f *functionBody) effectsOf(call *ast.CallExpr, depth int) effects {
	switch ast.Unparen(call.Fun).(type) {
	case *ast.FuncLit, *ast.ArrayType, *ast.MapType:
		return effects{}
	}
	callee := f.resolve(call.Fun, depth)
	begins := func(prefix string) bool { return strings.HasPrefix(callee.name, prefix) }
	switch {
	case len(call.Args) == 0:
		if method, ok := call.Fun.(*ast.SelectorExpr); ok && (method.Sel.Name == "Error" || method.Sel.Name == "String") {
			return effects{}
		}
	case callee.isInert() && callee.member == "" && slices.ContainsFunc(writerPrefixes, begins):
		writer := f.resolve(call.Args[0], depth)
		writer.member = "Write"
		return f.ofCalling(writer)
	case callee.harmless && callee.member != "" && f.isContext(call.Args[0]):
		return unknownCall // It is a request of its own, through a client or a transaction that a call returned.
	}
	return f.ofCalling(callee)
}

func (f *functionBody) isContext(expr ast.Expr) bool {
	name, ok := expr.(*ast.Ident)
	return ok && slices.ContainsFunc(f.origins[name.Name], func(origin ast.Expr) bool {
		return origin != nil && types.ExprString(origin) == "context.Context"
	})
}

// longestChain bounds the steps from a name to its declaration, which may go round in a circle.
const longestChain = 12

func (f *functionBody) resolve(expr ast.Expr, depth int) referent {
	if depth++; depth > longestChain {
		return referent{}
	}
	switch e := expr.(type) {
	case *ast.ParenExpr:
		return f.resolve(e.X, depth)
	case *ast.StarExpr:
		return f.resolve(e.X, depth)
	case *ast.UnaryExpr:
		return f.resolve(e.X, depth)
	case *ast.IndexExpr:
		return f.resolve(e.X, depth)
	case *ast.CompositeLit:
		return f.resolve(e.Type, depth)
	case *ast.CallExpr:
		if name, ok := e.Fun.(*ast.Ident); ok && name.Name == "new" && len(e.Args) == 1 {
			return f.resolve(e.Args[0], depth)
		}
		callee := f.resolve(e.Fun, depth)
		if callee.isInert() && !slices.Contains(containers, callee.pkg.Path) {
			return referent{pkg: callee.pkg, name: callee.name, member: "its result"}
		}
		// What a mere getter returns is unknown.
		return referent{harmless: f.effectsOf(e, depth).count > 0, opaque: callee.pkg != nil && callee.pkg.Main}
	case *ast.Ident:
		if origins := f.origins[e.Name]; len(origins) == 1 {
			return f.resolve(origins[0], depth)
		} else if f.isContext(e) { // It has been set again, as by context.WithTimeout.
			return referent{pkg: f.program.Import("context"), name: "Context"}
		} else if origins != nil {
			return referent{}
		}
		if decl := f.program.InScope(f.decl, e.Name); decl != nil {
			return referent{pkg: decl.Pkg, name: e.Name}
		}
		return referent{harmless: e.Name != "any" && types.Universe.Lookup(e.Name) != nil}
	case *ast.SelectorExpr:
		if qualifier, ok := e.X.(*ast.Ident); ok && f.origins[qualifier.Name] == nil {
			if pkg := f.program.Imported(f.decl, qualifier.Name); pkg != nil {
				return referent{pkg: pkg, name: e.Sel.Name}
			}
		}
		return f.memberOf(f.resolve(e.X, depth), e.Sel.Name, depth)
	}
	return referent{}
}

// memberOf returns the type of a field of one of the user's structs, or else the member by its name.
func (f *functionBody) memberOf(owner referent, name string, depth int) referent {
	if owner.pkg != nil && owner.pkg.Main {
		decl := f.program.Lookup(owner.pkg, owner.name)
		if owner.member != "" || decl == nil || decl.TypeSpec() == nil {
			return referent{}
		}
		if structure, ok := decl.TypeSpec().Type.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				if slices.ContainsFunc(field.Names, func(id *ast.Ident) bool { return id.Name == name }) {
					return (&functionBody{effectCounter: f.effectCounter, decl: decl}).resolve(field.Type, depth)
				}
			}
		}
	}
	owner.member = name
	return owner
}
