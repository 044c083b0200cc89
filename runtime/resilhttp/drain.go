package resilhttp

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	longestDrain = 64 << 10
	drainTime    = 10 * time.Millisecond
)

// A drainingBody is the body of an HTTP/1 response that a retry may discard. Closing one unread
// closes its connection, which would cost a struggling backend a new handshake for every attempt.
type drainingBody struct {
	io.ReadCloser
	// delivered is set once the call is over, and the body may be the caller's.
	delivered *atomic.Bool
}

func (b *drainingBody) Close() error {
	if b.delivered.Load() {
		return b.ReadCloser.Close()
	}
	closeBody := sync.OnceValue(b.ReadCloser.Close)
	impatience := time.AfterFunc(drainTime, func() { _ = closeBody() }) // which ends the read
	defer impatience.Stop()
	_, _ = io.CopyN(io.Discard, b.ReadCloser, longestDrain)
	return closeBody()
}
