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
//   - Thread pool: it starts a goroutine for each call. ants parks its workers; an idle pool here
//     has none.
//   - Transport with headers: 35% is copying the request. Each attempt gets headers of its own.
package calls
