package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

// server is one instance of the service, on a free loopback port.
type server struct {
	*httptest.Server
	slow atomic.Bool
}

func startServer() *server {
	s := new(server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.slow.Load() {
			select {
			case <-time.After(3 * time.Second):
			case <-r.Context().Done():
			}
		}
		fmt.Fprint(w, "4.20")
	}))
	return s
}

func (s *server) address() string { return s.Listener.Addr().String() }

// kill drops the connections, with any request in flight, and takes no new ones.
func (s *server) kill() { s.Config.Close() }
