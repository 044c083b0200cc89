server:
  port: 8080
spring:
  application:
    name: orders
  profiles:
    active: ${STAGE:dev}
  config:
    import: "optional:configserver:${CONFIG_SERVER}"
billing:
  timeout: 2s

resilience4j:
  circuitbreaker:
    circuit-breaker-aspect-order: 1
    metrics.enabled: true
    tags:
      team: payments
    configs:
      default: &shared
        sliding-window-type: count-based
        sliding-window-size: 20
        failure-rate-threshold: 62.5
        writable-stack-trace-enabled: false
        record-exceptions:
          - java.io.IOException
          - feign.FeignException$ServiceUnavailable
    instances:
      billing:
        <<: *shared
        slidingWindowSize: 10
        waitDurationInOpenState: PT30S
  retry:
    retry-aspect-order: 2
    instances:
      billing:
        max-attempts: 4
        wait-duration: 250
        enable-exponential-backoff: true
      orders.Stock.Reserve:
        max-attempts: "2"
  timelimiter:
    instances:
      billing:
        timeout-duration: ${billing.timeout}
        cancel-running-future: true
  scheduled.executor:
    core-pool-size: 10
---
spring.config.activate.on-profile: prod
resilience4j.retry.instances.billing.max-attempts: 6
