// Cache keeps each tenant's answers apart, and serves them stale while the backend is down.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

//go:generate go tool resilgen

// Plans lists the features of a plan, which differ from tenant to tenant.
type Plans interface {
	//resil:cache ttl=5m staleIfError=1h scope=tenantOf clone=copyFeatures
	Features(ctx context.Context, plan string) ([]string, error)
}

type tenantKey struct{}

func tenantOf(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}

func copyFeatures(features []string) []string { return slices.Clone(features) }

type catalogue struct {
	calls int
	down  bool
}

func (c *catalogue) Features(ctx context.Context, plan string) ([]string, error) {
	if c.calls++; c.down {
		return nil, errors.New("down")
	}
	return []string{plan + " for " + tenantOf(ctx)}, nil
}

func story() ([]string, error) {
	// A configuration wins over a directive. This one keeps the demonstration short.
	cfg, err := resil.NewConfig(resil.UseCache("name=main.Plans.Features", "ttl=200ms"))
	if err != nil {
		return nil, err
	}
	reg, err := resil.NewRegistry(resil.WithConfig(cfg))
	if err != nil {
		return nil, err
	}
	backend := new(catalogue)
	plans, err := NewResilientPlans(backend, reg)
	if err != nil {
		return nil, err
	}
	var lines []string
	ask := func(what, tenant string) {
		features, err := plans.Features(context.WithValue(context.Background(), tenantKey{}, tenant), "gold")
		lines = append(lines, fmt.Sprintf("%s: %v, error %v, backend calls %d", what, features, err, backend.calls))
	}
	ask("first", "north")
	ask("again", "north")
	ask("another tenant", "south")
	time.Sleep(200 * time.Millisecond)
	backend.down = true
	ask("expired, in an outage", "north")
	ask("never seen, in an outage", "west")
	return lines, nil
}

func main() {
	lines, err := story()
	if err != nil {
		log.Fatal(err)
	}
	for _, line := range lines {
		fmt.Println(line)
	}
}
