// Package taskctx is the context of a task. It differs from context.WithCancel
// in three ways.
//
// It is part of the task's own allocation, and ties itself to its parent only if
// somebody asks for Done. It is not canceled when the task returns, since the
// task's children live on in it, yet it leaves nothing behind in a long-lived
// parent (see signal.go). And it skips ancestors whose tasks have returned, so a
// task that resubmits itself for ever builds no chain.
package taskctx

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Context is a [context.Context] once Init has been called.
type Context struct {
	// Set before the Context is shared.
	base   context.Context // the nearest ancestor that is not a *Context
	shared *Shared

	up     atomic.Pointer[Context] // the parent, if that is not base; Finish moves it further up
	ending atomic.Pointer[ending]  // set once, under state's lock

	state    prim.State // running or finished; its lock guards what follows
	promised bool       // Deadline has reported shared.Deadline, and it still holds
	derived  bool       // a task beneath a wrapper may rely on that deadline
	ties     *ties      // nil until Done is called before Finish
}

// The states of a Context.
const (
	running = iota
	finished
)

func (c *Context) finished() bool { return c.state.Load() == finished }

// Shared is the part of a Context that tasks of a kind have in common. It is read-only.
type Shared struct {
	// Abort ends every Context whose task has not returned.
	Abort context.Context
	// Labels carries the pprof labels, which Value shows in place of the parent's.
	Labels context.Context
	// Deadline, if not zero, is when the owner will call Cancel.
	Deadline time.Time
}

type ending struct {
	err error
	// values is a canceled standard context, in which context.Cause finds the cause.
	values context.Context
}

// self is the key under which Value finds the innermost *Context.
type self struct{}

// Init makes c a child of parent.
func (c *Context) Init(parent context.Context, shared *Shared) {
	c.base, c.shared = parent, shared
	if up, ok := parent.(*Context); ok {
		c.base = up.base
		c.up.Store(up.nearestLive())
	} else if above := c.timedAbove(); above != nil && parent.Done() != above.Done() {
		above.noteDerived() // if a wrapper lies between, that does not show among its callbacks
	}
}

// timedAbove returns the task's context that c.base wraps, if it has a deadline.
func (c *Context) timedAbove() *Context {
	if above, ok := c.base.Value(self{}).(*Context); ok && !above.shared.Deadline.IsZero() {
		return above
	}
	return nil
}

func (c *Context) noteDerived() {
	c.state.Lock()
	c.derived = true
	c.state.Unlock()
}

// Base returns the nearest ancestor that is not a task's context.
func (c *Context) Base() context.Context { return c.base }

// Shared returns the argument of Init.
func (c *Context) Shared() *Shared { return c.shared }

// nearestLive returns c or its nearest ancestor that has ended or can still end
// by itself, or nil. c may be nil.
func (c *Context) nearestLive() *Context {
	for c != nil && c.finished() && c.ending.Load() == nil {
		c = c.up.Load()
	}
	return c
}

func (c *Context) parent() context.Context {
	if up := c.up.Load(); up != nil {
		return up
	}
	return c.base
}

// Deadline implements [context.Context]. It leaves out the timeouts of the tasks
// above, which may be lifted at any moment by their return: package context
// sets no timer for a derived context whose parent claims an earlier deadline.
// One that shows through a wrapper cannot be left out, and so is made to last.
func (c *Context) Deadline() (time.Time, bool) {
	if above := c.timedAbove(); above != nil {
		above.noteDerived()
	}
	deadline, ok := c.base.Deadline()
	own := c.shared.Deadline
	if own.IsZero() || ok && deadline.Before(own) {
		return deadline, ok
	}
	c.state.Lock()
	defer c.state.Unlock()
	if !c.finished() {
		c.promised = true
	}
	if c.promised {
		return own, true
	}
	return deadline, ok
}

// Value implements [context.Context].
func (c *Context) Value(key any) any {
	if key == (self{}) {
		return c
	}
	if v := c.shared.Labels.Value(key); v != nil {
		return v
	}
	if e := c.ending.Load(); e != nil {
		return e.values.Value(key)
	}
	return c.base.Value(key)
}

// Err implements [context.Context]. It asks the ancestors, so it is right even
// if no tie has told c.
func (c *Context) Err() error {
	source := c.endedSource()
	if source == nil {
		return nil
	}
	if source != c {
		c.end(source.Err(), context.Cause(source), false)
	}
	c.state.Lock() // whoever ended c closes Done before it lets go
	defer c.state.Unlock()
	return c.ending.Load().err
}

// endedSource returns the context whose end has ended c, or nil.
func (c *Context) endedSource() context.Context {
	for a := c; a != nil; a = a.up.Load() {
		if a.ending.Load() != nil {
			return a
		}
		if a.shared.Abort.Err() != nil && !a.finished() {
			return a.shared.Abort
		}
	}
	if c.base.Err() != nil {
		return c.base
	}
	return nil
}

// Cancel ends c with the given error and cause, unless its task has returned.
func (c *Context) Cancel(err, cause error) { c.end(err, cause, true) }

func (c *Context) end(err, cause error, unlessFinished bool) {
	values, cancel := context.WithCancelCause(context.WithoutCancel(c.base))
	cancel(cause)

	var callbacks []func()
	c.state.Lock()
	if c.ending.Load() == nil && (!unlessFinished || !c.finished()) {
		c.ending.Store(&ending{err, values})
		if c.ties != nil {
			callbacks = c.ties.signal.close()
		}
	}
	c.state.Unlock()
	runAll(callbacks)
}

// Finish says that the task has returned. From now on c ends only with its
// parent. It is called at most once.
func (c *Context) Finish() {
	if abort := c.shared.Abort; abort.Err() != nil { // so that its children see it too
		c.Cancel(abort.Err(), context.Cause(abort))
	}
	if up := c.up.Load(); up != nil {
		c.up.Store(up.nearestLive())
	}
	if c.state.TryMove(running, finished) {
		return
	}
	c.state.Lock()
	c.state.Store(finished)
	loosen := c.ties != nil && c.ties.tied
	// A context derived from c may rely on the deadline in place of its own timer.
	c.promised = c.promised && (c.derived || c.ties != nil && c.ties.signal.hasDerived())
	promised := c.promised
	c.state.Unlock()
	if promised {
		time.AfterFunc(time.Until(c.shared.Deadline), func() {
			c.end(context.DeadlineExceeded, context.DeadlineExceeded, false)
		})
	}
	if loosen {
		c.loosen()
	}
}

// ParentCanEnd reports whether AfterParent could ever call its function.
func (c *Context) ParentCanEnd() bool { return c.up.Load() != nil || c.base.Done() != nil }
