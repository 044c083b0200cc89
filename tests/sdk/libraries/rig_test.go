// Package libraries_test checks what the policies make of the errors of real libraries, most of
// which the runtime knows only by the names of their types and fields.
package libraries_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/resilgen/resilgen/tests/internal/treatment"
)

type want = treatment.Treatment

const (
	answer     = treatment.Answer
	invalid    = treatment.Invalid
	failure    = treatment.Failure
	contention = treatment.Contention
)

func must[T any](v T, err error) T { return treatment.Must(v, err) }

// direct returns a client that uses no proxy, whatever the environment says. Libraries change
// the client that they are given, so none is shared.
func direct() *http.Client { return &http.Client{Transport: &http.Transport{}} }

// A reply is what a server says to every request, and the treatment of the error that comes of it.
type reply struct {
	status           int
	body, retryAfter string
	want             want
}

// expectReplies starts a server for each reply, and checks the error of a call to it.
func expectReplies(t *testing.T, call func(url string) error, replies map[string]reply) {
	t.Helper()
	for name, r := range replies {
		header := []string{"Content-Type", "application/json"}
		if r.retryAfter != "" {
			header = append(header, "Retry-After", r.retryAfter)
		}
		server := httptest.NewServer(treatment.Reply(r.status, r.body, header...))
		treatment.Expect(t, name, call(server.URL), r.want)
		server.Close()
	}
}
