package apis

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	kube "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/resilgen/resilgen/tests/internal/treatment"
)

const refused = "connection refused"

func TestErrorsOfNetHTTP(t *testing.T) {
	ok, secure := replying(t, 200, ""), untrusted(t)
	send := func(client *http.Client, url string, spoil func(*http.Request)) error {
		// After a write that it refuses, net/http closes the connection, and now and then reports that instead.
		err := net.ErrClosed
		for tries := 0; tries < 5 && errors.Is(err, net.ErrClosed); tries++ {
			req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("body")))
			spoil(req)
			var resp *http.Response
			if resp, err = client.Do(req); err == nil {
				_ = resp.Body.Close()
			}
		}
		return err
	}
	for name, spoil := range map[string]func(*http.Request){
		"header value": func(r *http.Request) { r.Header.Set("Authorization", "token\n") },
		"header name":  func(r *http.Request) { r.Header.Set("a b", "c") },
		"trailer":      func(r *http.Request) { r.Trailer = http.Header{"A": {"\n"}} },
		"method":       func(r *http.Request) { r.Method = "G T" },
		"scheme":       func(r *http.Request) { r.URL.Scheme = "ftp" },
		"no host":      func(r *http.Request) { r.URL.Host = "" },
		"no URL":       func(r *http.Request) { r.URL = nil },
		"RequestURI":   func(r *http.Request) { r.RequestURI = "/" },
		"query":        func(r *http.Request) { r.URL.RawQuery = "\x00" },
	} {
		treatment.Expect(t, name, send(direct, ok.URL, spoil), want{Class: invalid, Cause: "invalid request", NeverSent: true})
	}
	for name, spoil := range map[string]func(*http.Request){
		"Connection in HTTP/2": func(r *http.Request) { r.Header.Set("Connection", "other") },
		"Host in HTTP/2":       func(r *http.Request) { r.Host = "a b" },
	} {
		treatment.Expect(t, name, send(secure.Client(), secure.URL, spoil), want{Class: invalid, Cause: "invalid request", NeverSent: true})
	}
	treatment.Expect(t, "short body", send(direct, ok.URL, func(r *http.Request) { r.ContentLength = 9 }), want{Class: invalid, Cause: "invalid request"})

	asIs := func(*http.Request) {}
	dropping := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	treatment.Expect(t, "dropped", send(direct, dropping.URL, asIs), want{Class: failure, Cause: "EOF"})
	treatment.Expect(t, "refused", send(direct, stopped(t).URL, asIs), want{Class: failure, Cause: refused, NeverSent: true})
	treatment.Expect(t, "certificate", send(direct, secure.URL, asIs), want{Class: permanent, Cause: "bad certificate", NeverSent: true})
	treatment.Expect(t, "no TLS", send(direct, "https"+ok.URL[4:], asIs), want{Class: permanent, Cause: "the server does not speak TLS", NeverSent: true})

	strict := untrusted(t)
	strict.TLS.ClientAuth = tls.RequireAnyClientCert
	conn := must(tls.Dial("tcp", strict.Listener.Addr().String(), strict.Client().Transport.(*http.Transport).TLSClientConfig))
	defer conn.Close()
	treatment.Expect(t, "no client certificate", treatment.Err(conn.Read(make([]byte, 1))), want{Class: permanent, Cause: "bad certificate"})
}

func TestErrorsOfS3(t *testing.T) {
	coded := func(status int, code string, header ...string) *server {
		return replying(t, status, "<Error><Code>"+code+"</Code></Error>", header...)
	}
	for name, c := range map[string]struct {
		server   *server
		attempts int
		want     want
	}{
		"no such key":         {coded(404, "NoSuchKey"), 3, want{Class: answer, Cause: "status 404"}},
		"access denied":       {coded(403, "AccessDenied"), 3, want{Class: answer, Cause: "status 403"}},
		"not modified":        {replying(t, 304, ""), 3, want{Class: answer, Cause: "status 304"}},
		"not implemented":     {coded(501, "NotImplemented"), 3, want{Class: invalid, Cause: "status 501"}},
		"one attempt":         {coded(503, "SlowDown", "Retry-After", "2"), 1, want{Class: failure, Cause: "status 503", Wait: 2 * time.Second}},
		"gave up":             {coded(503, "SlowDown"), 3, want{Class: permanent, Cause: "status 503"}},
		"throttled":           {coded(400, "ThrottlingException"), 1, want{Class: failure, Cause: "status 400"}},
		"throttled, gave up":  {coded(400, "RequestLimitExceeded"), 2, want{Class: permanent, Cause: "status 400"}},
		"refused":             {stopped(t), 1, want{Class: failure, Cause: refused, NeverSent: true}},
		"refused, gave up":    {stopped(t), 2, want{Class: permanent, Cause: refused}},
		"unknown certificate": {untrusted(t), 1, want{Class: permanent, Cause: "bad certificate", NeverSent: true}},
	} {
		treatment.Expect(t, name, treatment.Err(newS3(c.server, c.attempts).GetObject(t.Context(), object)), c.want)
	}
	client := newS3(coded(400, "ProvisionedThroughputExceededException"), 1)
	treatment.Expect(t, "throttled, with no retryer", treatment.Err(client.GetObject(t.Context(), object, func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })),
		want{Class: failure, Cause: "status 400"})
	noToken := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, treatment.Err(os.ReadFile(filepath.Join(t.TempDir(), "token")))
	})
	treatment.Expect(t, "no token", treatment.Err(client.GetObject(t.Context(), object, func(o *s3.Options) { o.Credentials = noToken })),
		want{Class: failure, Cause: "no such file or directory"})
	treatment.Expect(t, "no bucket", treatment.Err(client.GetObject(t.Context(), &s3.GetObjectInput{})), want{Class: invalid, Cause: "invalid request", NeverSent: true})
}

func TestErrorsOfGitHub(t *testing.T) {
	now := time.Now()
	spent := []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", strconv.FormatInt(now.Unix()+600, 10), "Date", now.UTC().Format(http.TimeFormat)}
	const secondary = `{"documentation_url": "/rest#secondary-rate-limits"}`
	for name, c := range map[string]struct {
		server *server
		want   want
	}{
		"not found":       {replying(t, 404, "{}"), want{Class: answer, Cause: "status 404"}},
		"forbidden":       {replying(t, 403, "{}"), want{Class: answer, Cause: "status 403"}},
		"accepted":        {replying(t, 202, "{}"), want{Class: answer, Cause: "status 202"}},
		"bad gateway":     {replying(t, 502, ""), want{Class: failure, Cause: "status 502"}},
		"primary limit":   {replying(t, 403, "{}", spent...), want{Class: failure, Cause: "status 403", Wait: 10 * time.Minute}},
		"secondary limit": {replying(t, 403, secondary), want{Class: failure, Cause: "status 403"}},
		"asked to wait":   {replying(t, 403, secondary, "Retry-After", "30"), want{Class: failure, Cause: "status 403", Wait: 30 * time.Second}},
	} {
		repos := newGitHub(c.server).Repositories
		_, _, err := repos.Get(t.Context(), "owner", "repo")
		treatment.Expect(t, name, err, c.want)
		if c.want.Wait == 0 {
			continue
		}
		_, _, err = repos.Get(t.Context(), "owner", "repo") // The client remembers the limit, and refuses by itself.
		if got := treatment.Of(t, err); got.Class != failure || got.Wait == 0 || c.server.requests.Load() != 1 {
			t.Errorf("%s, again: %+v after %d requests", name, got, c.server.requests.Load())
		}
	}
}

func TestErrorsOfOpenAI(t *testing.T) {
	const body = `{"error": {"message": "no"}}`
	for name, c := range map[string]struct {
		server  *server
		retries int
		want    want
	}{
		"bad request":   {replying(t, 400, body), 2, want{Class: answer, Cause: "status 400"}},
		"rate limit":    {replying(t, 429, body, "Retry-After", "20"), 0, want{Class: failure, Cause: "status 429", Wait: 20 * time.Second}},
		"short wait":    {replying(t, 429, body, "Retry-After-Ms", "250"), 0, want{Class: failure, Cause: "status 429", Wait: 250 * time.Millisecond}},
		"gave up":       {replying(t, 503, body, "Retry-After-Ms", "1"), 2, want{Class: permanent, Cause: "status 503"}},
		"still at odds": {replying(t, 409, body, "Retry-After-Ms", "1"), 2, want{Class: answer, Cause: "status 409"}},
	} {
		treatment.Expect(t, name, treatment.Err(newChat(c.server, direct, c.retries).New(t.Context(), prompt)), c.want)
	}
}

func TestErrorsOfKubernetes(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	treatment.Expect(t, "not found", kube.NewNotFound(pods, "a"), want{Class: answer, Cause: "status 404"})
	treatment.Expect(t, "conflict", kube.NewConflict(pods, "a", errors.New("stale")), want{Class: answer, Cause: "status 409"})
	treatment.Expect(t, "too many requests", kube.NewTooManyRequests("later", 4), want{Class: failure, Cause: "status 429", Wait: 4 * time.Second})
	treatment.Expect(t, "unavailable", kube.NewServiceUnavailable("later"), want{Class: failure, Cause: "status 503"})
}
