package settings

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// values reads "key=value" pairs, each of which becomes its own origin.
func values(p Policy, pairs string) Values {
	v := Values{}
	for pair := range strings.FieldsSeq(pairs) {
		key, text, _ := strings.Cut(pair, "=")
		value := p.Lookup(key).mustParse(text)
		value.Origin = pair
		v[key] = value
	}
	return v
}

// layers is what is said about the instance x. The key "" is its entry, "@" its annotation, and
// any other a template.
type layers map[string]string

func (l layers) resolve(p Policy) (Values, error) {
	var c Config
	*c.Section(p) = Section{Templates: map[string]*Entry{}, Instances: map[string]*Entry{}}
	for name, pairs := range l {
		if name == "" {
			c.Section(p).Instances["x"] = &Entry{Values: values(p, pairs)}
		} else if name != "@" {
			c.Section(p).Templates[name] = &Entry{Values: values(p, pairs)}
		}
	}
	return c.Resolve(p, "x", values(p, l["@"]))
}

func TestResolve(t *testing.T) {
	for _, c := range []struct {
		name   string
		policy Policy
		layers layers
		want   string
	}{
		{"built-in", Retry, nil, "maxAttempts=3"},
		{"each layer beats the last", Retry, layers{
			"default": "maxAttempts=1 budgetFloor=1 maxKeys=1 budget=1",
			"@":       "budgetFloor=2 maxKeys=2 budget=2",
			"far":     "maxKeys=9",
			"near":    "baseConfig=far maxKeys=3 budget=3",
			"":        "baseConfig=near budget=4",
		}, "maxAttempts=1 budgetFloor=2 maxKeys=3 budget=4"},
		{"zero and false win", Retry, layers{"default": "enableRandomizedWait=true", "": "enableRandomizedWait=false waitDuration=0"},
			"enableRandomizedWait=false waitDuration=0s"},
		{"naming the default does not strengthen it or its bases", Retry, layers{
			"root": "maxAttempts=1 budget=1", "default": "baseConfig=root maxAttempts=2", "@": "budget=3", "": "baseConfig=default",
		}, "maxAttempts=2 budget=3"},
		{"the annotation's base", Retry, layers{"t": "maxAttempts=5", "@": "baseConfig=t"}, "maxAttempts=5"},
		{"a template of the same name", Retry, layers{"x": "maxAttempts=5"}, "maxAttempts=5"},
		{"but not beside an entry", Retry, layers{"x": "maxAttempts=5", "": ""}, "maxAttempts=3"},
		{"except for a breaker", CircuitBreaker, layers{"x": "slidingWindowSize=5", "": ""}, "slidingWindowSize=5"},
		{"a list drops an inherited predicate", CircuitBreaker, layers{
			"default": "recordErrors=a recordFailurePredicate=p ignoreExceptionPredicate=q", "": "recordErrors=b",
		}, "recordErrors=b recordFailurePredicate= ignoreExceptionPredicate=q"},
		{"but not its own", CircuitBreaker, layers{"": "recordErrors=b recordFailurePredicate=p"}, "recordFailurePredicate=p"},
		{"a pool's low numbers are unset", ThreadPool, layers{"default": "maxThreadPoolSize=4", "": "maxThreadPoolSize=0 queueCapacity=-1"},
			"maxThreadPoolSize=4 queueCapacity=100"},
	} {
		got, err := c.layers.resolve(c.policy)
		for pair := range strings.FieldsSeq(c.want) {
			if key, want, _ := strings.Cut(pair, "="); err != nil || got.Text(key) != want {
				t.Errorf("%s: %s is %q with error %v, want %q", c.name, key, got.Text(key), err, want)
			}
		}
	}
}

func TestResolveRefusesBadBases(t *testing.T) {
	long := layers{"": "baseConfig=0"}
	for i := range maxBases + 1 {
		long[fmt.Sprint(i)] = fmt.Sprint("baseConfig=", i+1)
	}
	for want, l := range map[string]layers{
		`baseConfig=shard: baseConfig: there is no "shard" under configs; did you mean "shared"?`: {"shared": "", "@": "baseConfig=shard"},
		"baseConfig=b: baseConfig: the entries form a cycle: a -> b -> a":                         {"a": "baseConfig=b", "b": "baseConfig=a", "": "baseConfig=b"},
		"longer than 100 entries": long,
	} {
		if _, err := l.resolve(Retry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		policy Policy
		layers layers
		want   string // the start of the error
		inFile bool   // whether CheckFile finds it too
	}{
		{Retry, layers{"": "exponentialBackoffMultiplier=2"}, "exponentialBackoffMultiplier=2: exponentialBackoffMultiplier has no effect", false},
		{Retry, layers{"": "exponentialBackoffMultiplier=2", "@": "enableExponentialBackoff=true"}, "", false},
		{Retry, layers{"": "randomizedWaitFactor=0.1 enableRandomizedWait=false"}, "", false},
		{Retry, layers{"default": "exponentialBackoffMultiplier=2"}, "", false},
		{Retry, layers{"": "waitDuration=0 enableExponentialBackoff=true"}, "waitDuration=0: waitDuration is 0", true},
		{Retry, layers{"": "waitDuration=0", "default": "enableExponentialBackoff=true"}, "", false},
		{CircuitBreaker, layers{"": "enableRandomizedWait=true", "default": "enableExponentialBackoff=true"}, "enableRandomizedWait=true: ", false},
		{RateLimiter, nil, "limitForPeriod is not set", false},
		{RateLimiter, layers{"@": "limitForPeriod=1"}, "", false},
		{Bulkhead, layers{"": "minLimit=5 maxLimit=4"}, "minLimit=5: minLimit 5 is above maxLimit 4", true},
		{ThreadPool, layers{"": "coreThreadPoolSize=5 maxThreadPoolSize=4"}, "coreThreadPoolSize=5: ", true},
		{ThreadPool, layers{"": "coreThreadPoolSize=5000"}, "", false},
		{ThreadPool, layers{"": "maxThreadPoolSize=1"}, "", false},
	} {
		v, err := c.layers.resolve(c.policy)
		err = errors.Join(err, Check(c.policy, v))
		if (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.layers, err, c.want)
		}
		if errs := CheckFile(c.policy, v); len(errs) > 0 != c.inFile {
			t.Errorf("%v: CheckFile gives %v", c.layers, errs)
		}
	}
}

func TestUnite(t *testing.T) {
	have := values(Retry, "waitDuration=1s")
	united, err := Unite(have, values(Retry, "waitDuration=1000 maxAttempts=2"))
	if err != nil || len(united) != 2 || len(have) != 1 {
		t.Errorf("got %v, %v, and left %v", united, err, have)
	}
	_, err = Unite(have, values(Retry, "waitDuration=2s"))
	if want := "waitDuration=2s: waitDuration is 2s here but 1s at waitDuration=1s; one instance has one value"; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestOrder(t *testing.T) {
	for _, c := range []struct {
		first   []Policy
		aspects map[Policy]int64
		want    string
	}{
		{want: "retry hedge throttle circuitbreaker ratelimiter timelimiter bulkhead thread-pool-bulkhead"},
		{aspects: map[Policy]int64{CircuitBreaker: 1, Retry: 2, Bulkhead: 3},
			want: "throttle circuitbreaker retry hedge bulkhead thread-pool-bulkhead ratelimiter timelimiter"},
		{first: []Policy{TimeLimiter, CircuitBreaker}, aspects: map[Policy]int64{RateLimiter: 0},
			want: "timelimiter throttle circuitbreaker ratelimiter retry hedge bulkhead thread-pool-bulkhead"},
		{first: []Policy{Retry, Bulkhead},
			want: "retry hedge bulkhead thread-pool-bulkhead throttle circuitbreaker ratelimiter timelimiter"},
		{first: []Policy{Hedge, CircuitBreaker, Throttle},
			want: "hedge circuitbreaker throttle retry ratelimiter timelimiter bulkhead thread-pool-bulkhead"},
	} {
		var config Config
		for p, order := range c.aspects {
			config.Section(p).AspectOrder = &order
		}
		var got []string
		for _, p := range config.Order(c.first) {
			got = append(got, p.Section())
		}
		if want := "cache " + c.want + " balancer"; strings.Join(got, " ") != want {
			t.Errorf("%v, %v: got %s, want %s", c.first, c.aspects, got, want)
		}
	}
}
