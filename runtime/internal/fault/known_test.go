package fault

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"testing"
)

// These types have the fields and methods of errors whose libraries the tests module does not
// import. The real ones are in tests/sdk.
type (
	codeAndStatus struct {
		error
		Code, Status int
	}
	markedNotFound struct{ error }
)

func (e markedNotFound) Unwrap() error { return e.error }
func (markedNotFound) NotFound()       {}

func TestKnownTypes(t *testing.T) {
	for _, c := range []struct {
		name string
		err  error
		want Class
	}{
		{"google.golang.org/genai.APIError", codeAndStatus{Code: 400}, Answer},
		{"google.golang.org/genai.APIError", codeAndStatus{Code: 429}, Failure},
		{"github.com/elastic/go-elasticsearch/typedapi/types.ElasticsearchError", &codeAndStatus{Status: 404}, Answer},
		{"example.com/shop/ent.NotFoundError", errors.New("ent: user not found"), Answer},
	} {
		if got := knownType(c.name, reflect.TypeOf(c.err))(c.err, finding{}).Class; got != c.want {
			t.Errorf("%s has class %d, want %d", c.name, got, c.want)
		}
	}
}

func TestNotFoundWithoutAStatus(t *testing.T) {
	for _, err := range []error{
		markedNotFound{errors.New("gone")},
		errors.New("404 Not Found"),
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
	} {
		if got := Read(err).Class; got != Failure {
			t.Errorf("%v has class %d", err, got)
		}
	}
}
