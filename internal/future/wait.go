package future

import (
	"context"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// Link links and applies e as a wait of the task that w works for, and returns its source.
func Link(w *sched.Worker, e *wait.Edge, to wait.Target) (from *wait.Node) {
	from, e.Own = w.Task().Node(), wait.At(w.Task().Level())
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
	return taskctx.ErrOf(ctx)
}

// Outlast waits until c has resolved, even in a cycle. It is for work that has been
// canceled, and whose own waits therefore end.
func (c *Cell) Outlast(w *sched.Worker) {
	c.Task.Watch(taskctx.Parent{})
	_ = c.WaitAs(wait.Edge{Kind: wait.Lends}, taskctx.Parent{}, w)
}

// A race listens to a Cell and to a context at once, and tells its waiter of the first to
// end. It needs no channel of either.
type race struct {
	waiter Listener // read-only
	node   list.Node[Listener]
	ended  taskctx.Listener

	// The first to end moves won past round, so that nothing needs resetting.
	round uint32 // set before it listens
	won   prim.Uint32
}

func (r *race) init(waiter Listener) { r.waiter, r.node.Value, r.ended.Notifier = waiter, r, r }

// begin returns false, and nobody is told, if c has resolved or until has ended already.
func (r *race) begin(c *Cell, until taskctx.Parent) bool {
	r.round = r.won.Load()
	return (!until.CanEnd() || until.Listen(&r.ended)) && c.Listen(&r.node) || !r.win()
}

func (r *race) win() bool { return r.won.CompareAndSwap(r.round, r.round+1) }

func (r *race) Resolved(by *sched.Worker) Listeners {
	if r.win() {
		return r.waiter.Resolved(by)
	}
	return Listeners{}
}

func (r *race) ContextEnded() { r.Resolved(nil) }

// end follows the wait, and reports whether r may be used again. That is so if the context
// has not called it and never will. Otherwise the Cell may still come to.
func (r *race) end(c *Cell) (reusable bool) {
	if reusable = r.ended.Stop(); !reusable {
		c.Forget(&r.node)
	}
	return reusable
}

// A workerWait readies its Worker at the end of a race.
type workerWait struct {
	race
	edge   wait.Edge
	worker *sched.Worker
	_      prim.Pad
}

func (ww *workerWait) Resolved(by *sched.Worker) Listeners {
	ww.worker.Ready(by)
	return Listeners{}
}

// WaitAs waits until c has resolved or until has ended, which the zero Parent never does.
// A task's wait is an Edge like the given one. The only error is [wait.ErrDeadlock], for
// an Edge of the kind [wait.Needs].
func (c *Cell) WaitAs(like wait.Edge, until taskctx.Parent, w *sched.Worker) (err error) {
	if c.Resolved() {
		return nil
	}
	if w == nil {
		c.waitOutside(until)
		return nil
	}
	stash := sched.StashOf[workerWait](w)
	ww := stash.Take()
	if ww.worker == nil {
		ww.worker = w
		ww.init(ww)
	}
	var from *wait.Node
	if w.Inside() {
		ww.edge.Until, ww.edge.Kind = like.Until, like.Kind
		if from = Link(w, &ww.edge, c.Task); c.deadlocks(from, &ww.edge) && like.Kind == wait.Needs {
			err = wait.ErrDeadlock
		}
	}

	if err == nil {
		w.Wait(func() bool { return ww.begin(c, until) })
	}
	change := from.Unlink(&ww.edge)
	if ww.end(c) {
		stash.Put(ww)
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
