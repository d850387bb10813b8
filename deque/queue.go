package deque

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/mpmc"
	"github.com/pilfer/pilfer/internal/prim"
)

var (
	// ErrFull is the error of a push that found no room in the time it had.
	ErrFull = errors.New("deque: queue is full")

	// ErrEmpty is the error of a pop that found no value in the time it had.
	ErrEmpty = errors.New("deque: queue is empty")

	// ErrClosed is the error of a push to a closed queue, and of a pop from one
	// that is closed and drained.
	ErrClosed = errors.New("deque: queue is closed")
)

// unboundedRingBytes sizes the ring of an unbounded queue: a few pages, which
// spread one turn at the lock over hundreds of pops of small values.
const unboundedRingBytes = 16 << 10

// A Queue passes values between goroutines in first-in, first-out order. Unlike
// a channel it may be unbounded, moves batches, and can be closed at any time by
// anyone. Make one with [NewQueue] or [NewUnboundedQueue].
//
// Callers that must wait are parked, and are served in the order they began to
// wait; no newcomer overtakes them. A context or a timeout bounds only the wait:
// an operation that need not wait succeeds even if its context has ended. A push
// that returns an error has not added its value, and a pop that returns an error
// has taken none.
//
// While nobody waits, pushes and pops are those of a [Ring] and take no lock.
type Queue[T any] struct {
	// The queue's values are those of ring, followed by those of spill. The
	// ring's gates send callers to mu whenever the ring alone would give the wrong
	// answer. While mu is free:
	//
	//  1. If consumers wait, the queue is empty. If producers wait, it is full.
	//  2. Pushes are shut out if anyone waits, if spill holds values, or if the
	//     queue is closed.
	//  3. Pops are shut out if producers wait.
	//
	// So whoever could end a wait comes to mu, and no wake-up can be lost.
	ring      *mpmc.Ring[T]
	unbounded bool
	_         prim.Pad

	mu                   prim.Mutex // guards the fields below
	spill                spill[T]
	producers, consumers list.List[*waiter[T]]
	closed               bool
	pushShut, popShut    bool // the state of the ring's gates
}

// NewQueue returns an empty Queue that holds exactly capacity values. The limits
// on capacity are those of [NewRing].
func NewQueue[T any](capacity int) (*Queue[T], error) {
	ring, err := NewRing[T](capacity)
	if err != nil {
		return nil, err
	}
	return &Queue[T]{ring: ring.core()}, nil
}

// NewUnboundedQueue returns an empty Queue that is never full. Its memory grows
// and shrinks with its length.
func NewUnboundedQueue[T any]() *Queue[T] {
	capacity := max(1, unboundedRingBytes/mpmc.CellSize[T]())
	return &Queue[T]{ring: mpmc.New[T](capacity), unbounded: true}
}

// Push appends v, waiting for room. It fails with [ErrClosed] or ctx's error.
func (q *Queue[T]) Push(ctx context.Context, v T) error {
	if q.ring.TryPush(v) {
		return nil
	}
	return q.pushOrWait(ctx, v, nil)
}

// PushTimeout appends v, waiting at most d for room. It fails with [ErrFull] or
// [ErrClosed].
func (q *Queue[T]) PushTimeout(v T, d time.Duration) error {
	if err := q.TryPush(v); d <= 0 || !errors.Is(err, ErrFull) {
		return err
	}
	return q.pushOrWait(context.Background(), v, time.After(d))
}

// TryPush appends v without waiting. It fails with [ErrFull] or [ErrClosed].
func (q *Queue[T]) TryPush(v T) error {
	if q.ring.TryPush(v) {
		return nil
	}
	_, err := q.pushLocked([]T{v})
	return err
}

// PushBatch appends vs in order, waiting for room as often as it must, and
// returns how many it appended. If that is not all, the error is [ErrClosed] or
// ctx's. Other producers' values may come in between.
func (q *Queue[T]) PushBatch(ctx context.Context, vs []T) (int, error) {
	for n := 0; ; n++ {
		pushed, err := q.TryPushBatch(vs[n:])
		n += pushed
		if !errors.Is(err, ErrFull) {
			return n, err
		}
		if err := q.pushOrWait(ctx, vs[n], nil); err != nil {
			return n, err
		}
	}
}

// TryPushBatch appends as many of vs as fit, and returns how many. If that is not
// all, the error is [ErrFull] or [ErrClosed]. Other producers' values may come in
// between.
func (q *Queue[T]) TryPushBatch(vs []T) (int, error) {
	n := q.ring.TryPushBatch(vs)
	if n == len(vs) {
		return n, nil
	}
	more, err := q.pushLocked(vs[n:])
	return n + more, err
}

// Pop removes the oldest value, waiting for one. It fails with [ErrClosed] or
// ctx's error.
func (q *Queue[T]) Pop(ctx context.Context) (T, error) {
	if v, ok := q.ring.TryPop(); ok {
		return v, nil
	}
	return q.popOrWait(ctx, nil)
}

// PopTimeout removes the oldest value, waiting at most d for one. It fails with
// [ErrEmpty] or [ErrClosed].
func (q *Queue[T]) PopTimeout(d time.Duration) (T, error) {
	if v, err := q.TryPop(); d <= 0 || !errors.Is(err, ErrEmpty) {
		return v, err
	}
	return q.popOrWait(context.Background(), time.After(d))
}

// TryPop removes the oldest value without waiting. It fails with [ErrEmpty] or
// [ErrClosed].
func (q *Queue[T]) TryPop() (T, error) {
	if v, ok := q.ring.TryPop(); ok {
		return v, nil
	}
	var one [1]T
	_, err := q.popLocked(one[:])
	return one[0], err
}

// PopBatch moves the oldest values to buf and returns how many. It waits for the
// first value only, and fails with [ErrClosed] or ctx's error if it gets none.
// With an empty buf it does nothing.
func (q *Queue[T]) PopBatch(ctx context.Context, buf []T) (int, error) {
	if n, err := q.TryPopBatch(buf); !errors.Is(err, ErrEmpty) {
		return n, err
	}
	first, err := q.popOrWait(ctx, nil)
	if err != nil {
		return 0, err
	}
	buf[0] = first
	return 1 + q.ring.TryPopBatch(buf[1:]), nil
}

// TryPopBatch moves the oldest values to buf without waiting, and returns how
// many, which may be fewer than the queue holds. It fails with [ErrEmpty] or
// [ErrClosed] if it gets none. With an empty buf it does nothing.
func (q *Queue[T]) TryPopBatch(buf []T) (int, error) {
	if n := q.ring.TryPopBatch(buf); n > 0 || len(buf) == 0 {
		return n, nil
	}
	return q.popLocked(buf)
}

// Len returns the number of values, not counting those of waiting producers.
// While both pushes and pops are in progress it is an estimate.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.ring.Len() + q.spill.len
}

// Cap returns the number of values that the queue can hold, which is
// [math.MaxInt] if it is unbounded.
func (q *Queue[T]) Cap() int {
	if q.unbounded {
		return math.MaxInt
	}
	return q.ring.Cap()
}

// Clear discards all values and returns how many. Waiting producers then get the
// room.
func (q *Queue[T]) Clear() int {
	q.lock()
	defer q.unlock()
	n := q.spill.len
	q.spill = spill[T]{}
	for _, ok := q.ring.ForcePop(); ok; _, ok = q.ring.ForcePop() {
		n++
	}
	return n
}

// Close refuses all further pushes, and wakes all who wait with [ErrClosed].
// Consumers still get the values already in the queue. Closing a closed queue
// does nothing.
func (q *Queue[T]) Close() {
	q.lock()
	defer q.unlock()
	q.closed = true
	for q.producers.Len() > 0 {
		q.producers.Pop().Value.wake(ErrClosed)
	}
	for q.consumers.Len() > 0 {
		q.consumers.Pop().Value.wake(ErrClosed)
	}
}
