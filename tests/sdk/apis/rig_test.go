package apis

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-github/v93/github"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/tests/internal/treatment"
)

type want = treatment.Treatment

const (
	answer    = treatment.Answer
	invalid   = treatment.Invalid
	permanent = treatment.Permanent
	failure   = treatment.Failure
)

func must[T any](v T, err error) T { return treatment.Must(v, err) }

// A server counts its requests.
type server struct {
	*httptest.Server
	requests atomic.Int32
}

func serve(t *testing.T, h http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// replying starts a server with one reply.
func replying(t *testing.T, status int, body string, header ...string) *server {
	return serve(t, treatment.Reply(status, body, header...))
}

// everyOther has the first request fail, and every second one after it.
func everyOther(h http.HandlerFunc) http.HandlerFunc {
	var requests atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%2 == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		h(w, r)
	}
}

// countRetries returns the number of retries that reg has made from now on.
func countRetries(reg *resil.Registry) *atomic.Int32 {
	var retries atomic.Int32
	reg.Subscribe(func(context.Context, resil.Event) { retries.Add(1) }, resil.EventRetry)
	return &retries
}

// stopped returns a server that refuses connections.
func stopped(t *testing.T) *server {
	s := replying(t, http.StatusOK, "")
	s.Close()
	return s
}

// untrusted starts a server whose certificate no client trusts.
func untrusted(t *testing.T) *server {
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.EnableHTTP2 = true
	s.StartTLS()
	t.Cleanup(s.Close)
	return &server{Server: s}
}

// direct uses no proxy, whatever the environment says.
var direct = &http.Client{Transport: &http.Transport{}}

// newS3 loads no configuration, so nothing looks for credentials or a metadata service.
func newS3(s *server, attempts int) *s3.Client {
	return s3.New(s3.Options{
		Region: "eu-west-1", BaseEndpoint: &s.URL, UsePathStyle: true, HTTPClient: direct,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
		Retryer: retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(retry.NewStandard(), attempts), time.Millisecond),
	})
}

func newGitHub(s *server) *github.Client {
	url := s.URL + "/"
	return must(github.NewClient(github.WithHTTPClient(direct), github.WithURLs(&url, &url)))
}

func newChat(s *server, client *http.Client, retries int) *openai.ChatCompletionService {
	return new(openai.NewChatCompletionService(
		option.WithBaseURL(s.URL), option.WithAPIKey("dummy"), option.WithHTTPClient(client), option.WithMaxRetries(retries)))
}

var (
	object = &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key")}
	prompt = openai.ChatCompletionNewParams{Model: "model"}
)
