package resilredis

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

// steps is the number of parts in which a timeout is counted. It exceeds the turns on a CPU that
// go-redis needs to dial, greet a server, load a script and read the reply.
const steps = 25

var errSlow = errors.New("no answer in time")

// A run is the input of a script. Its keys are in one hash slot.
type run struct {
	keys []string
	args []any
}

// eval makes the runs in one round trip to each shard, and returns their replies. It gives up
// after the timeout, which go-redis by default does not: it applies a context to dialling and to
// its pool, not to reads. The caller was started by spawn.
//
// Only time in which the process could have read a reply counts against Redis. So each step lets
// the goroutines that wait for a CPU go first, and counts once however long that takes.
func (c *conn) eval(ctx context.Context, timeout time.Duration, script *redis.Script, runs ...run) []*redis.Cmd {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	step := max(timeout/steps, time.Millisecond)
	done := make(chan []*redis.Cmd, 1)
	c.running.Go(func() { done <- c.send(ctx, step, script, runs) })
	ticker := time.NewTicker(step) // It drops the ticks that nobody was there to take.
	defer ticker.Stop()
	for left := timeout / step; left > 0 || len(done) > 0; left-- {
		select {
		case replies := <-done:
			return replies
		case <-ctx.Done():
			return failed(ctx.Err(), len(runs))
		case <-ticker.C:
			runtime.Gosched()
		}
	}
	return failed(errSlow, len(runs))
}

// send repeats each run until it has an outcome that says something about Redis, or ctx ends.
// A draw that is made twice wastes permits, and never gives out too many.
func (c *conn) send(ctx context.Context, pause time.Duration, script *redis.Script, runs []run) []*redis.Cmd {
	// A client that takes its deadlines from contexts may have no others.
	ctx, cancel := context.WithTimeout(ctx, c.patience()+time.Minute)
	defer cancel()
	replies := make([]*redis.Cmd, len(runs))
	for {
		pipe := c.client.Pipeline()
		for i, r := range runs {
			switch {
			case replies[i] == nil || clientGaveUp(replies[i]):
				replies[i] = script.EvalSha(ctx, pipe, r.keys, r.args...)
			case redis.HasErrorPrefix(replies[i].Err(), "NOSCRIPT"):
				replies[i] = script.Eval(ctx, pipe, r.keys, r.args...)
			}
		}
		if _, err := pipe.Exec(ctx); err == nil { // So does an empty pipeline end.
			return replies
		}
		if slices.ContainsFunc(replies, clientGaveUp) && clock.Sleep(ctx, pause) != nil {
			return replies
		}
	}
}

// clientGaveUp reports whether a command met one of the client's own limits. Its timeouts run on
// while the process waits for a CPU.
func clientGaveUp(cmd *redis.Cmd) bool {
	err := cmd.Err()
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout() || errors.Is(err, redis.ErrPoolTimeout) || errors.Is(err, redis.ErrPoolExhausted)
}

func failed(err error, runs int) []*redis.Cmd {
	return slices.Repeat([]*redis.Cmd{redis.NewCmdResult(nil, err)}, runs)
}
