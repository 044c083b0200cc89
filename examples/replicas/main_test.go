package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resilredis/redistest"
)

const want = `replica 0, to a@example.com: sent
replica 1, to a@example.com: sent
replica 0, to a@example.com: sent
replica 1, to a@example.com: resil: rate limiter "main.Mailer.Send": rate limited
replica 0, to b0@example.com: the provider is down
replica 0, to b1@example.com: the provider is down
replica 0, to b2@example.com: the provider is down
replica 0, to b3@example.com: the provider is down
replica 0, to b4@example.com: the provider is down
replica 1 is OPEN without a failure of its own
replica 1, to c@example.com: resil: circuit breaker "main.Mailer.Send": circuit open
`

func TestRun(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	if err := run(ctx, &out, redistest.Start(t).Addr); err != nil {
		t.Fatal(err)
	}
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
