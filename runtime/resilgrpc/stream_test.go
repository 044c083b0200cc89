package resilgrpc_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/resilgen/resilgen/runtime/resil"
)

// ticking sends three messages a minute apart.
func ticking(stream grpc.ServerStream, _ int32) error {
	for range 3 {
		select {
		case <-time.After(time.Minute):
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
		if err := stream.SendMsg(&pb.Empty{}); err != nil {
			return err
		}
	}
	return nil
}

// drain opens a stream and reads it to its end, which is nil if that is a clean one.
func (r *rig) drain(ctx context.Context, options ...grpc.CallOption) (messages int, err error) {
	stream, err := r.FullDuplexCall(ctx, options...)
	for err == nil {
		runtime.GC() // A kept context is held weakly.
		if _, err = stream.Recv(); err == nil {
			messages++
		}
	}
	if errors.Is(err, io.EOF) {
		return messages, nil
	}
	return messages, err
}

func TestStreamsOutliveTimeouts(t *testing.T) {
	for name, policies := range map[string][]resil.Policy{
		"cooperative": {resil.UseTimeout("timeoutDuration=1s")},
		"abandoning":  {resil.UseTimeout("timeoutDuration=1s", "abandon=true")},
		"pooled":      {resil.UseTimeout("timeoutDuration=1s"), resil.UseBulkhead("type=threadpool")},
		"hedged":      {resil.UseTimeout("timeoutDuration=1s"), resil.UseHedge("delay=0"), resil.UseRetry()},
	} {
		for _, side := range []string{"client", "server"} {
			t.Run(name+" "+side, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p, _ := pipeline(t, policies...)
					r := &rig{inMemory: true, stream: ticking, client: onClient(p, allIdempotent)}
					if side == "server" {
						r.client, r.server = nil, onServer(p, allIdempotent)
					}
					if messages, err := start(t, r).drain(t.Context()); messages != 3 || err != nil {
						t.Errorf("got %d messages and %v", messages, err)
					}
					r.wantCalls(t, 1)
				})
			})
		}
	}
}

func TestCallerStillEndsAnOpenStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := pipeline(t, resil.UseTimeout("timeoutDuration=1s"))
		r := start(t, &rig{inMemory: true, stream: ticking, client: onClient(p)})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(90*time.Second, cancel)
		messages, err := r.drain(ctx)
		if wantCode(t, err, codes.Canceled); messages != 1 {
			t.Errorf("got %d messages", messages)
		}
	})
}

func TestFailedOpeningIsRetriedAndFinishesOnce(t *testing.T) {
	r := &rig{stream: func(grpc.ServerStream, int32) error { return errDown }}
	retries := untilConnected(t, r)
	finished := make(chan error, 10000)
	_, err := r.drain(t.Context(), grpc.OnFinish(func(err error) { finished <- err }))
	if !errors.Is(err, errDown) || retries.Load() == 0 {
		t.Errorf("got %v after %d retries", err, retries.Load())
	}
	if end := <-finished; !errors.Is(end, errDown) || len(finished) > 0 {
		t.Errorf("finished with %v, and %d more times", end, len(finished))
	}
	r.wantCalls(t, 1)
}

func TestRefusedOpeningHasAStatus(t *testing.T) {
	p, _ := pipeline(t, resil.UseCircuitBreaker("initialState=FORCED_OPEN"))
	r := start(t, &rig{client: onClient(p)})
	var finished error
	_, err := r.drain(t.Context(), grpc.OnFinish(func(err error) { finished = err }))
	if wantCode(t, err, codes.Unavailable); !errors.Is(finished, resil.ErrCircuitOpen) {
		t.Errorf("finished with %v", finished)
	}
}
