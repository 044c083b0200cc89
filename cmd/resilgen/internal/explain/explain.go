package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/parser"
)

// Explanation is what each method of some packages does. Its JSON form is the command's.
type Explanation struct {
	Methods []Method `json:"methods"`
}

// Method is one method of a wrapper.
type Method struct {
	Name     string `json:"name"` // "pkg.Type.Method" or "pkg.Function"
	Package  string `json:"package"`
	Position string `json:"position,omitempty"`
	Call
}

// Call is what surrounds one call of a method, or of a fallback.
type Call struct {
	Chain string `json:"chain"`
	// Order says what moved the policies from their usual order, if anything did.
	Order    string   `json:"order,omitempty"`
	Ignores  []string `json:"ignores,omitempty"`
	Live     bool     `json:"liveResult,omitempty"`
	Stream   bool     `json:"streamMethod,omitempty"`
	Batch    bool     `json:"batch,omitempty"`
	Policies []Policy `json:"policies"` // outermost first
	// Omitted says which parts of //resil:protect the method cannot have, and why.
	Omitted []string `json:"omitted,omitempty"`
	// FallbackOn lists the only errors for which the fallback runs, if the directive does.
	FallbackOn []string  `json:"fallbackOn,omitempty"`
	Fallback   *Fallback `json:"fallback,omitempty"`
	// SDK is set if the call is to a library that retries by itself. The worst cases count that.
	SDK *SDK `json:"sdk,omitempty"`
	// Own is the worst case before any fallback runs, and Total that with all of them.
	Own   WorstCase `json:"worstCaseBeforeFallback"`
	Total WorstCase `json:"worstCase"`
	// Usual is Own for the keys and scopes without values of their own. It is nil if the two are the same.
	Usual    *WorstCase `json:"worstCaseWithoutOverrides,omitempty"`
	Warnings []string   `json:"warnings"`
}

// Fallback is a method or a function, under its own directives.
type Fallback struct {
	Name     string `json:"name"`
	Function bool   `json:"function,omitempty"`
	Call
}

// Policy is one link of a chain.
type Policy struct {
	Section  string `json:"section"`
	Instance string `json:"instance"`
	// Users counts the methods that share the instance; for a balancer, the interfaces.
	Users     int        `json:"users"`
	Position  string     `json:"position"`
	Values    []Value    `json:"values"`
	Overrides []Override `json:"overrides,omitempty"`
	// ForTypesIn limits onlyIf=neverSent to the types of these packages, and with ForClients to known clients too.
	ForTypesIn []string `json:"forTypesIn,omitempty"`
	ForClients bool     `json:"forClients,omitempty"`
	// Off says that the configuration has switched the policy off, for every key and scope.
	Off bool `json:"off,omitempty"`

	kind     settings.Policy
	resolved settings.Values
	// byScope has the values that a call may meet in each scope with an entry, and under "" in the
	// others: first the scope's own, and then those of each key.
	byScope map[string][]settings.Values
}

// Value is a setting's value in force.
type Value struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Source is "built-in", "protect", "configs.<name>", "section", "annotation", "instance", "scope" or "key".
	Source string `json:"source"`
	Origin string `json:"origin,omitempty"`
	// Lacks names the setting without which this one has no effect, if that is not set.
	Lacks string `json:"noEffectWithout,omitempty"`
}

const builtIn = "built-in"

// Explain explains every method of the packages' wrappers under config.
func Explain(packages []*parser.Package, config *settings.Config) *Explanation {
	e := explainer{catalogue: newCatalogue(packages), config: config, fallbacks: map[*parser.Method]*Fallback{}}
	all := &Explanation{Methods: []Method{}}
	for _, pkg := range packages {
		for _, wrapped := range pkg.Wrapped {
			for _, m := range wrapped.Methods {
				if wrapped.Balance != nil && m.IsCloser() { // It closes the balancer, and runs no chain.
					continue
				}
				method := Method{Name: m.Pipeline, Package: wrapped.File.Package.Path, Call: e.call(wrapped, m, m.Guard)}
				if m.Pos.IsValid() {
					method.Position = m.Pos.String()
				}
				all.Methods = append(all.Methods, method)
			}
		}
	}
	return all
}

type explainer struct {
	*catalogue
	config    *settings.Config
	fallbacks map[*parser.Method]*Fallback
}

// call explains m under g, which may be nil.
func (e *explainer) call(wrapped *parser.Wrapped, m *parser.Method, g *parser.Guard) Call {
	if g == nil {
		g = &parser.Guard{}
	}
	c := Call{Live: g.Result.IsStream(), Stream: g.Stream, Batch: g.Batch, Policies: []Policy{}, Warnings: []string{}}
	for _, code := range g.Ignore {
		c.Ignores = append(c.Ignores, code.Name)
	}
	for _, omission := range g.Omitted {
		c.Omitted = append(c.Omitted, omission.String())
	}
	uses := inOrder(g.Policies, e.config.Order(g.Order))
	c.Order = orderCauses(g, uses)
	if wrapped.Balance != nil && m.Fallible {
		uses = append(uses, wrapped.Balance)
	}
	var links []string
	if g.Fallback != nil {
		links = append(links, "Fallback")
	}
	for _, use := range uses {
		p, err := e.policy(use)
		p.ForTypesIn, p.ForClients = use.ForTypesIn, use.ForClients
		if c.Policies = append(c.Policies, p); !p.Off {
			links = append(links, use.Kind.Title())
		}
		for _, one := range flatten(err) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("the constructor fails: %s %q: %v", use.Kind, use.Instance, one))
		}
	}
	c.Chain = strings.Join(append(links, "call"), "(") + strings.Repeat(")", len(links))

	chain := usualChain(c.Policies)
	c.Warnings = append(c.Warnings, warnings(chain, c.Ignores)...)
	usual := worstCase(chain, m.Name)
	c.Own = worstCaseOfAnyScope(c.Policies, m.Name)
	if c.SDK = sdkOf(m); c.SDK != nil {
		usual.Calls *= c.SDK.Attempts
		c.Own.Calls *= c.SDK.Attempts
	}
	if usual != c.Own {
		c.Usual = &usual
	}
	c.Total = c.Own
	if g.Fallback != nil {
		for _, code := range g.Fallback.On {
			c.FallbackOn = append(c.FallbackOn, code.Name)
		}
		c.Fallback = e.fallback(wrapped, g.Fallback)
		c.Total = c.Own.then(c.Fallback.Total)
	}
	return c
}

func inOrder(policies []*parser.Policy, order []settings.Policy) []*parser.Policy {
	return slices.SortedFunc(slices.Values(policies), func(a, b *parser.Policy) int {
		return slices.Index(order, a.Kind) - slices.Index(order, b.Kind)
	})
}

// orderCauses says what put the policies of g in the order of uses.
func orderCauses(g *parser.Guard, uses []*parser.Policy) string {
	var causes, named []string
	for _, p := range g.Order {
		named = append(named, p.Directive())
	}
	if named != nil {
		causes = append(causes, "//resil:order="+strings.Join(named, ","))
	}
	if !slices.Equal(uses, g.Policies) {
		causes = append(causes, "the configuration's aspect order")
	}
	return strings.Join(causes, ", then ")
}

func (e *explainer) fallback(wrapped *parser.Wrapped, f *parser.Fallback) *Fallback {
	if f.Method == nil {
		// A function is not a call to the backend, and nothing bounds it.
		worst := WorstCase{Latency: unbounded, Stretched: unbounded, Cause: "nothing limits the function " + f.Func.Expr.String()}
		return &Fallback{Name: f.Func.Name, Function: true, Call: Call{
			Chain: "call", Policies: []Policy{}, Warnings: []string{}, Own: worst, Total: worst,
		}}
	}
	if e.fallbacks[f.Method] == nil {
		e.fallbacks[f.Method] = &Fallback{Name: f.Method.Name, Function: f.Method.Func != nil, Call: e.call(wrapped, f.Method, f.Method.AsFallback)}
	}
	return e.fallbacks[f.Method]
}

func (e *explainer) policy(use *parser.Policy) (Policy, error) {
	in := e.byUse[use]
	resolved, err := in.resolve(e.config, use)
	p := Policy{
		Section: use.Kind.Section(), Instance: use.Instance, Users: len(in.users), Position: use.Pos.String(),
		Overrides: in.overrides(e.config, resolved), kind: use.Kind, resolved: resolved, byScope: in.valuesByScope(e.config, resolved),
	}
	p.Off = !slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(p.byScope))...), settings.Values.Enabled)
	for _, s := range use.Kind.Settings() {
		v, ok := resolved[s.Key]
		if !ok && use.Kind == settings.ThreadPool && strings.HasSuffix(s.Key, "ThreadPoolSize") {
			v, ok = settings.Value{Text: "by-CPUs"}, true // They are those of the machine that runs the program.
		}
		if need := lacks(s, resolved); ok && s.Key != "name" && (need == "" || v.Layer > settings.FromPreset) {
			p.Values = append(p.Values, Value{Key: s.Key, Value: v.Text, Source: source(v), Origin: v.Origin, Lacks: need})
		}
	}
	return p, err
}

func source(v settings.Value) string {
	if v.Template != "" {
		return settings.TemplatesKey + "." + v.Template
	}
	switch v.Layer {
	case settings.FromBuiltIn:
		return builtIn
	case settings.FromPreset:
		return settings.Protect
	case settings.FromSection:
		return "section"
	case settings.FromAnnotation:
		return "annotation"
	case settings.FromScope:
		return "scope"
	case settings.FromKey:
		return "key"
	default:
		return "instance"
	}
}
