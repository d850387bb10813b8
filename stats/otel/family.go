package otel

// For delta temporality the SDK subtracts what a counter was at the collection before,
// or nothing if it was not reported then. Two things that are normal in a snapshot
// would therefore give wrong deltas:
//
//   - A tenant or queue starts again from zero under its old name. The delta would be
//     negative. So what it had counted before is carried over.
//   - A tenant drops out of the snapshot's short list and comes back. Its whole count
//     would be added a second time. So its counters are still reported meanwhile.

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	// keepAbsent is five of the SDK's default intervals, so that every reader has
	// collected since a subject left.
	keepAbsent = 5 * time.Minute
	// maxAbsent bounds the series, however many names come and go. It lets the list of
	// tenants change several times over.
	maxAbsent = 100
)

// A reading is one value of a T.
type reading[T any] struct {
	kind                    kind
	name, unit, description string
	read                    func(*T) float64
}

// A family is the instruments of a T, and what they have reported of each subject.
type family[T any] struct {
	counters, others []instrument[T]
	subjects         map[attribute.Distinct]*subject
}

type instrument[T any] struct {
	metric.Float64Observable
	read func(*T) float64
}

// A subject is one runtime, queue, priority or tenant. Its slices follow family.counters.
type subject struct {
	attributes attribute.Set
	latest     []float64 // in the last snapshot that had it
	carried    []float64 // from before it last started again
	present    bool      // in this collection
	seen       time.Time // the last collection that had it
}

func newFamily[T any](r *registry, readings []reading[T]) *family[T] {
	f := &family[T]{subjects: map[attribute.Distinct]*subject{}}
	for _, m := range readings {
		made := instrument[T]{r.instrument(m.kind, m.name, metric.WithUnit(m.unit), metric.WithDescription(m.description)), m.read}
		if m.kind == counter {
			f.counters = append(f.counters, made)
		} else {
			f.others = append(f.others, made)
		}
	}
	return f
}

// report observes every instrument for one subject.
func (f *family[T]) report(o metric.Observer, from *T, attributes ...attribute.KeyValue) {
	set := attribute.NewSet(attributes...)
	s := f.subjects[set.Equivalent()]
	if s == nil {
		s = &subject{attributes: set, latest: make([]float64, len(f.counters)), carried: make([]float64, len(f.counters))}
		f.subjects[set.Equivalent()] = s
	}
	s.present = true

	// If one counter has fallen, all have started again, though some may be higher already.
	restarted := false
	for i, c := range f.counters {
		restarted = restarted || c.read(from) < s.latest[i]
	}
	for i, c := range f.counters {
		if restarted {
			s.carried[i] += s.latest[i]
		}
		s.latest[i] = c.read(from)
	}
	f.reportCounters(o, s)
	for _, other := range f.others {
		o.ObserveFloat64(other.Float64Observable, other.read(from), metric.WithAttributeSet(set))
	}
}

func (f *family[T]) reportCounters(o metric.Observer, s *subject) {
	for i, c := range f.counters {
		o.ObserveFloat64(c.Float64Observable, s.carried[i]+s.latest[i], metric.WithAttributeSet(s.attributes))
	}
}

// reportAbsent ends a collection. Of the subjects that it lacked, it repeats the
// counters of those that left last, and forgets the others.
func (f *family[T]) reportAbsent(o metric.Observer, now time.Time) {
	var absent []*subject
	for _, s := range f.subjects {
		if s.present {
			s.present, s.seen = false, now
		} else {
			absent = append(absent, s)
		}
	}
	slices.SortFunc(absent, func(a, b *subject) int { return b.seen.Compare(a.seen) })
	for i, s := range absent {
		if i < maxAbsent && now.Sub(s.seen) < keepAbsent {
			f.reportCounters(o, s)
		} else {
			delete(f.subjects, s.attributes.Equivalent())
		}
	}
}
