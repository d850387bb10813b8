package admit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

// Forever is the MaxWait of a producer whose context alone bounds its wait.
const Forever time.Duration = -1

// A Request says what a producer does when there is no room.
type Request struct {
	Ctx     context.Context // ends the wait
	MaxWait time.Duration
	Try     bool    // refuse at once, even a task
	Force   bool    // ignore the bound
	Evict   bool    // make room by removing the oldest task
	Sponsor Sponsor // or nil
}

// A Sponsor can let a waiting producer in although there is no room.
type Sponsor interface {
	// Patience is called before each wait. The result is a child of Request.Ctx,
	// which the Sponsor may cancel with the cause [ErrRushed].
	Patience() context.Context
}

// ErrRushed is how a [Sponsor] turns a wait into Request.Force.
var ErrRushed = errors.New("rushed")

// A waiter is a sleeping producer. Whoever makes room pushes its value for it,
// so a producer that is slow to wake cannot be overtaken.
type waiter[T any] struct {
	// Guarded by Lane.mu until the waiter is served, then the producer's.
	node   list.Node[*waiter[T]]
	value  T
	served bool
	err    error

	signal prim.Signal // posted once after it is served
}

// maxSpareWaiters bounds what a lane keeps from a crowd of producers.
const maxSpareWaiters = 64

// serve ends w's wait, and reports whether its value went in. It requires Lane.mu.
func (w *waiter[T]) serve(l *Lane[T]) bool {
	w.served = true
	if l.phase != open {
		w.err = ErrClosed
		return false
	}
	l.put(w.value)
	return true
}

// Admit appends v or says why not. With r.Evict it may return a task that it
// removed to make room.
func (l *Lane[T]) Admit(v T, r Request) (evicted T, didEvict bool, err error) {
	// Finding out who is calling is slow, so it waits until the answer matters.
	own := false
	for {
		l.lock()
		closed := l.phase == sealed || l.phase == draining && !own
		fits := !closed && (r.Force || l.waiters.Len() == 0 && l.hasRoom())
		if !closed && !fits && r.Evict {
			evicted, didEvict = l.takeFirst()
			fits = didEvict || l.hasRoom()
		}
		if fits {
			l.put(v)
		}
		l.unlock(fits)

		switch {
		case fits:
			return evicted, didEvict, nil
		case closed:
			if own || !l.env.Own() {
				return evicted, false, ErrClosed
			}
			own = true
		case r.Try:
			return evicted, false, ErrFull
		case own || l.env.Inside():
			r.Force = true
		case r.MaxWait == 0:
			return evicted, false, ErrFull
		case r.Sponsor == nil:
			return evicted, false, l.wait(v, r)
		default:
			if r.Force, err = l.waitSponsored(v, r); !r.Force {
				return evicted, false, err
			}
		}
	}
}

// waitSponsored is wait that also ends, with v left out, if the Sponsor rushes it.
func (l *Lane[T]) waitSponsored(v T, r Request) (rushed bool, err error) {
	r.Ctx = r.Sponsor.Patience()
	err = l.wait(v, r)
	return err != nil && errors.Is(context.Cause(r.Ctx), ErrRushed), err
}

// wait joins the waiters until v is in, the lane closes, or r's patience ends.
func (l *Lane[T]) wait(v T, r Request) error {
	if err := r.Ctx.Err(); err != nil {
		return err
	}
	canceled := r.Ctx.Done()
	var expired <-chan time.Time
	if r.MaxWait != Forever {
		timer := time.NewTimer(r.MaxWait)
		defer timer.Stop()
		expired = timer.C
	}

	l.lock()
	w := l.newWaiter()
	w.value = v
	l.waiters.Push(&w.node)
	l.unlock(false)

	signalled := w.signal.WaitOr(canceled, expired)
	l.mu.Lock()
	served, err := w.served, w.err
	if served && !signalled { // too late to give up
		l.mu.Unlock()
		w.signal.Wait()
		l.mu.Lock()
	}
	l.waiters.Remove(&w.node)
	l.recycle(w)
	l.unlock(false)

	if served {
		return err
	}
	if err := r.Ctx.Err(); err != nil {
		return err
	}
	return fmt.Errorf("%w after waiting %v", ErrFull, r.MaxWait)
}

// newWaiter and recycle require mu.
func (l *Lane[T]) newWaiter() *waiter[T] {
	if n := l.spare.Pop(); n != nil {
		return n.Value
	}
	w := &waiter[T]{signal: prim.NewSignal()}
	w.node.Value = w
	return w
}

func (l *Lane[T]) recycle(w *waiter[T]) {
	*w = waiter[T]{node: w.node, signal: w.signal}
	if l.spare.Len() < maxSpareWaiters {
		l.spare.Push(&w.node)
	}
}
