// Package crew brings idle workers to work that appears over time, such as the
// items of a stream or the ready nodes of a graph.
//
// Fork-join alone cannot do that in bounded space. A fork ends before its
// parent does, so when each helper calls the next and then runs dry, the chain
// of waiting parents grows with the length of the work. A crew therefore nests
// its hands only to a fixed depth. Calls from there, and from goroutines that
// are not workers, go to a dispatcher: a half that sleeps with its slot lent,
// and wakes only to offer a hand that starts again at depth zero.
package crew

import (
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
)

// maxDepth bounds the waiting parents of a hand. A call through the dispatcher
// costs two goroutine switches, and at this depth few calls pay them.
const maxDepth = 32

// A Crew runs a work function on as many workers as are called for and idle.
//
// No work is overlooked as long as its users keep to three rules:
//
//  1. Whoever makes work available calls for a hand afterwards.
//  2. A hand that finds work calls for another, unless it knows of no more.
//  3. A hand returns only after it has looked for work in vain.
//
// Calls are merged while one is unanswered. That loses none, because a hand
// marks the call as answered before it first looks for work.
type Crew struct {
	work func(Hand)

	called      atomic.Bool   // a hand is on offer, or the dispatcher is about to offer one
	busy        atomic.Int32  // hands in their work function; at zero the work is over
	dispatching atomic.Bool   // the dispatcher has been forked
	requested   atomic.Bool   // the dispatcher owes a hand
	wake        chan struct{} // tells the dispatcher to look at requested and busy
}

// A Hand is one worker's part in a crew. It is valid only during the call that
// received it, on that goroutine.
type Hand struct {
	Worker *runtime.Worker

	crew  *Crew
	scope *runtime.Scope
	depth int
}

// New returns a crew, good for one run, whose hands call work.
func New(work func(Hand)) *Crew {
	return &Crew{work: work, wake: make(chan struct{}, 1)}
}

// Run makes w the first hand, and returns when all hands have.
func (c *Crew) Run(w *runtime.Worker) {
	c.busy.Add(1)
	c.serve(w, c.work, 0)
}

// RunOpen is Run for work that also comes from outside. The first hand calls
// lead, and [Crew.Call] is answered for as long as that runs.
func (c *Crew) RunOpen(w *runtime.Worker, lead func(Hand)) {
	c.busy.Add(1)
	c.dispatching.Store(true)
	c.serveAndDispatch(w, lead, 0)
}

// Call asks for one more hand, from any goroutine. See [Crew.RunOpen].
func (c *Crew) Call() {
	if c.open() {
		c.request()
	}
}

// Call asks for one more hand.
func (h Hand) Call() {
	if h.crew.open() {
		h.offer()
	}
}

func (h Hand) offer() {
	if h.depth == maxDepth {
		h.crew.request()
		return
	}
	c, depth := h.crew, h.depth+1
	h.scope.Spawn(h.Worker, func(w *runtime.Worker) { c.answer(w, depth) })
}

// open opens a call and returns true, unless one is unanswered already.
func (c *Crew) open() bool {
	return !c.called.Load() && c.called.CompareAndSwap(false, true)
}

// answer becomes the hand that was called for.
func (c *Crew) answer(w *runtime.Worker, depth int) {
	c.busy.Add(1)
	c.called.Store(false)
	if depth == maxDepth && c.dispatching.CompareAndSwap(false, true) {
		c.serveAndDispatch(w, c.work, depth)
	} else {
		c.serve(w, c.work, depth)
	}
}

// serve runs a hand that is already counted as busy, then waits for the hands
// that it called.
func (c *Crew) serve(w *runtime.Worker, work func(Hand), depth int) {
	runtime.WithScope(w, func(s *runtime.Scope) {
		defer func() {
			if c.busy.Add(-1) == 0 {
				c.wakeDispatcher()
			}
		}()
		work(Hand{Worker: w, crew: c, scope: s, depth: depth})
	})
}

func (c *Crew) serveAndDispatch(w *runtime.Worker, work func(Hand), depth int) {
	runtime.JoinVoid(w, func(w *runtime.Worker) { c.serve(w, work, depth) }, c.dispatch)
}

// dispatch offers hands on request until the work is over. The work never
// depends on it: it is a half like any other, and runs only if a worker is idle.
func (c *Crew) dispatch(w *runtime.Worker) {
	answer := func(w *runtime.Worker) { c.answer(w, 0) }
	sleep := func() { <-c.wake }
	runtime.WithScope(w, func(s *runtime.Scope) {
		for c.busy.Load() > 0 {
			if c.requested.Swap(false) {
				s.Spawn(w, answer)
			} else {
				runtime.Blocking(sleep)
			}
		}
	})
}

func (c *Crew) request() {
	c.requested.Store(true)
	c.wakeDispatcher()
}

func (c *Crew) wakeDispatcher() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}
