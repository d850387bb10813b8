// Package taskctx is the context of a task. It differs from context.WithCancel
// in three ways.
//
// It is part of the task's own allocation, and registers with its parent only once
// it has children or listeners of its own. It is not canceled when the task
// returns, since the task's children live on in it. And a context whose task has
// returned drops out of the tree (tree.go), so a task that resubmits itself for
// ever builds no chain, and a long-lived parent collects nothing (channels.go).
package taskctx

import (
	"context"
	"fmt"
	"time"
	"weak"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Context is a [context.Context] once Init has been called.
type Context struct {
	// Set before the Context is shared.
	values context.Context // the nearest ancestor that is not a task's context
	labels *Labels
	above  *node           // the nearest ancestor's node; nil if values is all that can end c
	done   <-chan struct{} // of the nearest cancelable ancestor that is no task's context, or nil

	own prim.Pointer[node] // nil or a stand-in until c needs a node, and then that for good; anyone swaps
}

// Labels carries the pprof labels, which Value shows in place of the parent's.
// Tasks of a kind share one.
type Labels struct{ context.Context }

// over looks key up in l, and then in values.
func (l *Labels) over(values context.Context, key any) any {
	if v := l.Value(key); v != nil {
		return v
	}
	return values.Value(key)
}

// These stand in for the node of a Context that has finished, or is idle, without one.
var finishedEarly, idleEarly = new(node), new(node)

// isReal reports whether n is neither nil nor a stand-in.
func (n *node) isReal() bool { return n != nil && n != finishedEarly && n != idleEarly }

// A taskContext is a *Context, a *Timed or a *revalued.
type taskContext interface {
	context.Context
	fmt.Stringer
	AfterFunc(func()) (stop func() bool)
	Labels() *Labels

	forChildren() Parent         // what the tasks submitted with it depend on
	forWaits() Parent            // what ends exactly when it does
	userValues() context.Context // see ValuesOf
}

// innermost is the key under which Value finds the nearest taskContext.
type innermost struct{}

func (c *Context) forChildren() Parent         { return Parent{c.values, c.node().forChildren(), c.done} }
func (c *Context) forWaits() Parent            { return c.forChildren() }
func (c *Context) userValues() context.Context { return c.values }

// Init makes c a child of p.
func (c *Context) Init(p Parent, labels *Labels) {
	c.values, c.above, c.done, c.labels = p.values, p.node, p.done, labels
}

// Parent returns the argument of Init.
func (c *Context) Parent() Parent { return Parent{c.values, c.above, c.done} }

// ParentCanEnd reports whether anything but Cancel can end c.
func (c *Context) ParentCanEnd() bool { return c.above != nil || c.done != nil }

// ParentEnded reports whether c's Parent has ended. It calls no code of the user's.
func (c *Context) ParentEnded() bool { return c.above.ended() != nil || prim.IsClosed(c.done) }

// EndsWith reports whether c's Parent is known to end only when p does.
func (c *Context) EndsWith(p Parent) bool { return c.above == p.node && c.done == p.done }

// HasValues reports whether a child of ctx would keep anything of the user's alive.
func HasValues(ctx context.Context) bool {
	if task, ok := ctx.(*Context); ok {
		ctx = task.values
	}
	return ctx != context.Background() && ctx != context.TODO()
}

// Labels returns the argument of Init.
func (c *Context) Labels() *Labels { return c.labels }

// node returns c's node, making it on first use.
func (c *Context) node() *node {
	for {
		seen := c.own.Load()
		if seen.isReal() {
			return seen
		}
		n := newNode(c.Parent(), seen == finishedEarly)
		if seen == idleEarly {
			n.idle.Store(true)
		}
		if c.own.CompareAndSwap(seen, n) {
			return n
		}
		n.finish()
	}
}

// Deadline implements [context.Context]. It leaves out the timeouts of the tasks
// above, from which their return spares c at any moment: package context sets no timer
// for a derived context whose parent claims an earlier deadline.
func (c *Context) Deadline() (time.Time, bool) { return c.Parent().base().Deadline() }

// Value implements [context.Context].
func (c *Context) Value(key any) any {
	switch key {
	case innermost{}:
		return c
	case causeKey:
		return c.ending().findCause()
	}
	return c.labels.over(c.values, key)
}

// Err implements [context.Context].
func (c *Context) Err() error { return c.ending().error() }

// ending returns how c has ended, or nil. If it returns an ending, Done is closed.
func (c *Context) ending() *ending {
	e := c.own.Load().ended()
	if e == nil { // an end may be on its way down
		e = c.above.ended()
	}
	if e == nil {
		// Not a look at done, whose cache line those who select on it keep writing.
		if c.done == nil || c.Parent().base().Err() == nil {
			return nil
		}
		e = endingOf(c.Parent().base())
	}
	return c.node().endAlone(e)
}

// Done implements [context.Context].
func (c *Context) Done() <-chan struct{} {
	done := c.node().channel()
	c.ending() // if the parent has ended already, the channel is closed when Done returns
	return done.strong
}

// AfterFunc lets package context attach derived contexts without a goroutine each.
func (c *Context) AfterFunc(f func()) (stop func() bool) {
	call := newCallback(f)
	call.listen(c.forChildren())
	return call.stop
}

// A callback is a Listener that calls f at most once.
type callback struct {
	Listener
	f       func()    // set before listen
	claimed prim.Bool // set by the call or by stop, whichever comes first
}

func newCallback(f func()) *callback {
	c := &callback{f: f}
	c.Notifier = c
	return c
}

func (c *callback) listen(p Parent) {
	if !p.Listen(&c.Listener) {
		go c.ContextEnded() // the caller holds a lock that f takes
	} else if c.claimed.Load() { // stop came first
		c.Stop()
	}
}

// stop reports whether it has kept f from being called.
func (c *callback) stop() bool {
	first := c.claimed.CompareAndSwap(false, true)
	c.Stop()
	return first
}

func (c *callback) ContextEnded() {
	if c.claimed.CompareAndSwap(false, true) {
		c.f()
	}
}

// String names c as package context names its own. Without it, fmt would read
// the fields, and race with a cancellation.
func (c *Context) String() string {
	if s, ok := c.values.(fmt.Stringer); ok {
		return s.String() + ".WithTask"
	}
	return fmt.Sprintf("%T.WithTask", c.values)
}

// GoString is String for the verb %#v.
func (c *Context) GoString() string { return c.String() }

// Cancel ends c and its descendants, unless its task has returned.
func (c *Context) Cancel(err, cause error) {
	if c.own.Load() != finishedEarly {
		c.ending() // an earlier end from above goes first
		c.node().cancel(newEnding(err, cause))
	}
}

// Finish says that the task has returned. From now on c ends only with its parent.
func (c *Context) Finish() {
	if seen := c.own.Load(); seen.isReal() || !c.own.CompareAndSwap(seen, finishedEarly) {
		c.node().finish()
	}
}

// HasChildren reports whether anything has ever depended on c.
func (c *Context) HasChildren() bool { return c.own.Load().isReal() }

// Finisher returns a function that does as Finish does. It keeps nothing alive, since
// c's values or its cause may lead to the object whose cleanup it is.
func (c *Context) Finisher() func() {
	own := weak.Make(c.node())
	return func() {
		if n := own.Value(); n != nil {
			n.finish()
		}
	}
}
