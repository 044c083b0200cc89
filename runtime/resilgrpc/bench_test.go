package resilgrpc_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilgrpc"
)

func fivePolicies(b *testing.B) *resil.Pipeline {
	p, _ := pipeline(b, resil.UseRetry(), resil.UseCircuitBreaker(), resil.UseRateLimiter("limitForPeriod=1000000000"),
		resil.UseTimeout("timeoutDuration=1m"), resil.UseBulkhead())
	return p
}

func loop(b *testing.B, call func() error) {
	b.ReportAllocs()
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkInterceptor measures an interceptor alone, around a call that does nothing.
func BenchmarkInterceptor(b *testing.B) {
	ctx, req, body := context.Background(), &pb.SimpleRequest{}, &pb.Payload{Body: make([]byte, 1<<20)}
	b.Run("UnaryClient", func(b *testing.B) {
		intercept, reply := resilgrpc.UnaryClientInterceptor(fivePolicies(b)), &pb.SimpleResponse{}
		invoke := func(_ context.Context, _ string, _, reply any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
			reply.(*pb.SimpleResponse).Username, reply.(*pb.SimpleResponse).Payload = "name", body
			return nil
		}
		loop(b, func() error { return intercept(ctx, unaryMethod, req, reply, nil, invoke) })
	})
	b.Run("UnaryServer", func(b *testing.B) {
		intercept, info := resilgrpc.UnaryServerInterceptor(fivePolicies(b)), &grpc.UnaryServerInfo{FullMethod: unaryMethod}
		loop(b, func() error {
			_, err := intercept(ctx, req, info, func(context.Context, any) (any, error) { return body, nil })
			return err
		})
	})
}

// BenchmarkLoopback measures whole unary calls. The bare one has a deadline, as the others get from their timeout.
func BenchmarkLoopback(b *testing.B) {
	b.Run("Bare", func(b *testing.B) {
		r := start(b, &rig{unary: answering(nil)})
		loop(b, func() error {
			ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
			defer cancel()
			_, err := r.UnaryCall(ctx, &pb.SimpleRequest{})
			return err
		})
	})
	b.Run("BothInterceptors", func(b *testing.B) {
		r := start(b, &rig{unary: answering(nil), client: onClient(fivePolicies(b)), server: onServer(fivePolicies(b))})
		loop(b, func() error { return r.call(b) })
	})
}
