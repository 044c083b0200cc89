package main

import (
	"strings"
	"testing"
)

func TestEveryCommandKnowsProtect(t *testing.T) {
	p := newProject(t, `-- api.go --
package m

import "context"

//resil:protect
type Store interface {
	Get(ctx context.Context) error
	Put(ctx context.Context) error
	Scan(each func()) error
	Watch(ctx context.Context)
}
-- good.yaml --
resil:
  timelimiter.instances.[m.Store].timeoutDuration: 2s
  retry.instances.[m.Store].exponentialMaxWaitDuration: 1s
-- method.yaml --
resil.retry.instances.[m.Store.Get].maxAttempts: 2
`)
	p.resilgen(".", exitFailure, "//resil:protect cannot guard Watch", "//resil:skip methods=Watch")
	if out, err := p.vet("-fix", "."); err != nil {
		t.Fatal(err, out)
	}
	p.resilgen(".", exitOK)
	p.resilgen("check -config good.yaml", exitOK)
	p.resilgen("check -config method.yaml", exitFailure, `"m.Store.Get"`)
	p.resilgen("config", exitOK, `"[m.Store]":`, "# from //resil:protect")

	out := p.resilgen("explain -config good.yaml", exitOK,
		`retry "m.Store", shared by 2 methods`, `circuitbreaker "m.Store", shared by 3 methods`, "protect: maxAttempts=", "timeoutDuration=2s  instance",
		"no timeout: it takes no context", "no retry: each is a callback", "onlyIf=refused unless it wraps a known client or a type of ")
	if strings.Count(out, "onlyIf=neverSent") != 1 || strings.Contains(out, "warning") {
		t.Errorf("explain printed\n%s", out)
	}
}

func TestExplainAndSimulateSpeakOfABatch(t *testing.T) {
	p := newProject(t, `-- api.go --
package m

//resil:retry
type Batch interface {
	Add(item string)
	Exec() error
}
-- calm.yaml --
{duration: 1s, rate: 10, backend: {workers: 1, latency: 1ms}}
`)
	p.resilgen("explain", exitOK, "batch: not repeated", "replay=safe")
	p.resilgen("simulate -method m.Batch.Exec -scenario calm.yaml", exitOK, "that it sends a batch")
}
