# Overrides for the //resil: annotations. Each value shown is the one in force without this file:
# to change it, remove the "# " before its key. Check the result with resilgen check -config.
# Lists of errors and other settings that name Go code are left out.
resilience4j:
  cache:
    instances:
      "[shop.Search.Find]":
        ## How long an answer is served. With 0, equal concurrent calls still share one load.
        # ttl: 30s # from the annotation
        ## How long past its ttl an answer is still served while the backend fails.
        # staleIfError: 0s
        ## How long equal calls wait for a load that is running, before one of them begins another.
        # maxWaitDuration: 10s
        ## The most answers kept for each method of each wrapper.
        # maxEntries: 10000
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
  retry:
    instances:
      "[shop.Orders.Export]":
        ## The most attempts, the first one included.
        # maxAttempts: 10 # from the annotation
        ## The wait after the first failed attempt.
        # waitDuration: 300ms # from the annotation
        ## An error is not retried if it asks for a wait longer than both this and the backoff.
        # maxRetryAfter: 1m
        ## Returns ErrMaxRetriesExceeded, not the result, when the last attempt still matches
        ## resultPredicate.
        # failAfterMaxAttempts: false
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## Multiplies the wait each time.
        # enableExponentialBackoff: false
        ## The factor between one wait and the next.
        # exponentialBackoffMultiplier: 1.5
        ## The longest wait; applied last, after any randomising.
        # exponentialMaxWaitDuration:
        ## Spreads each wait at random, so that callers do not return together.
        # enableRandomizedWait: false
        ## How far a wait may fall to either side, as a fraction of it.
        # randomizedWaitFactor: 0.5
        ## Limits extra attempts to this percentage of the calls in budgetWindow.
        # budget: 20 # from the annotation
        ## Extra attempts allowed in each budgetWindow however few the calls.
        # budgetFloor: 10
        ## How far back the budget looks.
        # budgetWindow: 10s
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
      "[shop.Orders.Get]":
        # maxAttempts: 3 # from the annotation
        # waitDuration: 100ms # from the annotation
        # maxRetryAfter: 1m
        # failAfterMaxAttempts: false
        # enabled: true
        # enableExponentialBackoff: true # from the annotation
        # exponentialBackoffMultiplier: 1.5
        # exponentialMaxWaitDuration:
        # enableRandomizedWait: false
        # randomizedWaitFactor: 0.5
        # budget:
        # budgetFloor: 10
        # budgetWindow: 10s
        # eventConsumerBufferSize: 100
      "[shop.Search.Index]":
        # maxAttempts: 3
        # waitDuration: 500ms
        # maxRetryAfter: 1m
        # failAfterMaxAttempts: false
        # enabled: true
        # enableExponentialBackoff: false
        # exponentialBackoffMultiplier: 1.5
        # exponentialMaxWaitDuration:
        # enableRandomizedWait: false
        # randomizedWaitFactor: 0.5
        # budget:
        # budgetFloor: 10
        # budgetWindow: 10s
        # eventConsumerBufferSize: 100
  hedge:
    instances:
      "[shop.Search.Find]":
        ## How long an attempt runs before another joins it. With quantile, the delay until enough
        ## calls have been timed.
        # delay: 20ms # from the annotation
        ## Takes the delay from this quantile of recent latencies, such as 0.95.
        # quantile:
        ## The most attempts, the first one included.
        # maxAttempts: 3 # from the annotation
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## Limits extra attempts to this percentage of the calls in budgetWindow.
        # budget:
        ## Extra attempts allowed in each budgetWindow however few the calls.
        # budgetFloor: 10
        ## How far back the budget looks.
        # budgetWindow: 10s
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
  throttle:
    instances:
      "[shop.Search.Find]":
        ## Sheds calls once they outnumber the backend's successes by this factor. Lower sheds
        ## sooner.
        # multiplier: 2
        ## How far back the throttle looks.
        # window: 30s
        ## Nothing is shed until the window holds this many calls.
        # minimumNumberOfCalls: 20
        ## The largest percentage of calls to shed; the rest show when the backend recovers.
        # maxRejectionRate: 95
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
  circuitbreaker:
    instances:
      ## Used by shop.Orders.Get, shop.Orders.Replica, shop.Orders.Export
      orders:
        ## Opens when at least this percentage of the window's calls failed.
        # failureRateThreshold: 50
        ## Opens when at least this percentage of the window's calls were slow.
        # slowCallRateThreshold: 100
        ## A call that takes longer is slow.
        # slowCallDurationThreshold: 1m
        ## Whether the window holds the last calls or the last seconds.
        # slidingWindowType: COUNT_BASED
        ## The window's length, in calls or in seconds.
        # slidingWindowSize: 20 # from the annotation
        ## No rate counts until the window holds this many calls, or a count-based window is full.
        # minimumNumberOfCalls: 100
        ## Also opens after this many failures in a row; 0 turns the rule off.
        # consecutiveFailures: 0
        ## How long an open breaker refuses calls, and how long a hung probe keeps its slot.
        # waitDurationInOpenState: 1m
        ## Leaves OPEN on a timer instead of at the next call.
        # automaticTransitionFromOpenToHalfOpenEnabled: false
        ## How many probes a half-open breaker lets through.
        # permittedNumberOfCallsInHalfOpenState: 10
        ## Ends HALF_OPEN after this long without a verdict; under 1ms means never.
        # maxWaitDurationInHalfOpenState: 0s
        ## Where maxWaitDurationInHalfOpenState leads.
        # transitionToStateAfterWaitDuration: OPEN
        ## The state of a new breaker.
        # initialState: CLOSED
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## Multiplies the wait each time.
        # enableExponentialBackoff: false
        ## The factor between one wait and the next.
        # exponentialBackoffMultiplier: 1.5
        ## The longest wait; applied last, after any randomising.
        # exponentialMaxWaitDurationInOpenState:
        ## Spreads each wait at random, so that callers do not return together.
        # enableRandomizedWait: false
        ## How far a wait may fall to either side, as a fraction of it.
        # randomizedWaitFactor: 0.5
        ## Where the state lives: in this process, or shared by all replicas.
        # store: local
        ## Shows the instance in the health report.
        # registerHealthIndicator: false
        ## Lets the instance turn the health report DOWN while it refuses calls.
        # allowHealthIndicatorToFail: false
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
  ratelimiter:
    instances:
      "[shop.Orders.Export]":
        ## Permits in each period; 0 refuses every call. It must be set somewhere.
        # limitForPeriod: 5 # from the annotation
        ## The length of a period.
        # limitRefreshPeriod: 1s
        ## The longest wait for a permit. A call that would wait longer is refused at once.
        # timeoutDuration: 5s
        ## Makes the HTTP handler keep the limiter's recent events.
        # subscribeForEvents: false
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## Where the state lives: in this process, or shared by all replicas.
        # store: local
        ## Each replica's part of the limit while Redis is away. Without it, that grows with the
        ## outage.
        # localShare:
        ## Shows the instance in the health report.
        # registerHealthIndicator: false
        ## Lets the instance turn the health report DOWN while it refuses calls.
        # allowHealthIndicatorToFail: false
        ## The most keys in use at once. Beyond that, new keys are refused.
        # maxKeys: 1000000
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
  timelimiter:
    instances:
      "[shop.Orders.Export]":
        ## How long each attempt may take. Zero does not turn it off.
        # timeoutDuration: 1s # from the annotation
        ## How long all of a call's attempts and waits may take together. Zero means no limit.
        # totalTimeout:
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
      "[shop.Orders.Get]":
        # timeoutDuration: 2s # from the annotation
        # totalTimeout:
        # enabled: true
        # eventConsumerBufferSize: 100
      "[shop.Orders.Replica]":
        # timeoutDuration: 500ms # from the annotation
        # totalTimeout:
        # enabled: true
        # eventConsumerBufferSize: 100
      "[shop.Search.Find]":
        # timeoutDuration: 1s
        # totalTimeout:
        # enabled: true
        # eventConsumerBufferSize: 100
  bulkhead:
    instances:
      "[shop.Search.Find]":
        ## The most calls in flight; 0 refuses every call. For type=adaptive, the limit to start
        ## from.
        # maxConcurrentCalls: 25
        ## How long a call may wait for a slot; first come, first served.
        # maxWaitDuration: 0s
        ## For type=adaptive, the lowest limit.
        # minLimit: 1
        ## For type=adaptive, the highest limit.
        # maxLimit: 200 # from the annotation
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
  thread-pool-bulkhead:
    instances:
      ## Used by shop.Search.Index
      indexing:
        ## The most workers. Without it, the number of CPUs or coreThreadPoolSize, whichever is
        ## larger.
        # maxThreadPoolSize: 4 # from the annotation
        ## Workers started before calls are queued. Without it, one less than the number of CPUs, at
        ## least 1 and at most maxThreadPoolSize.
        # coreThreadPoolSize:
        ## Calls that may wait for a worker. Only when the queue is full does the pool grow past its
        ## core.
        # queueCapacity: 100
        ## How long an idle worker lives.
        # keepAliveDuration: 20ms
        ## How long the queue may stand still before calls without a deadline are refused. Without
        ## it, or at zero, that follows from how long the pool's calls have taken.
        # maxStallDuration:
        ## With false the policy is off, whatever the annotation says.
        # enabled: true
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
  balancer:
    instances:
      "[shop.Search]":
        ## Takes the addresses in turn, the less busy of two picked at random, or the first that is
        ## not ejected.
        # strategy: LEAST_LOADED # from the annotation
        ## How long the resolver's list is used before it is asked again.
        # refreshInterval: 30s
        ## How long the resolver may take.
        # resolveTimeout: 5s
        ## How long the client of a removed address stays open after its last call, if it has
        ## returned streams or handles.
        # drainTime: 30m
        ## Ejects an address after this many failures in a row; 0 turns the rule off.
        # consecutiveFailures: 3
        ## Ejects an address when at least this percentage of its window failed.
        # failureRateThreshold: 50
        ## Ejects an address when at least this percentage of its window was slow.
        # slowCallRateThreshold: 50
        ## A call that takes longer is slow.
        # slowCallDurationThreshold: 5s
        ## How many of an address's last calls its rates cover.
        # slidingWindowSize: 10
        ## How long an address stays ejected before it is probed.
        # waitDurationInOpenState: 10s
        ## How many of the instance's recent events the HTTP handler keeps.
        # eventConsumerBufferSize: 100
