// Package future is the cell behind task.Future: a result that is set once, and
// those who wait for it.
package future

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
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

// A Cell holds how a task ended. Every task with a future has one, so it keeps in place
// only what the usual one needs, which succeeds and has one listener at most.
type Cell struct {
	Task Task // set before the Cell is shared

	// outcome is zero until the Cell resolves. Its lock guards what follows, which
	// does not change from then on.
	outcome prim.State
	first   *list.Node[Listener] // came before rare.listeners; or nil
	rare    *rareFields
}

type rareFields struct {
	err       error
	listeners Listeners
	done      chan struct{} // nil until asked for
}

// rareFields requires the lock.
func (c *Cell) rareFields() *rareFields {
	if c.rare == nil {
		c.rare = new(rareFields)
	}
	return c.rare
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

// Resolved reports whether the task has ended.
func (c *Cell) Resolved() bool { return c.outcome.Load() != 0 }

// Outcome returns the argument of Resolve, or 0 before.
func (c *Cell) Outcome() int { return int(c.outcome.Load()) }

// Err returns the task's error. The Cell must have resolved.
func (c *Cell) Err() error {
	if c.rare == nil {
		return nil
	}
	return c.rare.err
}

// AnyOutcome resolves a Cell whose outcome nobody reads.
const AnyOutcome = 1

// Resolve records a nonzero outcome and the error. It is called once.
func (c *Cell) Resolve(outcome int, err error) (listeners Listeners) {
	if err == nil && c.outcome.TryMove(0, uint32(outcome)) {
		return listeners
	}
	c.outcome.Lock()
	if c.first != nil {
		listeners.Push(c.first)
		c.first = nil
	}
	var done chan struct{}
	if c.rare != nil || err != nil {
		rare := c.rareFields()
		listeners, done = Join(listeners, rare.listeners), rare.done
		rare.err, rare.listeners = err, Listeners{}
	}
	if c.outcome.Store(uint32(outcome)); done != nil {
		close(done)
	}
	c.outcome.Unlock()
	return listeners
}

// Listen adds n's Listener and returns true, unless the Cell has resolved.
func (c *Cell) Listen(n *list.Node[Listener]) bool {
	c.outcome.Lock()
	defer c.outcome.Unlock()
	switch {
	case c.Resolved():
		return false
	case c.first == nil && c.rare == nil:
		c.first = n
	default:
		c.rareFields().listeners.Push(n)
	}
	return true
}

// Forget undoes Listen and returns true, unless the Cell has resolved: then the
// Listener has been told or will be.
func (c *Cell) Forget(n *list.Node[Listener]) bool {
	c.outcome.Lock()
	defer c.outcome.Unlock()
	if c.first == n {
		c.first = nil
		return true
	}
	return !c.Resolved() && c.rare != nil && c.rare.listeners.Remove(n)
}

// closed is the Done channel of each Cell that has resolved before it was asked for one.
var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the Cell resolves.
func (c *Cell) Done() <-chan struct{} {
	c.outcome.Lock()
	done, first := closed, false
	if c.rare != nil && c.rare.done != nil {
		done = c.rare.done
	} else if first = !c.Resolved(); first {
		done = make(chan struct{})
		c.rareFields().done = done
	}
	c.outcome.Unlock()
	if first {
		c.Task.Watch(taskctx.Parent{})
	}
	return done
}
