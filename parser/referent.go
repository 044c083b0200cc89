package parser

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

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
	origins map[string][]ast.Expr
	context string            // the parameter that brings the context, or ""
	asking  map[ast.Expr]bool // what hasContext is in the middle of
}

func (c *effectCounter) scopeOf(decl *load.Decl) *functionBody {
	return &functionBody{effectCounter: c, decl: decl}
}

// bodyOf returns nil if a function has no body that can be read.
func (c *effectCounter) bodyOf(decl *load.Decl) *functionBody {
	if decl.File.Annotated {
		c.bodies[decl.File] = decl.File.Syntax
	} else if c.bodies[decl.File] == nil {
		syntax, err := c.program.WithBodies(decl.Pkg, decl.File)
		if err != nil || syntax == nil {
			return nil
		}
		c.bodies[decl.File] = syntax
	}
	wanted := decl.Node.(*ast.FuncDecl)
	for _, node := range c.bodies[decl.File].Decls {
		if fn, ok := node.(*ast.FuncDecl); ok && fn.Body != nil && fn.Name.Name == wanted.Name.Name && load.Receiver(fn) == load.Receiver(wanted) {
			f := &functionBody{effectCounter: c, decl: decl, body: fn.Body, origins: originsIn(fn), asking: map[ast.Expr]bool{}}
			_, f.context = c.contextParam(decl)
			return f
		}
	}
	return nil
}

// withContext follows the name of a request to give the key of the origins of its context.
const withContext = ".WithContext"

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
				if call, ok := value.(*ast.CallExpr); ok && types.ExprString(call.Fun) == text+withContext {
					origins[text+withContext] = append(origins[text+withContext], call.Args...)
					continue // Otherwise it stays what it was.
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
		return f.resolve(e.X, depth)
	case *ast.UnaryExpr:
		return f.resolve(e.X, depth)
	case *ast.IndexExpr:
		return f.resolve(e.X, depth)
	case *ast.IndexListExpr:
		return f.resolve(e.X, depth)
	case *ast.CompositeLit:
		return f.resolve(e.Type, depth)
	case *ast.CallExpr:
		return f.resultOf(e, depth)
	case *ast.Ident:
		origins := f.origins[e.Name]
		switch {
		case len(origins) == 1:
			return f.valueOf(origins[0], depth)
		case origins != nil && f.valueOf(origins[0], depth).inert == "context": // It has been set again, as by context.WithTimeout.
			return referent{inert: "context", isValue: true}
		case origins != nil:
			return referent{}
		}
		if decl := f.program.InScope(f.decl, e.Name); decl != nil {
			return f.declared(decl.Pkg, e.Name, depth)
		}
		return referent{harmless: e.Name != "any" && types.Universe.Lookup(e.Name) != nil}
	case *ast.SelectorExpr:
		if qualifier, ok := e.X.(*ast.Ident); ok && f.origins[qualifier.Name] == nil {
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

// valueOf resolves the type or the value of a variable. One that holds a function may come to hold another.
func (f *functionBody) valueOf(origin ast.Expr, depth int) referent {
	r := f.resolve(origin, depth)
	if r.isValue = true; r.function() != nil {
		return referent{}
	}
	return r
}

// declared resolves a package-level name.
func (c *effectCounter) declared(pkg *load.Package, name string, depth int) referent {
	if slices.ContainsFunc(inert, func(entry string) bool {
		return entry == pkg.Path+"."+name || !pkg.Main && strings.HasPrefix(pkg.Path+"/", entry+"/")
	}) {
		return referent{inert: pkg.Path, name: name}
	}
	decl := c.program.Lookup(pkg, name)
	if decl == nil {
		return referent{}
	}
	variable, ok := decl.Node.(*ast.ValueSpec)
	switch {
	case !ok:
		return referent{decl: decl, name: name}
	case variable.Type != nil:
		return c.scopeOf(decl).valueOf(variable.Type, depth)
	case len(variable.Names) == 1 && len(variable.Values) == 1:
		return c.scopeOf(decl).valueOf(variable.Values[0], depth)
	}
	return referent{}
}

func (f *functionBody) resultOf(call *ast.CallExpr, depth int) (result referent) {
	if name, ok := call.Fun.(*ast.Ident); ok && name.Name == "new" && len(call.Args) == 1 {
		return f.resolve(call.Args[0], depth)
	}
	callee := f.resolve(call.Fun, depth)
	// An encoder in a package's variable was given its writer out of sight.
	if callee.inert != "" && !slices.Contains(containers, callee.inert) && (f.body != nil || !callee.writesToArgument()) {
		return referent{inert: callee.inert, isValue: true}
	}
	if f.follows(callee) {
		results := callee.function().Type.Results
		if n := results.NumFields(); n == 1 || n == 2 && types.ExprString(results.List[len(results.List)-1].Type) == "error" {
			result = f.scopeOf(callee.decl).valueOf(results.List[0].Type, depth)
		}
	}
	if isConn := result.decl != nil && result.decl.Pkg.Path == "net"; (isConn || callee.isClient()) && f.body != nil {
		return referent{harmless: f.effectsOf(call, callee) == oneRequest}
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
		return referent{inert: owner.inert, name: name, isValue: true}, mayHave
	case owner.decl == nil || owner.decl.TypeSpec() == nil || depth > longestChain:
		return referent{}, !owner.harmless
	case owner.isConnection():
		return referent{decl: owner.decl, name: name, isValue: true}, name == "Invoke" || name == "NewStream"
	}
	for _, method := range owner.decl.Methods() {
		if method.Node.(*ast.FuncDecl).Name.Name == name && (!method.File.IsTest() || owner.decl.File.IsTest()) {
			return referent{decl: method, name: name}, true
		}
	}
	scope := c.scopeOf(owner.decl)
	var fields []*ast.Field
	switch t := owner.decl.TypeSpec().Type.(type) {
	case *ast.StructType:
		fields = t.Fields.List
	case *ast.InterfaceType:
		fields = t.Methods.List
	case *ast.Ident, *ast.SelectorExpr, *ast.StarExpr, *ast.IndexExpr, *ast.IndexListExpr:
		return c.findMember(scope.resolve(t, depth), name, depth+1)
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
