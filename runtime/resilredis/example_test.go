package resilredis_test

import (
	"context"
	"log"
	"log/slog"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilredis"
)

func Example() {
	client := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
	store, err := resilredis.New(client, resilredis.WithPrefix("mailer"))
	if err != nil {
		log.Fatal(err)
	}
	reg, err := resil.NewRegistry(resil.WithStore(store))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	defer store.Close()

	reg.Subscribe(func(ctx context.Context, e resil.Event) {
		slog.WarnContext(ctx, "sharing", "event", e.Type, "name", e.Name, "cause", e.Err)
	}, resil.EventStoreLost, resil.EventStoreRecovered)
}
