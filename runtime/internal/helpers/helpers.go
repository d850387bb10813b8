// Package helpers brings idle workers to work that appears over time, such as
// the items of a stream or the ready nodes of a graph.
//
// Fork-join alone cannot do that in bounded space. A fork ends before its
// parent does, so when each helper forks the next and then runs out of work, the
// chain of waiting parents grows with the length of the work. A [Set] therefore
// nests its helpers only to a fixed depth. Requests from there, and from
// goroutines that are not workers, go to a dispatcher: a half that sleeps with
// its slot lent, and wakes only to fork a helper that starts again at depth zero.
package helpers

import (
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
)

// maxDepth bounds the waiting parents of a helper. A request through the
// dispatcher costs two goroutine switches, and at this depth few requests pay them.
const maxDepth = 32

// A Set runs a work function on as many workers as are requested and idle.
//
// No work is overlooked as long as its users keep to three rules:
//
//  1. Whoever makes work available requests a helper afterwards.
//  2. A helper that finds work requests another, unless it knows of no more.
//  3. A helper returns only after it has looked for work in vain.
//
// Requests are merged while one is pending. That loses none, because a helper
// clears the pending request before it first looks for work.
type Set struct {
	work func(Helper) // read-only

	// Anyone may touch these.
	pending     atomic.Bool   // a helper is on offer, or the dispatcher is about to offer one
	busy        atomic.Int32  // helpers in their work function; at zero the work is over
	dispatching atomic.Bool   // the dispatcher has been forked
	delegated   atomic.Bool   // the pending request is the dispatcher's to fork
	wake        chan struct{} // tells the dispatcher to look at delegated and busy
}

// A Helper is one worker's part in a Set. It is valid only during the call that
// received it, on that goroutine.
type Helper struct {
	Worker *runtime.Worker

	set   *Set
	scope *runtime.Scope
	depth int
}

// New returns a Set, good for one run, whose helpers call work.
func New(work func(Helper)) *Set {
	return &Set{work: work, wake: make(chan struct{}, 1)}
}

// Run makes w the first helper, and returns when all helpers have.
func (s *Set) Run(w *runtime.Worker) {
	s.busy.Add(1)
	s.serve(w, s.work, 0)
}

// RunOpen is Run for work that also comes from outside. The first helper calls
// first in place of the work function, and [Set.Request] is served for as long
// as that runs.
func (s *Set) RunOpen(w *runtime.Worker, first func(Helper)) {
	s.busy.Add(1)
	s.dispatching.Store(true)
	s.serveAndDispatch(w, first, 0)
}

// Request asks for one more helper, from any goroutine. See [Set.RunOpen].
func (s *Set) Request() {
	if s.markPending() {
		s.delegate()
	}
}

// Request asks for one more helper.
func (h Helper) Request() {
	if h.set.markPending() {
		h.fork()
	}
}

func (h Helper) fork() {
	if h.depth == maxDepth {
		h.set.delegate()
		return
	}
	s, depth := h.set, h.depth+1
	h.scope.Spawn(h.Worker, func(w *runtime.Worker) { s.start(w, depth) })
}

// markPending returns true, unless a request is pending already.
func (s *Set) markPending() bool {
	return !s.pending.Load() && s.pending.CompareAndSwap(false, true)
}

// start makes w the helper that was requested.
func (s *Set) start(w *runtime.Worker, depth int) {
	s.busy.Add(1)
	s.pending.Store(false)
	if depth == maxDepth && s.dispatching.CompareAndSwap(false, true) {
		s.serveAndDispatch(w, s.work, depth)
	} else {
		s.serve(w, s.work, depth)
	}
}

// serve runs a helper that is already counted as busy, then waits for the
// helpers that it forked.
func (s *Set) serve(w *runtime.Worker, work func(Helper), depth int) {
	runtime.WithScope(w, func(scope *runtime.Scope) {
		defer func() {
			if s.busy.Add(-1) == 0 {
				s.wakeDispatcher()
			}
		}()
		work(Helper{Worker: w, set: s, scope: scope, depth: depth})
	})
}

func (s *Set) serveAndDispatch(w *runtime.Worker, work func(Helper), depth int) {
	runtime.JoinVoid(w, func(w *runtime.Worker) { s.serve(w, work, depth) }, s.dispatch)
}

// dispatch forks helpers on request until the work is over. The work never
// depends on it: it is a half like any other, and runs only if a worker is idle.
func (s *Set) dispatch(w *runtime.Worker) {
	start := func(w *runtime.Worker) { s.start(w, 0) }
	sleep := func() { <-s.wake }
	runtime.WithScope(w, func(scope *runtime.Scope) {
		for s.busy.Load() > 0 {
			if s.delegated.Swap(false) {
				scope.Spawn(w, start)
			} else {
				runtime.Blocking(sleep)
			}
		}
	})
}

// delegate leaves the pending request to the dispatcher.
func (s *Set) delegate() {
	s.delegated.Store(true)
	s.wakeDispatcher()
}

func (s *Set) wakeDispatcher() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
