// Package probe calls every method of a wrapper with made-up arguments, and checks that each
// argument reaches the implementation, and each result the caller, in its place.
package probe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/resilgen/resilgen/runtime/resil"
)

// Subject is a wrapper around a fake that reports to a Recorder.
type Subject struct {
	Name string
	// Limiters names the rate limiters to which the annotations give no limit.
	Limiters []string
	// Fallbacks maps a method to its fallback, and Causes holds the index of the cause among the
	// parameters of that fallback, for the methods whose fallback takes one.
	Fallbacks map[string]string
	Causes    map[string]int
	// New returns the wrapper's methods by name.
	New func(*Recorder, *resil.Registry) (map[string]any, error)
}

// Subjects holds what packages have registered.
var Subjects []Subject

// Register adds a subject.
func Register(s Subject) bool {
	Subjects = append(Subjects, s)
	return true
}

// Run probes every subject.
func Run(t *testing.T) {
	for _, s := range Subjects {
		t.Run(s.Name, func(t *testing.T) { synctest.Test(t, s.run) })
	}
}

type call struct {
	method        string
	args, results []reflect.Value
}

// Recorder makes up the results of a fake, and remembers its calls.
type Recorder struct {
	mu      sync.Mutex
	serial  int
	failing string // the method that returns errDown
	calls   []call
}

var errDown = errors.New("down")

// Record is the body of a fake's method. It is given pointers to the parameters and results.
func (r *Recorder) Record(method string, args, results Pointers) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := call{method: method}
	for _, arg := range args {
		c.args = append(c.args, reflect.ValueOf(arg).Elem())
	}
	for i, pointer := range results {
		result := reflect.ValueOf(pointer).Elem()
		switch isError := i == len(results)-1 && result.Type() == reflect.TypeFor[error](); {
		case isError && method == r.failing:
			result.Set(reflect.ValueOf(errDown))
		case !isError && method != r.failing:
			r.fill(result, 0)
		}
		c.results = append(c.results, result)
	}
	r.calls = append(r.calls, c)
}

// Pointers and Methods spare a fake from naming any, which its package may redefine.
type (
	Pointers = []any
	Methods  = map[string]any
)

type marker struct{}

// fill sets v to a value that no other has, as far as its type allows.
func (r *Recorder) fill(v reflect.Value, depth int) {
	r.serial++
	marked := context.WithValue(context.Background(), marker{}, r.serial)
	switch t := v.Type(); {
	case !v.CanSet() || depth > 3:
	case t == reflect.TypeFor[*http.Request]():
		v.Set(reflect.ValueOf(new(http.Request).WithContext(marked)))
	case v.CanInt():
		v.SetInt(int64(r.serial))
	case v.CanUint():
		v.SetUint(uint64(r.serial))
	case v.CanFloat():
		v.SetFloat(float64(r.serial))
	case t.Kind() == reflect.Bool:
		v.SetBool(r.serial%2 == 0)
	case t.Kind() == reflect.String:
		v.SetString(fmt.Sprint("s", r.serial))
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		r.fill(v.Elem(), depth+1)
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		if t.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(t, 2, 2))
		}
		for i := range v.Len() {
			r.fill(v.Index(i), depth+1)
		}
	case t.Kind() == reflect.Map:
		key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		r.fill(key, depth+1)
		r.fill(elem, depth+1)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, elem)
	case t.Kind() == reflect.Struct:
		for i := range v.NumField() {
			r.fill(v.Field(i), depth+1)
		}
	case t.Kind() == reflect.Chan:
		v.Set(reflect.MakeChan(reflect.ChanOf(reflect.BothDir, t.Elem()), 0).Convert(t))
	case t.Kind() == reflect.Interface:
		for _, candidate := range []any{r.serial, fmt.Errorf("e%d", r.serial), marked, user{marked}} {
			if reflect.TypeOf(candidate).AssignableTo(t) {
				v.Set(reflect.ValueOf(candidate))
				break
			}
		}
	}
}

// user is a context and more.
type user struct{ context.Context }

func (user) User() string { return "" }

// same allows for the contexts and requests that a policy derives.
func same(a, b reflect.Value) bool {
	switch x := a.Interface().(type) {
	case context.Context:
		y, ok := b.Interface().(context.Context)
		return ok && x.Value(marker{}) == y.Value(marker{})
	case *http.Request:
		y, ok := b.Interface().(*http.Request)
		return ok && (x == y || x.Context().Value(marker{}) == y.Context().Value(marker{}))
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// build returns the methods of a new wrapper, whose breakers and caches have seen no call.
func (s Subject) build(t *testing.T, r *Recorder) Methods {
	var limits []resil.Policy
	for _, name := range s.Limiters {
		limits = append(limits, resil.UseRateLimiter("name="+name, "limitForPeriod=1000"))
	}
	cfg, err := resil.NewConfig(limits...)
	if err != nil {
		t.Fatal(err)
	}
	reg, err := resil.NewRegistry(resil.WithConfig(cfg))
	if err != nil {
		t.Fatal(err)
	}
	methods, err := s.New(r, reg)
	if err != nil {
		t.Fatal(err)
	}
	return methods
}

func (s Subject) run(t *testing.T) {
	methods := s.build(t, nil)
	for _, name := range slices.Sorted(maps.Keys(methods)) {
		s.try(t, name, "")
		if fn := reflect.TypeOf(methods[name]); fn.NumOut() > 0 && fn.Out(fn.NumOut()-1) == reflect.TypeFor[error]() {
			s.try(t, name, name)
		}
	}
}

func (s Subject) try(t *testing.T, name, failing string) {
	r := &Recorder{failing: failing}
	fn := reflect.ValueOf(s.build(t, r)[name])
	args := make([]reflect.Value, fn.Type().NumIn())
	for i := range args {
		args[i] = reflect.New(fn.Type().In(i)).Elem()
		r.fill(args[i], 0)
	}
	invoke := fn.Call
	if fn.Type().IsVariadic() {
		invoke = fn.CallSlice
	}
	results := invoke(args)
	synctest.Wait()

	if len(r.calls) == 0 || r.calls[0].method != name {
		t.Fatalf("%s did not reach the implementation; it returned %v", name, results)
	}
	for _, c := range r.calls {
		got := c.args
		if at, ok := s.Causes[name]; ok && c.method != name {
			if cause, _ := got[at].Interface().(error); !errors.Is(cause, errDown) {
				t.Errorf("%s: the cause is %v", name, cause)
			}
			got = slices.Delete(slices.Clone(got), at, at+1)
		}
		if !slices.EqualFunc(args, got, same) {
			t.Errorf("%s was called with %v, but %s got %v", name, args, c.method, got)
		}
	}
	last := r.calls[len(r.calls)-1]
	fallback, falls := s.Fallbacks[name]
	switch {
	case failing == "" && last.method != name, failing != "" && fallback != "" && last.method != fallback:
		t.Errorf("%s ended in %s", name, last.method)
	case failing != "" && falls && fallback == "": // a function, which records nothing
	case last.method == failing:
		if err, _ := results[len(results)-1].Interface().(error); !errors.Is(err, errDown) {
			t.Errorf("%s failed with %v", name, err)
		}
	case !slices.EqualFunc(last.results, results, same):
		t.Errorf("%s returned %v, but its caller got %v", last.method, last.results, results)
	}
}
