// Package helpers is what the packages parallel and graph need beyond the exported API.
// It brings idle workers to work that appears over time, such as the items of a stream or
// the ready nodes of a graph, and picks the one error that such work returns.
package helpers

import (
	"context"
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/runtime"
)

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
	// These are read-only.
	work   Work
	outlet *sched.Outlet

	pending atomic.Bool // a helper is on offer; anyone sets it, and that helper clears it
}

// Work is one worker's part in a Set.
type Work func(*runtime.Worker, *Set)

// Run calls first with w, and help with each worker that is requested. It returns when all have.
func Run(w *runtime.Worker, first, help Work) {
	sched.Current().WithOutlet(func(o *sched.Outlet) { first(w, &Set{work: help, outlet: o}) })
}

// Request asks for one more helper, from any goroutine. It does nothing once Run has returned.
func (s *Set) Request() {
	if !s.pending.Load() && s.pending.CompareAndSwap(false, true) {
		s.outlet.Offer((*helper)(s))
	}
}

// A helper is the [sched.Body] of a request.
type helper Set

func (h *helper) Run(c *sched.Worker) {
	h.pending.Store(false)
	do(c.Context(), func(w *runtime.Worker) { h.work(w, (*Set)(h)) })
}

func do(ctx context.Context, fn func(*runtime.Worker)) {
	_ = runtime.DoContext(ctx, func(w *runtime.Worker) error { fn(w); return nil })
}

// Narrow calls body, whose forks are no more at once when they wait than when they compute.
// The caller must have a Worker.
func Narrow(body func()) { sched.Current().Narrow(body) }

// Quiet reports whether the caller has lately run only jobs that were too short to share.
// It must have a Worker.
func Quiet() bool { return sched.Current().Quiet() }

// An Owner is the task, or the call of Do, for which a new goroutine works. The zero value is none.
type Owner struct{ delegation sched.Delegation }

// Caller returns the Owner for which the calling goroutine works.
func Caller() Owner { return Owner{sched.Current().Delegate()} }

// Is reports whether work would run in the same way for o as for other.
func (o Owner) Is(other Owner) bool { return o.delegation.Like(other.delegation) }

// Do is [runtime.DoContext] on a new goroutine of o's. In a task it first waits for a worker.
func (o Owner) Do(ctx context.Context, fn func(*runtime.Worker)) {
	if !o.delegation.Run(func(*sched.Worker) { do(ctx, fn) }) {
		do(ctx, fn)
	}
}

// Block calls fn on a new goroutine of o's, as if within [runtime.Blocking].
func (o Owner) Block(fn func()) {
	if !o.delegation.RunBlocking(func(*sched.Worker) { fn() }) {
		fn()
	}
}
