package harness

import (
	"runtime"
	"time"
)

// A Sample is the outcome of one round, as a contestant's process reports it.
type Sample struct {
	Answer *uint64 `json:"answer"`
	Values Values  `json:"values"`
}

// A Trial is a Go contestant's view of its rounds:
//
//	func(t *harness.Trial) {
//		// set up
//		for t.Next() {
//			t.Time(func() { /* the work */ })
//			t.Answer(got)
//		}
//	}
//
// A contestant that cannot go on panics, which ends only its own process.
type Trial struct {
	Params
	// Around, if set, wraps each timed part: it must call timed once.
	Around func(timed func())

	sample Sample
	again  func(Sample) bool
}

// Play runs c in this process. It passes each round's sample to again, and
// stops when again returns false.
func Play(c Contestant, p Params, again func(Sample) bool) {
	c.Run(&Trial{Params: p, again: again})
}

// Next ends the present round, if there is one, and reports whether another
// is wanted.
func (t *Trial) Next() bool {
	if t.sample.Values != nil {
		// Collect now, so that a cycle neither runs on into a rival's round nor
		// charges this round's garbage to the next.
		runtime.GC()
		if !t.again(t.sample) {
			return false
		}
	}
	t.sample = Sample{Values: Values{}}
	return true
}

// Time runs fn, and adds its time, and the whole process's CPU time and
// allocations meanwhile, to the round's.
func (t *Trial) Time(fn func()) {
	if t.Around == nil {
		t.time(fn)
	} else {
		t.Around(func() { t.time(fn) })
	}
}

func (t *Trial) time(fn func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cpu, start := cpuTime(), time.Now()
	fn()
	elapsed, used := time.Since(start), cpuTime()-cpu
	runtime.ReadMemStats(&after)

	t.sample.Values[Time] += float64(elapsed)
	t.sample.Values[CPU] += float64(used)
	t.sample.Values[mallocs] += float64(after.Mallocs - before.Mallocs)
}

// Answer records the round's answer. A round without one is an error.
func (t *Trial) Answer(answer uint64) { t.sample.Answer = &answer }

// Report records a measurement of the contestant's own.
func (t *Trial) Report(m Metric, v float64) { t.sample.Values[m] = v }

// ReportLatencies records [P50], [P95] and [P99] of a series of nanoseconds.
func (t *Trial) ReportLatencies(ns []float64) {
	t.Report(P50, Quantile(ns, 0.50))
	t.Report(P95, Quantile(ns, 0.95))
	t.Report(P99, Quantile(ns, 0.99))
}
