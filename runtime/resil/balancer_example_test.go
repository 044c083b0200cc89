package resil_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/resilgen/resilgen/runtime/resil"
)

// This is what the wrapper for //resil:balance does.
func ExampleNewBalancer() {
	type client struct{ address string }
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	builder := resil.NewBuilder(reg, "")
	pipeline := builder.Pipeline("orders", resil.UseRetry("waitDuration=0"))
	if err := builder.Err(); err != nil {
		log.Fatal(err)
	}
	balancer, err := resil.NewBalancer(builder, "orders", resil.UseBalancer(), resil.StaticResolver("down:80", "up:80"),
		func(address string) (client, error) { return client{address}, nil })
	if err != nil {
		log.Fatal(err)
	}
	defer balancer.Close()

	route := balancer.Route(pipeline)
	fmt.Println(resil.Do(context.Background(), pipeline, func(ctx context.Context) (string, error) {
		return resil.Balance(ctx, &route, func(_ context.Context, next client) (string, error) {
			if next.address == "down:80" {
				return "", errors.New("connection refused")
			}
			return "answered by " + next.address, nil
		})
	}))
	// Output: answered by up:80 <nil>
}
