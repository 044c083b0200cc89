package actuator

import (
	"net/http"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp/internal/site"
)

type healthStatus string

const (
	statusUp           healthStatus = "UP"
	statusDown         healthStatus = "DOWN"
	statusOutOfService healthStatus = "OUT_OF_SERVICE"
	statusUnknown      healthStatus = "UNKNOWN"
	statusOpen         healthStatus = "CIRCUIT_OPEN"
	statusHalfOpen     healthStatus = "CIRCUIT_HALF_OPEN"
	statusRateLimited  healthStatus = "RATE_LIMITED"
)

type healthReport struct {
	Status     healthStatus `json:"status"`
	Components struct {
		Breakers *component[*breakerDetails] `json:"circuitBreakers,omitempty"`
		Limiters *component[limiterDetails]  `json:"rateLimiters,omitempty"`
	} `json:"components,omitzero"`
}

// A component is the health of all instances of one kind.
type component[D any] struct {
	Status  healthStatus            `json:"status"`
	Details map[string]indicator[D] `json:"details,omitempty"`
}

type indicator[D any] struct {
	Status  healthStatus `json:"status"`
	Details D            `json:"details"`
}

type limiterDetails struct {
	AvailablePermissions int64 `json:"availablePermissions"`
	Waiting              int   `json:"numberOfWaitingThreads"`
}

// newComponent reads the instances of a kind that have a health indicator. It returns nil if the
// configuration has taken the kind out of the report.
func newComponent[D any](reg *resil.Registry, kind resil.Kind, indicate func(*resil.Snapshot) indicator[D]) *component[D] {
	if !reg.ReportsHealth(kind) {
		return nil
	}
	c := &component[D]{statusUnknown, map[string]indicator[D]{}}
	for s := range reg.Instances() {
		if s.Kind != kind || s.Setting("registerHealthIndicator") != "true" || s.Setting("enabled") == "false" {
			continue
		}
		one := indicate(s.WithKeys())
		c.Details[fullName(s.Name, s.Scope)] = one
		// Spring ranks DOWN, then UP; the other statuses say nothing of the whole.
		if one.Status == statusDown || one.Status == statusUp && c.Status != statusDown {
			c.Status = one.Status
		}
	}
	return c
}

func (c *component[D]) down() bool { return c != nil && c.Status == statusDown }

func (c *component[D]) serve(w http.ResponseWriter) {
	if c == nil {
		site.WriteError(w, http.StatusNotFound, "the configuration has switched this component off")
		return
	}
	site.WriteJSON(w, c.Status.code(), c)
}

func (status healthStatus) code() int {
	if status == statusDown || status == statusOutOfService {
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

func (h *handler) breakersHealth() *component[*breakerDetails] {
	return newComponent(h.reg, resil.KindCircuitBreaker, func(s *resil.Snapshot) indicator[*breakerDetails] {
		return indicator[*breakerDetails]{healthOf(s, breakerHealth, breakerRefuses), newBreakerDetails(s)}
	})
}

func (h *handler) limitersHealth() *component[limiterDetails] {
	return newComponent(h.reg, resil.KindRateLimiter, func(s *resil.Snapshot) indicator[limiterDetails] {
		return indicator[limiterDetails]{healthOf(s, limiterHealth, limiterRefuses), limiterDetails{s.Limiter.AvailablePermits, s.Limiter.WaitingCalls}}
	})
}

func (h *handler) serveHealth(w http.ResponseWriter, _ *http.Request, args []string) {
	report := healthReport{Status: statusUp}
	if len(args) == 0 {
		c := &report.Components
		if c.Breakers, c.Limiters = h.breakersHealth(), h.limitersHealth(); c.Breakers.down() || c.Limiters.down() {
			report.Status = statusDown
		}
		site.WriteJSON(w, report.Status.code(), report)
		return
	}
	switch args[0] {
	case "circuitBreakers":
		h.breakersHealth().serve(w)
	case "rateLimiters":
		h.limitersHealth().serve(w)
	// As in Spring Boot, the probes speak of the process alone. A dependency that is down for every
	// replica must not have them all restarted, or all taken out of rotation.
	case "readiness", "readinessState":
		if h.reg.Draining() {
			report.Status = statusOutOfService
		}
		site.WriteJSON(w, report.Status.code(), report)
	case "liveness", "livenessState", "ping":
		site.WriteJSON(w, http.StatusOK, report)
	default:
		site.WriteError(w, http.StatusNotFound, "there is no such component; try liveness, readiness, circuitBreakers or rateLimiters")
	}
}

// healthOf turns the status of an instance that is refusing into DOWN if its settings allow. One
// grouped by key must be refusing for every key: one tenant cannot take the service out of rotation.
func healthOf(s *resil.Snapshot, judge func(*resil.Snapshot) healthStatus, refuses func(*resil.Snapshot) bool) healthStatus {
	status := judge(s)
	if !refuses(s) || s.Setting("allowHealthIndicatorToFail") != "true" {
		return status
	}
	for key := range s.EachKey() {
		if !refuses(key) {
			return status
		}
	}
	return statusDown
}

// breakerRefuses is false once an open breaker's wait is over. Only a call can then move it, and DOWN
// would keep the calls away.
func breakerRefuses(s *resil.Snapshot) bool {
	return s.Breaker.State == resil.StateOpen && s.NextProbe > 0
}

func limiterRefuses(s *resil.Snapshot) bool { return limiterHealth(s) == statusRateLimited }

func breakerHealth(s *resil.Snapshot) healthStatus {
	switch s.Breaker.State {
	case resil.StateClosed:
		return statusUp
	case resil.StateOpen:
		return statusOpen
	case resil.StateHalfOpen:
		return statusHalfOpen
	default:
		return statusUnknown
	}
}

func limiterHealth(s *resil.Snapshot) healthStatus {
	if s.Limiter.AvailablePermits > 0 || s.Limiter.WaitingCalls == 0 {
		return statusUp
	}
	if patience, err := settings.ParseDuration(s.Setting("timeoutDuration")); err == nil && s.Limiter.NextWait > patience {
		return statusRateLimited
	}
	return statusUnknown
}
