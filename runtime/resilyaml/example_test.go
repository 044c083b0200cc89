package resilyaml_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

var ErrBusy = errors.New("busy")

func ExampleLoad() {
	cfg, err := resilyaml.Load("testdata/resilience.yaml")
	if err != nil {
		log.Fatal(err)
	}
	reg, err := resil.NewRegistry(
		resil.WithConfig(cfg),
		resil.WithError("com.acme.BusyException", ErrBusy),
	)
	if err != nil {
		log.Fatal(err)
	}

	billing, err := reg.Pipeline("billing", resil.UseRetry("waitDuration=0"))
	if err != nil {
		log.Fatal(err)
	}
	attempts := 0
	_, err = resil.Do(context.Background(), billing, func(context.Context) (string, error) {
		attempts++
		return "", ErrBusy
	})
	fmt.Println(attempts, errors.Is(err, ErrBusy))
	// Output: 4 true
}

func ExampleWithFiles() {
	_, err := resilyaml.Load("application.yml",
		resilyaml.WithFS(os.DirFS("testdata")),
		resilyaml.WithFiles("resilience.yaml"),
		resilyaml.WithProfiles("prod"),
	)
	fmt.Println(err)
	// Output: <nil>
}

func ExampleParse() {
	_, err := resilyaml.Parse([]byte("resil.retry.instances.billing.maxAtempts: 5"))
	fmt.Println(err)
	// Output: config:1:1: maxAtempts: not a setting of retry; did you mean "maxAttempts"?
}

func ExampleWatch() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	reg := resil.Default()

	go resilyaml.Watch(ctx, "resilience.yaml", reg.Reload, func(err error) {
		slog.Error("configuration not reloaded", "error", err)
	})
}
