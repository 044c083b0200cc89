package resilhttp_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resilhttp"
)

func statusError(t *testing.T, resp *http.Response) *resilhttp.StatusError {
	t.Helper()
	status, ok := errors.AsType[*resilhttp.StatusError](resilhttp.Check(resp))
	if !ok {
		t.Fatalf("status %d gave no StatusError", resp.StatusCode)
	}
	return status
}

func TestCheckClassifiesStatuses(t *testing.T) {
	for _, code := range []int{101, 200, 204, 302, 304, 399} {
		if err := resilhttp.Check(&http.Response{StatusCode: code}); err != nil {
			t.Errorf("status %d: got %v, want nil", code, err)
		}
	}
	for code, business := range map[int]bool{
		400: true, 401: true, 404: true, 409: true, 499: true,
		408: false, 429: false, 500: false, 501: false, 503: false, 599: false, 999: false,
	} {
		status := statusError(t, &http.Response{StatusCode: code})
		if status.StatusCode() != code || status.Business() != business {
			t.Errorf("status %d: got %d with Business() = %t", code, status.StatusCode(), status.Business())
		}
	}
}

func TestStatusErrorHoldsOnlyTheStatus(t *testing.T) {
	req, _ := http.NewRequest(http.MethodGet, "http://backend.test/secret?token=secret", nil)
	for code, want := range map[int]string{503: "HTTP 503 Service Unavailable", 599: "HTTP 599"} {
		if got := statusError(t, &http.Response{StatusCode: code, Status: "503 secret", Request: req}).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	const longest = 9223372036 * time.Second
	synctest.Test(t, func(t *testing.T) { // The clock stands at the start of 2000.
		for _, c := range []struct {
			header, date string
			want         time.Duration
		}{
			{"", "", 0},
			{"0", "", 0},
			{" 120 ", "", 2 * time.Minute},
			{"-5", "", 0},
			{"1.5", "", 0},
			{"soon", "", 0},
			{"9223372037", "", longest},
			{"99999999999999999999999", "", longest},
			{"Sat, 01 Jan 2000 00:00:30 GMT", "", 30 * time.Second},
			{"Saturday, 01-Jan-00 00:00:30 GMT", "never", 30 * time.Second},
			{"Fri, 31 Dec 1999 23:59:00 GMT", "", 0},
			{"Wed, 21 Oct 2015 07:28:10 GMT", "Wed, 21 Oct 2015 07:28:00 GMT", 10 * time.Second},
		} {
			resp := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {c.header}, "Date": {c.date}}}
			if got := statusError(t, resp).RetryAfter(); got != c.want {
				t.Errorf("Retry-After %q, Date %q: got %v, want %v", c.header, c.date, got, c.want)
			}
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120", "")
	f.Add("Wed, 21 Oct 9999 07:28:10 GMT", "Wed, 21 Oct 0001 07:28:00 GMT")
	f.Fuzz(func(t *testing.T, header, date string) {
		resp := &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {header}, "Date": {date}}}
		if got := statusError(t, resp).RetryAfter(); got < 0 {
			t.Errorf("got %v", got)
		}
	})
}
