package resilprom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilprom"
)

func ExampleNewCollector() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()

	gatherer := prometheus.NewRegistry()
	gatherer.MustRegister(resilprom.NewCollector(reg))
	mux.Handle("/metrics", promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{}))

	orders, err := reg.Pipeline("orders", resil.UseCircuitBreaker("consecutiveFailures=2"))
	if err != nil {
		log.Fatal(err)
	}
	for range 5 {
		_, _ = resil.Do(context.Background(), orders, func(context.Context) (int, error) { return 0, errors.New("down") })
	}

	scrape := httptest.NewRecorder()
	mux.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.Contains(line, `state="open"`) || strings.Contains(line, `kind="not_permitted"`) {
			fmt.Print(line)
		}
	}
	// Output:
	// resilience4j_circuitbreaker_not_permitted_calls_total{kind="not_permitted",name="orders"} 3
	// resilience4j_circuitbreaker_state{name="orders",state="open"} 1
}
