package parser

import (
	"go/token"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/streams"
)

// Package is a package that a pattern matched, with or without annotations.
type Package struct {
	Path string
	Dir  string // absolute
	// Wrapped holds what gets a wrapper: in source order, with those of test files last.
	Wrapped []*Wrapped
	// Sources and Outputs map the names of the Go files in Dir to whether the current build
	// includes them. Outputs are those that carry Header.
	Sources, Outputs map[string]bool
	// SelfCalls are calls between a struct's methods that skip a directive, and Uncalled the
	// unexported constructors that nothing calls. Both need Config.Bypasses.
	SelfCalls, Uncalled Diagnostics
	// ByHand needs Config.ByHand.
	ByHand ByHand
}

// File is a source file that declares something that gets a wrapper.
type File struct {
	Name       string // without its folder
	Package    Import // differs from the folder's package in an external test
	Constraint string // a //go:build expression that covers the file's name and cgo too, or ""
	// Variant says that Constraint also tells which of the files that give a struct methods are
	// built, so that other builds have wrappers of their own.
	Variant bool
	Test    bool
	// Declared holds the package's own names, on any platform: "name" for one at package level,
	// and "Type.name" for a method.
	Declared map[string]bool
}

// Kind is a kind of declaration that can be wrapped.
type Kind uint8

// The kinds.
const (
	InterfaceKind Kind = iota
	StructKind         // or any other type with methods, which are called through a pointer
	FuncTypeKind
	FuncKind
)

// IsFunc reports whether the wrapper is a function. Such a declaration has one Method, of its own name.
func (k Kind) IsFunc() bool { return k == FuncTypeKind || k == FuncKind }

// Wrapped is a type or a function that gets a wrapper.
type Wrapped struct {
	Kind       Kind
	Name       string
	Pos        token.Position
	File       *File
	TypeParams []Var     // with each constraint as its Type
	Methods    []*Method // declared ones in source order, then promoted ones by name
	Functions  []*Method // the annotated functions that run as fallbacks
	Signature  Expr      // the type of a FuncKind
	Balance    *Policy   // nil without //resil:balance
	// Sealed says that there are more methods, which the package cannot declare or which vary by
	// platform. They are unguarded, and a wrapper must get them by embedding.
	Sealed bool
}

// Method is a method, declared or promoted, or a function.
type Method struct {
	Name       string
	Pipeline   string // "pkg.Type.Method" or "pkg.Function"
	Func       Expr   // what to call, for one of Wrapped.Functions
	DeclaredIn string // the path of the package that declares it
	Pos        token.Position
	Params     []Var
	Results    []Var
	Variadic   bool // the last parameter's Type is then that of one argument
	Fallible   bool // whether the last result is error
	Context    Context
	Rows       *Rows // set if the results are a pgx.Rows and an error
	// Guard is what surrounds an ordinary call, and nil when nothing does.
	Guard *Guard
	// AsFallback is what surrounds the method when it runs as another's fallback. It is nil when
	// the method is no fallback, or has no directives of its own.
	AsFallback *Guard
}

// IsCloser reports whether the method is Close() error, which a balanced wrapper answers itself.
func (m *Method) IsCloser() bool {
	return m.Name == "Close" && len(m.Params) == 0 && len(m.Results) == 1 && m.Fallible
}

// Var is a parameter, a result or a type parameter.
type Var struct {
	Name string // as written, so possibly "" or "_"
	Type Expr
}

// Context says where a method's context comes from.
type Context struct {
	Kind  ContextKind
	Param int // an index into Method.Params
}

// ContextKind is a kind of parameter that carries a context.
type ContextKind uint8

// The kinds.
const (
	NoContext      ContextKind = iota
	PlainContext               // a context.Context
	RequestContext             // an *http.Request
	WiderContext               // a type that is a context and more, so a derived one cannot replace it
)

// Guard is the effective directives of one method.
type Guard struct {
	Policies []*Policy // outermost first, under an empty configuration
	Omitted  []Omission
	Order    []settings.Policy
	Ignore   []Code
	Fallback *Fallback
	Keys     []Key        // one for each distinct key= of a policy other than the cache
	Cache    *Cache       // set when Policies holds a cache
	Result   streams.Kind // what the results before the error are, after result=
	Stream   bool         // whether the method reads or writes a stream
	Detached bool         // whether attempts may run on other goroutines
	// NoStream says that the method reads or writes no stream, although its name and result suggest it.
	NoStream bool
	// Batch says that the method sends what its receiver has queued, and has a retry or a hedge that must not repeat it.
	Batch bool

	Permits *Permits // nil unless a rate limiter's permits= names a function

	Kept   []Kept
	Cloned []Cloned
	Replay []int // the parameters that are an *http.Request, to renew for each use
	// ClosesBody says that the method is shaped like RoundTrip, and so must close the body of a
	// request that it refuses.
	ClosesBody bool
	// ReadsStatus says that the result is an *http.Response whose status the policies are to see.
	ReadsStatus bool
	// CallOptions is set for a Detached method that takes gRPC's.
	CallOptions *CallOptions
}

// Omission is a part of //resil:protect that a method cannot have.
type Omission struct {
	Kind settings.Policy
	Why  string // such as "it takes no context"
}

// String returns such as "no timeout: it takes no context".
func (o Omission) String() string { return "no " + o.Kind.String() + ": " + o.Why }

// CallOptions is a list of options, some of which make the callee write to the caller's variables.
// An attempt that outlives the call would race with the caller, so a call with one is refused.
type CallOptions struct {
	Param   int
	Type    Expr   // of one option
	Refused []Expr // types
}

// Policy is one use of a policy.
type Policy struct {
	Kind     settings.Policy
	Pos      token.Position // of the directive
	Instance string         // the instance's name, given or not
	Named    bool           // whether name= gave it
	// From is the path of the package whose declaration gave an unnamed instance its name, if that
	// is not the one being wrapped. Otherwise it is "".
	From string
	// Values holds what the directive says, with what other users of the instance in the package
	// say about settings that belong to the instance. Each has an Origin.
	Values settings.Values
	// Code holds the Go code that this directive names, by the setting's key.
	Code map[string][]Code
	// ForTypesIn, unless nil, limits onlyIf=neverSent to the implementations in these packages, which
	// have been read, and with ForClients to known clients too. Any other gets onlyIf=refused.
	ForTypesIn []string
	ForClients bool
}

// Code is Go code that a directive names.
type Code struct {
	Kind CodeKind
	Name string // qualified by import path, as in "*net.OpError"
	Expr Expr
}

// CodeKind says how a Code is used.
type CodeKind uint8

// The kinds.
const (
	ErrorValue CodeKind = iota + 1 // for errors.Is
	ErrorType                      // for errors.As
	ErrorFunc
	ResultFunc
	TripRule
	Interval
)

// Fallback is what runs when a guarded call fails: a method or a function.
type Fallback struct {
	Pos    token.Position
	Method *Method // its AsFallback continues the chain
	Func   Code    // when Method is nil
	Cause  bool    // whether it takes the error, after the other parameters and before a variadic one
	On     []Code  // the only errors for which it runs, or nil
}

// Key is a parameter, a path of fields from one or a function, whose value tells instances or answers apart.
type Key struct {
	Name  string // as written, such as "req.URL.Host"
	Call  *Call  // in place of Param and Path, if the key is a function's result
	Param int
	Path  string // what follows the parameter, such as ".URL.Host"
	// Nillable lists the paths on the way that can be nil, with "" for the parameter itself.
	Nillable []string
	Deref    bool // whether the path ends in a pointer to the value
	Type     Expr // of the value
	Format   KeyFormat
}

// KeyFormat says how a key's value is made fit for use.
type KeyFormat uint8

// The formats. A cache's keys are Verbatim or Float; all others become text.
const (
	Verbatim KeyFormat = iota
	String
	Int
	Uint
	Bool
	Stringer
	Float
)

// Cache says how a method's answers are told apart and handed out.
type Cache struct {
	Keys      []Key
	Scope     Expr // a function of the context, or nil
	ScopeType Expr // its result
	// Clone is a function that copies the result at index Cloned, or all results but the error if
	// Cloned is -1. It is nil when answers are shared as they are.
	Clone  Expr
	Cloned int
}

// Expr is a piece of Go source, such as a type, that is valid in the annotated package once its
// names are qualified.
type Expr []Part

// Part is a piece of an Expr.
type Part struct {
	Kind    PartKind
	Text    string
	Package Import // for an Imported name
	Index   int    // for a TypeParam, its place in Wrapped.TypeParams
}

// PartKind says what a Part's text is.
type PartKind uint8

// The kinds.
const (
	Literal   PartKind = iota // punctuation, keywords and other text that no scope affects
	Name                      // predeclared, or declared by the annotated package
	Imported                  // declared by another package
	TypeParam                 // a type parameter of what is wrapped
)

// Import is a package.
type Import struct{ Path, Name string }

// String returns the source with each import under its package's own name.
func (e Expr) String() string {
	text := ""
	for _, part := range e {
		if part.Kind == Imported {
			text += part.Package.Name + "."
		}
		text += part.Text
	}
	return text
}
