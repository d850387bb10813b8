package future

import (
	"context"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// A Waiter is the [sched.Traits] of a task that others can wait for, and that so
// passes on what they lend it.
type Waiter interface {
	// Node returns the source of the task's waits, and of those of its halves.
	Node() *wait.Node
	// Level returns the task's own priority.
	Level() int
}

// Source returns where the waits of the task that w works for start, and the task's own Claim.
func Source(w *sched.Worker) (*wait.Node, wait.Claim) {
	if waiter, ok := w.Task().Traits.(Waiter); ok {
		return waiter.Node(), wait.At(waiter.Level())
	}
	return nil, wait.At(w.Task().Rank())
}

// Link links and applies e as a wait of the task that w works for, and returns its source.
func Link(w *sched.Worker, e *wait.Edge, to wait.Target) (from *wait.Node) {
	from, e.Own = Source(w)
	from.Link(e, to).Apply()
	return from
}

// Wait returns nil once c has resolved, or before that ctx's error or [wait.ErrDeadlock].
// w is the calling goroutine's Worker, or nil. A task lends its slot and its priority meanwhile.
func (c *Cell) Wait(ctx context.Context, w *sched.Worker) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	until := taskctx.Until(ctx)
	c.Task.Watch(until)
	if err := c.WaitAs(wait.Edge{Until: ctx}, until, w); err != nil || c.Resolved() {
		return err
	}
	c.Task.Watch(taskctx.Parent{})
	return ctx.Err()
}

// WaitAs waits until c has resolved or until has ended, which the zero Parent never does.
// A task's wait is an Edge like the given one. The only error is [wait.ErrDeadlock], for
// an Edge of the kind [wait.Needs].
func (c *Cell) WaitAs(edge wait.Edge, until taskctx.Parent, w *sched.Worker) error {
	switch {
	case c.Resolved():
	case w != nil:
		return c.waitOnWorker(&edge, until, w)
	default:
		c.waitOutside(until)
	}
	return nil
}

// Outlast waits until c has resolved, even in a cycle. It is for work that has been
// canceled, and whose own waits therefore end.
func (c *Cell) Outlast(w *sched.Worker) {
	c.Task.Watch(taskctx.Parent{})
	_ = c.WaitAs(wait.Edge{Kind: wait.Lends}, taskctx.Parent{}, w)
}

// A workerWait readies its Worker when a Cell resolves or a context ends. It needs
// no channel of either.
type workerWait struct {
	node    list.Node[Listener]
	ended   taskctx.Listener
	edge    wait.Edge
	worker  *sched.Worker
	claimed prim.Bool // set by whoever ends the wait
	_       prim.Pad
}

func (ww *workerWait) Resolved(by *sched.Worker) Listeners {
	if w := ww.worker; !ww.claimed.Swap(true) {
		w.Ready(by)
	}
	return Listeners{}
}

func (ww *workerWait) ContextEnded() { ww.Resolved(nil) }

func (c *Cell) waitOnWorker(like *wait.Edge, until taskctx.Parent, w *sched.Worker) (err error) {
	stash := sched.StashOf[workerWait](w)
	ww := stash.Take()
	if ww.worker == nil {
		ww.worker, ww.node.Value, ww.ended.Notifier = w, ww, ww
	}
	var from *wait.Node
	if w.Inside() {
		ww.edge.Until, ww.edge.Kind = like.Until, like.Kind
		if from = Link(w, &ww.edge, c.Task); c.deadlocks(from, &ww.edge) && like.Kind == wait.Needs {
			err = wait.ErrDeadlock
		}
	}

	listening := false
	if err == nil {
		w.Wait(func() bool {
			listening = (!until.CanEnd() || until.Listen(&ww.ended)) && c.Listen(&ww.node)
			return listening || ww.claimed.Swap(true)
		})
	}

	change := from.Unlink(&ww.edge)
	// One of the two has been heard. If the context's was not that one and never will be,
	// nobody touches ww again. Otherwise the Cell may still come to.
	if ww.ended.Stop() {
		ww.claimed.Store(false)
		stash.Put(ww)
	} else if listening {
		c.Forget(&ww.node)
	}
	change.Apply()
	return err
}

func (c *Cell) deadlocks(from *wait.Node, e *wait.Edge) bool {
	if s, ok := c.Task.(*Set); ok {
		return s.deadlocks(from, e)
	}
	return from.Deadlocks(e, c.Task)
}
