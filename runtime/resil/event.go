package resil

import (
	"time"
)

// EventType says what happened. Together with the [Kind] it identifies an event.
type EventType uint8

// The types of event, with the kinds that emit them.
const (
	// EventSuccess: a breaker or a timeout saw a call succeed; a retry or a hedge saw one succeed
	// after more than one attempt; a fallback succeeded.
	EventSuccess EventType = iota
	// EventError: a breaker recorded a failure; a retry gave up; a call under a timeout failed in
	// time; a fallback failed; a balancer's resolver or dialler failed.
	EventError
	// EventIgnoredError: a breaker or a retry met an error that is not its concern.
	EventIgnoredError
	// EventNotPermitted: a breaker refused a call.
	EventNotPermitted
	// EventStateTransition: a breaker, or an address of a balancer, went From one state To another.
	EventStateTransition
	// EventReset: a breaker was reset.
	EventReset
	// EventFailureRateExceeded: a breaker's failure rate reached its threshold.
	EventFailureRateExceeded
	// EventSlowCallRateExceeded: a breaker's slow-call rate reached its threshold.
	EventSlowCallRateExceeded
	// EventRetry: a retry's Attempt failed, and it will wait for Duration.
	EventRetry
	// EventHedge: a hedge started Attempt.
	EventHedge
	// EventBudgetExhausted: a retry or a hedge left out an attempt for lack of budget.
	EventBudgetExhausted
	// EventSuccessfulAcquire: a rate limiter let a call through, after a wait of Duration.
	EventSuccessfulAcquire
	// EventFailedAcquire: a rate limiter refused a call.
	EventFailedAcquire
	// EventCallPermitted: a bulkhead admitted a call.
	EventCallPermitted
	// EventCallRejected: a bulkhead or a throttle refused a call. Err is set if a thread pool has stalled.
	EventCallRejected
	// EventCallFinished: a call left a bulkhead.
	EventCallFinished
	// EventLimitChanged: an adaptive bulkhead moved to Limit.
	EventLimitChanged
	// EventTimeout: a call outlasted its timeout.
	EventTimeout
	// EventFallback: a fallback is about to run because of Err.
	EventFallback
	// EventCacheHit: a cache answered, from an entry or from another caller's flight.
	EventCacheHit
	// EventCacheMiss: a cache called the backend.
	EventCacheMiss
	// EventCacheStale: a cache gave an expired answer because of Err.
	EventCacheStale
	// EventAddressAdded: a balancer began to use the address in Key.
	EventAddressAdded
	// EventAddressRemoved: a balancer stopped using the address in Key.
	EventAddressRemoved
	// EventStoreLost: a shared limiter or breaker lost its store, because of Err, and goes on alone.
	EventStoreLost
	// EventStoreRecovered: a shared limiter or breaker is sharing again.
	EventStoreRecovered
	// EventNotRepeated: a retry, a hedge or a fallback was left out, because the call's arguments
	// could not be passed again. Err says why.
	EventNotRepeated
	// EventMaxKeysReached: there was no room for Key among the Limit that maxKeys allows. A limiter or a
	// bulkhead refused the call; any other policy forgot the key's failures to make room for another, or
	// gave the call an instance that ends with it.
	EventMaxKeysReached

	numEventTypes
)

var eventNames = [numEventTypes]string{
	"SUCCESS", "ERROR", "IGNORED_ERROR", "NOT_PERMITTED", "STATE_TRANSITION", "RESET",
	"FAILURE_RATE_EXCEEDED", "SLOW_CALL_RATE_EXCEEDED", "RETRY", "HEDGE", "BUDGET_EXHAUSTED",
	"SUCCESSFUL_ACQUIRE", "FAILED_ACQUIRE", "CALL_PERMITTED", "CALL_REJECTED", "CALL_FINISHED",
	"LIMIT_CHANGED", "TIMEOUT", "FALLBACK", "CACHE_HIT", "CACHE_MISS", "CACHE_STALE",
	"ADDRESS_ADDED", "ADDRESS_REMOVED", "STORE_LOST", "STORE_RECOVERED", "NOT_REPEATED", "MAX_KEYS_REACHED",
}

// String returns the type as Resilience4j spells it, such as "STATE_TRANSITION".
func (t EventType) String() string {
	if t >= numEventTypes {
		return "UNKNOWN"
	}
	return eventNames[t]
}

// Event is something that a policy did. Fields that its Type does not mention are zero.
type Event struct {
	Type EventType
	Kind Kind
	// Name, Scope and Key identify the instance. A fallback has its pipeline's name. A key is an
	// argument of the call, and may be private.
	Name, Scope, Key string
	Time             time.Time
	// Err is the error concerned. It comes from the backend and may hold secrets.
	Err error
	// Duration is the length of the call for a breaker, and of the wait for a retry or a limiter.
	Duration time.Duration
	Attempt  int
	From, To State
	Limit    int
}
