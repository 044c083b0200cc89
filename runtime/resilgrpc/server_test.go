package resilgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilgrpc"
)

func wantStatus(t *testing.T, err error, code codes.Code, message string) {
	t.Helper()
	if got := status.Convert(err); got.Code() != code || got.Message() != message {
		t.Errorf("got %v, want %v with %q", err, code, message)
	}
}

func TestRefusalsBecomeCodes(t *testing.T) {
	for _, c := range []struct {
		policy  resil.Policy
		code    codes.Code
		message string
	}{
		{resil.UseRateLimiter("limitForPeriod=1", "limitRefreshPeriod=1h"), codes.ResourceExhausted, "rate limited"},
		{resil.UseBulkhead("maxConcurrentCalls=1"), codes.Unavailable, "bulkhead full"},
		{resil.UseBulkhead("type=threadpool", "maxThreadPoolSize=1", "coreThreadPoolSize=1", "queueCapacity=0"), codes.Unavailable, "bulkhead full"},
		{resil.UseCircuitBreaker(), codes.Unavailable, "circuit open"},
	} {
		t.Run(c.message, func(t *testing.T) {
			p, reg := pipeline(t, c.policy)
			r := start(t, &rig{server: onServer(p), unary: numbered, stream: func(stream grpc.ServerStream, _ int32) error {
				err := stream.SendMsg(&pb.Empty{})
				<-stream.Context().Done()
				return err
			}})
			held, err := r.FullDuplexCall(t.Context()) // It takes the only permit or slot.
			if err == nil {
				_, err = held.Recv()
			}
			cb, cbErr := reg.CircuitBreaker("inner-name")
			if err = errors.Join(err, cbErr, cb.TransitionTo(resil.StateForcedOpen)); err != nil {
				t.Fatal(err)
			}

			wantStatus(t, r.call(t), c.code, c.message)
			_, err = r.drain(t.Context())
			wantStatus(t, err, c.code, c.message)
			r.wantCalls(t, 1)
			_, err = grpc_health_v1.NewHealthClient(r.conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
			wantCode(t, err, codes.OK)
		})
	}
}

func TestHandlerRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := pipeline(t, resil.UseRetry(), resil.UseHedge("delay=0"))
		slowly := func() error { time.Sleep(time.Second); return errDown }
		r := start(t, &rig{
			inMemory: true, server: onServer(p, allIdempotent),
			unary:  func(context.Context, int32) (*pb.SimpleResponse, error) { return nil, slowly() },
			stream: func(grpc.ServerStream, int32) error { return slowly() },
		})
		wantStatus(t, r.call(t), codes.Unavailable, "down")
		_, err := r.drain(t.Context())
		wantStatus(t, err, codes.Unavailable, "down")
		r.wantCalls(t, 2)
	})
}

func TestHandlersStatusesPassUnchanged(t *testing.T) {
	notFound := status.New(codes.NotFound, "gone")
	for sent, opens := range map[*status.Status]bool{notFound: false, withRetryInfo(t, time.Second): true} {
		p, reg := pipeline(t, resil.UseCircuitBreaker("consecutiveFailures=1"))
		returned := sent.Err()
		outer := grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			reply, err := next(ctx, req)
			if err != returned { //nolint:errorlint // It must not be wrapped.
				t.Errorf("an outer interceptor got a %T", err)
			}
			return reply, err
		})
		r := start(t, &rig{server: append([]grpc.ServerOption{outer}, onServer(p)...), unary: answering(returned)})
		if got := status.Convert(r.call(t)); !proto.Equal(got.Proto(), sent.Proto()) {
			t.Errorf("got %v, want %v", got.Proto(), sent.Proto())
		}
		if state := reg.Snapshots()[0].Breaker.State; (state == resil.StateOpen) != opens {
			t.Errorf("%v left the breaker %v", sent.Code(), state)
		}
	}
}

func TestHandlersOwnRefusalNamesNoInstance(t *testing.T) {
	downstream, _ := pipeline(t, resil.UseCircuitBreaker("initialState=FORCED_OPEN"))
	_, refusal := resil.Do(t.Context(), downstream, func(context.Context) (int, error) { return 0, nil })
	if !strings.Contains(refusal.Error(), "inner-name") {
		t.Fatalf("got %v", refusal)
	}
	p, _ := pipeline(t)
	for _, err := range []error{refusal, fmt.Errorf("loading: %w", refusal), resilgrpc.Classify(refusal)} {
		wantStatus(t, start(t, &rig{server: onServer(p), unary: answering(err)}).call(t), codes.Unavailable, "circuit open")
	}
}

func TestServerTimeout(t *testing.T) {
	for _, abandon := range []string{"abandon=false", "abandon=true"} {
		synctest.Test(t, func(t *testing.T) {
			p, _ := pipeline(t, resil.UseTimeout("timeoutDuration=2s", abandon))
			r := start(t, &rig{inMemory: true, server: onServer(p), unary: hanging})
			began := time.Now()
			if wantStatus(t, r.call(t), codes.DeadlineExceeded, "timed out"); time.Since(began) != 2*time.Second {
				t.Errorf("took %v", time.Since(began))
			}
		})
	}
}

func TestLateFailureOfAStreamKeepsItsStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := pipeline(t, resil.UseTimeout("timeoutDuration=1s"))
		r := start(t, &rig{inMemory: true, server: onServer(p), stream: func(grpc.ServerStream, int32) error {
			time.Sleep(time.Minute)
			return errDown
		}})
		_, err := r.drain(t.Context())
		wantStatus(t, err, codes.Unavailable, "down")
	})
}

func TestLimitByKey(t *testing.T) {
	p, _ := pipeline(t, resil.UseRateLimiter("limitForPeriod=1", "limitRefreshPeriod=1h", "key=tenant"))
	r := start(t, &rig{unary: numbered, server: onServer(p, resilgrpc.WithKey("tenant", func(ctx context.Context, _ string) string {
		return strings.Join(metadata.ValueFromIncomingContext(ctx, "tenant"), ",")
	}))})
	for _, c := range []struct {
		tenant string
		want   codes.Code
	}{{"a", codes.OK}, {"a", codes.ResourceExhausted}, {"b", codes.OK}} {
		_, err := r.UnaryCall(metadata.AppendToOutgoingContext(t.Context(), "tenant", c.tenant), &pb.SimpleRequest{})
		wantCode(t, err, c.want)
	}
}
