package future

// Waits on goroutines that are no Workers.
//
// The plain way to wait for a Cell or a context is a select, which locks the context's Done
// channel twice. If all of a server's requests have one context, every core takes turns at that
// lock. A [taskctx.Listener] has no such lock, but the first one on a context takes a
// microsecond to set up. So a wait uses one only once its context has come back often.

import (
	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// sharedAfter is how many waits in a row must have one Done channel before it counts as
// shared. It is an estimate of how many selects cost as much as listening to a context.
const sharedAfter = 16

// Waiters recycles what such goroutines sleep on. Each runtime has its own, since a
// channel may not leave the testing/synctest bubble that made it.
type Waiters struct{ pool prim.Pool }

type outsideWait struct {
	race
	signal prim.Signal

	// The waiter's alone.
	lastDone <-chan struct{} // of the last wait's context
	repeats  int             // the waits in a row that have had it
}

func (o *outsideWait) Resolved(by *sched.Worker) Listeners {
	if by != nil {
		by.WokeOutsider()
	}
	o.signal.Post()
	return Listeners{}
}

// shared reports whether many waits have lately had this Done channel. In a testing/synctest
// bubble it never does, since a context from outside could not post the signal.
func (o *outsideWait) shared(done <-chan struct{}) bool {
	if done != o.lastDone {
		o.lastDone, o.repeats = done, 0
	}
	o.repeats = min(o.repeats+1, sharedAfter)
	return o.repeats == sharedAfter && done != nil && goroutine.Bubble() == 0
}

func (c *Cell) waitOutside(until taskctx.Parent) {
	pool := &c.Task.Waiters().pool
	o, ok := pool.Get().(*outsideWait)
	if !ok {
		o = &outsideWait{signal: prim.NewSignal()}
		o.init(o)
	}
	if done, plain := until.Done(); !plain || o.shared(done) && until.Standard() {
		if o.begin(c, until) {
			o.signal.Wait()
		}
		if !o.end(c) {
			return
		}
	} else if o.begin(c, taskctx.Parent{}) && !o.signal.WaitOr(done, nil) && !c.Forget(&o.node) {
		return // the signal is still to be posted
	}
	pool.Put(o)
}
