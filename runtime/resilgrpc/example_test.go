package resilgrpc_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilgrpc"
)

type emptyService struct {
	pb.UnimplementedTestServiceServer
}

func (emptyService) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) { return &pb.Empty{}, nil }

// The server limits its calls, and the client stops asking once it has been refused.
func Example() {
	// A configuration wins over the values below. This one makes three calls enough to show both.
	cfg, err := resil.NewConfig(
		resil.UseRateLimiter("name=inbound", "limitForPeriod=1", "limitRefreshPeriod=1h"),
		resil.UseCircuitBreaker("name=outbound", "consecutiveFailures=1"))
	if err != nil {
		log.Fatal(err)
	}
	reg, err := resil.NewRegistry(resil.WithConfig(cfg))
	if err != nil {
		log.Fatal(err)
	}
	inbound, err := reg.Pipeline("inbound",
		resil.UseRateLimiter("limitForPeriod=500", "limitRefreshPeriod=1s", "timeoutDuration=0"),
		resil.UseBulkhead("maxConcurrentCalls=100"))
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(resilgrpc.UnaryServerInterceptor(inbound)),
		grpc.ChainStreamInterceptor(resilgrpc.StreamServerInterceptor(inbound)))
	pb.RegisterTestServiceServer(server, emptyService{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	outbound, err := reg.Pipeline("outbound",
		resil.UseRetry("maxAttempts=3"),
		resil.UseCircuitBreaker("key=method", "consecutiveFailures=5"),
		resil.UseTimeout("timeoutDuration=30s"))
	if err != nil {
		log.Print(err)
		return
	}
	conn, err := grpc.NewClient(listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(resilgrpc.UnaryClientInterceptor(outbound)),
		grpc.WithChainStreamInterceptor(resilgrpc.StreamClientInterceptor(outbound)))
	if err != nil {
		log.Print(err)
		return
	}
	defer conn.Close()

	for range 3 {
		_, err := pb.NewTestServiceClient(conn).EmptyCall(context.Background(), &pb.Empty{})
		fmt.Printf("%v %q\n", status.Code(err), status.Convert(err).Message())
	}
	// Output:
	// OK ""
	// ResourceExhausted "rate limited"
	// Unavailable "resil: circuit breaker \"outbound\": circuit open"
}
