// Package future is the cell behind task.Future: a result that is set once, and
// those who wait for it.
package future

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// A Task is what a Cell needs of the work that will resolve it.
type Task interface {
	wait.Target
	// Watch says that somebody now cares when the Cell resolves, so the work should
	// end as soon as its context does, not only once it is dequeued. A caller that
	// waits until covered ends, and then calls Watch again, spares it a registration.
	Watch(covered taskctx.Parent)
	// Waiters returns the pool of the work's runtime.
	Waiters() *Waiters
}

// A Handle is the Task of a Cell that a task.Future shows.
type Handle interface {
	// Cancel is task.Future.Cancel.
	Cancel() bool
	// Identity returns what task.Future reports of the task.
	Identity() (id uint64, name string, created time.Time)
}

// Handle returns c's Task as a Handle.
func (c *Cell) Handle() Handle { return c.Task.(Handle) }

// Of is a Cell with a value. Its fields are hidden because task.Future is defined as it.
type Of[T any] struct {
	cell  Cell
	value T
}

// Cell returns f's Cell.
func (f *Of[T]) Cell() *Cell { return &f.cell }

// Set stores the value. Only the task calls it, before it resolves the Cell.
func (f *Of[T]) Set(v T) { f.value = v }

// Wait is task.Future.Wait.
func (f *Of[T]) Wait(ctx context.Context) (T, error) {
	if !f.cell.Resolved() {
		if err := f.cell.Wait(ctx, sched.Current()); err != nil {
			var zero T
			return zero, err
		}
	}
	return f.value, f.cell.Err()
}

// A Listener is told once that a Cell has resolved. If that resolves another
// Cell, it returns that one's Listeners rather than telling them, so that a
// chain of any length unwinds in a loop. by is as for [sched.Worker.Ready].
type Listener interface {
	Resolved(by *sched.Worker) Listeners
}

// Listeners are still to be told. Pass them to [Tell].
type Listeners = list.List[Listener]

// Join returns the Listeners of a and then those of b.
func Join(a, b Listeners) Listeners {
	if a.Len() == 0 {
		return b
	}
	for n := b.Pop(); n != nil; n = b.Pop() {
		a.Push(n)
	}
	return a
}

// Tell tells the listeners, and all that they return.
func Tell(by *sched.Worker, listeners Listeners) {
	if listeners.Len() == 0 {
		return
	}
	defer func() { Tell(by, listeners) }() // any are left only if an observer has called Goexit
	for n := listeners.Pop(); n != nil; n = listeners.Pop() {
		more := n.Value.Resolved(by)
		listeners = Join(listeners, more)
	}
}
