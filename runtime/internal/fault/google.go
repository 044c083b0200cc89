package fault

import (
	"reflect"
	"strings"
	"time"
)

// readGoogle reads a *googleapi.Error. Google's older APIs send their rate limits with status 403,
// and only the reasons in the body tell those from a missing permission.
func readGoogle(err error, inner finding) finding {
	f := readStatus(integer(field(err, "Code")), headerOf(field(err, "Header")), inner)
	items := field(err, "Errors")
	for i := range items.Len() {
		if f.Class == Answer && isGoogleFailure(items.Index(i).FieldByName("Reason").String()) {
			f.Class = Failure
		}
	}
	return f
}

// isGoogleFailure reports whether a reason makes a failure of a 4xx: a limit, or the backend's own trouble.
func isGoogleFailure(reason string) bool {
	switch reason {
	case "quotaExceeded", "RATE_LIMIT_EXCEEDED", "backendError", "internalError":
		return true
	}
	return strings.Contains(reason, "LimitExceeded") // such as userRateLimitExceeded
}

// googleDetailsRule returns the rule for gax's *apierror.APIError. Its GRPCStatus has given the
// class, but lacks the details of an error that came over HTTP.
func googleDetailsRule(t reflect.Type) rule {
	getDetails, ok := newGetter(t.MethodByName("Details"))
	if !ok {
		return nil
	}
	return func(err error, f finding) finding {
		details := getDetails.of(reflect.ValueOf(err)).Interface()
		if f.Class == Answer && isGoogleFailure(field(details, "ErrorInfo", "Reason").String()) {
			f.Class = Failure
		}
		if delay := field(details, "RetryInfo", "RetryDelay"); delay.IsValid() && f.Class != Answer {
			f.Wait = max(f.Wait, delay.Addr().Interface().(interface{ AsDuration() time.Duration }).AsDuration())
		}
		return f
	}
}
