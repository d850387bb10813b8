package admit

// What a task submits stays with its slot, in a deque for each lane.
//
// Those tasks, and the suspended ones, take up the lane's room, yet a slot must not
// write to anything shared for each. So it reserves room in batches. A producer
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
	"time"

	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// reserveAhead is the least that a slot reserves beyond its need: the open
	// children of a tree of ordinary depth, and under 1% of the default size.
	reserveAhead = 32

	// maxStolen bounds how many siblings a thief takes at once. A steal costs a few
	// cache misses, which this many of the smallest tasks outweigh.
	maxStolen = 32
)

type slotDeque[T any] struct {
	_    prim.Pad
	slot int // read-only

	queued    prim.Int64 // tasks.Len(); written under mu
	suspended prim.Int64 // tasks that left this slot to wait; anyone adds
	reserved  prim.Int64 // written under the lane's lock

	// mu guards the next five. As a rule only the slot's holder takes it.
	mu       prim.Mutex
	tasks    local.Deque[T]
	pushed   uint64
	accepted uint64 // the pushes that were not of a task accepted before
	bypassed int    // tasks taken from the old end
	sealed   bool

	// The holder's alone.
	forShared, forOldest detour

	_ prim.Pad
}

// UsesDeques reports whether tasks from inside may go to their slot's deque. They
// may not where the order of all the lane's tasks matters.
func (l *Lane[T]) UsesDeques() bool {
	return l.set.policy != Ageing && !l.queue.Limited() && !l.queue.evicts
}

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
		all[slot] = &slotDeque[T]{slot: slot, sealed: l.line.phase == sealed}
		l.bySlot.Store(&all)
	}
	return l.deque(slot)
}

// A Kinship says which batch of a deque a task joins, and whether it is new.
type Kinship uint8

// The Kinships.
const (
	NewChild Kinship = iota // of the running task, which submits it
	OldChild                // likewise, but it has been accepted before
	Sibling                 // of the task that has just ended; it has been accepted before
)

// PushLocal adds a task to the slot's deque, room or no room. It fails only in a
// sealed Set. If it succeeds, the caller must wake a worker.
func (l *Lane[T]) PushLocal(slot int, parent *local.Parent, v T, as Kinship) bool {
	d := l.deque(slot)
	if d == nil {
		d = l.dequeFor(slot)
	}
	d.mu.Lock()
	if d.sealed {
		d.mu.Unlock()
		return false
	}
	if as == Sibling {
		d.tasks.PushTo(&parent.From, v)
	} else {
		d.tasks.Push(parent, v)
	}
	if d.pushed++; as == NewChild {
		d.accepted++
	}
	queued := d.queued.Add(1)
	d.mu.Unlock()
	if queued+d.suspended.Load() > d.reserved.Load() || !l.active.Load() {
		l.reserve(d, true)
	}
	if l.set.policy == Fair {
		l.set.fairness.arrived(l)
	}
	return true
}

// Suspend adds delta to the tasks of this lane that have left the slot to wait.
// They take up room, or producers could pile them up without end.
func (l *Lane[T]) Suspend(slot, delta int) {
	d := l.dequeFor(slot)
	switch suspended := d.suspended.Add(int64(delta)); {
	case delta < 0:
		l.madeRoom()
	case suspended+d.queued.Load() > d.reserved.Load():
		l.reserve(d, false)
	case l.line.waiting.Load() > 0 && l.elsewhere.Load() >= int64(l.queue.size) && l.onlySuspended():
		l.refill() // see line.serve
	}
}

// suspended returns how many suspended tasks take up room.
func (l *Lane[T]) suspended() int {
	var n int64
	for _, d := range *l.users.Load() {
		n += d.suspended.Load()
	}
	return int(l.line.env.charged(n))
}

func (l *Lane[T]) reserve(d *slotDeque[T], activate bool) {
	l.line.mu.Lock()
	if activate {
		l.activate()
	}
	need := d.queued.Load() + d.suspended.Load()
	l.setReserved(d, max(d.reserved.Load(), need+max(reserveAhead, need/4)))
	l.unlock(false)
}

// setReserved requires the lock.
func (l *Lane[T]) setReserved(d *slotDeque[T], n int64) {
	old := d.reserved.Swap(n)
	if users := *l.users.Load(); old == 0 && n > 0 {
		users = append(users, d) // readers of the old slice never see the new element
		l.users.Store(&users)
	}
	l.elsewhere.Add(n - old)
}

// release gives back what d has reserved and does not need. It requires the lock.
func (l *Lane[T]) release(d *slotDeque[T]) {
	old := d.reserved.Swap(0)
	if old == 0 {
		return
	}
	kept := d.queued.Load() + d.suspended.Load()
	if kept > 0 {
		kept = min(old, kept+reserveAhead)
		d.reserved.Store(kept)
	} else {
		users := slices.DeleteFunc(slices.Clone(*l.users.Load()), func(u *slotDeque[T]) bool { return u == d })
		l.users.Store(&users)
	}
	l.elsewhere.Add(kept - old)
}

func (d *slotDeque[T]) idle() bool { return d.queued.Load()+d.suspended.Load() == 0 }

// sealDeques requires the lock.
func (l *Lane[T]) sealDeques() {
	for d := range l.deques {
		d.mu.Lock()
		d.sealed = true
		d.mu.Unlock()
	}
}

func (l *Lane[T]) deques(yield func(*slotDeque[T]) bool) {
	for _, d := range *l.bySlot.Load() {
		if d != nil && !yield(d) {
			return
		}
	}
}

// popOldest requires mu.
func (d *slotDeque[T]) popOldest() (T, local.Batch) {
	d.queued.Add(-1)
	d.bypassed++
	return d.tasks.PopOldest()
}

// popPlain takes a task that has no tenant: from the slot's own deque, or else a
// shared one, or else from another slot.
func (p *Picker[T]) popPlain(l *Lane[T]) (v T, ok bool) {
	own := l.deque(p.slot)
	if own != nil && own.queued.Load() > 0 {
		if v, ok = p.popOwn(l, own); ok {
			l.madeRoom()
			return v, true
		}
	}
	if p.Only == Children {
		return v, false
	}
	if own != nil {
		own.forShared.reset(p.Now)
		own.forOldest.reset(p.Now)
	}
	if v, ok = l.popShared(); ok {
		return v, true
	}
	users := *l.users.Load()
	for i := range users {
		if victim := users[(i+p.slot)%len(users)]; victim.slot != p.slot && victim.queued.Load() > 0 {
			if v, ok = p.steal(l, victim); ok {
				l.madeRoom()
				break
			}
		}
	}
	return v, ok
}

// popOwn takes the newest parent's child, unless a detour is due.
func (p *Picker[T]) popOwn(l *Lane[T], d *slotDeque[T]) (v T, ok bool) {
	d.mu.Lock()
	if d.forShared.due(p.Now) && p.Only != Children && d.forShared.goesOn(p.Now, d.pushed, d.height()) {
		d.mu.Unlock()
		if v, ok = l.popShared(); ok {
			return v, true
		}
		d.forShared.end(p.Now)
		d.mu.Lock()
	}
	// A task submitted after a pause began was pushed under mu, so this sees the pause.
	if ok = d.tasks.Len() > 0 && !l.paused.Load(); !ok {
		d.mu.Unlock()
		return v, false
	}
	if d.forOldest.due(p.Now) && d.forOldest.goesOn(p.Now, d.pushed, d.height()) {
		v, p.From = d.popOldest()
	} else {
		d.queued.Add(-1)
		v, p.From = d.tasks.PopNewest()
		d.forShared.fellTo(d.height())
		d.forOldest.fellTo(d.height())
	}
	d.mu.Unlock()
	return v, true
}

// height is the position of the deque's new end, which tasks leaving at the old
// end do not change. It requires mu.
func (d *slotDeque[T]) height() int { return d.tasks.Len() + d.bypassed }

// steal takes half of the children of victim's oldest parent, and returns the first.
func (p *Picker[T]) steal(l *Lane[T], victim *slotDeque[T]) (v T, ok bool) {
	own := l.dequeFor(p.slot)
	if own.reserved.Load() == 0 {
		l.reserve(own, false) // so that whoever counts the lane's tasks finds the loot
	}
	first, second := own, victim
	if victim.slot < own.slot {
		first, second = victim, own
	}
	first.mu.Lock()
	second.mu.Lock()
	more := 0
	if ok = victim.tasks.Len() > 0 && !l.paused.Load(); ok {
		more = min((victim.tasks.OldestLen()-1)/2, maxStolen)
		v, _ = victim.popOldest()
		own.queued.Add(int64(more))
		for p.From = (local.Batch{}); own.tasks.Len() < int(own.queued.Load()); {
			sibling, _ := victim.tasks.PopOldest()
			own.tasks.PushTo(&p.From, sibling)
		}
		victim.queued.Add(int64(-more))
		victim.bypassed += more
	}
	second.mu.Unlock()
	first.mu.Unlock()
	if more > 0 {
		if !own.idle() && own.queued.Load()+own.suspended.Load() > own.reserved.Load() || !l.active.Load() {
			l.reserve(own, true)
		}
		l.line.env.Wake() // a worker that looked meanwhile may have missed them
	}
	return v, ok
}

// A detour lets a slot that has children of its own serve other tasks now and then:
// the shared ones, or its own oldest. Otherwise tasks that keep submitting would
// starve those.
//
// It lasts while the tasks that it starts submit nothing. One that does begins a
// tree on top of the tree in progress, so memory would grow with time. Therefore the
// wait for the next detour grows fourfold with each such tree that is unfinished.
type detour struct {
	next   time.Duration // when the next begins, or when the present one began
	begun  bool
	pushed uint64 // the deque's pushes when it began
	height int    // and its height
	open   []int  // the heights from which the unfinished trees grow
}

const (
	// detourEvery is two time slices, as between loans.
	detourEvery = time.Millisecond
	// maxOpen brings the wait to a second.
	maxOpen = 5
)

func (t *detour) due(now time.Duration) bool { return now >= t.next }

func (t *detour) goesOn(now time.Duration, pushed uint64, height int) bool {
	switch {
	case !t.begun:
		t.next, t.begun, t.pushed = now, true, pushed
	case pushed != t.pushed:
		if len(t.open) < maxOpen {
			t.open = append(t.open, t.height)
		}
		fallthrough
	case now >= t.next+detourEvery/2:
		t.end(now)
	}
	t.height = height
	return t.begun
}

func (t *detour) end(now time.Duration) { t.begun, t.next = false, now+detourEvery<<(2*len(t.open)) }

// fellTo notes the trees that have finished, now that the deque has this height.
func (t *detour) fellTo(height int) {
	for last := len(t.open) - 1; last >= 0 && height <= t.open[last]; last-- {
		t.next -= detourEvery<<(2*(last+1)) - detourEvery<<(2*last)
		t.open = t.open[:last]
	}
}

// reset follows the emptying of the deque.
func (t *detour) reset(now time.Duration) {
	t.open = t.open[:0]
	t.end(now)
}
