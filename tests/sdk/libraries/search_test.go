package libraries_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/typedapi/indices/create"
	"github.com/opensearch-project/opensearch-go/v4"

	"github.com/resilgen/resilgen/tests/internal/treatment"
)

// searchReplies returns replies that Elasticsearch and OpenSearch both give.
func searchReplies() map[string]reply {
	return map[string]reply{
		"exists":    {400, `{"status": 400, "error": {"type": "resource_already_exists_exception"}}`, "", want{Class: answer, Cause: "status 400"}},
		"throttled": {429, `{"status": 429, "error": {"type": "circuit_breaking_exception"}}`, "", want{Class: failure, Cause: "status 429"}},
		"no master": {503, `{"status": 503, "error": {"type": "master_not_discovered_exception"}}`, "", want{Class: failure, Cause: "status 503"}},
	}
}

func TestErrorsOfElasticsearch(t *testing.T) {
	expectReplies(t, func(address string) error {
		transport := must(elastictransport.New(elastictransport.Config{URLs: []*url.URL{must(url.Parse(address))}, Transport: direct().Transport, DisableRetry: true}))
		return treatment.Err(create.NewCreateFunc(transport)("a").Do(t.Context()))
	}, searchReplies())
}

func TestErrorsOfOpenSearch(t *testing.T) {
	replies := searchReplies()
	replies["no document"] = reply{404, `{"_index": "a", "_id": "1", "found": false}`, "", want{Class: answer, Cause: "status 404"}}
	expectReplies(t, func(address string) error {
		client := must(opensearch.NewClient(opensearch.Config{Addresses: []string{address}, Transport: direct().Transport, DisableRetry: true}))
		defer client.Close()
		return opensearch.ParseError(must(opensearch.Do(t.Context(), client, http.MethodGet, openSearchPath("/a/_doc/1"), new(struct{}))))
	}, replies)
}

// openSearchPath is a request. Those of the package opensearchapi take long to compile.
type openSearchPath string

func (p openSearchPath) GetRequest(method string) (*http.Request, error) {
	return http.NewRequest(method, string(p), nil)
}
