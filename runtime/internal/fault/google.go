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

// gaxRule returns the rule for gax's *apierror.APIError. For an error that came over HTTP, its
// GRPCStatus lacks the details, and has a code that only comes near the status: Unknown for 304.
func gaxRule(t reflect.Type) rule {
	readGRPC := grpcRule(t)
	getDetails, ok := newGetter(t.MethodByName("Details"))
	if !ok || readGRPC == nil {
		return readGRPC
	}
	return func(err error, inner finding) (f finding) {
		if overHTTP, ok := err.(interface{ HTTPCode() int }); ok && overHTTP.HTTPCode() > 0 {
			f = readStatus(overHTTP.HTTPCode(), nil, inner)
		} else {
			f = readGRPC(err, inner)
		}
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
