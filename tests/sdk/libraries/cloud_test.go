package libraries_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	azure "github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/api/googleapi"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/resilgen/resilgen/tests/internal/treatment"
)

func TestErrorsOfGoogleOverHTTP(t *testing.T) {
	reason := func(reason string) string {
		return fmt.Sprintf(`{"error": {"errors": [{"reason": "other"}, {"reason": %q}]}}`, reason)
	}
	detail := func(name, fields string) string {
		return fmt.Sprintf(`{"error": {"details": [{"@type": "type.googleapis.com/google.rpc.%s", %s}]}}`, name, fields)
	}
	get := func(url string) *googleapi.Error {
		resp, err := direct().Get(url)
		if err != nil {
			panic(err)
		}
		defer resp.Body.Close()
		return googleapi.CheckResponse(resp).(*googleapi.Error) //nolint:errorlint // It is not wrapped.
	}
	replies := map[string]reply{
		"not found":       {404, reason("notFound"), "", want{Class: answer, Cause: "status 404"}},
		"not modified":    {304, "", "", want{Class: answer, Cause: "status 304"}},
		"forbidden":       {403, reason("insufficientPermissions"), "", want{Class: answer, Cause: "status 403"}},
		"rate limit":      {403, reason("userRateLimitExceeded"), "", want{Class: failure, Cause: "status 403"}},
		"quota":           {403, reason("quotaExceeded"), "", want{Class: failure, Cause: "status 403"}},
		"backend's fault": {400, reason("backendError"), "", want{Class: failure, Cause: "status 400"}},
		"request timeout": {408, "", "", want{Class: failure, Cause: "status 408"}},
		"unavailable":     {503, "<html>", "2", want{Class: failure, Cause: "status 503", Wait: 2 * time.Second}},
	}
	t.Run("googleapi alone", func(t *testing.T) { expectReplies(t, func(url string) error { return get(url) }, replies) })

	// Only gax reads the details.
	replies["limit in the details"] = reply{403, detail("ErrorInfo", `"reason": "RATE_LIMIT_EXCEEDED"`), "", want{Class: failure, Cause: "status 403"}}
	replies["wait in the details"] = reply{429, detail("RetryInfo", `"retryDelay": "60s"`), "", want{Class: failure, Cause: "status 429", Wait: time.Minute}}
	t.Run("gax inside, as in google.golang.org/api", func(t *testing.T) {
		expectReplies(t, func(url string) error {
			err := get(url)
			details, _ := apierror.ParseError(err, false)
			err.Wrap(details)
			return err
		}, replies)
	})
	t.Run("gax outside, as in cloud.google.com/go", func(t *testing.T) {
		expectReplies(t, func(url string) error {
			err, _ := apierror.FromError(get(url))
			return err
		}, replies)
	})
}

func TestErrorsOfGoogleOverGRPC(t *testing.T) {
	limited := must(status.New(codes.PermissionDenied, "no").WithDetails(&errdetails.ErrorInfo{Reason: "RATE_LIMIT_EXCEEDED"}))
	later := must(status.New(codes.ResourceExhausted, "no").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Minute)}))
	for s, want := range map[*status.Status]want{
		status.New(codes.NotFound, "no"):    {Class: answer, Cause: "grpc NotFound"},
		status.New(codes.Unavailable, "no"): {Class: failure, Cause: "grpc Unavailable"},
		limited:                             {Class: failure, Cause: "grpc PermissionDenied"},
		later:                               {Class: failure, Cause: "grpc ResourceExhausted", Wait: time.Minute},
	} {
		err, _ := apierror.FromError(s.Err())
		treatment.Expect(t, s.Code().String(), err, want)
	}
}

func TestErrorsOfAzure(t *testing.T) {
	expectReplies(t, func(url string) error {
		pipeline := azure.NewPipeline("test", "v1.0.0", azure.PipelineOptions{}, &policy.ClientOptions{Transport: direct(), Retry: policy.RetryOptions{MaxRetries: -1}})
		resp, err := pipeline.Do(must(azure.NewRequest(t.Context(), http.MethodGet, url)))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return azure.NewResponseError(resp)
	}, map[string]reply{
		"not found": {404, `{"error": {"code": "BlobNotFound"}}`, "", want{Class: answer, Cause: "status 404"}},
		"throttled": {429, "", "3", want{Class: failure, Cause: "status 429", Wait: 3 * time.Second}},
		"busy":      {503, `{"error": {"code": "ServerBusy"}}`, "", want{Class: failure, Cause: "status 503"}},
	})
}
