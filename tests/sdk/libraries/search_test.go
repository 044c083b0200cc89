package libraries_test

import (
	"net/http"
	"testing"

	"github.com/opensearch-project/opensearch-go/v4"
)

func TestErrorsOfOpenSearch(t *testing.T) {
	expectReplies(t, func(url string) error {
		client := must(opensearch.NewClient(opensearch.Config{Addresses: []string{url}, Transport: direct().Transport, DisableRetry: true}))
		defer client.Close()
		return opensearch.ParseError(must(opensearch.Do(t.Context(), client, http.MethodGet, openSearchPath("/a/_doc/1"), new(struct{}))))
	}, map[string]reply{
		"no document": {404, `{"_index": "a", "_id": "1", "found": false}`, "", want{Class: answer, Cause: "status 404"}},
		"no index":    {404, `{"status": 404, "error": {"type": "index_not_found_exception"}}`, "", want{Class: answer, Cause: "status 404"}},
		"throttled":   {429, `{"status": 429, "error": {"type": "circuit_breaking_exception"}}`, "", want{Class: failure, Cause: "status 429"}},
		"no shard":    {503, `{"status": 503, "error": {"type": "no_shard_available_action_exception"}}`, "", want{Class: failure, Cause: "status 503"}},
	})
}

// openSearchPath is a request. Those of the package opensearchapi take long to compile.
type openSearchPath string

func (p openSearchPath) GetRequest(method string) (*http.Request, error) {
	return http.NewRequest(method, string(p), nil)
}
