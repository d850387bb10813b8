package otel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/internal/export"
)

// Observe reports one snapshot of each source at each collection, and costs
// nothing in between. The sources' names must differ. Unregister the result when
// a runtime has been closed.
func Observe(cfg Config, sources ...stats.Source) (metric.Registration, error) {
	names, err := export.Runtimes(sources)
	if err != nil {
		return nil, fmt.Errorf("otel: %w", err)
	}
	sources = slices.Clone(sources)
	r := registry{meter: cfg.meter()}
	runtimes, queues := register(&r, runtimeMetrics), register(&r, queueMetrics)
	levels, tenants := register(&r, levelMetrics), register(&r, tenantMetrics)
	if r.err != nil {
		return nil, fmt.Errorf("otel: %w", r.err)
	}
	return r.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for i, src := range sources {
			s, runtime := src.Stats(), keyRuntime.String(names[i])
			runtimes(o, &s, runtime)
			for _, q := range s.Queues {
				queue := named(keyQueue, q.Name)
				queues(o, &q, runtime, queue)
				for _, level := range q.Levels {
					levels(o, &level, runtime, queue, keyPriority.String(level.Priority))
				}
			}
			for _, tenant := range s.Tenants {
				tenants(o, &tenant, runtime, named(keyQueue, tenant.Queue), named(keyTenant, tenant.Name))
			}
		}
		return nil
	}, r.instruments...)
}

// A registry makes instruments, and remembers them and what went wrong.
type registry struct {
	meter       metric.Meter
	instruments []metric.Observable
	err         error
}

// register makes an instrument for each reading, and returns the function that
// reports them all for one T.
func register[T any](r *registry, readings []reading[T]) func(metric.Observer, *T, ...attribute.KeyValue) {
	instruments := make([]metric.Float64Observable, len(readings))
	for i, m := range readings {
		var err error
		instruments[i], err = m.kind(r.meter, m.name, metric.WithUnit(m.unit), metric.WithDescription(m.description))
		r.instruments, r.err = append(r.instruments, instruments[i]), errors.Join(r.err, err)
	}
	return func(o metric.Observer, from *T, attributes ...attribute.KeyValue) {
		set := metric.WithAttributes(attributes...)
		for i, m := range readings {
			o.ObserveFloat64(instruments[i], m.read(from), set)
		}
	}
}

// A reading is one value of a T.
type reading[T any] struct {
	kind                    kind
	name, unit, description string
	read                    func(*T) float64
}

// A kind makes an instrument.
type kind func(m metric.Meter, name string, unit, description metric.InstrumentOption) (metric.Float64Observable, error)

func counter(m metric.Meter, name string, unit, description metric.InstrumentOption) (metric.Float64Observable, error) {
	return m.Float64ObservableCounter(name, unit, description)
}

// amount is for what goes up and down, and may be summed over queues.
func amount(m metric.Meter, name string, unit, description metric.InstrumentOption) (metric.Float64Observable, error) {
	return m.Float64ObservableUpDownCounter(name, unit, description)
}

func gauge(m metric.Meter, name string, unit, description metric.InstrumentOption) (metric.Float64Observable, error) {
	return m.Float64ObservableGauge(name, unit, description)
}
