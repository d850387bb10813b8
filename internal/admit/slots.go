package admit

// What a task submits stays with its slot, in a deque for each lane.
//
// Those tasks, and the suspended ones, take up the lane's room, yet a slot must not
// write to anything shared for each. So it reserves room ahead. A producer
// from outside trusts the sum of the reservations, and adds up the true counts
// only when that leaves it no room. A reservation covers its deque because the two
// sides mirror each other:
//
//	Whoever adds a task                   Whoever tidies, under the lane's lock
//	1. raise queued or suspended          1. set reserved to 0
//	2. if that passes reserved, reserve   2. if a count is not 0, put it back
//
// The lane's lock is taken before a deque's, and deques in the order of their slots.

import (
	"slices"
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// keptReservation is the most that Tidy leaves with a busy slot unexamined. A slot
	// that holds less would soon reserve it again, under the lane's lock.
	keptReservation = 4 * reserveAhead

	// reserveAhead is the least that a slot reserves beyond its need: the open
	// children of a tree of ordinary depth, and under 1% of the default size.
	reserveAhead = 32
)

type slotDeque[T any] struct {
	_    prim.Pad
	slot int // read-only

	state       prim.Int64   // twice tasks.Len(), plus one while the deque is locked; anyone swaps
	takenOldest atomic.Int64 // tasks taken from the old end; written under the lock
	suspended   prim.Int64   // tasks that left this slot to wait; anyone adds
	reserved    prim.Int64   // written under the lane's lock

	// Guarded by the deque's lock. As a rule only the slot's holder takes it.
	tasks    local.Deque[T]
	accepted uint64 // the pushes that were not of a task accepted before
	detours  detours

	_ prim.Pad
}

// lockSpins is how often a deque's lock is tried, lockPause cycles apart, between yields to Go.
// Together they are estimated to outlast the steal of maxStolen tasks.
const (
	lockSpins = 8
	lockPause = 256
)

// lock takes the deque's lock. It is no mutex, because releasing it can then publish the length
// too, which saves each push and pop an atomic operation. Those who wait for it spin, so its holder
// must not block. Only a Sweep holds it for long.
func (d *slotDeque[T]) lock() {
	for tries := 1; ; tries++ {
		if state := d.state.Load(); state&1 == 0 && d.state.CompareAndSwap(state, state|1) {
			return
		}
		if tries%lockSpins == 0 || prim.Exploring {
			prim.Yield()
		} else {
			prim.Spin(lockPause)
		}
	}
}

func (d *slotDeque[T]) unlock() { d.state.Store(int64(d.tasks.Len()) << 1) }

// queued returns the number of tasks when the lock was last released.
func (d *slotDeque[T]) queued() int64 { return d.state.Load() >> 1 }

// UsesDeques reports whether tasks from inside may go to their slot's deque. They
// may not in a serial queue, where the order of all the lane's tasks matters.
func (l *Lane[T]) UsesDeques() bool { return !l.queue.Serial() }

// deque returns the slot's deque, or nil if it has none yet.
func (l *Lane[T]) deque(slot int) *slotDeque[T] {
	if all := *l.bySlot.Load(); slot < len(all) {
		return all[slot]
	}
	return nil
}

func (l *Lane[T]) dequeFor(slot int) *slotDeque[T] {
	if d := l.deque(slot); d != nil {
		return d
	}
	l.line.mu.Lock()
	defer l.line.mu.Unlock()
	if l.deque(slot) == nil {
		old := *l.bySlot.Load()
		all := make([]*slotDeque[T], max(len(old), slot+1))
		copy(all, old)
		all[slot] = &slotDeque[T]{slot: slot}
		l.bySlot.Store(&all)
	}
	return l.deque(slot)
}

// A PushKind says which siblings in a deque a task joins, and whether it is new.
type PushKind uint8

// The PushKinds.
const (
	NewChild PushKind = iota // of the running task, which submits it
	OldChild                 // likewise, but it has been accepted before
	Sibling                  // of the task that has just ended; it has been accepted before
)

// PushLocal adds a task to the slot's deque, room or no room. It fails only in a
// sealed Set. If it succeeds, the caller must wake a worker.
func (l *Lane[T]) PushLocal(slot int, parent *local.Parent, v T, as PushKind) bool {
	d := l.deque(slot)
	if d == nil {
		d = l.dequeFor(slot)
	}
	d.lock()
	if l.sealed.Load() { // under the lock, so that a Sweep after Seal finds whatever got in
		d.unlock()
		return false
	}
	if as == Sibling {
		d.tasks.PushTo(&parent.From, v)
	} else {
		d.tasks.Push(parent, v)
	}
	if as == NewChild {
		d.accepted++
	}
	queued := int64(d.tasks.Len())
	d.unlock()
	if queued+d.suspended.Load() > d.reserved.Load() || !l.active.Load() {
		l.reserve(d)
	}
	if queued == 1 && l.set.active.many() {
		l.set.active.noteChildren(slot, l)
	}
	if l.ring == nil || l.tenanted.Load() > 0 {
		l.childArrived()
	}
	return true
}

// childArrived gives l, and its tasks without a tenant, their claim from now on.
func (l *Lane[T]) childArrived() {
	if l.set.policy == Ageing && l.children() == 1 {
		l.childrenSince.Store(int64(l.line.env.Now()))
	}
	if l.tenanted.Load() > 0 && !l.untenanted.Busy() {
		l.line.mu.Lock()
		l.noteUntenanted()
		l.line.mu.Unlock()
	}
	l.set.fairness.arrived(l)
}

// tookChild follows a pop from a deque.
func (l *Lane[T]) tookChild() {
	if l.set.policy == Ageing {
		l.childrenSince.Store(int64(l.line.env.Now()))
	}
	l.madeRoom()
}

// Suspend adds delta to the tasks of this lane that have left the slot to wait.
// They take up room, or producers could pile them up without end.
func (l *Lane[T]) Suspend(slot, delta int) {
	d := l.dequeFor(slot)
	switch suspended := d.suspended.Add(int64(delta)); {
	case delta < 0:
		l.madeRoom()
	case suspended+d.queued() > d.reserved.Load():
		l.reserve(d)
	case l.line.waiting.Load() > 0 && (l.paused.Load() || l.reservedRoom.Load() >= int64(l.queue.size) && l.suspended() >= l.queue.size):
		l.refill() // a stall may have begun
	}
}

// suspended returns how many suspended tasks take up room.
func (l *Lane[T]) suspended() int { return l.line.env.charged(l.allSuspended()) }

func (l *Lane[T]) allSuspended() (n int64) {
	for _, d := range *l.reserving.Load() {
		n += d.suspended.Load()
	}
	return n
}

// reserve has d's reservation cover its tasks, and activates l if they make it ready.
func (l *Lane[T]) reserve(d *slotDeque[T]) {
	l.line.mu.Lock()
	need := d.queued() + d.suspended.Load()
	l.setReserved(d, max(d.reserved.Load(), need+max(reserveAhead, need/4)))
	l.unlock()
}

// setReserved requires the lock.
func (l *Lane[T]) setReserved(d *slotDeque[T], n int64) {
	old := d.reserved.Swap(n)
	if old == 0 && n > 0 {
		l.reserving.Store(new(append(*l.reserving.Load(), d))) // readers of the old slice never see the new element
	}
	l.reservedRoom.Add(n - old)
}

// release gives back what d has reserved and does not need. It requires the lock.
func (l *Lane[T]) release(d *slotDeque[T]) {
	old := d.reserved.Swap(0)
	if old == 0 {
		return
	}
	kept := d.queued() + d.suspended.Load()
	if kept > 0 {
		kept = min(old, kept+reserveAhead)
		d.reserved.Store(kept)
	} else {
		users := slices.DeleteFunc(slices.Clone(*l.reserving.Load()), func(u *slotDeque[T]) bool { return u == d })
		l.reserving.Store(&users)
	}
	l.excuse.lapse(int(l.reservedRoom.Add(kept-old)), l.queue.size)
}

func (d *slotDeque[T]) idle() bool { return d.queued()+d.suspended.Load() == 0 }

func (l *Lane[T]) deques(yield func(*slotDeque[T]) bool) {
	for _, d := range *l.bySlot.Load() {
		if d != nil && !yield(d) {
			return
		}
	}
}
