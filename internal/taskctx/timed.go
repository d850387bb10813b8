package taskctx

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/goroutine"
)

// A Timed is the context of one attempt under a timeout. It ends at its deadline like
// any other context, whether or not the attempt has returned. Only the tasks submitted
// with it are spared once the attempt has returned, and so they never see the deadline.
//
// Those tasks hang from the embedded Context, which Expire cancels while the attempt
// runs, and which is finished like any task's when it returns. From then on the
// deadline holds nothing in the tree. Err looks at the clock, the Done channel has an
// alarm, and each derived context has a timer of its own.
type Timed struct {
	Context
	deadline  time.Time // read-only
	goroutine uint64    // read-only: the attempt's

	// Anyone sets these, once.
	returned atomic.Bool
	alarmSet atomic.Bool
	ended    atomic.Pointer[ending]
}

// NewTimed returns a child of parent for an attempt on the calling goroutine, which must
// call Finish. Until then, somebody must call Expire at deadline.
func NewTimed(parent *Context, deadline time.Time) *Timed {
	t := &Timed{deadline: deadline, goroutine: goroutine.ID()}
	t.Init(parent.forChildren(), parent.labels)
	return t
}

// forWaits treats t as it would a context of the user's, since the tree carries the deadline
// only until the attempt returns. The attempt's own waits are over by then.
func (t *Timed) forWaits() Parent {
	if !t.returned.Load() && goroutine.ID() == t.goroutine {
		return t.forChildren()
	}
	return Parent{values: t, done: t.Done()}
}

// Deadline implements [context.Context].
func (t *Timed) Deadline() (time.Time, bool) {
	if deadline, ok := t.Context.Deadline(); ok && deadline.Before(t.deadline) {
		return deadline, true
	}
	return t.deadline, true
}

// Value implements [context.Context].
func (t *Timed) Value(key any) any {
	switch key {
	case innermost{}:
		return t
	case causeKey:
		return t.ending().findCause()
	}
	return t.Context.Value(key)
}

// Err implements [context.Context].
func (t *Timed) Err() error { return t.ending().error() }

// ending is [Context.ending], or the deadline if that came first.
func (t *Timed) ending() *ending {
	if e := t.ended.Load(); e != nil {
		return e
	}
	e := t.Context.ending()
	if t.returned.Load() && (e == nil && time.Until(t.deadline) <= 0 || e != nil && e.at.After(t.deadline)) {
		e = newEnding(context.DeadlineExceeded, context.DeadlineExceeded)
	}
	if e == nil {
		return nil
	}
	t.node().channel().close()
	t.ended.CompareAndSwap(nil, e)
	return t.ended.Load()
}

// Done implements [context.Context].
//
// Done makes the channel and then reads returned, while Finish sets returned and then
// looks for the channel. So at least one of them sets the alarm.
func (t *Timed) Done() <-chan struct{} {
	done := t.node().channel()
	if t.ending() == nil && t.returned.Load() {
		t.setAlarm(done)
	}
	return done.strong
}

func (t *Timed) setAlarm(done *channel) {
	if done != nil && !t.alarmSet.Swap(true) {
		closeAt(t.deadline, done)
	}
}

// AfterFunc is [Context.AfterFunc] that also calls f at the deadline.
func (t *Timed) AfterFunc(f func()) (stop func() bool) {
	call := newCallback(nil)
	timer := time.AfterFunc(time.Until(t.deadline), func() {
		t.Expire() // after which t has ended, in one way or the other
		if call.stop() {
			f()
		}
	})
	call.f = func() { timer.Stop(); f() }
	call.listen(t.forChildren())
	return func() bool { timer.Stop(); return call.stop() }
}

// Expire ends t and the tasks beneath it, unless the attempt has returned.
func (t *Timed) Expire() { t.Cancel(context.DeadlineExceeded, context.DeadlineExceeded) }

// Finish says that the attempt has returned, and reports whether that was late.
func (t *Timed) Finish() (late bool) {
	t.returned.Store(true)
	t.Context.Finish()
	if t.HasChildren() && t.ending() == nil {
		t.setAlarm(t.node().done.Load())
	}
	return time.Until(t.deadline) <= 0
}
