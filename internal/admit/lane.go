package admit

// A lane is a ring, behind which stand a backlog and then the waiting producers.
// These hold whenever Lane.mu is free:
//
//  1. Tasks leave in the order ring, backlog, waiters, and move up in that order.
//  2. The ring's push gate is open only while nothing stands behind it, no
//     suspended task counts against the bound, and the lane is open. So the
//     lock-free push neither overtakes anybody nor exceeds the bound, and behind
//     a shut gate the holder of mu is the only producer.
//  3. While something stands behind the ring, pressed is set.
//
// No producer sleeps beside free room, because the two sides mirror each other:
//
//	Producer, under mu                   Consumer
//	1. join the waiters; set pressed     1. pop from the ring
//	2. move up whatever fits             2. if pressed: under mu, move up
//
// Either the producer's step 2 sees the pop, or the consumer sees pressed.
//
// A lane that must look at its first task or take a place under a limit before
// it pops has no ring, and keeps everything in the backlog.

import (
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/mpmc"
	"github.com/pilfer/pilfer/internal/prim"
)

// A Lane is a first-in, first-out line of tasks with a bound on outside work.
type Lane[T any] struct {
	_ prim.Pad

	// Read-only.
	ring  *mpmc.Ring[T] // may be nil
	queue *Queue[T]
	env   *Env
	aged  bool // arrivals is kept

	// Written under mu, read by anyone.
	pressed prim.Bool
	paused  prim.Bool

	_ prim.Pad

	// Written under mu, read by anyone.
	behind  prim.Int64  // backlog.len()
	entered prim.Uint64 // tasks that entered the backlog, less those that moved on to the ring
	oldest  prim.Int64  // when the backlog's first task arrived, if aged

	mu       prim.Mutex // guards all below
	backlog  fifo[T]
	arrivals fifo[time.Duration] // parallel to backlog
	waiters  list.List[*waiter[T]]
	spare    list.List[*waiter[T]] // for reuse
	held     int                   // suspended tasks
	excused  int                   // how many of those do not count against the bound
	repeats  uint64                // pushes of tasks that had been accepted before
	phase    phase
	shut     bool // the push gate

	_ prim.Pad
}

func newLane[T any](q *Queue[T]) *Lane[T] {
	l := &Lane[T]{queue: q, env: &q.set.env, aged: q.set.policy == Ageing}
	if !l.aged && !q.Limited() {
		l.ring = mpmc.New[T](q.size)
	}
	return l
}

// Ring returns the lock-free way in, or nil. Producers may use its TryPush and
// TryPushBatch, and must then wake a worker. If those fail, [Lane.Admit] has the
// last word.
func (l *Lane[T]) Ring() *mpmc.Ring[T] { return l.ring }

// Position returns the number of pushes so far. It is exact under mu.
func (l *Lane[T]) Position() uint64 {
	if l.ring == nil {
		return l.entered.Load()
	}
	return l.ring.Pushed() + l.entered.Load()
}

// Len returns the number of tasks. One that is moving up may count twice, but
// is never missed.
func (l *Lane[T]) Len() int {
	n := int(l.behind.Load())
	if l.ring != nil {
		n += l.ring.Len()
	}
	return n
}

// ready reports whether pop could succeed. A task behind an empty ring does not
// count: whoever emptied the ring is about to move it up and call Wake.
func (l *Lane[T]) ready() bool {
	if l.ring != nil {
		return !l.paused.Load() && l.ring.Len() > 0
	}
	return !l.paused.Load() && l.behind.Load() > 0 && !l.queue.atLimit()
}

func (l *Lane[T]) pop() (v T, ok bool) {
	if l.ring == nil {
		return l.popLocked()
	}
	if v, ok = l.ring.TryPop(); ok && l.pressed.Load() {
		l.mu.Lock()
		l.unlock(false)
	}
	return v, ok
}

func (l *Lane[T]) popLocked() (v T, ok bool) {
	if !l.ready() {
		return v, false
	}
	l.mu.Lock()
	if ok = l.backlog.len() > 0 && !l.paused.Load() && l.queue.acquire(); ok {
		v = l.popBacklog()
	}
	l.unlock(false)
	return v, ok
}

// Requeue appends a task that has been accepted before, room or no room. It
// fails only in a sealed Set.
func (l *Lane[T]) Requeue(v T) bool {
	l.lock()
	ok := l.phase != sealed
	if ok {
		l.repeats++
		l.put(v)
	}
	l.unlock(ok)
	return ok
}

// Hold adds delta to the suspended tasks that came from this lane. All but
// excused of them take up room, or producers could pile them up without end.
func (l *Lane[T]) Hold(delta, excused int) {
	l.mu.Lock()
	l.held += delta
	l.excused = excused
	l.unlock(false)
}

func (l *Lane[T]) setPaused(paused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The gate is shut only while paused is set. A lane that looked ready but
	// gave nothing would keep workers spinning.
	if !paused && l.ring != nil {
		l.ring.OpenPop()
	}
	l.paused.Store(paused)
	if paused && l.ring != nil {
		l.ring.ShutPop()
	}
}

func (l *Lane[T]) advance(p phase) {
	l.mu.Lock()
	l.phase = max(l.phase, p)
	l.unlock(false)
}

// clear moves every task to the end of removed.
func (l *Lane[T]) clear(removed []T) []T {
	l.lock()
	for v, ok := l.takeFirst(); ok; v, ok = l.takeFirst() {
		removed = append(removed, v)
	}
	l.unlock(false)
	return removed
}

// lock takes mu and shuts the gate, so that the lane can only shrink.
func (l *Lane[T]) lock() {
	l.mu.Lock()
	l.setGate(true)
}

// unlock moves up whatever fits, restores the invariants and releases mu. Then
// it wakes the producers whose wait is over, and a worker if a task was added.
func (l *Lane[T]) unlock(added bool) {
	var served list.List[*waiter[T]]
	if l.crowded() {
		l.pressed.Store(true)
		for l.ring != nil && l.backlog.len() > 0 && l.ring.ForcePush(l.backlog.first()) {
			l.popBacklog()
			l.entered.Add(^uint64(0))
			added = true
		}
		for l.waiters.Len() > 0 && (l.phase != open || l.hasRoom()) {
			n := l.waiters.Pop()
			added = n.Value.serve(l) || added
			served.Push(n)
		}
		if !l.crowded() {
			l.pressed.Store(false)
		}
	} else if l.pressed.Load() {
		l.pressed.Store(false)
	}
	l.setGate(l.crowded() || l.held > l.excused || l.phase != open)
	l.mu.Unlock()

	for n := served.Pop(); n != nil; n = served.Pop() {
		n.Value.signal.Post()
	}
	if added {
		l.env.Wake()
	}
}

// The rest of the file requires mu.

// crowded reports whether anything stands behind the ring.
func (l *Lane[T]) crowded() bool {
	return l.waiters.Len() > 0 || l.ring != nil && l.backlog.len() > 0
}

func (l *Lane[T]) setGate(shut bool) {
	if l.ring == nil || l.shut == shut {
		return
	}
	if l.shut = shut; shut {
		l.ring.ShutPush()
	} else {
		l.ring.OpenPush()
	}
}

func (l *Lane[T]) hasRoom() bool { return l.Len()+max(l.held-l.excused, 0) < l.queue.size }

func (l *Lane[T]) put(v T) {
	if l.ring != nil && l.backlog.len() == 0 && l.ring.ForcePush(v) {
		return
	}
	if l.aged {
		l.arrivals.push(l.env.Now())
		l.oldest.Store(int64(l.arrivals.first()))
	}
	l.backlog.push(v)
	l.entered.Add(1)
	l.behind.Add(1)
}

func (l *Lane[T]) popBacklog() T {
	if l.aged {
		if l.arrivals.pop(); l.arrivals.len() > 0 {
			l.oldest.Store(int64(l.arrivals.first()))
		}
	}
	l.behind.Add(-1)
	return l.backlog.pop()
}

// takeFirst removes the oldest task, paused or not.
func (l *Lane[T]) takeFirst() (v T, ok bool) {
	if l.ring != nil {
		if v, ok = l.ring.ForcePop(); ok {
			return v, true
		}
	}
	if l.backlog.len() == 0 {
		return v, false
	}
	return l.popBacklog(), true
}
