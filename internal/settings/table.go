package settings

import (
	"math"
	"slices"
	"time"
)

const (
	maxInt  = math.MaxInt32
	maxTime = float64(MaxDuration)
	milli   = float64(time.Millisecond)
	// MaxPermits bounds a rate limiter's limit and a call's weight.
	MaxPermits = 1e15
)

// States lists the breaker's states in the order of their Resilience4j codes.
var States = []string{"CLOSED", "OPEN", "HALF_OPEN", "DISABLED", "FORCED_OPEN", "METRICS_ONLY"}

var table = [NumSections][]*Setting{
	CircuitBreaker: rows(breakerRows, presetRows, enabledRows, backoffRows("exponentialMaxWaitDurationInOpenState"), storeRows, healthRows, keyRows, jvmRows(
		"writableStackTraceEnabled", "ignoreClassBindingExceptions", "slidingWindowSynchronizationStrategy")),
	Retry:       rows(retryRows, presetRows, enabledRows, backoffRows("exponentialMaxWaitDuration"), budgetRows, replayRows, keyRows, jvmRows("consumeResultBeforeRetryAttempt")),
	RateLimiter: rows(limiterRows, enabledRows, storeRows, localShareRows, healthRows, limitKeyRows, jvmRows("writableStackTraceEnabled")),
	TimeLimiter: rows(timeoutRows, presetRows, overlapRows, enabledRows, jvmRows("cancelRunningFuture")),
	Bulkhead:    rows(bulkheadRows, presetRows, enabledRows, limitKeyRows, jvmRows("writableStackTraceEnabled")),
	ThreadPool:  rows(poolRows, overlapRows, enabledRows, limitKeyRows, jvmRows("writableStackTraceEnabled", "contextPropagators")),
	Hedge:       rows(hedgeRows, enabledRows, budgetRows, replayRows, overlapRows, keyRows),
	Throttle:    rows(throttleRows, enabledRows, keyRows),
	Cache:       rows(cacheRows, enabledRows),
	Balancer:    rows(balancerRows),
	Faults:      faultRows(),
}

// rows joins groups of rows with the ones every policy has. A row that names no place is
// allowed anywhere.
func rows(groups ...[]Setting) []*Setting {
	all := slices.Concat(nameRows, slices.Concat(groups...), commonRows)
	joined := make([]*Setting, len(all))
	for i := range all {
		if all[i].Place == 0 {
			all[i].Place = Anywhere
		}
		joined[i] = &all[i]
	}
	return joined
}

var nameRows = []Setting{
	{Key: "name", Type: Text, Place: InAnnotation,
		Help: "The instance, shared by all who name it. Without it, pkg.Type.Method."},
}

var commonRows = []Setting{
	{Key: "baseConfig", Aliases: []string{"configuration"}, Type: Text,
		Help: "The entry under configs to inherit from."},
	{Key: "eventConsumerBufferSize", Type: Int, Default: "100", Min: 1, Max: 1e6,
		Help: "How many of the instance's recent events the HTTP handler keeps."},
}

// EnabledKey is the setting that switches a policy off. A section may give it for all its instances.
const EnabledKey = "enabled"

var enabledRows = []Setting{
	{Key: EnabledKey, Type: Bool, Default: "true", Place: InFile,
		Help: "With false the policy is off, whatever the annotation says."},
}

// Enabled reports whether the values leave their policy on. A balancer cannot be switched off.
func (v Values) Enabled() bool {
	value, given := v[EnabledKey]
	return !given || value.Int != 0
}

var keyRow = Setting{Key: "key", Type: Text, Place: InAnnotation,
	Help: "A parameter, a field or a function of the call; each of its values gets its own instance."}

var limitKeyRows = []Setting{
	keyRow,
	{Key: "maxKeys", Type: Int, Default: "1000000", Min: 1, Max: 1e8,
		Help: "The most keys in use at once. Beyond that, new keys are refused."},
}

var keyRows = []Setting{
	keyRow,
	{Key: "maxKeys", Type: Int, Default: "10000", Min: 1, Max: 1e8,
		Help: "The most keys remembered. Idle ones make room for new ones."},
}

var healthRows = []Setting{
	{Key: "registerHealthIndicator", Type: Bool, Default: "false",
		Help: "Shows the instance in the health report."},
	{Key: "allowHealthIndicatorToFail", Type: Bool, Default: "false",
		Help: "Lets the instance turn the health report DOWN while it refuses calls."},
}

var storeRows = []Setting{
	{Key: "store", Type: Enum, Choices: []string{"local", "redis"}, Default: "local",
		Help: "Where the state lives: in this process, or shared by all replicas."},
}

var localShareRows = []Setting{
	{Key: "localShare", Type: Percent, Max: 100,
		Help: "Each replica's part of the limit while Redis is away. Without it, that grows with the outage."},
}

var resultRow = Setting{Key: "result", Type: Enum, Choices: []string{"live", "plain", "stream"}, Place: InAnnotation,
	Help: "What the result is, where its type does not tell. If discarded, a live one or a stream is closed, and a plain one is not."}

var replayRows = []Setting{
	{Key: "replay", Type: Enum, Choices: []string{"safe", "untouched"}, Place: InAnnotation,
		Help: "With safe, callbacks, writers, collectors, channels, iterators, a batch and any HTTP request may be used again. With untouched, the call is repeated until a callback or a writer is first used."},
	resultRow,
}

// overlapRows are for the policies whose attempts run on other goroutines.
var overlapRows = []Setting{
	{Key: "clone", Type: Text, Place: InAnnotation,
		Help: "Functions that copy the arguments of their types for each attempt."},
	{Key: "readOnly", Type: Bool, Place: InAnnotation,
		Help: "Promises that nobody changes what the arguments point to, even after the call."},
}

var budgetRows = []Setting{
	{Key: "budget", Type: Percent, Min: 1, Max: 1000,
		Help: "Limits extra attempts to this percentage of the calls in budgetWindow."},
	{Key: "budgetFloor", Type: Int, Default: "10", Max: maxInt,
		Help: "Extra attempts allowed in each budgetWindow however few the calls."},
	{Key: "budgetWindow", Type: Duration, Default: "10s", Min: milli, Max: maxTime,
		Help: "How far back the budget looks."},
}

func backoffRows(capKey string) []Setting {
	return []Setting{
		{Key: "enableExponentialBackoff", Type: Bool, Default: "false",
			Help: "Multiplies the wait each time."},
		{Key: "exponentialBackoffMultiplier", Type: Float, Default: "1.5", AboveMin: true, Max: 1e6, Needs: "enableExponentialBackoff",
			Help: "The factor between one wait and the next."},
		{Key: capKey, Type: Duration, Min: milli, Max: maxTime, Needs: "enableExponentialBackoff",
			Help: "The longest wait; applied last, after any randomising."},
		{Key: "enableRandomizedWait", Type: Bool, Default: "false",
			Help: "Spreads each wait at random, so that callers do not return together."},
		{Key: "randomizedWaitFactor", Type: Float, Default: "0.5", Max: 1, BelowMax: true, Needs: "enableRandomizedWait",
			Help: "How far a wait may fall to either side, as a fraction of it."},
	}
}

func jvmRows(keys ...string) []Setting {
	jvm := make([]Setting, len(keys))
	for i, key := range keys {
		jvm[i] = Setting{Key: key, Type: Text, Place: InFile, JVMOnly: true, Help: "Means something only on the JVM."}
	}
	return jvm
}

var breakerRows = []Setting{
	{Key: "failureRateThreshold", Type: Percent, Default: "50", Min: 1, Max: 100,
		Help: "Opens when at least this percentage of the window's calls failed."},
	{Key: "slowCallRateThreshold", Type: Percent, Default: "100", Min: 1, Max: 100,
		Help: "Opens when at least this percentage of the window's calls were slow."},
	{Key: "slowCallDurationThreshold", Type: Duration, Default: "60s", Min: 1, Max: maxTime,
		Help: "A call that takes longer is slow."},
	{Key: "slidingWindowType", Type: Enum, Choices: []string{"COUNT_BASED", "TIME_BASED"}, Default: "COUNT_BASED",
		Help: "Whether the window holds the last calls or the last seconds."},
	{Key: "slidingWindowSize", Type: Int, Default: "100", Min: 1, Max: maxInt,
		Help: "The window's length, in calls or in seconds."},
	{Key: "minimumNumberOfCalls", Type: Int, Default: "100", Min: 1, Max: maxInt,
		Help: "No rate counts until the window holds this many calls, or a count-based window is full."},
	{Key: "consecutiveFailures", Type: Int, Default: "0", Max: maxInt,
		Help: "Also opens after this many failures in a row; 0 turns the rule off."},
	{Key: "tripWhen", Type: TripRule,
		Help: "Also opens when this function, asked after each failure, returns true."},
	{Key: "waitDurationInOpenState", Type: Duration, Default: "60s", Min: milli, Max: maxTime,
		Help: "How long an open breaker refuses calls, and how long a hung probe keeps its slot."},
	{Key: "automaticTransitionFromOpenToHalfOpenEnabled", Type: Bool, Default: "false",
		Help: "Leaves OPEN on a timer instead of at the next call."},
	{Key: "permittedNumberOfCallsInHalfOpenState", Type: Int, Default: "10", Min: 1, Max: maxInt,
		Help: "How many probes a half-open breaker lets through."},
	{Key: "maxWaitDurationInHalfOpenState", Type: Duration, Default: "0", Max: maxTime,
		Help: "Ends HALF_OPEN after this long without a verdict; under 1ms means never."},
	{Key: "transitionToStateAfterWaitDuration", Type: Enum, Choices: States[:2], Default: "OPEN",
		Help: "Where maxWaitDurationInHalfOpenState leads."},
	{Key: "initialState", Type: Enum, Choices: States, Default: "CLOSED",
		Help: "The state of a new breaker."},
	{Key: "recordErrors", Aliases: []string{"recordExceptions"}, Type: Errors, Drops: "recordFailurePredicate",
		Help: "Only these errors are failures; others count as successes. Without it the class of the error decides."},
	{Key: "recordFailurePredicate", Type: Errors,
		Help: "Adds to recordErrors."},
	{Key: "ignoreErrors", Aliases: []string{"ignoreExceptions"}, Type: Errors, Drops: "ignoreExceptionPredicate",
		Help: "These errors are neither failures nor successes. It wins over recordErrors."},
	{Key: "ignoreExceptionPredicate", Type: Errors,
		Help: "Adds to ignoreErrors."},
	{Key: "recordResultPredicate", Type: Result,
		Help: "A result that matches counts as a failure, and is still returned."},
}

var retryRows = []Setting{
	{Key: "maxAttempts", Type: Int, Default: "3", Min: 1, Max: maxInt,
		Help: "The most attempts, the first one included."},
	{Key: "waitDuration", Type: Duration, Default: "500ms", Max: maxTime,
		Help: "The wait after the first failed attempt."},
	{Key: "intervalBiFunction", Type: Interval,
		Help: "Computes each wait in place of the other wait settings; a negative wait ends the retries."},
	{Key: "maxRetryAfter", Type: Duration, Default: "1m", Max: maxTime,
		Help: "An error is not retried if it asks for a wait longer than both this and the backoff."},
	{Key: "retryErrors", Aliases: []string{"retryExceptions"}, Type: Errors,
		Help: "Only these errors are retried. Without it the class of the error decides."},
	{Key: "retryExceptionPredicate", Type: Errors,
		Help: "Adds to retryErrors."},
	{Key: "ignoreErrors", Aliases: []string{"ignoreExceptions"}, Type: Errors,
		Help: "These errors are never retried. It wins over retryErrors."},
	{Key: OnlyIfKey, Type: Enum, Choices: []string{NeverSent, Refused}, Place: InAnnotation,
		Help: "For a write: repeats only an attempt that was never sent, or only one that its own policies refused. It wins over other settings."},
	{Key: "resultPredicate", Type: Result,
		Help: "A result that matches is retried."},
	{Key: "failAfterMaxAttempts", Type: Bool, Default: "false",
		Help: "Returns ErrMaxRetriesExceeded, not the result, when the last attempt still matches resultPredicate."},
}

var limiterRows = []Setting{
	{Key: "limitForPeriod", Type: Int, Max: MaxPermits,
		Help: "Permits in each period; 0 refuses every call. It must be set somewhere."},
	{Key: "limitRefreshPeriod", Type: Duration, Default: "1s", Min: 1, Max: maxTime,
		Help: "The length of a period."},
	{Key: "timeoutDuration", Type: Duration, Default: "5s", Max: maxTime,
		Help: "The longest wait for a permit. A call that would wait longer is refused at once."},
	{Key: "permits", Type: Int, Default: "1", Min: 1, Max: MaxPermits, Place: InAnnotation,
		Help: "How many permits one attempt takes, or a function of the call that says so."},
	{Key: "subscribeForEvents", Type: Bool, Default: "false",
		Help: "Makes the HTTP handler keep the limiter's recent events."},
}

var timeoutRows = []Setting{
	{Key: "timeoutDuration", Type: Duration, Default: "1s", Max: maxTime,
		Help: "How long each attempt may take. Zero does not turn it off."},
	{Key: "totalTimeout", Type: Duration, Max: maxTime,
		Help: "How long all of a call's attempts and waits may take together. Zero means no limit."},
	{Key: "abandon", Type: Bool, Default: "false", Place: InAnnotation,
		Help: "Runs the call on another goroutine and returns on time even if it hangs. Some methods that return a stream have it by default."},
	resultRow,
}

// typeRow is the same for both bulkheads, because it is what tells them apart.
var typeRow = Setting{Key: "type", Type: Enum, Choices: []string{"semaphore", "adaptive", "threadpool"}, Default: "semaphore", Place: InAnnotation,
	Help: "A fixed limit, a limit found from observed latency, or a pool of goroutines with a queue."}

var bulkheadRows = []Setting{
	typeRow,
	{Key: "maxConcurrentCalls", Type: Int, Default: "25", Max: maxInt,
		Help: "The most calls in flight; 0 refuses every call. For type=adaptive, the limit to start from."},
	{Key: "maxWaitDuration", Type: Duration, Default: "0", Max: maxTime,
		Help: "How long a call may wait for a slot; first come, first served."},
	{Key: "minLimit", Type: Int, Default: "1", Min: 1, Max: maxInt,
		Help: "For type=adaptive, the lowest limit."},
	{Key: "maxLimit", Type: Int, Default: "1000", Min: 1, Max: maxInt,
		Help: "For type=adaptive, the highest limit."},
}

var poolRows = []Setting{
	typeRow,
	{Key: "maxThreadPoolSize", Type: Int, Min: 1, Max: maxInt, LowIsUnset: true,
		Help: "The most workers. Without it, the number of CPUs or coreThreadPoolSize, whichever is larger."},
	{Key: "coreThreadPoolSize", Type: Int, Min: 1, Max: maxInt, LowIsUnset: true,
		Help: "Workers started before calls are queued. Without it, one less than the number of CPUs, at least 1 and at most maxThreadPoolSize."},
	{Key: "queueCapacity", Type: Int, Default: "100", Max: maxInt, LowIsUnset: true,
		Help: "Calls that may wait for a worker. Only when the queue is full does the pool grow past its core."},
	{Key: "keepAliveDuration", Type: Duration, Default: "20ms", Max: maxTime,
		Help: "How long an idle worker lives."},
	{Key: "maxStallDuration", Type: Duration, Max: maxTime,
		Help: "How long the queue may stand still before calls without a deadline are refused. Without it, or at zero, that follows from how long the pool's calls have taken."},
	resultRow,
}

var hedgeRows = []Setting{
	{Key: "delay", Type: Duration, Default: "100ms", Max: maxTime,
		Help: "How long an attempt runs before another joins it. With quantile, the delay until enough calls have been timed."},
	{Key: "quantile", Type: Float, AboveMin: true, Max: 1, BelowMax: true,
		Help: "Takes the delay from this quantile of recent latencies, such as 0.95."},
	{Key: "maxAttempts", Type: Int, Default: "2", Min: 1, Max: 100,
		Help: "The most attempts, the first one included."},
}

var throttleRows = []Setting{
	{Key: "multiplier", Type: Float, Default: "2", Min: 1, Max: 1000,
		Help: "Sheds calls once they outnumber the backend's successes by this factor. Lower sheds sooner."},
	{Key: "window", Type: Duration, Default: "30s", Min: milli, Max: maxTime,
		Help: "How far back the throttle looks."},
	{Key: "minimumNumberOfCalls", Type: Int, Default: "20", Min: 1, Max: maxInt,
		Help: "Nothing is shed until the window holds this many calls."},
	{Key: "maxRejectionRate", Type: Percent, Default: "95", Min: 1, Max: 100, BelowMax: true,
		Help: "The largest percentage of calls to shed; the rest show when the backend recovers."},
	{Key: "recordErrors", Aliases: []string{"recordExceptions"}, Type: Errors,
		Help: "Only these errors count as the backend's rejections. Without it every failure does."},
}

var cacheRows = []Setting{
	{Key: "ttl", Type: Duration, Default: "1m", Max: maxTime,
		Help: "How long an answer is served. With 0, equal concurrent calls still share one load."},
	{Key: "staleIfError", Type: Duration, Default: "0", Max: maxTime,
		Help: "How long past its ttl an answer is still served while the backend fails."},
	{Key: "maxWaitDuration", Type: Duration, Default: "10s", Max: maxTime,
		Help: "How long equal calls wait for a load that is running, before one of them begins another."},
	{Key: "maxEntries", Type: Int, Default: "10000", Min: 1, Max: 1e8,
		Help: "The most answers kept for each method of each wrapper."},
	{Key: "key", Type: Text, Place: InAnnotation,
		Help: "The parameters, fields or functions that tell answers apart. Without it, every parameter but the context."},
	{Key: "scope", Type: Text, Place: InAnnotation,
		Help: "Who may share an answer: all, or a function from the context to a key such as the tenant. Required when the method takes a context."},
	{Key: "clone", Type: Text, Place: InAnnotation,
		Help: "A function that copies the result, for the cache to keep and for each caller."},
	{Key: "readOnly", Type: Bool, Default: "false", Place: InAnnotation,
		Help: "Promises that no caller changes what the result points to."},
}

var balancerRows = []Setting{
	{Key: "strategy", Type: Enum, Choices: []string{"ROUND_ROBIN", "LEAST_LOADED", "PRIORITY"}, Default: "ROUND_ROBIN",
		Help: "Takes the addresses in turn, the less busy of two picked at random, or the first that is not ejected."},
	{Key: "refreshInterval", Type: Duration, Default: "30s", Min: milli, Max: maxTime,
		Help: "How long the resolver's list is used before it is asked again."},
	{Key: "resolveTimeout", Type: Duration, Default: "5s", Min: milli, Max: maxTime,
		Help: "How long the resolver may take."},
	{Key: "drainTime", Type: Duration, Default: "30m", Max: maxTime,
		Help: "How long the client of a removed address stays open after its last call, if it has returned streams or handles."},
	{Key: "consecutiveFailures", Type: Int, Default: "3", Max: maxInt,
		Help: "Ejects an address after this many failures in a row; 0 turns the rule off."},
	{Key: "failureRateThreshold", Type: Percent, Default: "50", Min: 1, Max: 100,
		Help: "Ejects an address when at least this percentage of its window failed."},
	{Key: "slowCallRateThreshold", Type: Percent, Default: "50", Min: 1, Max: 100,
		Help: "Ejects an address when at least this percentage of its window was slow."},
	{Key: "slowCallDurationThreshold", Type: Duration, Default: "5s", Min: 1, Max: maxTime,
		Help: "A call that takes longer is slow."},
	{Key: "slidingWindowSize", Type: Int, Default: "10", Min: 1, Max: maxInt,
		Help: "How many of an address's last calls its rates cover."},
	{Key: "waitDurationInOpenState", Type: Duration, Default: "10s", Min: milli, Max: maxTime,
		Help: "How long an address stays ejected before it is probed."},
}
