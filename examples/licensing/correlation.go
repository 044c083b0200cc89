package main

import (
	"context"
	"crypto/rand"
	"net/http"
)

const correlationHeader = "X-Correlation-Id"

type correlationKey struct{}

// correlate puts the request's correlation ID, or a new one, in its context. That is all it takes:
// every attempt and the fallback get a context derived from the caller's.
func correlate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get(correlationHeader)
		if id == "" {
			id = rand.Text()
		}
		w.Header().Set(correlationHeader, id)
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), correlationKey{}, id)))
	})
}

func correlationID(ctx context.Context) string {
	id, _ := ctx.Value(correlationKey{}).(string)
	return id
}
