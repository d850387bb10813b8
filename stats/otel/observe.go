package otel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/internal/export"
)

// Observe reports the counters and gauges of the sources, which are usually
// runtimes. It takes one snapshot of each at each collection, and costs nothing in
// between. It returns an error if a source is nil or two have one name. Unregister
// the result when a runtime has been closed.
//
// No counter falls, so readers may use delta temporality. When a tenant returns
// after the runtime has forgotten it, or a queue is made anew under an old name, its
// counters go on from where they were. To that end the counters of the last 100
// tenants and 100 queues that left the snapshot are reported for five more minutes.
func Observe(cfg Config, sources ...stats.Source) (metric.Registration, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	names, err := export.Runtimes(sources)
	if err != nil {
		return nil, fmt.Errorf("otel: %w", err)
	}
	r := registry{meter: cfg.meter()}
	ob := &observer{
		sources: slices.Clone(sources), names: names,
		runtimes: newFamily(&r, runtimeMetrics), queues: newFamily(&r, queueMetrics),
		levels: newFamily(&r, levelMetrics), tenants: newFamily(&r, tenantMetrics),
	}
	if r.err != nil {
		return nil, fmt.Errorf("otel: %w", r.err)
	}
	return r.meter.RegisterCallback(ob.collect, r.instruments...)
}

// An observer is the state of one call of Observe.
type observer struct {
	sources []stats.Source // read-only
	names   []string       // of sources; read-only

	// mu guards the families. Each reader collects by itself, so mu is held while a
	// snapshot is taken: an older one after a newer would look like a restart.
	mu       sync.Mutex
	runtimes *family[stats.Snapshot]
	queues   *family[stats.Queue]
	levels   *family[stats.Level]
	tenants  *family[stats.Tenant]
}

func (ob *observer) collect(_ context.Context, o metric.Observer) error {
	ob.mu.Lock()
	defer ob.mu.Unlock()
	for i, src := range ob.sources {
		s, runtime := src.Stats(), keyRuntime.String(ob.names[i])
		ob.runtimes.report(o, &s, runtime)
		for _, q := range s.Queues {
			queue := named(keyQueue, q.Name)
			ob.queues.report(o, &q, runtime, queue)
			for _, level := range q.Levels {
				ob.levels.report(o, &level, runtime, queue, keyPriority.String(level.Priority))
			}
		}
		for _, tenant := range s.Tenants {
			ob.tenants.report(o, &tenant, runtime, named(keyQueue, tenant.Queue), named(keyTenant, tenant.Name))
		}
	}
	now := time.Now()
	ob.queues.reportAbsent(o, now)
	ob.levels.reportAbsent(o, now)
	ob.tenants.reportAbsent(o, now)
	return nil
}

// A registry makes instruments, and remembers them and what went wrong.
type registry struct {
	meter       metric.Meter
	instruments []metric.Observable
	err         error
}

// A kind says how a value behaves.
type kind int

const (
	counter kind = iota // only rises
	amount              // goes up and down, and may be summed over queues
	gauge               // goes up and down, and makes no sense as a sum
)

func (r *registry) instrument(k kind, name string, unit, description metric.InstrumentOption) metric.Float64Observable {
	var made metric.Float64Observable
	var err error
	switch k {
	case counter:
		made, err = r.meter.Float64ObservableCounter(name, unit, description)
	case amount:
		made, err = r.meter.Float64ObservableUpDownCounter(name, unit, description)
	case gauge:
		made, err = r.meter.Float64ObservableGauge(name, unit, description)
	}
	r.instruments, r.err = append(r.instruments, made), errors.Join(r.err, err)
	return made
}
