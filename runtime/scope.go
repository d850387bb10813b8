package runtime

import (
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// A Scope is a fork with any number of children. See [WithScope].
type Scope struct {
	call   sched.Call // read-only
	closed atomic.Bool

	measured measure.Fork // read-only; nil except under workspan.Measure
}

// WithScope calls body, and returns once it and all the children spawned in s
// have. Panics and locks are as for [Split].
func WithScope(w *Worker, body func(s *Scope)) {
	mustHave(body != nil)
	c := w.core()
	s := &Scope{call: c.Call()}
	if m := measure.Current(); m != nil {
		s.measured = m.Fork()
	}
	defer s.closed.Store(true)
	defer w.enterPhase(w.enterPhase(inOwnCall))
	c.Scope(func(*sched.Worker) {
		body(s)
		w.enterPhase(inSecondHalf) // the children that are left have Workers of their own
		if s.measured != nil {
			s.measured.Join()
		}
	})
}

// Spawn makes fn a child of s. Anything that runs beneath the scope may spawn: its
// body, its children, and their forks, loops and calls of [Do]. Each passes the Worker
// that it received itself. The child has the context that the scope was opened with.
// Spawn panics if the scope has ended, or if w works for another task.
//
// A child may run at any time from now until the scope ends, even within this
// call: a worker that has 1,024 forks on offer runs further ones itself, which
// bounds the memory of a scope. So children must not wait for each other. A panic
// that unwinds the half or scope in which Spawn was called may skip the child.
func (s *Scope) Spawn(w *Worker, fn func(*Worker)) {
	mustHave(fn != nil)
	c := w.core()
	if s.closed.Load() || !c.Beneath(s.call) {
		panic("pilfer: Scope.Spawn was called from outside the scope")
	}
	if s.measured != nil {
		s.measured.Spawn(fn, func() { c.InCall(s.call, func() { action(fn).Run(c) }) })
		return
	}
	c.InCall(s.call, func() { c.Spawn(action(fn)) })
}

// Run implements sched.Body.
func (a action) Run(c *sched.Worker) {
	w := enterHalf(c)
	defer w.leave()
	a(w)
}
