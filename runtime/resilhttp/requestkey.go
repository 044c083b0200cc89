package resilhttp

import (
	"net/http"

	"github.com/resilgen/resilgen/runtime/resil"
)

// RequestKey finds in a request the value for the policies that say "key=". It is an option of
// both [NewTransport] and [Middleware].
type RequestKey struct {
	name  string
	value func(*http.Request) string
}

// KeyFrom gives the policies that say "key=" and this name an instance for each value, such as
// each tenant.
func KeyFrom(name string, value func(*http.Request) string) RequestKey {
	return RequestKey{name, value}
}

func (k RequestKey) applyTo(t *Transport) { t.keys = append(t.keys, k) }

func appendKeys(options []resil.CallOption, keys []RequestKey, req *http.Request) []resil.CallOption {
	for _, k := range keys {
		options = append(options, resil.Key(k.name, k.value(req)))
	}
	return options
}
