package resilotel_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilotel"
)

func Example() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	orders, err := reg.Pipeline("orders", resil.UseRetry("waitDuration=1ms"))
	if err != nil {
		log.Fatal(err)
	}
	reader, spans := sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("shop")

	if _, err := resilotel.RegisterMetrics(reg, provider); err != nil {
		log.Fatal(err)
	}
	resilotel.AnnotateSpans(reg)

	ctx, span := tracer.Start(context.Background(), "checkout")
	_, _ = resil.Do(ctx, orders, func(context.Context) (int, error) { return 0, errors.New("down") })
	span.End()

	for _, event := range spans.Ended()[0].Events() {
		fmt.Println(event.Name)
	}
	var data metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &data); err != nil {
		log.Fatal(err)
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		if m.Name == "resilience4j.retry.extra.attempts" {
			fmt.Println(m.Name, m.Data.(metricdata.Sum[float64]).DataPoints[0].Value)
		}
	}
	// Output:
	// resil.retry
	// resil.retry
	// resilience4j.retry.extra.attempts 2
}
