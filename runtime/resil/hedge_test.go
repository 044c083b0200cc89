package resil_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// timedAnswer is what one attempt does.
type timedAnswer struct {
	after time.Duration
	err   error
}

// answering returns a callee whose nth attempt gives the nth answer, with n as its result.
func answering(attempts *atomic.Int32, answers ...timedAnswer) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		n := int(attempts.Add(1))
		a := answers[min(n, len(answers))-1]
		select {
		case <-time.After(a.after):
			return n, a.err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func TestHedgeRace(t *testing.T) {
	const ms = time.Millisecond
	tests := []struct {
		name     string
		also     []resil.Policy
		answers  []timedAnswer
		winner   int
		err      error
		took     time.Duration
		attempts int32
	}{
		{"a prompt call is not hedged", nil, []timedAnswer{{19 * ms, nil}}, 1, nil, 19 * ms, 1},
		{"the hedge wins", nil, []timedAnswer{{time.Hour, nil}, {5 * ms, nil}}, 2, nil, 25 * ms, 2},
		{"the first wins after all", nil, []timedAnswer{{30 * ms, nil}, {time.Hour, nil}}, 1, nil, 30 * ms, 2},
		{"the third wins", nil, []timedAnswer{{time.Hour, nil}, {time.Hour, nil}, {ms, nil}}, 3, nil, 41 * ms, 3},
		{"no more than maxAttempts", nil, []timedAnswer{{time.Second, nil}}, 1, nil, time.Second, 3},
		{"a prompt failure is not hedged", nil, []timedAnswer{{ms, errUnwell}}, 1, errUnwell, ms, 1},
		{"a failure waits for the others", nil, []timedAnswer{{35 * ms, nil}, {ms, errUnwell}}, 1, nil, 35 * ms, 2},
		{"all fail", nil, []timedAnswer{{25 * ms, errAbsent}, {10 * ms, errUnwell}}, 2, errUnwell, 30 * ms, 2},
		{
			"a business error decides",
			[]resil.Policy{resil.Ignore(namedAbsent)},
			[]timedAnswer{{time.Hour, nil}, {ms, errAbsent}}, 2, errAbsent, 21 * ms, 2,
		},
		{
			"the callee's error beats a refused hedge",
			[]resil.Policy{resil.UseBulkhead("maxConcurrentCalls=1")},
			[]timedAnswer{{50 * ms, errUnwell}}, 1, errUnwell, 50 * ms, 1,
		},
		{
			"a retry repeats the race",
			[]resil.Policy{resil.UseRetry("waitDuration=100ms")},
			[]timedAnswer{{ms, errUnwell}, {time.Hour, nil}, {ms, nil}}, 3, nil, 122 * ms, 3,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newRig(t, append(test.also, resil.UseHedge("delay=20ms", "maxAttempts=3"))...).p
				var attempts atomic.Int32
				start := time.Now()
				winner, err := resil.DoDetached(t.Context(), p, answering(&attempts, test.answers...), nil)
				took := time.Since(start)
				synctest.Wait()
				if winner != test.winner || !errors.Is(err, test.err) || took != test.took || attempts.Load() != test.attempts {
					t.Errorf("got attempt %d of %d with %v after %v; want attempt %d of %d with %v after %v",
						winner, attempts.Load(), err, took, test.winner, test.attempts, test.err, test.took)
				}
			})
		})
	}
}

type hedgedBody struct {
	io.Reader
	ctx    context.Context
	closed atomic.Bool
}

func (b *hedgedBody) Close() error {
	b.closed.Store(true)
	return nil
}

func TestHedgeClosesLosersAndKeepsTheWinnerAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newRig(t, resil.UseHedge("delay=20ms"), resil.UseCircuitBreaker(), resil.UseTimeout("timeoutDuration=1s"))
		p := rig.p
		bodies := make(chan *hedgedBody, 2)
		var attempts atomic.Int32
		got, err := resil.DoDetached(t.Context(), p, func(ctx context.Context) (io.ReadCloser, error) {
			body := &hedgedBody{Reader: strings.NewReader("text"), ctx: ctx}
			bodies <- body
			if attempts.Add(1) == 1 {
				<-ctx.Done() // and succeeds all the same
			}
			return body, nil
		}, nil)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		loser, winner := <-bodies, <-bodies
		if !loser.closed.Load() || loser.ctx.Err() == nil {
			t.Errorf("the loser: closed %v, context %v", loser.closed.Load(), loser.ctx.Err())
		}
		if winner.closed.Load() || winner.ctx.Err() != nil {
			t.Errorf("the winner: closed %v, context %v", winner.closed.Load(), winner.ctx.Err())
		}
		if err := got.Close(); err != nil || !winner.closed.Load() || winner.ctx.Err() == nil {
			t.Errorf("after Close: %v, closed %v, context %v", err, winner.closed.Load(), winner.ctx.Err())
		}
		if totals := rig.snapshot(resil.KindHedge).Totals; totals.ExtraAttempts != 1 || totals.Recovered != 1 {
			t.Errorf("totals %+v, want one extra attempt that won", totals)
		}
	})
}

func TestHedgeLosersAreNeutralToTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newRig(t, resil.UseHedge("delay=20ms"), resil.UseCircuitBreaker())
		p := rig.p
		var attempts atomic.Int32
		if _, err := resil.DoDetached(t.Context(), p, answering(&attempts, timedAnswer{time.Hour, nil}, timedAnswer{}), nil); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if got := rig.snapshot(resil.KindCircuitBreaker).Breaker.Counts; got != (resil.Counts{BufferedCalls: 1}) {
			t.Errorf("the breaker has %+v, want one success", got)
		}
	})
}

func TestHedgeRaisesAPanicAndCancelsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newRig(t, resil.UseHedge("delay=20ms"), resil.UseBulkhead())
		p := rig.p
		defer func() {
			synctest.Wait()
			if got, active := recover(), rig.snapshot(resil.KindBulkhead).Bulkhead.ActiveCalls; got != "boom" || active != 0 {
				t.Errorf("recovered %v with %d calls still active", got, active)
			}
		}()
		var attempts atomic.Int32
		_, _ = resil.DoDetached(context.Background(), p, func(ctx context.Context) (int, error) {
			if attempts.Add(1) == 2 {
				panic("boom")
			}
			<-ctx.Done()
			return 0, ctx.Err()
		}, nil)
	})
}

func TestHedgeEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, resil.UseHedge("delay=20ms")).p
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var attempts atomic.Int32
		hang := make(chan struct{})
		defer close(hang)
		_, err := resil.DoDetached(ctx, p, func(context.Context) (int, error) {
			if attempts.Add(1) == 1 {
				<-hang
			}
			return 0, errUnwell
		}, nil)
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errUnwell) {
			t.Errorf("got %v, want the deadline and the last real error", err)
		}
	})
}

func TestHedgeAtAQuantileCutsTheTailForFewExtraCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newRig(t, resil.UseHedge("quantile=0.9", "delay=10s"))
		p := rig.p
		latencies := make(chan time.Duration, 10_000)
		random := rand.New(rand.NewPCG(1, 2))
		for range cap(latencies) {
			latency := time.Duration(5_000+random.IntN(10_000)) * time.Microsecond
			if random.IntN(25) == 0 {
				latency = time.Second
			}
			latencies <- latency
		}
		const calls = 3000
		slow := 0
		for range calls {
			start := time.Now()
			_, err := resil.DoDetached(t.Context(), p, func(ctx context.Context) (int, error) {
				return answering(new(atomic.Int32), timedAnswer{<-latencies, nil})(ctx)
			}, nil)
			if err != nil {
				t.Fatal(err)
			}
			if time.Since(start) >= time.Second {
				slow++
			}
		}
		extra := rig.snapshot(resil.KindHedge).Totals.ExtraAttempts
		if slow > calls/200 || extra > calls*12/100 {
			t.Errorf("%d of %d calls were slow, for %d extra attempts; unhedged, one in 25 is", slow, calls, extra)
		}
	})
}

// pushback is a failure that asks its caller to stay away.
type pushback time.Duration

func (p pushback) Error() string             { return "come back in " + time.Duration(p).String() }
func (p pushback) RetryAfter() time.Duration { return time.Duration(p) }

func TestHedgeHeedsPushback(t *testing.T) {
	const ms, never = time.Millisecond, pushback(math.MaxInt64)
	for name, test := range map[string]struct {
		answers []timedAnswer
		retries bool
		starts  []time.Duration
		want    error
	}{
		"no attempt starts before the wait is over": {
			answers: []timedAnswer{{time.Hour, nil}, {ms, pushback(500 * ms)}, {ms, nil}},
			starts:  []time.Duration{0, 20 * ms, 521 * ms},
		},
		"a short wait does not bring an attempt forward": {
			answers: []timedAnswer{{time.Hour, nil}, {ms, pushback(ms)}, {ms, nil}},
			starts:  []time.Duration{0, 20 * ms, 40 * ms},
		},
		"none starts after do not retry, and those running may win": {
			answers: []timedAnswer{{time.Hour, nil}, {ms, never}},
			starts:  []time.Duration{0, 20 * ms},
		},
		"a later plain error does not hide the wait from the caller": {
			answers: []timedAnswer{{30 * ms, errUnwell}, {ms, pushback(time.Second)}},
			starts:  []time.Duration{0, 20 * ms},
			want:    pushback(time.Second),
		},
		"nor does a shorter wait": {
			answers: []timedAnswer{{30 * ms, pushback(ms)}, {ms, pushback(time.Second)}},
			starts:  []time.Duration{0, 20 * ms},
			want:    pushback(time.Second),
		},
		"the retry waits": {
			answers: []timedAnswer{{30 * ms, errUnwell}, {ms, pushback(time.Second)}, {ms, nil}},
			retries: true,
			starts:  []time.Duration{0, 20 * ms, 1030 * ms},
		},
		"the retry gives up": {
			answers: []timedAnswer{{30 * ms, errUnwell}, {ms, never}},
			retries: true,
			starts:  []time.Duration{0, 20 * ms},
			want:    never,
		},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			policies := []resil.Policy{resil.UseHedge("delay=20ms", "maxAttempts=3")}
			if test.retries {
				policies = append(policies, resil.UseRetry("waitDuration=0"))
			}
			r, began, started := newRig(t, policies...), time.Now(), make(chan time.Duration, 10)
			call := answering(new(atomic.Int32), test.answers...)
			r.wantErr(r.do(func(ctx context.Context) (int, error) {
				started <- time.Since(began)
				return call(ctx)
			}), test.want)
			var starts []time.Duration
			for len(started) > 0 {
				starts = append(starts, <-started)
			}
			wantSame(t, "starts", fmt.Sprint(starts), fmt.Sprint(test.starts))
		})
	}
}

// A fake clock gives each call a timer of its own, so the shared one is tried on the real clock.
func TestHedgeAndTimeoutRingOnTheRealClock(t *testing.T) {
	r := newRig(t, resil.UseHedge("delay=1ms"))
	timed := newRig(t, resil.UseTimeout("timeoutDuration=1ms", "result=live"))
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if err := r.do(answering(new(atomic.Int32), timedAnswer{time.Hour, nil}, timedAnswer{})); err != nil {
				t.Errorf("the hedge gave %v", err)
			}
			if err := timed.do(untilDone); !errors.Is(err, resil.ErrTimeout) {
				t.Errorf("the timeout gave %v", err)
			}
		})
	}
	callers.Wait()
}

func TestHedgedAttemptsAreNumberedAcrossRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, seen := newRig(t, resil.UseHedge("delay=20ms", "maxAttempts=3"), resil.UseRetry("maxAttempts=2")), new(transcript)
		r.wantErr(r.do(func(ctx context.Context) (int, error) {
			fmt.Fprint(seen, resil.Attempt(ctx))
			return taking(time.Second, errUnwell)(ctx)
		}), errUnwell)
		wantSame(t, "numbers", seen.take(), "1, 2, 3, 4, 5, 6")
	})
}

func TestAttemptsThatRetrySideBySideHaveNumbersOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseHedge("delay=20ms", "maxAttempts=3"), resil.UseRetry("maxAttempts=2"), resil.Order("hedge", "retry"))
		seen := new(transcript)
		for range 2 {
			r.wantErr(r.do(func(ctx context.Context) (int, error) {
				fmt.Fprint(seen, resil.Attempt(ctx))
				return taking(time.Second, errUnwell)(ctx)
			}), errUnwell)
			wantSame(t, "numbers", seen.take(), "1, 2, 3, 4, 5, 6")
		}
	})
}

func TestARefusedHedgeTakesNoNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseHedge("delay=20ms"), resil.UseRetry("maxAttempts=2"), resil.UseBulkhead("maxConcurrentCalls=1"))
		seen := new(transcript)
		r.wantErr(r.do(func(ctx context.Context) (int, error) {
			fmt.Fprint(seen, resil.Attempt(ctx))
			return taking(time.Second, errUnwell)(ctx)
		}), errUnwell)
		wantSame(t, "numbers", seen.take(), "1, 2")
	})
}

// overloadedHedge returns a hedge without a budget that holds back, after calls that gave the answer.
func overloadedHedge(t *testing.T, answer timedAnswer) *rig {
	r := newRig(t, resil.UseHedge("delay=20ms"))
	for range 40 {
		r.wantErr(r.do(taking(15*time.Millisecond, nil)), nil)
	}
	for r.snapshot(resil.KindHedge).Totals.Refused == 0 {
		r.wantErr(r.do(answering(new(atomic.Int32), answer)), answer.err)
	}
	return r
}

func TestAHedgeThatIsHeldBackStillRescuesACallThatHangs(t *testing.T) {
	for name, trouble := range map[string]timedAnswer{"slow calls": {100 * time.Millisecond, nil}, "errors": {50 * time.Millisecond, errUnwell}} {
		onFakeClock(t, name, func(t *testing.T) {
			r := overloadedHedge(t, trouble)
			before := r.snapshot(resil.KindHedge).Totals.Refused
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			const calls = 30
			var callers sync.WaitGroup
			for range calls {
				callers.Go(func() {
					r.wantErr(r.doIn(ctx, answering(new(atomic.Int32), timedAnswer{after: time.Hour}, timedAnswer{after: time.Millisecond})), nil)
				})
			}
			callers.Wait()
			if held := r.snapshot(resil.KindHedge).Totals.Refused - before; held == 0 || held > calls {
				t.Errorf("%d hedges of %d calls are counted as held back", held, calls)
			}
		})
	}
}

func TestAHedgeIsNotHeldBackWhenCallsAreFew(t *testing.T) {
	onFakeClock(t, "", func(t *testing.T) {
		r := overloadedHedge(t, timedAnswer{50 * time.Millisecond, errUnwell})
		for range 100 {
			time.Sleep(time.Second)
			var attempts atomic.Int32
			r.wantErr(r.do(answering(&attempts, timedAnswer{after: 100 * time.Millisecond})), nil)
			wantSame(t, "attempts", attempts.Load(), 2)
		}
	})
}

// On the real clock a race serves one call after another, whichever way the one before it ended.
func TestHedgedCallsGetOnlyTheirOwnResults(t *testing.T) {
	eager, patient := newRig(t, resil.UseHedge("delay=50us", "maxAttempts=3")), newRig(t, resil.UseHedge("delay=1h"))
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 300 {
				r, want, wantErr := []*rig{eager, patient}[i%2], caller*1000+i, []error{nil, nil, errUnwell}[i%3]
				ctx, cancel := context.WithCancel(t.Context())
				got, err := resil.DoDetached(ctx, r.p, func(context.Context) (int, error) {
					if i%7 == 0 {
						cancel()
					}
					time.Sleep(time.Duration(i%5) * 25 * time.Microsecond)
					return want, wantErr
				}, nil)
				if cancel(); (i%7 != 0 || !errors.Is(err, context.Canceled)) && (got != want || !errors.Is(err, wantErr)) {
					t.Errorf("got %d and %v, want %d and %v", got, err, want, wantErr)
				}
			}
		})
	}
	callers.Wait()
	wantSame(t, "hedges before their time", patient.snapshot(resil.KindHedge).Totals.ExtraAttempts, 0)
}
