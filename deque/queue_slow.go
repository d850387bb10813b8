package deque

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

// A waiter is a parked push or pop. Whoever takes it off its list, under the
// queue's lock, completes the operation on its behalf; so a woken goroutine has
// nothing left to compete for.
type waiter[T any] struct {
	node  list.Node[*waiter[T]]
	value T // a producer's offer, or what a consumer is given
	err   error
	done  prim.Signal
}

func (w *waiter[T]) wake(err error) {
	w.err = err
	w.done.Post()
}

// lock takes the queue for the caller alone: it takes mu and shuts both gates.
func (q *Queue[T]) lock() {
	q.mu.Lock()
	q.setGates(true, true)
}

// unlock restores the queue's invariants and lets others in.
func (q *Queue[T]) unlock() {
	q.refill()
	blocked := q.producers.Len() > 0
	q.setGates(blocked || q.consumers.Len() > 0 || q.spill.len > 0 || q.closed, blocked)
	q.mu.Unlock()
}

func (q *Queue[T]) setGates(shutPush, shutPop bool) {
	switch {
	case shutPush && !q.pushShut:
		q.ring.ShutPush()
	case !shutPush && q.pushShut:
		q.ring.OpenPush()
	}
	switch {
	case shutPop && !q.popShut:
		q.ring.ShutPop()
	case !shutPop && q.popShut:
		q.ring.OpenPop()
	}
	q.pushShut, q.popShut = shutPush, shutPop
}

// refill gives the room in the ring to spilled values and waiting producers.
func (q *Queue[T]) refill() {
	for q.spill.len > 0 && q.ring.ForcePush(q.spill.front()) {
		q.spill.dropFront()
	}
	for q.producers.Len() > 0 && q.ring.ForcePush(q.producers.Front().Value.value) {
		q.producers.Pop().Value.wake(nil)
	}
}

// put is a push by the holder of the lock.
func (q *Queue[T]) put(v T) error {
	switch {
	case q.closed:
		return ErrClosed
	case q.consumers.Len() > 0:
		w := q.consumers.Pop().Value
		w.value = v
		w.wake(nil)
	case q.spill.len == 0 && q.ring.ForcePush(v):
	case q.unbounded:
		q.spill.push(v)
	default:
		return ErrFull
	}
	return nil
}

// take is a pop by the holder of the lock.
func (q *Queue[T]) take() (T, error) {
	v, ok := q.ring.ForcePop()
	switch {
	case ok:
	case q.spill.len > 0:
		v = q.spill.front()
		q.spill.dropFront()
	case q.closed:
		return v, ErrClosed
	default:
		return v, ErrEmpty
	}
	return v, nil
}

// lockToPush is lock for a caller that will only put. Behind a backlog, put does
// not touch the ring, so consumers may go on with it undisturbed. The caller
// passes the result to unlockAfterPush.
func (q *Queue[T]) lockToPush() (backlog bool) {
	q.mu.Lock()
	if q.spill.len > 0 {
		return true
	}
	q.setGates(true, true)
	return false
}

func (q *Queue[T]) unlockAfterPush(backlog bool) {
	if backlog {
		q.mu.Unlock()
	} else {
		q.unlock()
	}
}

// pushLocked appends what it can of vs, which the ring has turned away.
func (q *Queue[T]) pushLocked(vs []T) (int, error) {
	if !q.unbounded && q.ring.OpenAndFull() {
		return 0, ErrFull
	}
	defer q.unlockAfterPush(q.lockToPush())
	for n, v := range vs {
		if err := q.put(v); err != nil {
			return n, err
		}
	}
	return len(vs), nil
}

// popLocked fills what it can of buf, after the ring gave nothing.
func (q *Queue[T]) popLocked(buf []T) (int, error) {
	if q.ring.OpenAndEmpty() {
		return 0, ErrEmpty
	}
	q.lock()
	defer q.unlock()
	for n := range buf {
		v, err := q.take()
		switch {
		case err == nil:
			buf[n] = v
		case n == 0:
			return 0, err
		default:
			return n, nil
		}
	}
	return len(buf), nil
}

func (q *Queue[T]) pushOrWait(ctx context.Context, v T, expired <-chan time.Time) error {
	backlog := q.lockToPush()
	if err := q.put(v); !errors.Is(err, ErrFull) {
		q.unlockAfterPush(backlog)
		return err
	}
	w := &waiter[T]{value: v, err: ErrFull}
	return q.wait(ctx, w, &q.producers, expired)
}

func (q *Queue[T]) popOrWait(ctx context.Context, expired <-chan time.Time) (T, error) {
	q.lock()
	if v, err := q.take(); !errors.Is(err, ErrEmpty) {
		q.unlock()
		return v, err
	}
	w := &waiter[T]{err: ErrEmpty}
	err := q.wait(ctx, w, &q.consumers, expired)
	return w.value, err
}

// wait puts w in line, unlocks the queue and parks. If expired ends the wait, it
// returns the error that w came with.
func (q *Queue[T]) wait(ctx context.Context, w *waiter[T], line *list.List[*waiter[T]], expired <-chan time.Time) error {
	w.node.Value, w.done = w, prim.NewSignal()
	line.Push(&w.node)
	q.unlock()
	if w.done.WaitOr(ctx.Done(), expired) {
		return w.err
	}

	q.lock()
	gaveUp := line.Remove(&w.node)
	q.unlock()
	if gaveUp {
		return cmp.Or(ctx.Err(), w.err)
	}
	return w.err // served at the last moment
}
