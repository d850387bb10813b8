package otel_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/pilfer/pilfer/stats/otel"
	"github.com/pilfer/pilfer/task"
)

// An sdk keeps spans and metrics in memory.
type sdk struct {
	t      *testing.T
	config otel.Config
	tracer trace.Tracer // the program's own
	spans  *tracetest.InMemoryExporter
	reader *sdkmetric.ManualReader
}

func newSDK(t *testing.T) *sdk {
	s := &sdk{t: t, spans: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	s.config.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSyncer(s.spans))
	s.config.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.reader))
	s.tracer = s.config.TracerProvider.Tracer("program")
	return s
}

func (s *sdk) hook() func(context.Context, task.Event, func(context.Context) error) error {
	around, err := otel.Around(s.config, "shop")
	require.NoError(s.t, err)
	return around
}

// named returns the spans of that name that have ended, in order.
func (s *sdk) named(name string) (spans []tracetest.SpanStub) {
	for _, span := range s.spans.GetSpans() {
		if span.Name == name {
			spans = append(spans, span)
		}
	}
	return spans
}

// only returns the one span of that name.
func (s *sdk) only(name string) tracetest.SpanStub {
	s.t.Helper()
	spans := s.named(name)
	require.Len(s.t, spans, 1, name)
	return spans[0]
}

func attributesOf(span tracetest.SpanStub) map[string]string {
	values := map[string]string{}
	for _, a := range span.Attributes {
		values[string(a.Key)] = a.Value.String()
	}
	return values
}

// collect returns each series by its name and attributes. A histogram gives its sum.
func (s *sdk) collect() map[string]float64 {
	var data metricdata.ResourceMetrics
	require.NoError(s.t, s.reader.Collect(context.Background(), &data))
	values := map[string]float64{}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			put := func(set attribute.Set, value float64) {
				values[m.Name+"{"+set.Encoded(attribute.DefaultEncoder())+"}"] = value
			}
			var points []metricdata.DataPoint[float64]
			switch d := m.Data.(type) {
			case metricdata.Sum[float64]:
				points = d.DataPoints
			case metricdata.Gauge[float64]:
				points = d.DataPoints
			case metricdata.Histogram[float64]:
				for _, p := range d.DataPoints {
					put(p.Attributes, p.Sum)
				}
			}
			for _, p := range points {
				put(p.Attributes, p.Value)
			}
		}
	}
	return values
}
