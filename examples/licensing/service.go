package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp"
)

// Holding is the licensing service's answer.
type Holding struct {
	Organization Organization `json:"organization"`
	Licenses     []License    `json:"licenses"`
}

// service is the licensing service. It sees only the two interfaces.
type service struct {
	organizations Organizations
	store         LicenseStore
}

// newService wraps the two implementations in their generated wrappers.
func newService(reg *resil.Registry, organizations Organizations, store LicenseStore) (*service, error) {
	resilientOrganizations, err := NewResilientOrganizations(organizations, reg)
	if err != nil {
		return nil, err
	}
	resilientStore, err := NewResilientLicenseStore(store, reg)
	if err != nil {
		return nil, err
	}
	return &service{resilientOrganizations, resilientStore}, nil
}

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /organizations/{organization}/licenses", func(w http.ResponseWriter, r *http.Request) {
		licenses, err := s.list(r.Context(), r.PathValue("organization"))
		s.answer(w, r, licenses, err)
	})
	mux.HandleFunc("GET /organizations/{organization}/licenses/{id}", func(w http.ResponseWriter, r *http.Request) {
		license, err := s.find(r.Context(), r.PathValue("organization"), r.PathValue("id"))
		s.answer(w, r, []License{license}, err)
	})
	return correlate(mux)
}

func (s *service) list(ctx context.Context, organizationID string) ([]License, error) {
	rows, err := s.store.List(ctx, organizationID)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	licenses := []License{}
	for rows.Next() {
		var l License
		if err := rows.Scan(&l.ID, &l.Product); err != nil {
			return nil, err
		}
		licenses = append(licenses, l)
	}
	return licenses, rows.Err()
}

func (s *service) find(ctx context.Context, organizationID, id string) (l License, err error) {
	row, err := s.store.Find(ctx, organizationID, id)
	if err == nil {
		err = row.Scan(&l.ID, &l.Product)
	}
	return l, err
}

// answer adds the organization to what the store gave.
func (s *service) answer(w http.ResponseWriter, r *http.Request, licenses []License, storeErr error) {
	if storeErr != nil {
		fail(w, errors.Is(storeErr, sql.ErrNoRows))
		return
	}
	org, err := s.organizations.Get(r.Context(), r.PathValue("organization"))
	if err != nil {
		status, ok := errors.AsType[*resilhttp.StatusError](err)
		fail(w, ok && status.StatusCode() == http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(Holding{org, licenses}) // It fails only when the client has left.
}

func fail(w http.ResponseWriter, notFound bool) {
	status := http.StatusServiceUnavailable
	if notFound {
		status = http.StatusNotFound
	}
	http.Error(w, http.StatusText(status), status)
}
