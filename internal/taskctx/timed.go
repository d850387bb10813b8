package taskctx

import (
	"context"
	"sync/atomic"
	"time"
)

// A Timed is the context of one attempt under a timeout.
//
// The timeout is lifted when the attempt returns. But package context sets no timer
// for a context whose parent has an earlier deadline, so a context derived from a
// Timed may rely on that deadline for good. A Timed therefore has two nodes. Child
// tasks, which never see the deadline, hang from the upper one, and are always let
// off. Done and derived contexts hang from the lower, which keeps a deadline that
// one of them may rely on.
type Timed struct {
	Context
	deadline time.Time // read-only

	// Anyone writes these.
	read    atomic.Bool  // Deadline has been called
	lifted  atomic.Bool  // set by Finish
	derived atomic.Int64 // derived contexts that may be left: see Value
}

// NewTimed returns a child of parent on which Expire will be called at deadline.
func NewTimed(parent *Context, deadline time.Time) *Timed {
	t := &Timed{deadline: deadline}
	p := parent.forChildren()
	p.node = newNode(p, false)
	t.Init(p, parent.labels)
	return t
}

func (t *Timed) forChildren() Parent { return t.Parent() }

// Deadline implements [context.Context].
func (t *Timed) Deadline() (time.Time, bool) {
	t.read.Store(true)
	if deadline, ok := t.Context.Deadline(); t.lifted.Load() || ok && deadline.Before(t.deadline) {
		return deadline, ok
	}
	return t.deadline, true
}

// Value implements [context.Context]. Package context asks for causeKey whenever
// it derives a context, also through a wrapper, which hides AfterFunc from it.
func (t *Timed) Value(key any) any {
	switch key {
	case innermost{}:
		return t
	case causeKey:
		t.derived.Add(1)
	}
	return t.Context.Value(key)
}

// AfterFunc is [Context.AfterFunc] that notes when the derived context is canceled.
func (t *Timed) AfterFunc(f func()) (stop func() bool) {
	inner := t.Context.AfterFunc(f)
	return func() bool {
		stopped := inner()
		if stopped {
			t.derived.Add(-1)
		}
		return stopped
	}
}

// Expire ends t and the tasks beneath it, unless the attempt has returned.
func (t *Timed) Expire() {
	if t.Err() == nil { // an earlier end from above goes first
		t.above.cancel(newEnding(context.DeadlineExceeded, context.DeadlineExceeded))
	}
}

// Finish says that the attempt has returned, and reports whether that was late.
func (t *Timed) Finish() (late bool) {
	t.above.finish()
	left := time.Until(t.deadline)
	switch {
	case t.Err() != nil: // there is nothing left to lift
	case t.read.Load() && t.derived.Load() > 0:
		time.AfterFunc(left, func() { t.Cancel(context.DeadlineExceeded, context.DeadlineExceeded) })
	default:
		t.lifted.Store(true)
		t.Context.Finish()
	}
	return left <= 0
}
