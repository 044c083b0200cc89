package resilgrpc_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilgrpc"
)

// A rig is a real server and a client of it. Its handlers are told which call they serve, from 1.
type rig struct {
	unary  func(ctx context.Context, call int32) (*pb.SimpleResponse, error)
	stream func(stream grpc.ServerStream, call int32) error
	server []grpc.ServerOption
	client []grpc.DialOption
	// inMemory replaces loopback TCP, which would keep a synctest clock from moving.
	inMemory bool

	calls atomic.Int32
	conn  *grpc.ClientConn
	pb.TestServiceClient
}

type service struct {
	pb.UnimplementedTestServiceServer
	rig *rig
}

func (s service) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return s.rig.unary(ctx, s.rig.calls.Add(1))
}

func (s service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	return s.rig.stream(stream, s.rig.calls.Add(1))
}

func start(t testing.TB, r *rig) *rig {
	t.Helper()
	options := append(r.client, grpc.WithTransportCredentials(insecure.NewCredentials())) //nolint:gocritic // r.client is not used again.
	var listener net.Listener
	var err error
	if r.inMemory {
		pipe := bufconn.Listen(1 << 16)
		listener = pipe
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }))
	} else if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(append(r.server, grpc.WaitForHandlers(true))...)
	pb.RegisterTestServiceServer(server, service{rig: r})
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	if r.conn, err = grpc.NewClient("passthrough:///"+listener.Addr().String(), options...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.conn.Close() })
	r.TestServiceClient = pb.NewTestServiceClient(r.conn)
	return r
}

func (r *rig) call(t testing.TB, options ...grpc.CallOption) error {
	_, err := r.UnaryCall(t.Context(), &pb.SimpleRequest{}, options...)
	return err
}

func (r *rig) wantCalls(t *testing.T, want int32) {
	t.Helper()
	if got := r.calls.Load(); got != want {
		t.Errorf("the server saw %d calls, want %d", got, want)
	}
}

func pipeline(t testing.TB, policies ...resil.Policy) (*resil.Pipeline, *resil.Registry) {
	t.Helper()
	reg, err := resil.NewRegistry()
	if err != nil {
		t.Fatal(err)
	}
	p, err := reg.Pipeline("inner-name", policies...)
	if err != nil {
		t.Fatal(err)
	}
	return p, reg
}

var allIdempotent = resilgrpc.WithIdempotent(func(string) bool { return true })

func onClient(p *resil.Pipeline, options ...resilgrpc.Option) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(resilgrpc.UnaryClientInterceptor(p, options...)),
		grpc.WithChainStreamInterceptor(resilgrpc.StreamClientInterceptor(p, options...)),
	}
}

func onServer(p *resil.Pipeline, options ...resilgrpc.Option) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(resilgrpc.UnaryServerInterceptor(p, options...)),
		grpc.ChainStreamInterceptor(resilgrpc.StreamServerInterceptor(p, options...)),
	}
}

func answering(err error) func(context.Context, int32) (*pb.SimpleResponse, error) {
	return func(context.Context, int32) (*pb.SimpleResponse, error) {
		return &pb.SimpleResponse{Username: "answer"}, err
	}
}

func hanging(ctx context.Context, _ int32) (*pb.SimpleResponse, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

var errDown = status.Error(codes.Unavailable, "down")

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if got := status.Code(err); got != want {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}
