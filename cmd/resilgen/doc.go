// Resilgen writes wrappers that guard annotated Go methods and functions with circuit breakers,
// retries, rate limits, bulkheads, timeouts and fallbacks. Run it with -h for its usage.
//
// # Which methods are reads
//
// A type's //resil:protect repeats a read after any failure. A read has no writing verb later in its
// name, and starts with one of these:
//
//   - Get, Find, Exists, Has, Is, Head, Stat, or List with a plural.
//   - List, Read, Fetch, Describe, Search, Lookup, Peek or Retrieve, if it has a result or a parameter
//     that it could fill. ReadNotification(ctx, id) error is no read.
//   - Load, Show or View, if it takes only plain values and returns more than a number or a flag.
//     LoadData(ctx, rows) (int, error) is no read.
//   - Count, alone or with a plural, if it has a result. CountVisit is no read.
//   - Ping, if that is the whole name or it takes only a context. PingHook(ctx, id) is no read.
//
// Any other method is a write. Its retry has onlyIf=neverSent if it is known to make at most one
// request, and else onlyIf=refused. The same goes for each method under a type's onlyIf=neverSent.
// Its body is read, and those of the program's functions that it calls:
//
//   - Logging, formatting, sorting, a lock that one function takes and frees, and changes to memory that
//     the attempt has made have no effect. Methods that only serve those, such as String, MarshalJSON and
//     Less, are not read.
//   - Nor has adding one to a field of the wrapped type, or a package's variable, that is called calls,
//     attempts, requests, tries or dials, with or without num before it.
//   - Any other change to memory is an effect, unless it follows a request whose error is returned at
//     once. So is giving a request a header or a URL that outlasts the attempt, or handing on a reader
//     that does, other than a parameter's, which the wrapper rewinds. Beside a call of OpenAI's client, which
//     reads from an any, so is handing on an any from a field, a context, a sync.Map or the like.
//   - A method without a request may add one to anything, and may change any memory if its errors are
//     all new or are its package's variables, made with errors.New.
//   - A request is a dial, or a call of a known client with the method's context. One in a loop, a
//     function literal or a go statement counts as several.
//   - What follows a first DialContext, whose error is returned at once, does not count.
//   - Any other call may do anything. So may passing a value through a channel, reading or writing a
//     stream that was opened elsewhere, and code that is declared only for some platforms or build tags.
//
// # Which methods are meant to last
//
// A type's //resil:protect gives no timeout to a method that takes a reader, a writer, a callback, a
// channel or an iterator. Of the methods that return no stream, it gives none to one that starts with
// Upload, Download, Backup, Restore or Migrate, and neither a timeout nor a bulkhead to Run, Accept,
// Wait…, Watch…, Poll…, Serve…, ReceiveMessage and their like.
//
// # The output of explain -json
//
// It is {"methods": [...]}. A method has name, package, position and these, which its fallback has too:
//
//   - chain, order, ignores, fallbackOn, liveResult, streamMethod, batch, warnings: what the text says.
//   - omitted: what //resil:protect left out.
//   - policies, outermost first: section, instance, users, position, off, forTypesIn, forClients, values,
//     and overrides, each of which has a key or a scope, and values.
//   - Each of the values: key, value, source, origin, noEffectWithout.
//   - worstCase, worstCaseBeforeFallback, worstCaseWithoutOverrides: seconds and
//     secondsWithRetryAfter, which are null if unbounded; unboundedBecause; backendCalls.
//   - sdk: name, attempts, turnOff.
//   - fallback: name, and function if it is one.
//
// A worst case is an upper bound over every key and scope. Its backendCalls include the default
// retries of the SDKs of AWS, Azure, OpenAI and Anthropic, and of go-redis, retryablehttp and MinIO.
//
// # The output of simulate -json
//
// It has method, chain, seeds, leftOut, scenarios and, under -tune, tuned. A scenario has its name and these:
//
//   - availability: the share of calls that succeeded, from 0 to 1.
//   - amplification, troubleAmplification: the backend's attempts for each call, over the whole run
//     and over the phases.
//   - recoverySeconds: from the end of the last phase until calls keep succeeding at least 90% as
//     often as before, or null.
//   - calls, refused, avoidable: all calls; those that a policy turned away; the failed ones that
//     the backend had the capacity for.
//   - p99Seconds, meanSeconds: the latency of the successes, and of all calls.
//   - best, worst: the extremes over the seeds.
//   - verdicts: a list of text and change.
//   - seconds, one for each: offered, attempts, goodput, p50Seconds, p99Seconds, breakersOpen,
//     breakersHalfOpen.
package main
