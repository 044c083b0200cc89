package resilgrpc

import (
	"errors"
	"math"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const pushbackTrailer = "grpc-retry-pushback-ms"

// never is longer than any maxRetryAfter, so a retry gives up on an error that asks for it.
const never time.Duration = math.MaxInt64

// pushback reads the trailer as gRPC's own retry does: anything but one number of milliseconds,
// zero or more, means "do not retry".
func pushback(trailer metadata.MD) time.Duration {
	values := trailer[pushbackTrailer]
	if len(values) == 0 {
		return 0
	}
	ms, err := strconv.ParseInt(values[0], 10, 64)
	if len(values) > 1 || err != nil || ms < 0 || ms > never.Milliseconds() {
		return never
	}
	return time.Duration(ms) * time.Millisecond
}

// retryInfo returns the longest wait that the status's details ask for, or 0.
func retryInfo(s *status.Status) (wait time.Duration) {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			wait = max(wait, info.GetRetryDelay().AsDuration())
		}
	}
	return wait
}

// askedWait returns the wait that err asks for itself, which a wrapper around it would hide.
func askedWait(err error) time.Duration {
	asker, ok := errors.AsType[interface {
		error
		RetryAfter() time.Duration
	}](err)
	if !ok {
		return 0
	}
	return asker.RetryAfter()
}
