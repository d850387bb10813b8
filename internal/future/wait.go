package future

import (
	"context"
	"sync"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/park"
	"github.com/pilfer/pilfer/internal/prim"
)

// Waiters recycles what a goroutine sleeps on. Each runtime has its own, since
// a channel may not leave the testing/synctest bubble that made it.
type Waiters struct{ pool sync.Pool }

type waiter struct {
	node   list.Node[Listener]
	signal prim.Signal
	// sleep is bound once, and works on the fields below, so that a wait allocates nothing.
	sleep     func()
	canceled  <-chan struct{}
	signalled bool
}

func (w *waiter) Resolved() Listeners {
	w.signal.Post()
	return Listeners{}
}

func (ws *Waiters) get() *waiter {
	w, ok := ws.pool.Get().(*waiter)
	if !ok {
		w = &waiter{signal: prim.NewSignal()}
		w.node.Value = w
		w.sleep = func() { w.signalled = w.signal.WaitOr(w.canceled, nil) }
	}
	return w
}

// wait returns nil once c has resolved, or ctx's error before. A caller that is
// a task lends its slot meanwhile.
func (c *Cell) wait(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	holder := park.Current()
	if c.Resolved() { // as is likely for a short task, since finding out took a while
		return nil
	}
	c.Task.Watch()
	if holder != nil {
		c.Task.Want(+1)
		defer c.Task.Want(-1)
	}

	waiters := c.Task.Waiters()
	w := waiters.get()
	defer waiters.pool.Put(w)
	w.canceled = ctx.Done()
	if !c.Listen(&w.node) {
		return nil
	}
	park.WaitAs(holder, w.sleep)
	if w.signalled {
		return nil
	}
	if c.Forget(&w.node) {
		return ctx.Err()
	}
	w.signal.Wait()
	return nil
}
