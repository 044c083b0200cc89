// Replicas shows two replicas of a service that share a rate limit and a circuit breaker. They run
// in one process here, but have only Redis in common.
//
//	go run ./examples/replicas localhost:6379
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilredis"
)

//go:generate go tool resilgen

// Mailer is a provider that takes three messages a day for each recipient, from all replicas together.
type Mailer interface {
	//resil:ratelimit store=redis key=to limitForPeriod=3 limitRefreshPeriod=24h timeoutDuration=0
	//resil:circuitbreaker store=redis consecutiveFailures=5
	Send(ctx context.Context, to string) error
}

type provider struct{ down bool }

func (p *provider) Send(context.Context, string) error {
	if p.down {
		return errors.New("the provider is down")
	}
	return nil
}

type replica struct {
	mailer Mailer
	events *resil.Stream
	store  *resilredis.Store
}

func newReplica(client *redis.Client, prefix string, next Mailer) (*replica, error) {
	store, err := resilredis.New(client, resilredis.WithPrefix(prefix), resilredis.WithTimeout(5*time.Second))
	if err != nil {
		return nil, err
	}
	reg, err := resil.NewRegistry(resil.WithStore(store))
	if err != nil {
		return nil, err
	}
	events := reg.Stream(1, resil.EventStateTransition)
	mailer, err := NewResilientMailer(next, reg)
	return &replica{mailer, events, store}, err
}

func run(ctx context.Context, out io.Writer, addr string) error {
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	if err := client.Ping(ctx).Err(); err != nil {
		return err
	}
	backend, prefix := new(provider), "example-"+rand.Text() // A new prefix gives each run a new day's limit.
	var replicas [2]*replica
	for i := range replicas {
		r, err := newReplica(client, prefix, backend)
		if err != nil {
			return err
		}
		defer r.store.Close()
		replicas[i] = r
	}
	send := func(i int, to string) {
		result := "sent"
		if err := replicas[i].mailer.Send(ctx, to); err != nil {
			result = err.Error()
		}
		fmt.Fprintf(out, "replica %d, to %s: %s\n", i, to, result)
	}

	for i := range 4 {
		send(i%2, "a@example.com")
	}
	backend.down = true
	for i := range 5 {
		send(0, fmt.Sprintf("b%d@example.com", i))
	}
	select {
	case e := <-replicas[1].events.Events():
		fmt.Fprintf(out, "replica 1 is %v without a failure of its own\n", e.To)
	case <-ctx.Done():
		return ctx.Err()
	}
	send(1, "c@example.com")
	return nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the host:port of a Redis server")
	}
	if err := run(context.Background(), os.Stdout, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
