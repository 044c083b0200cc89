package fault

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"testing"
	"time"
)

// These types have the fields and methods of errors whose modules are too large to depend on.
type (
	googleItem  struct{ Reason string }
	googleError struct {
		error
		Code   int
		Header http.Header
		Errors []googleItem
	}
	protoDuration struct{ length time.Duration }
	googleRetry   struct{ RetryDelay *protoDuration }
	googleDetails struct {
		ErrorInfo *googleItem
		RetryInfo *googleRetry
	}
	gaxError struct {
		error
		details googleDetails
	}
	codeAndStatus struct {
		error
		Code, Status int
	}
	codeMethod struct {
		error
		code int
	}
	slackLimit struct {
		error
		RetryAfter time.Duration
	}
	markedNotFound struct{ error }
)

func (d *protoDuration) AsDuration() time.Duration { return d.length }
func (e gaxError) Details() googleDetails          { return e.details }
func (e codeMethod) Code() int                     { return e.code }
func (e markedNotFound) Unwrap() error             { return e.error }
func (markedNotFound) NotFound()                   {}

func TestKnownTypes(t *testing.T) {
	const google, gax = "google.golang.org/api/googleapi.Error", "github.com/googleapis/gax-go/apierror.APIError"
	failure, answer, contention := Reading{}, Reading{Class: Answer}, Reading{Class: Contention}
	forbidden := func(reason string) error { return &googleError{Code: 403, Errors: []googleItem{{"other"}, {reason}}} }
	for i, c := range []struct {
		name        string
		err         error
		inner, want Reading
	}{
		{google, &googleError{Code: 404}, failure, answer},
		{google, &googleError{Code: 408}, answer, failure},
		{google, &googleError{Code: 503, Header: http.Header{"Retry-After": {"2"}}}, failure, Reading{Wait: 2 * time.Second}},
		{google, forbidden("insufficientPermissions"), answer, answer},
		{google, forbidden("rateLimitExceeded"), answer, failure},
		{google, forbidden("userRateLimitExceeded"), answer, failure},
		{google, forbidden("concurrentLimitExceeded"), answer, failure},
		{google, &googleError{Code: 400, Errors: []googleItem{{"backendError"}}}, answer, failure},
		{gax, gaxError{}, answer, answer},
		{gax, gaxError{details: googleDetails{ErrorInfo: &googleItem{"RATE_LIMIT_EXCEEDED"}}}, answer, failure},
		{gax, gaxError{details: googleDetails{RetryInfo: &googleRetry{&protoDuration{time.Minute}}}}, failure, Reading{Wait: time.Minute}},
		{"github.com/hashicorp/consul/api.StatusError", codeAndStatus{Code: 404}, failure, answer},
		{"github.com/twilio/twilio-go/client.TwilioRestError", &codeAndStatus{Code: 20404, Status: 404}, failure, answer},
		{"github.com/twilio/twilio-go/client.TwilioRestError", &codeAndStatus{Code: 20429, Status: 429}, failure, failure},
		{"go.etcd.io/etcd/api/v3rpc/rpctypes.EtcdError", codeMethod{code: 5}, failure, answer},
		{"go.etcd.io/etcd/api/v3rpc/rpctypes.EtcdError", codeMethod{code: unavailable}, failure, failure},
		{"modernc.org/sqlite.Error", &codeMethod{code: 2067}, failure, answer},
		{"modernc.org/sqlite.Error", &codeMethod{code: 13}, failure, failure},
		{"github.com/mattn/go-sqlite3.Error", codeAndStatus{Code: 5}, failure, contention},
		{"github.com/slack-go/slack.RateLimitedError", &slackLimit{RetryAfter: time.Second}, failure, Reading{Wait: time.Second}},
		{"github.com/slack-go/slack.SlackErrorResponse", errors.New("channel_not_found"), failure, answer},
		{"github.com/slack-go/slack.SlackErrorResponse", errors.New("internal_error"), failure, failure},
		{"example.com/shop/ent.NotFoundError", errors.New("ent: user not found"), failure, answer},
	} {
		if got := knownType(c.name, reflect.TypeOf(c.err))(c.err, finding{Reading: c.inner}).Reading; got != c.want {
			t.Errorf("%d, %s: read as %+v, want %+v", i, c.name, got, c.want)
		}
	}
}

func TestNotFoundWithoutAStatus(t *testing.T) {
	for _, err := range []error{
		markedNotFound{errors.New("gone")},
		errors.New("record not found"),
		errors.New("404 Not Found"),
		fmt.Errorf("%w: at kv/data/a", errors.New("secret not found")),
		fmt.Errorf("Error response from daemon: %w", errors.New("No such container: a")),
		fmt.Errorf("%w: %w", errors.New("storage: object doesn't exist"), Mark(errors.New("404"), Answer)),
	} {
		if got := Read(err).Class; got != Answer {
			t.Errorf("%v has class %d", err, got)
		}
	}
}

func TestWhatOnlySoundsLikeNotFoundIsAFailure(t *testing.T) {
	inTransport := func(text string) error {
		return &url.Error{Op: "Get", Err: fmt.Errorf("loading the token: %w", errors.New(text))}
	}
	for _, err := range []error{
		inTransport("secret not found"), inTransport("record not found"), inTransport("404 Not Found"), inTransport("sql: no rows in result set"),
		markedNotFound{&net.OpError{Op: "dial", Err: errors.New("connection refused")}},
		errors.New("Error response from daemon: No such device or address"),
	} {
		if got := Read(err).Class; got != Failure {
			t.Errorf("%v has class %d", err, got)
		}
	}
}
