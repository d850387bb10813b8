// Package prom exports the statistics of runtimes to Prometheus.
//
// Every metric has the label "runtime". Those of tasks and queues also have
// "queue", and those of workers "worker"; those of a queue's priorities and of
// its listed tenants add "priority" and "tenant". A name that is not valid UTF-8,
// or that starts with a double quote, appears as a quoted Go string, so that names
// that differ always give labels that differ.
package prom

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/internal/export"
)

// Config adjusts a collector. The zero value is the usual one.
type Config struct {
	_ [0]func()

	// Prefix starts every metric's name. The default is "pilfer_".
	Prefix string
}

var validPrefix = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// NewCollector returns a collector that takes one snapshot of each source at
// each scrape, and costs nothing in between. A source is usually a runtime. It
// returns an error if one is nil, or if two have one name.
//
// Collectors of different runtimes can share a registry, so a runtime that comes
// and goes can have its own, to register and unregister.
func NewCollector(cfg Config, sources ...stats.Source) (prometheus.Collector, error) {
	prefix := cmp.Or(cfg.Prefix, "pilfer_")
	if !validPrefix.MatchString(prefix) {
		return nil, fmt.Errorf("prom: Prefix %q does not match %v", prefix, validPrefix)
	}
	names, err := export.Runtimes(sources)
	if err != nil {
		return nil, fmt.Errorf("prom: %w", err)
	}
	var c collector
	for i, src := range sources {
		runtime := prometheus.Labels{"runtime": names[i]}
		c = append(c, target{
			source:  src,
			runtime: newFamily(runtimeMetrics, prefix, runtime),
			queue:   newFamily(queueMetrics, prefix, runtime, "queue"),
			level:   newFamily(levelMetrics, prefix, runtime, "queue", "priority"),
			tenant:  newFamily(tenantMetrics, prefix, runtime, "queue", "tenant"),
			worker:  newFamily(workerMetrics, prefix, runtime, "worker"),
		})
	}
	return c, nil
}

type collector []target

// A target is one source with its metrics. Its name is a constant label of
// those, which is how a registry tells one runtime's collector from another's.
type target struct {
	source  stats.Source
	runtime family[stats.Snapshot]
	queue   family[stats.Queue]
	level   family[stats.Level]
	tenant  family[stats.Tenant]
	worker  family[stats.Worker]
}

// Describe implements [prometheus.Collector].
func (c collector) Describe(ch chan<- *prometheus.Desc) {
	for _, t := range c {
		t.runtime.describe(ch)
		t.queue.describe(ch)
		t.level.describe(ch)
		t.tenant.describe(ch)
		t.worker.describe(ch)
	}
}

// Collect implements [prometheus.Collector].
func (c collector) Collect(ch chan<- prometheus.Metric) {
	for _, t := range c {
		s := t.source.Stats()
		t.runtime.collect(ch, &s)
		for _, q := range s.Queues {
			queue := export.Label(q.Name)
			t.queue.collect(ch, &q, queue)
			for _, level := range q.Levels {
				t.level.collect(ch, &level, queue, level.Priority)
			}
		}
		for _, tenant := range s.Tenants {
			t.tenant.collect(ch, &tenant, export.Label(tenant.Queue), export.Label(tenant.Name))
		}
		for i := range s.Workers {
			t.worker.collect(ch, &s.Workers[i], strconv.Itoa(i))
		}
	}
}

// A family is the metrics of a T, described for one runtime.
type family[T any] struct {
	metrics []metric[T]
	descs   []*prometheus.Desc // of metrics, in order
}

func newFamily[T any](metrics []metric[T], prefix string, constant prometheus.Labels, variable ...string) family[T] {
	f := family[T]{metrics: metrics}
	for _, m := range metrics {
		f.descs = append(f.descs, prometheus.NewDesc(prefix+m.name, m.help, variable, constant))
	}
	return f
}

func (f family[T]) describe(ch chan<- *prometheus.Desc) {
	for _, d := range f.descs {
		ch <- d
	}
}

func (f family[T]) collect(ch chan<- prometheus.Metric, from *T, labels ...string) {
	for i, m := range f.metrics {
		ch <- m.read(f.descs[i], from, labels)
	}
}
