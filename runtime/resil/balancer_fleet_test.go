package resil_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

var errNodeDown = errors.New("node down")

// A fleet is a service whose instances a test can list, break and count.
type fleet struct {
	t        *testing.T
	reg      *resil.Registry
	balancer *resil.Balancer[*fleetNode]

	mu       sync.Mutex
	resolver resil.Resolver
	resolved int
	dialler  func(address string) error
	nodes    []*fleetNode
	conduct  map[string]func(context.Context) error
	served   []string
	events   []resil.Event
}

type fleetNode struct {
	fleet    *fleet
	address  string
	closed   int
	closeErr error
}

func (n *fleetNode) Close() error {
	n.fleet.mu.Lock()
	defer n.fleet.mu.Unlock()
	n.closed++
	return n.closeErr
}

func (n *fleetNode) get(ctx context.Context) (string, error) {
	f := n.fleet
	f.mu.Lock()
	f.served = append(f.served, n.address)
	conduct := f.conduct[n.address]
	f.mu.Unlock()
	if conduct != nil {
		if err := conduct(ctx); err != nil {
			return "", err
		}
	}
	return n.address, nil
}

func nodeFails(context.Context) error { return errNodeDown }

func nodeTakes(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// planFleet returns a fleet that has no balancer yet.
func planFleet(t *testing.T, addresses ...string) *fleet {
	t.Helper()
	reg, err := resil.NewRegistry()
	if err != nil {
		t.Fatal(err)
	}
	f := &fleet{t: t, reg: reg, resolver: resil.StaticResolver(addresses...), conduct: map[string]func(context.Context) error{}}
	reg.Subscribe(func(_ context.Context, e resil.Event) {
		if e.Kind == resil.KindBalancer {
			reg.Snapshots() // No lock is held.
			f.locked(func() { f.events = append(f.events, e) })
		}
	})
	return f
}

func (f *fleet) open(settings ...string) (err error) {
	f.balancer, err = resil.NewBalancer(resil.NewBuilder(f.reg, "example.com/p"), "p.Service", resil.UseBalancer(settings...), f.resolve, f.dial)
	return err
}

func (f *fleet) start(settings ...string) *fleet {
	f.t.Helper()
	if err := f.open(settings...); err != nil {
		f.t.Fatal(err)
	}
	return f
}

func (f *fleet) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fleet) resolve(ctx context.Context) ([]string, error) {
	var resolver resil.Resolver
	f.locked(func() { f.resolved++; resolver = f.resolver })
	return resolver(ctx)
}

func (f *fleet) dial(address string) (*fleetNode, error) {
	var dialler func(string) error
	if f.locked(func() { dialler = f.dialler }); dialler != nil {
		if err := dialler(address); err != nil {
			return nil, err
		}
	}
	n := &fleetNode{fleet: f, address: address}
	f.locked(func() { f.nodes = append(f.nodes, n) })
	return n, nil
}

func (f *fleet) set(address string, conduct func(context.Context) error) {
	f.locked(func() { f.conduct[address] = conduct })
}

func (f *fleet) pipeline(policies ...resil.Policy) *resil.Pipeline {
	f.t.Helper()
	p, err := f.reg.Pipeline("p.Service.Get", policies...)
	if err != nil {
		f.t.Fatal(err)
	}
	return p
}

// call is what a generated method does.
func (f *fleet) call(ctx context.Context, p *resil.Pipeline) (string, error) {
	route := f.balancer.Route(p)
	attempt := func(ctx context.Context) (string, error) {
		return resil.Balance(ctx, &route, func(ctx context.Context, n *fleetNode) (string, error) { return n.get(ctx) })
	}
	if p == nil {
		return attempt(ctx)
	}
	return resil.DoDetached(ctx, p, attempt, nil)
}

// run makes n calls, and returns how many attempts each address got and how many calls failed.
func (f *fleet) run(p *resil.Pipeline, n int) (attempts map[string]int, failures int) {
	f.takeServed()
	for range n {
		if _, err := f.call(f.t.Context(), p); err != nil {
			failures++
		}
		synctest.Wait()
	}
	attempts = map[string]int{}
	for _, address := range f.takeServed() {
		attempts[address]++
	}
	return attempts, failures
}

func (f *fleet) takeServed() (served []string) {
	f.locked(func() { served, f.served = f.served, nil })
	return served
}

// refresh lets the list grow old, and makes the call that renews it.
func (f *fleet) refresh(resolver resil.Resolver) { f.refreshAfter(30*time.Second, resolver) }

func (f *fleet) refreshAfter(interval time.Duration, resolver resil.Resolver) {
	f.locked(func() { f.resolver = resolver })
	time.Sleep(interval)
	f.run(nil, 1)
}

func (f *fleet) snapshot() resil.Snapshot {
	all := f.reg.Snapshots()
	return all[slices.IndexFunc(all, func(s resil.Snapshot) bool { return s.Kind == resil.KindBalancer })]
}

// want checks the addresses in use and their states, written as "a" or "a:OPEN".
func (f *fleet) want(addresses ...string) {
	f.t.Helper()
	var got []string
	snapshot := f.snapshot()
	for _, s := range snapshot.PerKey() {
		if s.Breaker.State != resil.StateClosed {
			s.Key += ":" + s.Breaker.State.String()
		}
		got = append(got, s.Key)
	}
	if !slices.Equal(got, addresses) {
		f.t.Fatalf("the balancer has %v, want %v", got, addresses)
	}
}

// closed lists the address of each Close so far.
func (f *fleet) closed() (addresses []string) {
	f.locked(func() {
		for _, n := range f.nodes {
			addresses = append(addresses, slices.Repeat([]string{n.address}, n.closed)...)
		}
	})
	slices.Sort(addresses)
	return addresses
}

func (f *fleet) wantClosed(addresses ...string) {
	f.t.Helper()
	synctest.Wait()
	if got := f.closed(); !slices.Equal(got, addresses) {
		f.t.Fatalf("closed %v, want %v", got, addresses)
	}
}

func (f *fleet) eventsOf(t resil.EventType) (events []resil.Event) {
	f.locked(func() {
		events = slices.DeleteFunc(slices.Clone(f.events), func(e resil.Event) bool { return e.Type != t })
	})
	return events
}
