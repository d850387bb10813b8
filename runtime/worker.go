package runtime

import (
	"context"

	"github.com/pilfer/pilfer/internal/sched"
)

// A Worker is what a task forks with. A *Worker is valid only on the goroutine,
// and during the call, that received it: each half must use its own, not one that
// its closure captured. Builds with -race check that, and panic.
type Worker lease

// Context returns the context of the task or of [DoContext], which the halves share.
// Its cancellation skips no fork; a task that should stop early looks at it.
func (w *Worker) Context() context.Context { return w.core().Context() }

// Hungry reports whether w has nothing on offer to thieves. A loop that splits
// its range only then forks as often as other workers need, and hardly otherwise.
// It costs about a nanosecond.
func (w *Worker) Hungry() bool { return w.core().Hungry() }

// Checkpoint lets waiting tasks and the rest of the process run now and then, as
// every fork does. Call it in a long loop that does not fork. It usually costs
// about a nanosecond. Code that has no Worker calls [Yield] instead.
func (w *Worker) Checkpoint() { w.core().Poll() }

// Yield lets waiting tasks and the rest of the process run now and then. Nothing
// preempts a task, so call it in a long loop. It usually costs a few nanoseconds, and
// outside a task it does nothing. If you have a Worker, prefer [Worker.Checkpoint],
// which does the same for less.
func Yield() {
	if w := sched.Current(); w != nil {
		w.Poll()
	}
}

// Borrow returns scratch memory of w's: a *T that was given to [Return], as it
// was left, or else a new one. It takes no lock. A borrowed value is the caller's
// alone, also across a join.
func Borrow[T any](w *Worker) *T { return sched.StashOf[T](w.core()).Take() }

// Return hands v to w for a later [Borrow]. The caller must not use v again.
func Return[T any](w *Worker, v *T) {
	if v != nil {
		sched.StashOf[T](w.core()).Put(v)
	}
}
