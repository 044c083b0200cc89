package parser

import (
	"fmt"
	"go/ast"
	goparser "go/parser"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/suggest"
	"github.com/resilgen/resilgen/parser/internal/directive"
	"github.com/resilgen/resilgen/parser/internal/load"
)

// reference is a package-level name in a directive, such as ErrNotFound or *net.OpError.
type reference struct {
	word    directive.Word
	pointer bool
	decl    *load.Decl
	pkg     *load.Package
	name    string
}

func (ref *reference) qualified() string {
	name := ref.pkg.Path + "." + ref.name
	if ref.pointer {
		return "*" + name
	}
	return name
}

// refer finds the declarations that words name, and asks for their types.
func (a *annotation) refer(key string, words []directive.Word) []*reference {
	for _, word := range words {
		if ref := a.find(word); ref != nil {
			a.refs[key] = append(a.refs[key], ref)
		}
	}
	return a.refs[key]
}

func (a *annotation) find(word directive.Word) *reference {
	text, pointer := strings.CutPrefix(word.Text, "*")
	dot := strings.LastIndexByte(text, '.')
	name := directive.Word{Text: text[dot+1:], Offset: word.Offset + len(word.Text) - len(text) + dot + 1}
	if !token.IsIdentifier(name.Text) {
		a.failf(word, "%q is not the name of a package-level declaration, such as ErrNotFound, io.EOF or *net.OpError", word.Text)
		return nil
	}
	at := a.src.decl
	pkg, decl := at.Pkg, a.program.InScope(at, name.Text)
	if dot >= 0 {
		if pkg = a.findPackage(word, text[:dot]); pkg == nil {
			return nil
		}
		decl = a.program.Lookup(pkg, name.Text)
	}
	if decl == nil {
		known := slices.DeleteFunc(a.program.Names(pkg), func(name string) bool { return pkg != at.Pkg && !token.IsExported(name) })
		slices.Sort(known)
		a.fail(directive.Problem{
			At:      name,
			Message: fmt.Sprintf("package %s declares no %s%s", pkg.Name, name.Text, suggest.Hint(name.Text, known)),
			Fix:     suggest.Closest(name.Text, known),
		})
		return nil
	}
	a.program.Need(decl)
	return &reference{word: word, pointer: pointer, decl: decl, pkg: decl.Pkg, name: name.Text}
}

// findPackage takes a qualifier for the name of one of the file's imports, or else for a path.
func (a *annotation) findPackage(word directive.Word, qualifier string) *load.Package {
	at := a.src.decl
	var pkg *load.Package
	if token.IsIdentifier(qualifier) {
		// Only a blank import compiles when nothing but a directive uses the package.
		if pkg = a.program.Imported(at, qualifier); pkg == nil {
			pkg = a.program.BlankImported(at, qualifier)
		}
	}
	byPath := pkg == nil
	if byPath && qualifier == "resil" { // A file that has only directives has no other use for the runtime.
		pkg = a.program.Import(runtimePath)
	} else if byPath {
		pkg = a.program.Import(qualifier)
	}
	switch {
	case pkg.Err != nil && byPath && qualifier == at.Pkg.Name:
		bare := strings.Replace(word.Text, qualifier+".", "", 1)
		a.fail(directive.Problem{At: word, Fix: bare, Message: fmt.Sprintf("%s is this package; write %s", qualifier, bare)})
	case pkg.Err != nil && byPath && !strings.Contains(qualifier, "/"):
		a.failf(word, "%s does not import a package named %s; write the full import path, as in net/http.ErrServerClosed", at.File.Name, qualifier)
	case pkg.Err != nil:
		a.failf(word, "cannot read %s: %v", word.Text, pkg.Err)
	case byPath && pkg != at.Pkg && a.imports(pkg, at.Pkg.Path, map[*load.Package]bool{}):
		a.failf(word, "package %s imports this one, so the wrapper cannot use %s; move it to a package that both can import", pkg.Path, word.Text)
	default:
		return pkg
	}
	return nil
}

// imports reports whether pkg depends on the package at a path. Only the modules being worked on can.
func (r *reader) imports(pkg *load.Package, path string, seen map[*load.Package]bool) bool {
	if !pkg.Main || seen[pkg] {
		return false
	}
	seen[pkg] = true
	r.program.Lookup(pkg, "") // Reads the files.
	for _, file := range pkg.Files {
		for _, spec := range file.Syntax.Imports {
			if imported, _ := strconv.Unquote(spec.Path.Value); imported == path || r.imports(r.program.Import(imported), path, seen) {
				return true
			}
		}
	}
	return false
}

// needSignatureOf asks for the types that the functions of a kind of setting mention.
func (r *reader) needSignatureOf(kind settings.Type) {
	switch kind {
	case settings.TripRule:
		r.need(runtimePath, "Counts")
	case settings.Interval:
		r.need("time", "Duration")
	default:
	}
}

var (
	errorType  = types.Universe.Lookup("error").Type()
	errorIface = errorType.Underlying().(*types.Interface)
	boolType   = types.Typ[types.Bool]
)

// funcType returns the type of a function that is not variadic.
func funcType(params []types.Type, results ...types.Type) *types.Signature {
	return types.NewSignatureType(nil, nil, nil, tuple(params), tuple(results), false)
}

func tuple(list []types.Type) *types.Tuple {
	vars := make([]*types.Var, len(list))
	for i, t := range list {
		vars[i] = types.NewParam(token.NoPos, nil, "", t)
	}
	return types.NewTuple(vars...)
}

// object returns what a reference names, or nil after reporting why the wrapper cannot use it.
func (b *builder) object(a *annotation, ref *reference) types.Object {
	object := b.program.Object(ref.pkg, ref.name)
	switch {
	case object == nil || !isValid(object.Type()):
		a.failf(ref.word, "the declaration of %s does not compile", ref.word.Text)
	case !b.canName(object):
		a.misfit(ref.word, "package %s cannot refer to %s, which the wrapper of %s needs; export it, or use %s%s",
			b.pkg.Name, ref.qualified(), b.wrapped.Name, directive.Prefix, directive.Skip)
	default:
		return object
	}
	return nil
}

func isValid(t types.Type) bool { return t != nil && t.Underlying() != types.Typ[types.Invalid] }

// errorCodes checks a list of errors.
func (b *builder) errorCodes(a *annotation, key string) []Code {
	var codes []Code
	for _, ref := range a.refs[key] {
		if object := b.object(a, ref); object != nil {
			if code, ok := b.errorCode(a, ref, object); ok {
				codes = append(codes, code)
			}
		}
	}
	return codes
}

func (b *builder) errorCode(a *annotation, ref *reference, object types.Object) (Code, bool) {
	code := Code{Name: ref.qualified(), Expr: Expr{b.part(object)}}
	t := object.Type()
	if _, isType := object.(*types.TypeName); isType {
		if ref.pointer {
			t, code.Expr = types.NewPointer(t), append(Expr{{Text: "*"}}, code.Expr...)
		}
		code.Kind = ErrorType
		switch {
		case typeParamsOf(object.Type()).Len() > 0:
			a.failf(ref.word, "%s is generic; name an alias of the instance that you mean", ref.word.Text)
		case types.Implements(t, errorIface):
			return code, true
		case types.Implements(types.NewPointer(t), errorIface):
			a.fail(directive.Problem{At: ref.word, Fix: "*" + ref.word.Text,
				Message: fmt.Sprintf("%s is not an error, but a pointer to it is; write *%s", ref.word.Text, ref.word.Text)})
		default:
			a.failf(ref.word, "the type %s is not an error: it has no method Error() string", ref.word.Text)
		}
		return code, false
	}
	switch {
	case ref.pointer:
		a.fail(directive.Problem{At: ref.word, Fix: ref.word.Text[1:], Message: ref.word.Text[1:] + " is not a type; remove the *"})
		return code, false
	case types.Implements(t, errorIface):
		code.Kind = ErrorValue
		return code, true
	}
	code.Kind = ErrorFunc
	if code.Expr = b.fit(object, funcType([]types.Type{errorType}, boolType)); code.Expr == nil {
		a.failf(ref.word, "%s has type %s; want an error value, an error type or a func(error) bool", ref.word.Text, b.describe(t))
	}
	return code, code.Expr != nil
}

// function checks that a setting names a function of one of the wanted types, and returns it
// with the index of that type. The index is -1 once a mistake is reported. m is the method on which
// the wanted types depend, or nil if they are the same for all.
func (b *builder) function(a *annotation, m *method, key, user string, wants ...*types.Signature) (Code, int) {
	ref := a.refs[key][0]
	object := b.object(a, ref)
	if object == nil {
		return Code{}, -1
	}
	described := make([]string, len(wants))
	for i, want := range wants {
		if expr := b.fit(object, want); expr != nil && !ref.pointer {
			return Code{Name: ref.qualified(), Expr: expr}, i
		}
		described[i] = b.describe(want)
	}
	have := "has type " + b.describe(object.Type())
	if _, isType := object.(*types.TypeName); isType || ref.pointer {
		have = "is not a function"
	}
	const format = "%s %s, and %s needs %s"
	if want := strings.Join(described, " or "); m == nil {
		a.misfit(ref.word, format, ref.word.Text, have, user, want)
	} else {
		b.refusef(a, m, ref.word, format, ref.word.Text, have, user, want)
	}
	return Code{}, -1
}

// fit returns an expression for object as a function of the wanted type, or nil if it is none.
// A generic function gets the type arguments that the compiler would infer.
func (b *builder) fit(object types.Object, want *types.Signature) Expr {
	if _, isType := object.(*types.TypeName); isType {
		return nil
	}
	signature, _ := object.Type().(*types.Signature)
	if signature == nil || signature.TypeParams().Len() == 0 {
		if !types.AssignableTo(object.Type(), want) {
			return nil
		}
		return Expr{b.part(object)}
	}
	pkg := types.NewPackage("fit", "fit")
	pkg.Scope().Insert(types.NewFunc(token.NoPos, pkg, "generic", signature))
	pkg.Scope().Insert(types.NewFunc(token.NoPos, pkg, "take", funcType([]types.Type{want})))
	call, _ := goparser.ParseExpr("take(generic)") // The text is a valid expression.
	info := &types.Info{Instances: map[*ast.Ident]types.Instance{}}
	if types.CheckExpr(token.NewFileSet(), pkg, token.NoPos, call, info) != nil {
		return nil
	}
	s := &typeWriter{builder: b, expr: Expr{b.part(object)}}
	s.typeArgs(info.Instances[call.(*ast.CallExpr).Args[0].(*ast.Ident)].TypeArgs)
	if s.obstacle != "" {
		return nil
	}
	return s.expr
}

// codes checks the Go code that one setting of a policy names. m is nil for the balancer.
func (b *builder) codes(a *annotation, setting *settings.Setting, m *method) []Code {
	var kind CodeKind
	var want *types.Signature
	var dependsOn *method
	user := setting.Key
	switch setting.Type {
	case settings.Result:
		if len(m.values()) == 0 {
			b.refusef(a, m, a.words[setting.Key], "%s has no effect: %s returns only an error", setting.Key, m.Name)
			return nil
		}
		kind, want, user, dependsOn = ResultFunc, funcType(m.values()[:1], boolType), setting.Key+" on "+m.Name, m
	case settings.TripRule:
		counts := b.typeNamed(runtimePath, "Counts")
		if counts == nil {
			a.failf(a.words[setting.Key], "%s needs a func(resil.Counts) bool, but the module does not require %s", setting.Key, runtimePath)
			return nil
		}
		kind, want = TripRule, funcType([]types.Type{counts}, boolType)
	case settings.Interval:
		kind, want = Interval, funcType([]types.Type{types.Typ[types.Int], errorType}, b.typeNamed("time", "Duration"))
	default:
		return b.errorCodes(a, setting.Key)
	}
	code, _ := b.function(a, dependsOn, setting.Key, user, want)
	code.Kind = kind
	return []Code{code}
}
