package otel

import (
	"cmp"
	"fmt"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/pilfer/pilfer/stats/internal/export"
)

// Config says where spans and metrics go. The zero value sends them to
// OpenTelemetry's global providers.
type Config struct {
	_ [0]func()

	TracerProvider trace.TracerProvider // nil means the global one
	MeterProvider  metric.MeterProvider // nil means the global one
}

// check refuses a provider that is a nil pointer, which would panic when it is used.
func (c Config) check() error {
	switch {
	case export.IsNilPointer(c.TracerProvider):
		return fmt.Errorf("otel: TracerProvider is a nil %T", c.TracerProvider)
	case export.IsNilPointer(c.MeterProvider):
		return fmt.Errorf("otel: MeterProvider is a nil %T", c.MeterProvider)
	}
	return nil
}

func (c Config) tracer() trace.Tracer {
	return cmp.Or(c.TracerProvider, global.GetTracerProvider()).Tracer(scope)
}

func (c Config) meter() metric.Meter {
	return cmp.Or(c.MeterProvider, global.GetMeterProvider()).Meter(scope)
}
