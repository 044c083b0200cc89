// Licensing is a service that survives an outage of the service it depends on.
//
// It answers from a SQLite database and from an organization service, which it calls over HTTP on
// loopback; organizations.go and store.go hold the two annotated interfaces. The program sends it
// steady traffic while the organization service is healthy, slow, down and recovered, prints what
// happens and ends. With -serve 127.0.0.1:8080 it goes round until it is interrupted, and serves
// the status page at /actuator/ and Prometheus metrics at /metrics.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	serve := flag.String("serve", "", "keep going, and serve the status page and metrics at this `address`, such as 127.0.0.1:8080")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *serve)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "licensing:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, address string) error {
	var s system
	defer s.close()
	if err := s.start(ctx); err != nil {
		return err
	}
	if address == "" {
		// The phases take 16 seconds, unless other settings keep the breaker from moving.
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return s.demo(ctx, out, time.Second, false)
	}
	url, err := s.serve(onLoopback(address), operations(s.reg))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Status page: %[1]s/actuator/\nMetrics:     %[1]s/metrics\nCtrl-C ends the demo.\n\n", url)
	return s.demo(ctx, out, time.Second, true)
}
