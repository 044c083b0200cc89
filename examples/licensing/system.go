package main

import (
	"context"
	"database/sql"
	_ "embed"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

//go:embed resilience.yaml
var resilienceYAML []byte

// system is both services and the database, running on loopback.
type system struct {
	reg        *resil.Registry
	backend    backend
	db         *sql.DB
	client     *http.Client
	serviceURL string
	closers    []func()
}

// start starts the system. It must be closed, also after an error.
func (s *system) start(ctx context.Context, options ...resilyaml.Option) error {
	cfg, err := resilyaml.Parse(resilienceYAML, options...)
	if err != nil {
		return err
	}
	if s.reg, err = resil.NewRegistry(resil.WithConfig(cfg)); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "licensing")
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = os.RemoveAll(dir) })
	if s.db, err = openDatabase(ctx, dir); err != nil {
		return err
	}
	s.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	s.closers = append(s.closers, func() { _ = s.db.Close() }, s.client.CloseIdleConnections)

	backendURL, err := s.serve("127.0.0.1:0", s.backend.handler())
	if err != nil {
		return err
	}
	svc, err := newService(s.reg, &organizationClient{backendURL, s.client, s.db}, sqliteStore{s.db})
	if err != nil {
		return err
	}
	if err := grant(ctx, svc.store, "acme", License{"a1", "Editor"}, License{"a2", "Compiler"}); err != nil {
		return err
	}
	s.serviceURL, err = s.serve("127.0.0.1:0", svc.handler())
	return err
}

// serve starts a server that lasts as long as the system, and returns its URL.
func (s *system) serve(address string, handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It returns when the server is closed.
	s.closers = append(s.closers, func() { _ = server.Close() })
	return "http://" + listener.Addr().String(), nil
}

func (s *system) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
