// Package calls times protected calls through generated wrappers, beside the same protection from
// other libraries. Every contender implements Getter around the same backend.
//
// # Why some paths miss their aim
//
// The shares are from profiles on the machine of docs/performance.md:
//
//	go test ./benchmarks/calls -run '^$' -bench 'Paths/NAME/resilgen' -cpu 1 -cpuprofile cpu.prof
//
// They show:
//
//   - Breaker, small limiter, small cache: the clock takes 53%, 31% and 50%. A cached clock needs a
//     goroutine, and moves expiries and slow-call times.
//   - Large cache: two thirds is the table's look-up, as cache misses.
//   - Timeout: 69% is package context's deadline. With a shared timer, a child context would report
//     Canceled.
//   - Timeout on a response: 29% is registering with the parent context and leaving it. The body
//     must end with its caller's context.
//   - Hedge: the context is 22%, and the goroutine and the wait for it 30%. On the caller's
//     goroutine, a first attempt that ignored its context would keep the caller from a hedge that
//     had won.
//   - Thread pool: a bare goroutine that does the same job, with no limit, is as fast as ants, so
//     parked workers would gain nothing, and the aim is out of reach while a caller may leave before
//     its callee. The rest is spread over the pipeline, the pool's lock and two reads of the clock.
//     While any pool has work, a pooled call also walks its stack, which this path does not show:
//     see BenchmarkPoolBesideOtherWork in runtime/resil.
//   - Transport with headers: 35% is copying the request. Each attempt gets headers of its own.
package calls
