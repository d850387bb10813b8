package graph

import (
	"iter"
	"strconv"
	"time"
)

// An Outcome is what became of a node in one run.
type Outcome uint8

const (
	// Canceled means that the run stopped before the node started.
	Canceled Outcome = iota

	// Skipped means that the node depends, perhaps indirectly, on one that failed.
	Skipped

	// Failed means that the node returned an error.
	Failed

	// Succeeded means that the node returned nil.
	Succeeded
)

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	if o > Succeeded {
		return "Outcome(" + strconv.Itoa(int(o)) + ")"
	}
	return [...]string{"canceled", "skipped", "failed", "succeeded"}[o]
}

// A Result describes one node in one run.
type Result struct {
	_ [0]func()

	Name    string
	Outcome Outcome

	// Err is what the node returned if it failed, what a node before it
	// returned if it was skipped, and why the run stopped if it was canceled.
	Err error

	// Start, from the start of the run, and Duration are zero unless the node ran.
	Start, Duration time.Duration
}

// A Report describes one run of a graph. It is safe for concurrent use.
type Report struct {
	graph   *Graph
	took    time.Duration
	records []record
	errs    map[id]error // of the nodes that failed
	stop    error        // the run's root cause
}

// record is a Result without pointers, which the garbage collector can skip.
type record struct {
	start, took time.Duration
	outcome     Outcome
	blockedBy   id // if skipped, a failed node that this one depends on
}

// report returns the Report of a run that has ended.
func (r *run) report() *Report {
	rep := &Report{graph: r.Graph, took: time.Since(r.began), records: r.records, errs: r.failures}
	if rep.stop = r.root.Err(); len(r.failures) == 0 {
		return rep
	}
	// Nodes are numbered after their dependencies, so one pass finds all skips.
	for n := range id(len(r.records)) {
		for _, d := range r.dependencies(n) {
			switch before := r.records[d]; before.outcome {
			case Failed:
				r.records[n] = record{outcome: Skipped, blockedBy: d}
			case Skipped:
				r.records[n] = before
			}
		}
	}
	return rep
}

// Duration returns how long the run took.
func (r *Report) Duration() time.Duration { return r.took }

// Result returns the result of the named node, if the graph has one.
func (r *Report) Result(name string) (Result, bool) {
	index, ok := r.graph.indexNamed(name)
	if !ok {
		return Result{}, false
	}
	return r.ResultAt(index)
}

// ResultAt returns the result of node i of [NewIndexed], or of the i'th node
// given to [New], if the graph has one.
func (r *Report) ResultAt(i int) (Result, bool) {
	if i < 0 || i >= r.graph.size() {
		return Result{}, false
	}
	return r.result(r.graph.idOf(i)), true
}

// Results yields the result of every node, in the order given to [New] or by index.
func (r *Report) Results() iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for n := range r.graph.given {
			if !yield(r.result(n)) {
				return
			}
		}
	}
}

func (r *Report) result(n id) Result {
	rec := r.records[n]
	res := Result{Name: r.graph.nodeName(n), Outcome: rec.outcome, Start: rec.start, Duration: rec.took}
	switch rec.outcome {
	case Canceled:
		res.Err = r.stop
	case Skipped:
		res.Err = r.errs[rec.blockedBy]
	case Failed:
		res.Err = r.errs[n]
	}
	return res
}
