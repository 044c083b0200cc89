// Package resil protects calls with a circuit breaker, retry, rate limiter, bulkhead, timeout,
// fallback, hedge, throttle, cache and load balancer. The wrappers that resilgen generates call
// it, and it works as well without them.
//
// A [Registry] holds the settings and the named instances of each policy. A [Pipeline], built
// once, is a chain of instances, and [Do] runs a call through it. By default the chain is
//
//	Fallback(Cache(Retry(Hedge(Throttle(CircuitBreaker(RateLimiter(Timeout(Bulkhead(Balance(call))))))))))
//
// Everything here is safe for concurrent use unless its comment says otherwise. The package
// imports only the standard library and takes all its time from package time, so a registry made
// inside a testing/synctest bubble runs on the fake clock.
package resil

// For those who change this package
//
// kind.go has a row for each kind of policy: how it is built, its refusal, and whether it may take
// the fast path. generated.go holds what committed wrappers depend on. The code uses these terms:
//
//   - A definition is what annotations and the configuration say about one name. A reload replaces
//     its immutable spec.
//   - A group is a definition's instances in one scope: a base and one for each key, with shared totals.
//   - A scope is a set of groups, which the registry holds weakly.
//   - A plan is a pipeline's policies laid out in layers, each a run of policies in the default order.
//   - The fast path is the short way through a plan whose successes leave nothing to decide.
//     Anything else joins run's way in or out.
//   - A frame is the state of one call, on the caller's stack.
//   - A segment is the layers between two handoffs to another goroutine: a hedge, an abandoning
//     timeout or a pool.
//
// A healthy call takes no lock, reads the monotonic clock twice, and allocates nothing but a
// timeout's context. Four shortcuts look tempting and are wrong:
//
//   - Skipping the limiter's clock read while permits remain lets last period's leftovers be spent
//     beside this period's.
//   - A cached, coarse clock needs a goroutine, and moves boundaries and slow-call times.
//   - Adding a permit and undoing it refuses callers who come in between.
//   - Pooling contexts breaks any callee that keeps one.
//
// A closure that can reach a go statement or an interface method is allocated even when that branch
// is not taken. That is why DoDetached is apart from Do, and why run must call nothing of that kind.
// Allocation tests guard it.
//
// Importing this package must leave the linker's pruning of methods on, so nothing embeds a
// reflect.Type or passes a variable to MethodByName. size_test.go checks that, and bounds what the
// runtime adds to a program. Likewise no package under resilhttp/internal does work in a package
// variable, so the linker drops them from a program that uses only the transport.
