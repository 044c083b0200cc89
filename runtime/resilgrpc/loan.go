package resilgrpc

import "sync"

// A loan is something that an interceptor may use only until it returns: a request, which the
// caller may change afterwards, or a server's stream. Attempts on other goroutines borrow it.
type loan struct {
	mu    sync.Mutex
	ended bool
	// Waiting for a lock instead would stop the clock of a test that uses testing/synctest.
	borrowers sync.WaitGroup
}

// borrow reports whether the loan still stands. If so, giveBack must be called.
func (l *loan) borrow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.borrowers.Add(1)
	}
	return !l.ended
}

func (l *loan) giveBack() { l.borrowers.Done() }

// end lets no more borrowers in, and waits for those that are.
func (l *loan) end() {
	l.mu.Lock()
	l.ended = true
	l.mu.Unlock()
	l.borrowers.Wait()
}
