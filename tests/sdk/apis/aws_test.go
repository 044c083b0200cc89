package apis

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/tests/internal/treatment"
)

// guardedS3 loads no configuration. The endpoint is an IP address, so buckets go in the path.
func guardedS3(s *server, reg *resil.Registry) *ResilientS3 {
	return must(newGuardedS3(aws.Config{Region: "eu-west-1", BaseEndpoint: &s.URL, HTTPClient: direct, Credentials: newS3(s, 1).Options().Credentials}, reg))
}

func TestAWSRecipe(t *testing.T) {
	ctx := t.Context()
	t.Run("only the wrapper retries, and only what it may", func(t *testing.T) {
		s, reg := replying(t, 503, "<Error><Code>SlowDown</Code></Error>"), registry()
		client, retries := guardedS3(s, reg), countRetries(reg)
		if _, err := client.GetObject(ctx, object); s.requests.Load() != 3 || retries.Load() != 2 {
			t.Errorf("a read: %d requests, %d retries, and then %v", s.requests.Load(), retries.Load(), err)
		}
		s.requests.Store(0)
		if _, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: object.Bucket, Key: object.Key}); s.requests.Load() != 1 {
			t.Errorf("a write: %d requests, and then %v", s.requests.Load(), err)
		}
	})

	t.Run("missing keys leave the breaker closed, and an outage opens it", func(t *testing.T) {
		missing, reg := replying(t, 404, "<Error><Code>NoSuchKey</Code></Error>"), registry(resil.UseRetry("name=s3", "waitDuration=0"))
		client := guardedS3(missing, reg)
		for range 100 {
			if _, err := client.GetObject(ctx, object); !errors.As(err, new(*types.NoSuchKey)) {
				t.Fatal(err)
			}
		}
		if got := missing.requests.Load(); got != 100 {
			t.Errorf("100 calls made %d requests", got)
		}
		client = guardedS3(replying(t, 500, ""), reg)
		for range 200 {
			if errors.Is(treatment.Err(client.GetObject(ctx, object)), resil.ErrCircuitOpen) {
				return
			}
		}
		t.Error("the breaker stayed closed")
	})

	t.Run("an upload is sent whole again, and has a timeout of its own", func(t *testing.T) {
		stored := make(chan string, 1)
		s := serve(t, everyOther(func(_ http.ResponseWriter, r *http.Request) { stored <- string(must(io.ReadAll(r.Body))) }))
		client := guardedS3(s, registry(resil.UseTimeout("name=s3", "timeoutDuration=1ns")))
		must(client.PutObject(ctx, &s3.PutObjectInput{Bucket: object.Bucket, Key: object.Key, Body: strings.NewReader("invoice")}))
		if got := <-stored; got != "invoice" {
			t.Errorf("stored %q", got)
		}
	})

	t.Run("a file whose upload breaks off half way is sent whole again", func(t *testing.T) {
		content, path := bytes.Repeat([]byte("0123456789abcdef"), 1<<20), filepath.Join(t.TempDir(), "content")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		var begun atomic.Bool
		stored := make(chan []byte, 1)
		s := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if !begun.Swap(true) {
				must(io.CopyN(io.Discard, r.Body, 1<<20))
				panic(http.ErrAbortHandler)
			}
			stored <- must(io.ReadAll(r.Body))
		}))
		file := must(os.Open(path))
		defer file.Close()
		must(guardedS3(s, registry()).PutObject(ctx, &s3.PutObjectInput{Bucket: object.Bucket, Key: object.Key, Body: file}))
		if got, offset := <-stored, must(file.Seek(0, io.SeekCurrent)); !bytes.Equal(got, content) || offset != int64(len(content)) {
			t.Errorf("stored %d of %d bytes, and left the file at %d", len(got), len(content), offset)
		}
	})

	t.Run("paginators and waiters take the wrapper", func(t *testing.T) {
		client := guardedS3(serve(t, everyOther(func(w http.ResponseWriter, r *http.Request) {
			const page = "<ListBucketResult><Contents><Key>%s</Key></Contents>%s</ListBucketResult>"
			if r.FormValue("continuation-token") == "" {
				fmt.Fprintf(w, page, "first", "<IsTruncated>true</IsTruncated><NextContinuationToken>more</NextContinuationToken>")
			} else {
				fmt.Fprintf(w, page, "second", "")
			}
		})), registry())
		var keys []string
		pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: object.Bucket})
		for pages.HasMorePages() {
			keys = append(keys, *must(pages.NextPage(ctx)).Contents[0].Key)
		}
		err := s3.NewObjectExistsWaiter(client).Wait(ctx, &s3.HeadObjectInput{Bucket: object.Bucket, Key: object.Key}, time.Minute)
		if !slices.Equal(keys, []string{"first", "second"}) || err != nil {
			t.Errorf("got %q, %v", keys, err)
		}
	})
}

// An event stream is in a private field of its output, so nothing in the type says that it is a stream.
func TestAnAWSEventStreamOutlivesTheTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	// The SDK closes a request's body when the reply comes. If net/http is still at it, the connection breaks.
	sent := make(chan struct{})
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { close(sent) }})
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-sent
		_ = http.NewResponseController(w).Flush()
		time.Sleep(timeout + 100*time.Millisecond)
		_ = eventstream.NewEncoder().Encode(w, eventstream.Message{Payload: []byte("late"), Headers: eventstream.Headers{
			{Name: ":message-type", Value: eventstream.StringValue("event")}, {Name: ":event-type", Value: eventstream.StringValue("Records")},
		}})
	}))
	client := guardedS3(s, registry(resil.UseTimeout("name=s3", "timeoutDuration="+timeout.String())))
	stream := must(client.SelectObjectContent(ctx, &s3.SelectObjectContentInput{
		Bucket: object.Bucket, Key: object.Key, Expression: new("select"), ExpressionType: types.ExpressionTypeSql,
		InputSerialization: &types.InputSerialization{}, OutputSerialization: &types.OutputSerialization{},
	})).GetStream()
	defer stream.Close()
	event := <-stream.Events()
	if records, ok := event.(*types.SelectObjectContentEventStreamMemberRecords); !ok || string(records.Value.Payload) != "late" {
		t.Errorf("got %v, %v", event, stream.Err())
	}
}
