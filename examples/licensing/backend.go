package main

import (
	"encoding/json"
	"net/http"
	"sync/atomic"
)

// condition is how the organization service behaves.
type condition int32

const (
	healthy condition = iota
	slow
	down
)

var organizationNames = map[string]string{"acme": "Acme", "globex": "Globex"}

// backend is the organization service, with an outage on demand.
type backend struct {
	condition atomic.Int32
	requests  atomic.Int64
}

func (b *backend) become(c condition) { b.condition.Store(int32(c)) }

func (b *backend) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /organizations/{id}", func(w http.ResponseWriter, r *http.Request) {
		b.requests.Add(1)
		id := r.PathValue("id")
		switch now := condition(b.condition.Load()); {
		case now == slow:
			<-r.Context().Done() // Slower than any caller will wait.
		case now == down:
			http.Error(w, "down for the demo", http.StatusServiceUnavailable)
		case organizationNames[id] == "":
			http.NotFound(w, r)
		default:
			_ = json.NewEncoder(w).Encode(Organization{ID: id, Name: organizationNames[id]}) // It fails only when the client has left.
		}
	})
	return mux
}
