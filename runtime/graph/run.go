package graph

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// A Mode says what a run does when a node fails.
type Mode int

const (
	// StopAtFirstError starts no further node.
	StopAtFirstError Mode = iota

	// KeepGoing runs every node that does not depend on a failed one.
	KeepGoing
)

// Run runs the graph on w and on any idle workers, and returns once every node
// that started has returned. In either mode it starts no further node once the
// task's context has ended.
//
// The error is nil only if every node succeeded. Otherwise it wraps the root
// cause, and names the node that returned it. With [KeepGoing] it wraps every
// other node's error too. There is a report either way, unless mode is invalid.
//
// A node's panic stops the run in either mode, and is repeated in the caller.
func (g *Graph) Run(w *runtime.Worker, mode Mode) (*Report, error) {
	if mode != StopAtFirstError && mode != KeepGoing {
		return nil, g.errorf("unknown mode %d", mode)
	}
	r := &run{
		Graph:    g,
		mode:     mode,
		root:     helpers.NewCause(w.Context()),
		frontier: newFrontier(g),
		records:  make([]record, g.size()),
		began:    time.Now(),
	}
	if m := measure.Current(); m != nil {
		r.measured(m, w)
	} else {
		helpers.Run(w, r.work, r.work)
	}
	return r.report(), r.err()
}

// A run is one execution of a Graph.
type run struct {
	*Graph
	mode  Mode
	began time.Time
	root  *helpers.Cause

	frontier *frontier
	records  []record // each is written by the worker that runs its node
	queues   queueList
	stopped  atomic.Bool // no further node is to start

	mu       sync.Mutex
	failures map[id]error // guarded by mu
}

// work runs ready nodes until it finds none. It keeps the rules of [helpers.Set].
func (r *run) work(w *runtime.Worker, set *helpers.Set) {
	own := r.queues.acquire()
	returned := false
	defer func() {
		if !returned {
			r.stopped.Store(true)
		}
		r.queues.release(own)
	}()

	var ready []id // found, and not yet on the queue
	for !r.stopped.Load() {
		more := len(ready) > 1
		n, ok := own.exchange(ready)
		if ready = ready[:0]; !ok {
			if ready = r.find(w, own, ready); len(ready) == 0 {
				break
			}
			n, _ = own.exchange(ready)
			ready, more = ready[:0], true // there may be more where these came from
		}
		if more {
			set.Request()
		}
		if r.execute(w, n) {
			ready = r.frontier.succeed(n, ready)
		}
		w.Checkpoint()
	}
	returned = true
}

// find appends to the empty ready some nodes that nobody has found yet, or some
// from another worker's queue. A sweep that runs far ahead of the work only puts
// nodes on lists, so while sweeps find little, the queues come first.
func (r *run) find(w *runtime.Worker, own *readyQueue, ready []id) []id {
	for !r.frontier.swept() && !r.stopped.Load() {
		if r.frontier.ahead.Load() {
			ready = r.queues.steal(own, ready)
		}
		if len(ready) == 0 {
			ready = r.frontier.sweep(ready)
		}
		if len(ready) > 0 {
			return ready
		}
		w.Checkpoint()
	}
	return r.queues.steal(own, ready)
}

// execute runs a node unless the run is canceled, and reports whether it succeeded.
func (r *run) execute(w *runtime.Worker, n id) bool {
	if r.root.Canceled() {
		r.stopped.Store(true)
		return false
	}
	start := time.Since(r.began)
	err := r.runNode(w, r.indexOf(n))
	r.records[n] = record{start: start, took: time.Since(r.began) - start, outcome: Succeeded}
	if err != nil {
		r.fail(n, err)
	}
	return err == nil
}

func (r *run) fail(n id, err error) {
	if r.mode == StopAtFirstError {
		r.stopped.Store(true)
	}
	r.records[n].outcome = Failed
	r.root.Failed(&nodeError{n, err})

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures == nil {
		r.failures = make(map[id]error)
	}
	r.failures[n] = err
}

// nodeError carries a node's number through the choice of a root cause.
type nodeError struct {
	node id
	error
}

func (e *nodeError) Unwrap() error { return e.error }

// err returns the error of a run that has ended.
func (r *run) err() error {
	root := r.root.Err()
	if root == nil {
		return nil
	}
	e := &runError{wrapped: []error{root}}
	others, rootNode := len(r.failures), id(-1)
	if failure, ok := root.(*nodeError); ok { //nolint:errorlint // One that is wrapped belongs to another run.
		others, rootNode, e.wrapped[0] = others-1, failure.node, failure.error
		e.text = fmt.Sprintf("graph: %q: node %q: %v", r.name, r.nodeName(rootNode), root)
	} else {
		e.text = fmt.Sprintf("graph: %q: %v", r.name, root)
	}
	if r.mode == KeepGoing && others > 0 {
		e.text += fmt.Sprintf(" (and %d more failed)", others)
		for n := range r.given {
			if n != rootNode && r.records[n].outcome == Failed {
				e.wrapped = append(e.wrapped, r.failures[n])
			}
		}
	}
	return e
}

// runError stays short however many errors it wraps. The root cause is first.
type runError struct {
	text    string
	wrapped []error
}

func (e *runError) Error() string   { return e.text }
func (e *runError) Unwrap() []error { return e.wrapped }
