package queue_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/queue"
)

func TestGrantGoesToTheFirstWhoStayedAndIsNeverLost(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	// Wait picks at random between a grant and an ended context.
	for range 100 {
		var q queue.Queue
		var mu sync.Mutex
		first, second, third, fourth := q.Join(), q.Join(), q.Join(), q.Join()
		got := [4]bool{0: q.Wait(t.Context(), &mu, first, time.After(0))}
		q.Grant()
		got[2] = q.Wait(ended, &mu, third, nil)
		q.Grant()
		got[1], got[3] = q.Wait(ended, &mu, second, nil), q.Wait(ended, &mu, fourth, nil)
		if got != [4]bool{false, true, false, true} || q.Len() != 0 {
			t.Fatalf("granted %v, with %d left", got, q.Len())
		}
	}
}
