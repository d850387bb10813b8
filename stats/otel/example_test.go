package otel_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/otel"
	"github.com/pilfer/pilfer/task"
)

func ExampleAround() {
	exporter := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))

	around, err := otel.Around(otel.Config{TracerProvider: provider}, "api")
	if err != nil {
		log.Fatal(err)
	}
	rt, err := runtime.New(runtime.Config{Name: "api", Around: around})
	if err != nil {
		log.Fatal(err)
	}

	ctx, request := provider.Tracer("shop").Start(context.Background(), "request")
	defer request.End()
	if _, err := runtime.Submit(ctx, rt, func(context.Context) (int, error) { return 1, nil }, task.WithName("invoice")); err != nil {
		log.Fatal(err)
	}
	rt.Close()

	span := exporter.GetSpans()[0]
	fmt.Println(span.Name, "is beneath the request:", span.Parent.Equal(request.SpanContext()))
	// Output: invoice is beneath the request: true
}
