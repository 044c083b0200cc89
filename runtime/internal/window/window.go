// Package window counts the outcomes of the last calls, or of the last seconds.
package window

// Counts are a window's totals. A slow failure is in all four.
type Counts struct{ Calls, Failed, Slow, SlowFailed int64 }

// One returns the counts of a single call.
func One(failed, slow bool) Counts {
	c := Counts{Calls: 1}
	if failed {
		c.Failed = 1
	}
	if slow {
		c.Slow = 1
		c.SlowFailed = c.Failed
	}
	return c
}

// Clean reports whether every call was a prompt success.
func (c Counts) Clean() bool { return c.Failed == 0 && c.Slow == 0 }

func (c *Counts) add(o Counts, sign int64) {
	c.Calls += sign * o.Calls
	c.Failed += sign * o.Failed
	c.Slow += sign * o.Slow
	c.SlowFailed += sign * o.SlowFailed
}

type bucket struct {
	at int64 // a second, or the number of a call
	Counts
}

// Window is a sliding window. It stores only the seconds that saw calls, or only the calls that
// were not clean, so its memory follows the trouble it has seen rather than its size, and
// adding any number of successes takes one step. It is not safe for concurrent use.
type Window struct {
	timed   bool
	size    int64
	newest  int64
	total   Counts
	buckets []bucket // oldest first, from head on
	head    int
}

// New returns an empty window of size seconds if timed, or of size calls.
func New(timed bool, size, second int64) *Window {
	w := &Window{timed: timed, size: size}
	if timed {
		w.newest = second
	}
	return w
}

// Timed reports whether the size is in seconds.
func (w *Window) Timed() bool { return w.timed }

// Size returns the window's length.
func (w *Window) Size() int64 { return w.size }

// Resize changes the length and keeps the newest calls that fit.
func (w *Window) Resize(size int64) {
	w.size = size
	w.expire()
}

// Add records calls that ended in the given second: either any number of clean ones, or One.
// A second older than the newest seen counts as the newest.
func (w *Window) Add(second int64, calls Counts) {
	if w.timed {
		w.newest = max(w.newest, second)
	} else {
		w.newest += calls.Calls
	}
	w.total.add(calls, 1)
	switch last := len(w.buckets) - 1; {
	case !w.timed && calls.Clean():
	case !w.timed:
		calls.Calls = 0 // expire caps the total instead
		w.buckets = append(w.buckets, bucket{w.newest, calls})
	case last >= w.head && w.buckets[last].at == w.newest:
		w.buckets[last].add(calls, 1)
	default:
		w.buckets = append(w.buckets, bucket{w.newest, calls})
	}
	w.expire()
}

// Counts returns the totals as of the given second.
func (w *Window) Counts(second int64) Counts {
	if w.timed && second > w.newest {
		w.newest = second
		w.expire()
	}
	return w.total
}

func (w *Window) expire() {
	if !w.timed {
		w.total.Calls = min(w.total.Calls, w.size)
	}
	for w.head < len(w.buckets) && w.buckets[w.head].at <= w.newest-w.size {
		w.total.add(w.buckets[w.head].Counts, -1)
		w.head++
	}
	if w.head > len(w.buckets)/2 {
		w.buckets = w.buckets[:copy(w.buckets, w.buckets[w.head:])]
		w.head = 0
	}
}

// Newest returns the latest second that a timed window has seen.
func (w *Window) Newest() int64 { return w.newest }
