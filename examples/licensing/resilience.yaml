# The numbers are small so that the demo is quick. The keys are Resilience4j's.
resilience4j:
  circuitbreaker:
    configs:
      default:
        slidingWindowSize: 20
        minimumNumberOfCalls: 10
        failureRateThreshold: 50
        waitDurationInOpenState: 3s
        permittedNumberOfCallsInHalfOpenState: 3
        registerHealthIndicator: true
    instances:
      licenseStore:
        # The service can do without the organization service, but not without its database.
        allowHealthIndicatorToFail: true
        automaticTransitionFromOpenToHalfOpenEnabled: true
  retry:
    instances:
      organizationService:
        maxAttempts: 3
        waitDuration: 50ms
        enableExponentialBackoff: true
        exponentialBackoffMultiplier: 2
  ratelimiter:
    instances:
      organizationService:
        limitForPeriod: 100
        limitRefreshPeriod: 1s
        timeoutDuration: 0
        subscribeForEvents: true
  timelimiter:
    instances:
      organizationService:
        timeoutDuration: 400ms
      licenseStore:
        timeoutDuration: 5s
  bulkhead:
    instances:
      organizationService:
        maxConcurrentCalls: 10
