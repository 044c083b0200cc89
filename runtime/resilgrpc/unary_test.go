package resilgrpc_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"reflect"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilgrpc"
)

const unaryMethod = pb.TestService_UnaryCall_FullMethodName

// numbered answers with the call's number in the reply, the header and the trailer.
func numbered(ctx context.Context, call int32) (*pb.SimpleResponse, error) {
	md := metadata.Pairs("call", strconv.Itoa(int(call)))
	return &pb.SimpleResponse{Username: md["call"][0]}, errors.Join(grpc.SendHeader(ctx, md), grpc.SetTrailer(ctx, md))
}

func TestCallOptionsSeeOneCall(t *testing.T) {
	p, _ := pipeline(t, resil.UseRetry("waitDuration=0"))
	r := start(t, &rig{client: onClient(p, allIdempotent), unary: func(ctx context.Context, call int32) (*pb.SimpleResponse, error) {
		reply, err := numbered(ctx, call)
		if call != 3 {
			err = errDown
		}
		return reply, err
	}})
	for _, want := range []struct {
		call string
		code codes.Code
	}{{"3", codes.OK}, {"6", codes.Unavailable}} {
		var header, trailer metadata.MD
		var from peer.Peer
		var finished []error
		err := r.call(t, grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from), grpc.OnFinish(func(err error) { finished = append(finished, err) }))
		wantCode(t, err, want.code)
		if header["call"][0] != want.call || trailer["call"][0] != want.call || from.Addr == nil || len(finished) != 1 || !errors.Is(finished[0], err) {
			t.Errorf("call %s: header %v, trailer %v, peer %v, finished with %v", want.call, header, trailer, from, finished)
		}
	}
}

var declareLevels = sync.OnceValue(func() error {
	var file descriptorpb.FileDescriptorProto
	const types = `input_type: ".grpc.testing.Empty" output_type: ".grpc.testing.Empty"`
	if err := prototext.Unmarshal([]byte(`name: "levels.proto" package: "levels" dependency: "grpc/testing/empty.proto" service { name: "S"
		method { name: "Read" `+types+` options { idempotency_level: NO_SIDE_EFFECTS } }
		method { name: "Put" `+types+` options { idempotency_level: IDEMPOTENT } }
		method { name: "Pay" `+types+` } }`), &file); err != nil {
		return err
	}
	declared, err := protodesc.NewFile(&file, protoregistry.GlobalFiles)
	if err != nil {
		return err
	}
	return protoregistry.GlobalFiles.RegisterFile(declared)
})

func TestOnlyIdempotentMethodsAreRepeated(t *testing.T) {
	if err := declareLevels(); err != nil {
		t.Fatal(err)
	}
	listed := resilgrpc.WithIdempotent(func(method string) bool { return method == "/levels.S/Listed" })
	for _, policy := range []resil.Policy{resil.UseRetry("maxAttempts=2"), resil.UseHedge()} {
		for method, want := range map[string]int32{"Read": 2, "Put": 2, "Listed": 2, "Pay": 1, "Undeclared": 1} {
			synctest.Test(t, func(t *testing.T) {
				p, _ := pipeline(t, policy)
				r := &rig{inMemory: true, client: onClient(p, listed)}
				r.server = append(r.server, grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
					r.calls.Add(1)
					time.Sleep(time.Second)
					return errDown
				}))
				wantCode(t, start(t, r).conn.Invoke(t.Context(), "/levels.S/"+method, &pb.Empty{}, &pb.Empty{}), codes.Unavailable)
				if got := r.calls.Load(); got != want {
					t.Errorf("%s ran %d times, want %d", method, got, want)
				}
			})
		}
	}
}

// failFirstDial makes the first connection go nowhere.
func failFirstDial() grpc.DialOption {
	var dialled atomic.Bool
	return grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		if !dialled.Swap(true) {
			return nil, errors.New("not up yet")
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})
}

// untilConnected retries until a connection that has failed is made again.
func untilConnected(t *testing.T, r *rig) (retries *atomic.Int32) {
	p, reg := pipeline(t, resil.UseRetry("maxAttempts=10000", "waitDuration=2ms"))
	retries = new(atomic.Int32)
	reg.Subscribe(func(context.Context, resil.Event) { retries.Add(1); r.conn.ResetConnectBackoff() }, resil.EventRetry)
	r.client = append(onClient(p), failFirstDial())
	start(t, r)
	return retries
}

func TestACallThatWasNeverSentIsRetried(t *testing.T) {
	r := &rig{unary: answering(errDown)}
	retries := untilConnected(t, r)
	if err := r.call(t); !errors.Is(err, errDown) || retries.Load() == 0 {
		t.Errorf("got %v after %d retries", err, retries.Load())
	}
	r.wantCalls(t, 1)
}

func TestACallThatTimedOutWhileConnectingIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, reg := pipeline(t, resil.UseRetry("maxAttempts=3"), resil.UseTimeout("timeoutDuration=1s"))
		conn, err := grpc.NewClient("passthrough:///nowhere", append(onClient(p), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { <-ctx.Done(); return nil, ctx.Err() }))...)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		wantCode(t, conn.Invoke(t.Context(), unaryMethod, &pb.Empty{}, &pb.Empty{}), codes.DeadlineExceeded)
		if got := reg.Snapshots()[0].Totals.ExtraAttempts; got != 2 {
			t.Errorf("got %d retries, want 2", got)
		}
	})
}

func TestACallThatTimedOutOnTheServerIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := pipeline(t, resil.UseRetry(), resil.UseTimeout("timeoutDuration=1s"))
		r := start(t, &rig{inMemory: true, client: onClient(p), unary: hanging})
		wantCode(t, r.call(t), codes.DeadlineExceeded)
		r.wantCalls(t, 1)
	})
}

func TestASentCallIsNotRepeatedBehindAnotherInterceptor(t *testing.T) {
	for name, inner := range map[string]func(*testing.T) grpc.UnaryClientInterceptor{
		"that abandons it": func(t *testing.T) grpc.UnaryClientInterceptor {
			p, _ := pipeline(t, resil.UseTimeout("timeoutDuration=1s", "abandon=true"))
			return resilgrpc.UnaryClientInterceptor(p)
		},
		"that drops the call's options": func(*testing.T) grpc.UnaryClientInterceptor {
			return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, _ ...grpc.CallOption) error {
				ctx, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				return invoker(ctx, method, req, reply, cc)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// slow makes sure that the caller has left before the attempt ends.
				slow := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, options ...grpc.CallOption) error {
					defer time.Sleep(time.Millisecond)
					return invoker(ctx, method, req, reply, cc, options...)
				}
				p, _ := pipeline(t, resil.UseRetry())
				r := start(t, &rig{inMemory: true, unary: hanging, client: append(onClient(p), grpc.WithChainUnaryInterceptor(inner(t), slow))})
				wantCode(t, r.call(t), codes.DeadlineExceeded)
				r.wantCalls(t, 1)
			})
		})
	}
}

func TestReplyIsWrittenWholeOrNotAtAll(t *testing.T) {
	want := &pb.SimpleResponse{Username: "new", Payload: &pb.Payload{Body: []byte("body")}}
	want.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 7))
	p, _ := pipeline(t, resil.UseRetry("maxAttempts=2", "waitDuration=0"))
	r := start(t, &rig{client: onClient(p, allIdempotent), stream: func(stream grpc.ServerStream, call int32) error {
		if call < 4 { // A message and then an error: plain gRPC leaves the message in the reply.
			return errors.Join(stream.SendMsg(&pb.SimpleResponse{Hostname: "failed attempt"}), errDown)
		}
		return stream.SendMsg(want)
	}})
	invoke := func(reply any) error {
		return r.conn.Invoke(t.Context(), pb.TestService_FullDuplexCall_FullMethodName, &pb.Empty{}, reply)
	}
	reply := &pb.SimpleResponse{OauthScope: "old"}
	if err := invoke(reply); err == nil || !proto.Equal(reply, &pb.SimpleResponse{OauthScope: "old"}) {
		t.Errorf("after %v the reply is %v", err, reply)
	}
	for _, reply := range []proto.Message{reply, dynamicpb.NewMessage(want.ProtoReflect().Descriptor())} {
		if err := invoke(reply); err != nil || !proto.Equal(reply, want) {
			t.Errorf("got %v, %v; want %v", reply, err, want)
		}
	}
}

type jsonCodec struct{}

func (jsonCodec) Name() string                       { return "json" }
func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func TestRepliesOfAnotherCodec(t *testing.T) {
	p, _ := pipeline(t, resil.UseRetry("waitDuration=0"))
	r := start(t, &rig{
		client: onClient(p, allIdempotent), server: []grpc.ServerOption{grpc.ForceServerCodec(jsonCodec{})},
		stream: func(stream grpc.ServerStream, call int32) error {
			if err := stream.SendMsg(map[int32]bool{call: true}); err != nil || call > 1 {
				return err
			}
			return errDown
		},
	})
	var reply map[int]bool
	err := r.conn.Invoke(t.Context(), pb.TestService_FullDuplexCall_FullMethodName, "request", &reply, grpc.ForceCodec(jsonCodec{}))
	if err != nil || !reflect.DeepEqual(reply, map[int]bool{2: true}) {
		t.Errorf("got %v, %v", reply, err)
	}
}

// The race detector is most of this test.
func TestHedgedAttemptsShareNothingWithTheCaller(t *testing.T) {
	p, reg := pipeline(t, resil.UseHedge("delay=0", "maxAttempts=3", "budget=1000"))
	r := start(t, &rig{client: onClient(p, allIdempotent), unary: func(ctx context.Context, call int32) (*pb.SimpleResponse, error) {
		if call == 1 { // Any other may be answered before its hedge starts.
			<-ctx.Done()
		}
		return numbered(ctx, call)
	}})
	req := &pb.SimpleRequest{}
	for i := range int32(100) {
		req.ResponseSize = i
		var header, trailer metadata.MD
		reply, err := r.UnaryCall(t.Context(), req, grpc.Header(&header), grpc.Trailer(&trailer))
		if err != nil || header["call"][0] != reply.GetUsername() || trailer["call"][0] != reply.GetUsername() {
			t.Fatalf("got %v, %v with header %v and trailer %v", reply, err, header, trailer)
		}
	}
	if reg.Snapshots()[0].Totals.ExtraAttempts == 0 {
		t.Error("no call was hedged")
	}
}

func TestHedgeOvertakesAHungAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := pipeline(t, resil.UseHedge("delay=1s"))
		r := start(t, &rig{inMemory: true, client: onClient(p, allIdempotent), unary: func(ctx context.Context, call int32) (*pb.SimpleResponse, error) {
			if call == 1 {
				return hanging(ctx, call)
			}
			return numbered(ctx, call)
		}})
		began := time.Now()
		if reply, err := r.UnaryCall(t.Context(), &pb.SimpleRequest{}); reply.GetUsername() != "2" || time.Since(began) != time.Second {
			t.Errorf("got %v, %v after %v", reply, err, time.Since(began))
		}
	})
}

func TestTimeoutReachesTheServer(t *testing.T) {
	for _, abandon := range []string{"abandon=false", "abandon=true"} {
		synctest.Test(t, func(t *testing.T) {
			p, _ := pipeline(t, resil.UseTimeout("timeoutDuration=2s", abandon))
			r := start(t, &rig{inMemory: true, client: onClient(p), unary: func(ctx context.Context, call int32) (*pb.SimpleResponse, error) {
				if deadline, _ := ctx.Deadline(); time.Until(deadline) != 2*time.Second {
					t.Errorf("the server has %v", time.Until(deadline))
				}
				return hanging(ctx, call)
			}})
			err := r.call(t)
			if wantCode(t, err, codes.DeadlineExceeded); !errors.Is(err, resil.ErrTimeout) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestLastRealStatusOutlivesTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := pipeline(t, resil.UseRetry())
		r := start(t, &rig{inMemory: true, client: onClient(p, allIdempotent), unary: func(ctx context.Context, call int32) (*pb.SimpleResponse, error) {
			if call == 1 {
				return nil, errDown
			}
			<-t.Context().Done()
			return nil, ctx.Err()
		}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.UnaryCall(ctx, &pb.SimpleRequest{})
		if wantCode(t, err, codes.DeadlineExceeded); !errors.Is(err, errDown) {
			t.Errorf("got %v", err)
		}
	})
}

func TestBreakerCountsOnlyFailures(t *testing.T) {
	p, _ := pipeline(t, resil.UseCircuitBreaker("consecutiveFailures=2", "key=method"))
	r := start(t, &rig{client: onClient(p), unary: func(_ context.Context, call int32) (*pb.SimpleResponse, error) {
		if call <= 3 {
			return nil, status.Error(codes.NotFound, "gone")
		}
		return nil, status.Error(codes.Internal, "broken")
	}})
	for _, want := range []codes.Code{codes.NotFound, codes.NotFound, codes.NotFound, codes.Internal, codes.Internal} {
		wantCode(t, r.call(t), want)
	}
	err := r.call(t)
	if wantCode(t, err, codes.Unavailable); !errors.Is(err, resil.ErrCircuitOpen) {
		t.Errorf("got %v", err)
	}
	r.wantCalls(t, 5)
	_, err = r.EmptyCall(t.Context(), &pb.Empty{})
	wantCode(t, err, codes.Unimplemented) // Another method has a breaker of its own.
}

func TestResultPredicateSeesTheReply(t *testing.T) {
	p, _ := pipeline(t, resil.UseRetry("waitDuration=0").Set("resultPredicate",
		resil.WithResultFunc("first", func(reply *pb.SimpleResponse) bool { return reply.GetUsername() == "1" })))
	r := start(t, &rig{client: onClient(p, allIdempotent), unary: numbered})
	if reply, err := r.UnaryCall(t.Context(), &pb.SimpleRequest{}); reply.GetUsername() != "2" {
		t.Errorf("got %v, %v", reply, err)
	}
}

func TestFilteredMethodsPassBy(t *testing.T) {
	p, _ := pipeline(t, resil.UseCircuitBreaker("initialState=FORCED_OPEN"))
	only := resilgrpc.WithFilter(func(method string) bool { return method != unaryMethod })
	r := start(t, &rig{client: onClient(p, only), server: onServer(p, only), unary: numbered})
	wantCode(t, r.call(t), codes.OK)
	_, err := r.EmptyCall(t.Context(), &pb.Empty{})
	wantCode(t, err, codes.Unavailable)
}

func TestEndedContextHasAStatus(t *testing.T) {
	p, _ := pipeline(t, resil.UseRetry())
	r := start(t, &rig{client: onClient(p), unary: numbered})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.UnaryCall(ctx, &pb.SimpleRequest{})
	wantCode(t, err, codes.Canceled)
	_, err = r.FullDuplexCall(ctx)
	wantCode(t, err, codes.Canceled)
}
