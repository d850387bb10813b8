// Package prom exports the statistics of runtimes to Prometheus.
//
// Every metric has the label "runtime". Those of tasks and queues also have
// "queue", and those of workers "worker". A name that is not valid UTF-8, or
// that starts with a double quote, appears as a quoted Go string, so that names
// that differ always give labels that differ.
package prom

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilfer/pilfer/stats"
)

// Config adjusts a collector. The zero value is the usual one.
type Config struct {
	_ [0]func()

	// Prefix starts every metric's name. The default is "pilfer_".
	Prefix string
}

var validPrefix = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// NewCollector returns a collector that takes one snapshot of each source at
// each scrape, and costs nothing in between. The sources' names must differ.
//
// Collectors of different runtimes can share a registry, so a runtime that comes
// and goes can have its own, to register and unregister.
func NewCollector(cfg Config, sources ...stats.Source) (prometheus.Collector, error) {
	prefix := cmp.Or(cfg.Prefix, "pilfer_")
	if !validPrefix.MatchString(prefix) {
		return nil, fmt.Errorf("prom: Prefix %q does not match %v", prefix, validPrefix)
	}
	if len(sources) == 0 {
		return nil, errors.New("prom: no source to collect from")
	}
	var c collector
	taken := map[string]bool{}
	for i, src := range sources {
		if src == nil {
			return nil, fmt.Errorf("prom: source %d is nil", i)
		}
		name := src.Stats().Name
		if taken[name] {
			return nil, fmt.Errorf("prom: two runtimes are named %q; give each its own Config.Name", name)
		}
		taken[name] = true
		runtime := prometheus.Labels{"runtime": label(name)}
		c = append(c, target{
			source:  src,
			runtime: newFamily(runtimeMetrics, prefix, runtime),
			queue:   newFamily(queueMetrics, prefix, runtime, "queue"),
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
	worker  family[stats.Worker]
}

// Describe implements [prometheus.Collector].
func (c collector) Describe(ch chan<- *prometheus.Desc) {
	for _, t := range c {
		t.runtime.describe(ch)
		t.queue.describe(ch)
		t.worker.describe(ch)
	}
}

// Collect implements [prometheus.Collector].
func (c collector) Collect(ch chan<- prometheus.Metric) {
	for _, t := range c {
		s := t.source.Stats()
		t.runtime.collect(ch, &s)
		for i := range s.Queues {
			t.queue.collect(ch, &s.Queues[i], label(s.Queues[i].Name))
		}
		for i := range s.Workers {
			t.worker.collect(ch, &s.Workers[i], strconv.Itoa(i))
		}
	}
}

// label turns a name into valid UTF-8, one to one.
func label(name string) string {
	if !utf8.ValidString(name) || strings.HasPrefix(name, `"`) {
		return strconv.Quote(name)
	}
	return name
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
