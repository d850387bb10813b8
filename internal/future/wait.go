package future

import (
	"context"
	"sync"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// Wait returns nil once c has resolved, or ctx's error before. w is the calling
// goroutine's Worker, or nil. A task lends its slot and its rank meanwhile.
func (c *Cell) Wait(ctx context.Context, w *sched.Worker) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	until := taskctx.ParentOf(ctx)
	c.Task.Watch(until)
	if c.WaitUntil(until, w) {
		return nil
	}
	c.Task.Watch(taskctx.Parent{})
	return ctx.Err()
}

// WaitUntil is Wait for a Parent, and reports whether c has resolved. The zero Parent never ends.
func (c *Cell) WaitUntil(until taskctx.Parent, w *sched.Worker) bool {
	switch {
	case c.Resolved():
	case w != nil:
		c.waitOnWorker(until, w)
	default:
		c.waitOutside(until)
	}
	return c.Resolved()
}

// A workerWait readies its Worker when a Cell resolves or a context ends. It needs
// no channel of either.
type workerWait struct {
	node    list.Node[Listener]
	ended   taskctx.Listener
	awaited list.Node[*Cell] // see Waiter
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

func (c *Cell) waitOnWorker(until taskctx.Parent, w *sched.Worker) {
	stash := sched.StashOf[workerWait](w)
	ww := stash.Take()
	if ww.worker == nil {
		ww.worker, ww.node.Value, ww.ended.Notifier = w, ww, ww
	}
	t, inside := w.Task(), w.Inside()
	waiter, tracks := t.Traits.(Waiter)
	if tracks {
		ww.awaited.Value = c
		waiter.Awaits(&ww.awaited, true)
	}
	if inside {
		AddWaiter(c.Task, +1) // first, since work that has no waiter may forget its rank
		Raise(c.Task, w, t.Rank())
	}

	listening := false
	w.Wait(func() bool {
		listening = (!until.CanEnd() || until.Listen(&ww.ended)) && c.Listen(&ww.node)
		return listening || ww.claimed.Swap(true)
	})

	if tracks {
		waiter.Awaits(&ww.awaited, false)
		ww.awaited.Value = nil
	}
	// One of the two has been heard. If the context's was not that one and never will be,
	// nobody touches ww again. Otherwise the Cell may still come to.
	if ww.ended.Stop() {
		ww.claimed.Store(false)
		stash.Put(ww)
	} else if listening {
		c.Forget(&ww.node)
	}
	if inside {
		AddWaiter(c.Task, -1)
	}
}

// Waiters recycles what goroutines that are no Workers sleep on. Each runtime has
// its own, since a channel may not leave the testing/synctest bubble that made it.
type Waiters struct{ pool sync.Pool }

type outsideWait struct {
	node   list.Node[Listener]
	signal prim.Signal
}

func (o *outsideWait) Resolved(by *sched.Worker) Listeners {
	if by != nil {
		by.WokeOutsider()
	}
	o.signal.Post()
	return Listeners{}
}

// An outsideEnd closes its channel when a task's context ends.
type outsideEnd struct {
	taskctx.Listener
	done chan struct{}
}

func (e *outsideEnd) ContextEnded() { close(e.done) }

func (c *Cell) waitOutside(until taskctx.Parent) {
	done, ok := until.Done()
	if !ok {
		end := &outsideEnd{done: make(chan struct{})}
		if end.Notifier, done = end, end.done; !until.Listen(&end.Listener) {
			return
		}
		defer end.Stop()
	}
	pool := &c.Task.Waiters().pool
	o, ok := pool.Get().(*outsideWait)
	if !ok {
		o = &outsideWait{signal: prim.NewSignal()}
		o.node.Value = o
	}
	if c.Listen(&o.node) && !o.signal.WaitOr(done, nil) && !c.Forget(&o.node) {
		o.signal.Wait()
	}
	pool.Put(o)
}
