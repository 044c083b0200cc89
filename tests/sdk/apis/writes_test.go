package apis

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/openai/openai-go/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilgrpc"
	"github.com/resilgen/resilgen/tests/internal/treatment"
)

func TestAnSDKsWriteIsRepeatedOnlyIfNoRequestWentOut(t *testing.T) {
	for name, write := range map[string]func(context.Context, *server) error{
		"AWS": func(ctx context.Context, s *server) error {
			return treatment.Err(newS3(s, 1).DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: object.Bucket, Key: object.Key}))
		},
		"GitHub": func(ctx context.Context, s *server) error {
			return treatment.Err(newGitHub(s).Repositories.PingHook(ctx, "owner", "repo", 1))
		},
		"OpenAI": func(ctx context.Context, s *server) error {
			return treatment.Err(newChat(s, direct, 0).New(ctx, prompt))
		},
	} {
		up, down := replying(t, 200, "{}", "Content-Type", "application/json"), stopped(t)
		for want, servers := range map[int][]*server{3: {down}, 1: {up, down}} {
			p := must(registry().Pipeline("write", resil.UseRetry("onlyIf=neverSent", "waitDuration=0"), resil.UseTimeout("timeoutDuration=1m")))
			attempts := 0
			_, err := resil.Do(t.Context(), p, func(ctx context.Context) (_ int, err error) {
				attempts++
				for _, s := range servers {
					err = write(ctx, s)
				}
				return 0, err
			})
			if attempts != want || err == nil || resil.NeverSent(err) != (want > 1) {
				t.Errorf("%s with %d requests: %d attempts and %v, of which NeverSent says %v", name, len(servers), attempts, err, resil.NeverSent(err))
			}
		}
	}
}

func TestProtectRepeatsAKnownClientsWriteThatCouldNotConnect(t *testing.T) {
	down, reg := stopped(t), registry()
	retries := countRetries(reg)
	conn := must(grpc.NewClient(down.Listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(resilgrpc.ClassifyUnary)))
	defer conn.Close()
	// Each has a scope of its own, or their failures would open the breaker.
	office := func(scope string) *ResilientOffice {
		return must(NewResilientOffice(&Office{newS3(down, 1), newGitHub(down), newChat(down, direct, 0), conn}, reg.Scope(scope)))
	}
	hooks := must(NewResilientHooks(newGitHub(down).Repositories, reg))
	for name, write := range map[string]func(context.Context) error{
		"AWS": office("a").Shred, "GitHub": office("b").Nudge, "OpenAI": office("c").Greet,
		"gRPC":         func(ctx context.Context) error { return office("d").Ring(ctx) },
		"an interface": func(ctx context.Context) error { return treatment.Err(hooks.PingHook(ctx, "owner", "repo", 1)) },
	} {
		retries.Store(0)
		if err := write(t.Context()); retries.Load() != 2 || !resil.NeverSent(err) {
			t.Errorf("%s: %d retries, and %v", name, retries.Load(), err)
		}
	}
}

func TestProtectRepeatsAnUploadOnlyIfItCanRewindTheFile(t *testing.T) {
	reg := registry()
	retries := countRetries(reg)
	impl := &Outbox{files: openai.NewFileService(newChat(stopped(t), direct, 0).Options...)}
	impl.lines.WriteString("a line")
	outbox := must(NewResilientOutbox(impl, reg))
	if err := outbox.SendLines(t.Context()); err == nil || retries.Load() != 0 || impl.lines.Len() != 0 {
		t.Errorf("the receiver's: %d retries, %d bytes left, and %v", retries.Load(), impl.lines.Len(), err)
	}
	file := openai.FileNewParams{File: strings.NewReader("a line"), Purpose: openai.FilePurposeBatch}
	if err := outbox.SendFile(t.Context(), file); retries.Load() != 2 || !resil.NeverSent(err) {
		t.Errorf("the caller's: %d retries, and %v", retries.Load(), err)
	}
}

func TestProtectDoesNotRepeatAPostOfAKeptAny(t *testing.T) {
	for name, c := range map[string]struct {
		post    func(*ResilientRelay, context.Context) error
		retries int
	}{
		"a field": {(*ResilientRelay).PostKept, 0}, "a context": {(*ResilientRelay).PostCarried, 0}, "an atomic": {(*ResilientRelay).PostLatest, 0},
		"a map": {(*ResilientRelay).PostIndexed, 0}, "a switch": {(*ResilientRelay).PostUnlessText, 0}, "a string": {(*ResilientRelay).PostText, 2},
	} {
		reg, body := registry(), strings.NewReader("a line")
		retries := countRetries(reg)
		impl := &Relay{client: openai.NewClient(newChat(stopped(t), direct, 0).Options...), kept: body}
		impl.index.Store(bodyKey{}, body)
		impl.latest.Store(body)
		err := c.post(must(NewResilientRelay(impl, reg)), context.WithValue(t.Context(), bodyKey{}, body))
		if err == nil || int(retries.Load()) != c.retries {
			t.Errorf("from %s: %d retries, want %d, and %v", name, retries.Load(), c.retries, err)
		}
	}
}

// The last of gRPC's own attempts finds no connection, but the first has reached the server.
func TestProtectDoesNotRepeatWhatGRPCSentBeforeItsOwnRetry(t *testing.T) {
	var s *grpc.Server
	s = grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
		go s.GracefulStop()
		return status.Error(codes.Unavailable, "stopping")
	}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = s.Serve(listener) }()
	defer s.Stop()
	const config = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2, "initialBackoff": "0.1s", "maxBackoff": "0.1s",
		"backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithDefaultServiceConfig(config),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(resilgrpc.ClassifyUnary)))
	defer conn.Close()
	reg := registry()
	retries := countRetries(reg)
	if err := must(NewResilientOffice(&Office{conn: conn}, reg)).Ring(t.Context()); err == nil || retries.Load() != 0 || resil.NeverSent(err) {
		t.Errorf("%d retries, and %v", retries.Load(), err)
	}
}
