resilience4j:
  retry:
    configs:
      default:
        waitDuration: 100ms
    instances:
      billing:
        maxAttempts: ${BILLING_ATTEMPTS:4}
        retryExceptions: [java.io.IOException, com.acme.BusyException]
  circuitbreaker:
    instances:
      billing:
        slidingWindowSize: 20
        failureRateThreshold: 50
