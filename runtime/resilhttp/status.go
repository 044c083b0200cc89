package resilhttp

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Check returns a [*StatusError] if the response's status is 400 or above, and otherwise nil. It
// neither reads nor closes the body.
func Check(resp *http.Response) error {
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	return &StatusError{code: resp.StatusCode, retryAfter: retryAfter(resp.Header)}
}

// StatusError is an HTTP status as an error. Policies understand it, however deeply it is wrapped:
// 5xx, 408 and 429 are failures, and every other 4xx is a business error. It holds nothing else of
// the exchange, so its message can be logged.
type StatusError struct {
	code       int
	retryAfter time.Duration
}

// Error returns the status, such as "HTTP 503 Service Unavailable". The words are the standard's,
// not the server's.
func (e *StatusError) Error() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(e.code) + " " + http.StatusText(e.code))
}

// StatusCode returns the response's status.
func (e *StatusError) StatusCode() int { return e.code }

// RetryAfter returns the wait that the Retry-After header asked for, or 0 if there was no valid one.
// A retry waits at least that long.
func (e *StatusError) RetryAfter() time.Duration { return e.retryAfter }

// Business reports whether the request was at fault, not the server. Such an error is not retried,
// is neutral to a breaker and gets no fallback.
func (e *StatusError) Business() bool {
	return e.code < http.StatusInternalServerError && e.code != http.StatusRequestTimeout && e.code != http.StatusTooManyRequests
}

// clientFault makes a business error of any error.
type clientFault struct{ error }

func (f clientFault) Unwrap() error { return f.error }
func (clientFault) Business() bool  { return true }

// retryAfter reads seconds or a date. A date is measured from the response's own Date, so that the
// two machines' clocks need not agree.
func retryAfter(h http.Header) time.Duration {
	text := strings.TrimSpace(h.Get("Retry-After"))
	if text == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt64/uint64(time.Second))) * time.Second
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
