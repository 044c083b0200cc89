package parser

import (
	"go/ast"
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
	// writerPrefixes begin the names of the inert functions that write to their first argument.
	writerPrefixes = strings.Fields(`Copy Fprint NewEncoder NewWriter Write`)
)

// hasSeveralEffects reports whether m is declared in the user's code with a body that may have more than one.
func (b *builder) hasSeveralEffects(m *method) bool {
	i := slices.IndexFunc(b.src.fns, func(fn *types.Func) bool { return fn.Name() == m.Name })
	if i < 0 || b.src.kind != StructKind || !b.isOwn(b.src.fns[i].Pkg()) {
		return false
	}
	fn := b.src.fns[i]
	receiver := types.Unalias(fn.Signature().Recv().Type())
	if pointer, ok := receiver.(*types.Pointer); ok {
		receiver = types.Unalias(pointer.Elem())
	}
	named, ok := receiver.(*types.Named)
	if !ok {
		return false
	}
	if b.effects == nil {
		b.effects = &effectCounter{program: b.program, counts: map[*load.Decl]int{}, bodies: map[*load.File]*ast.File{}}
	}
	return b.effects.ofCalling(referent{pkg: b.program.Source(fn.Pkg()), name: named.Obj().Name(), member: m.Name}) >= several
}

type effectCounter struct {
	program *load.Program
	counts  map[*load.Decl]int
	bodies  map[*load.File]*ast.File
}

// A referent is what an expression stands for: a package's function, variable or type, or a member of
// one. The zero value is something unknown.
type referent struct {
	pkg          *load.Package
	name, member string
	// harmless marks a built-in, and what a call returned whose effect has been counted, such as a connection.
	harmless bool
}

func (r referent) isInert() bool {
	return r.pkg != nil && slices.ContainsFunc(inert, func(entry string) bool {
		return entry == r.pkg.Path+"."+r.name || !r.pkg.Main && strings.HasPrefix(r.pkg.Path+"/", entry+"/")
	})
}

// ofCalling returns the effects of one call. Code outside the user's modules is taken to have one.
func (c *effectCounter) ofCalling(callee referent) int {
	if callee.harmless || callee.isInert() {
		return 0
	}
	if callee.pkg == nil || !callee.pkg.Main {
		return 1
	}
	decl := c.program.Lookup(callee.pkg, callee.name)
	switch {
	case decl == nil:
		return 1
	case callee.member == "" && decl.TypeSpec() != nil: // a conversion, unless the type is a function's
		if _, isFunc := decl.TypeSpec().Type.(*ast.FuncType); isFunc {
			return 1
		}
		return 0
	case callee.member == "":
		return c.ofFunction(decl)
	}
	for _, method := range decl.Methods() {
		if method.Node.(*ast.FuncDecl).Name.Name == callee.member {
			return c.ofFunction(method)
		}
	}
	return 1
}

func (c *effectCounter) ofFunction(decl *load.Decl) int {
	if _, known := c.counts[decl]; !known {
		c.counts[decl] = several // It stays so for a function that calls itself.
		count := 1
		if fn := c.withBody(decl); fn != nil && fn.Body != nil {
			count = (&functionBody{c, decl, originsIn(fn)}).effectsIn(fn.Body)
		}
		c.counts[decl] = count
	}
	return c.counts[decl]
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
			}
		case *ast.AssignStmt:
			for i, name := range node.Lhs {
				add(name, node.Rhs[min(i, len(node.Rhs)-1)])
			}
		case *ast.RangeStmt:
			add(node.Key, nil)
			add(node.Value, nil)
		}
	}
	return origins
}

func (f *functionBody) effectsIn(root ast.Node) (count int) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			if node != root {
				count += several * f.effectsIn(node)
				return false
			}
		case *ast.SendStmt:
			count++
		case *ast.CallExpr:
			count += f.effectsOf(node, 0)
		}
		return true
	})
	return min(count, several)
}

// effectsOf returns those of a call itself, without the calls among its operands.
func (f *functionBody) effectsOf(call *ast.CallExpr, depth int) int {
	switch ast.Unparen(call.Fun).(type) {
	case *ast.FuncLit, *ast.ArrayType, *ast.MapType:
		return 0
	}
	callee := f.resolve(call.Fun, depth)
	begins := func(prefix string) bool { return strings.HasPrefix(callee.name, prefix) }
	switch {
	case len(call.Args) == 0:
		if method, ok := call.Fun.(*ast.SelectorExpr); ok && (method.Sel.Name == "Error" || method.Sel.Name == "String") {
			return 0
		}
	case callee.isInert() && callee.member == "" && slices.ContainsFunc(writerPrefixes, begins):
		writer := f.resolve(call.Args[0], depth)
		writer.member = "Write"
		return f.ofCalling(writer)
	case callee.harmless && callee.member != "" && f.isContext(call.Args[0]):
		return 1 // It is a request of its own, through a client or a transaction that a call returned.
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
		if callee := f.resolve(e.Fun, depth); callee.isInert() {
			return referent{pkg: callee.pkg, name: callee.name, member: "its result"}
		}
		return referent{harmless: f.effectsOf(e, depth) > 0} // What a mere getter returns is unknown.
	case *ast.Ident:
		if origins := f.origins[e.Name]; len(origins) == 1 {
			return f.resolve(origins[0], depth)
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
