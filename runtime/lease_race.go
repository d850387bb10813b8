//go:build race && !pilfer_unchecked

package runtime

import (
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/sched"
)

// Under the race detector every call that receives a *Worker gets one of its own,
// which knows whether it may be used. So the usual slip is caught on its first
// run, whether or not the half happened to be stolen.
type lease struct {
	worker *sched.Worker // read-only
	pooled bool          // read-only
	phase  atomic.Int32  // written by the holder; read by whoever uses the lease
	uses   atomic.Uint32 // of a task's own lease
}

// checkedUses is how many uses of a task's own Worker have their goroutine
// checked, which is slow. After that, every power of two does.
const checkedUses = 16

func (w *Worker) core() *sched.Worker {
	switch phase(w.phase.Load()) {
	case inOwnCall:
		if w.pooled {
			return w.worker
		}
		if n := w.uses.Add(1); n > checkedUses && n&(n-1) != 0 {
			return w.worker
		}
	case inFirstHalf:
	case inSecondHalf:
		panic("pilfer: a *Worker was used by a half that did not receive it; the closure must use its own parameter, not the outer w")
	case expired:
		panic("pilfer: a *Worker was used after the call that received it had returned")
	}
	if w.worker.Goroutine() != goroutine.ID() {
		panic("pilfer: a *Worker was used on another goroutine; a half's closure must use its own parameter, not the outer w")
	}
	return w.worker
}

// enterTask returns a Worker that is never reused, so that a kept one is caught.
func enterTask(c *sched.Worker) *Worker { return &Worker{worker: c} }

// enterHalf recycles, so that a fork allocates no more than it otherwise does.
func enterHalf(c *sched.Worker) *Worker {
	w := (*Worker)(sched.StashOf[lease](c).Take())
	if w.worker == nil {
		w.worker, w.pooled = c, true
	}
	w.phase.Store(int32(inOwnCall))
	return w
}

func (w *Worker) leave() {
	w.phase.Store(int32(expired))
	if w.pooled {
		sched.StashOf[lease](w.worker).Put((*lease)(w))
	}
}

// enterPhase returns the phase before.
func (w *Worker) enterPhase(p phase) phase { return phase(w.phase.Swap(int32(p))) }
