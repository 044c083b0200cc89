package settings

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Values maps a setting's Key to its value.
type Values map[string]Value

// Int returns a whole number, or an enum's index. Like the other accessors it returns zero for
// a setting without a value.
func (v Values) Int(key string) int64 { return v[key].Int }

// Float returns a number or a percentage.
func (v Values) Float(key string) float64 { return v[key].Float }

// Bool returns a flag.
func (v Values) Bool(key string) bool { return v[key].Int != 0 }

// Duration returns a duration.
func (v Values) Duration(key string) time.Duration { return time.Duration(v[key].Int) }

// Text returns a value's canonical spelling.
func (v Values) Text(key string) string { return v[key].Text }

// Entry is one instance or template of a file.
type Entry struct {
	Values Values
	Origin string // where the entry starts
}

// Section is what a configuration says about one policy. Its maps may be nil.
type Section struct {
	Templates map[string]*Entry // "configs"
	Instances map[string]*Entry
	Tags      map[string]string
	// AspectOrder is Spring's order value for the policy, if one was given. Smaller is further out.
	AspectOrder *int64
}

// Config is a whole configuration. Its zero value is empty and ready to use. The fields are
// unexported because resil.Config is defined as this type.
type Config struct {
	sections [NumPolicies]Section
	classes  map[string]func(error) bool
}

// Section returns the part of c for one policy, to read or to fill.
func (c *Config) Section(p Policy) *Section { return &c.sections[p] }

// SetClasses gives c the error names that need no registering, such as "java.io.IOException".
func (c *Config) SetClasses(classes map[string]func(error) bool) { c.classes = classes }

// Classes returns what SetClasses was given.
func (c *Config) Classes() map[string]func(error) bool { return c.classes }

// Order returns every policy, outermost first. The policies in first, from an order directive,
// come before the other movable ones, which follow the file's aspect order. A hedge stays
// just inside the retry, and a throttle just outside the breaker, unless first names them.
func (c *Config) Order(first []Policy) []Policy {
	order := Policies()
	slices.SortStableFunc(order[Retry:Balancer], func(a, b Policy) int {
		return cmp.Or(cmp.Compare(position(first, a), position(first, b)), cmp.Compare(c.aspectOrder(a), c.aspectOrder(b)))
	})
	return order
}

func position(first []Policy, p Policy) int {
	if i := slices.IndexFunc(first, func(q Policy) bool { return q.Directive() == p.Directive() }); i >= 0 {
		return i
	}
	return len(first)
}

// aspectOrder gives Spring's value for p. The defaults lie just under its lowest precedence.
func (c *Config) aspectOrder(p Policy) int64 {
	var below int64
	switch p {
	case Retry, Hedge:
		p, below = Retry, 5
	case CircuitBreaker, Throttle:
		p, below = CircuitBreaker, 4
	case RateLimiter:
		below = 3
	case TimeLimiter:
		below = 2
	default:
		p, below = Bulkhead, 1
	}
	if given := c.sections[p].AspectOrder; given != nil {
		return *given
	}
	return math.MaxInt32 - below
}
