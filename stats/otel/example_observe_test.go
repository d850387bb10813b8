package otel_test

import (
	"context"
	"fmt"
	"log"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/otel"
)

func ExampleObserve() {
	reader := sdkmetric.NewManualReader() // A service has a periodic reader with an exporter.
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

	rt, err := runtime.New(runtime.Config{Name: "api"})
	if err != nil {
		log.Fatal(err)
	}
	registration, err := otel.Observe(otel.Config{MeterProvider: provider}, rt)
	if err != nil {
		log.Fatal(err)
	}
	if err := rt.Run(context.Background(), func(*runtime.Worker) error { return nil }); err != nil {
		log.Fatal(err)
	}
	rt.Close()

	var data metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &data); err != nil {
		log.Fatal(err)
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		if m.Name == "pilfer.tasks.completed" {
			fmt.Println(m.Name, m.Data.(metricdata.Sum[float64]).DataPoints[0].Value)
		}
	}
	if err := registration.Unregister(); err != nil {
		log.Fatal(err)
	}
	// Output: pilfer.tasks.completed 1
}
