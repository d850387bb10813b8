package admit

// Tasks from outside go through a ring, behind which stand a backlog and then the
// waiting producers. Tasks from inside go to their slot's deque (slots.go), and
// those of tenants to the tenant (tenant.go). All count against one bound. These
// hold whenever the lane's lock is free:
//
//  1. Shared tasks leave in the order ring, backlog, waiters, and move up in that order.
//  2. The ring's push gate is open only while nothing stands behind it and the lane
//     is open, and active or paused. So the lock-free push overtakes nobody, and behind
//     a shut gate the holder of the lock is the only producer.
//  3. reservedRoom is at least the tasks that take up room outside the ring and the
//     backlog, but for those whose submission or suspension is under way.
//
// A lane that must look at its first task, take a place under a limit or note an
// arrival has no ring, and keeps all shared tasks in the backlog.

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/mpmc"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/share"
)

// A Lane holds the tasks of one queue at one priority, with a bound on outside work.
type Lane[T any] struct {
	_ prim.Pad

	// Read-only.
	ring   *mpmc.Ring[T] // may be nil
	slack  int64         // the room that the ring lacks
	queue  *Queue[T]
	set    *Set[T]
	level  int
	serial uint64 // how many lanes its Set had made before

	// Written under the lock, seldom; read by anyone.
	paused       prim.Bool
	sealed       prim.Bool                     // see Set.Seal
	active       prim.Bool                     // see active.go
	reservedRoom prim.Int64                    // the slots' reservations, plus tenanted
	tenanted     prim.Int64                    // tasks that tenants hold
	excess       prim.Int64                    // those of them beyond their tenant's size
	bySlot       prim.Pointer[[]*slotDeque[T]] // nil elements for slots that never used the lane
	reserving    prim.Pointer[[]*slotDeque[T]] // those with a reservation

	watch      deadWatch
	loans      loanBudget // of the tasks without a tenant
	excuse     excuse
	class      share.Class[*Lane[T]]       // under Fair; guarded by fairness.mu
	untenanted share.Class[*tenantLane[T]] // the tasks without a tenant; guarded by the lock

	_ prim.Pad

	dead prim.Int64 // entries whose task has left them; anyone adds

	// Written under the lock, read by anyone.
	backlogLen prim.Int64  // backlog.Len()
	entered    prim.Uint64 // pushes to the backlog or a tenant, less moves from the backlog to the ring; may wrap
	oldest     prim.Int64  // under Ageing, when the next shared task became ready, or never

	childrenSince atomic.Int64 // under Ageing, since when children have waited without one starting; anyone writes

	line    line[Item[T]] // its mu is the lock, and guards all below
	backlog local.FIFO[T]
	tenants share.Pool[*tenantLane[T]]
	repeats uint64 // pushes of tasks that had been accepted before
	added   bool   // there is a task that a worker may have missed; false while the lock is free
	shut    bool   // the push gate
	seen    uint64 // progress at the last Tidy

	// Guarded by activeSet.mu.
	listed bool
	boosts [Levels]int // see Boost

	_ prim.Pad
}

// Item is a task with what decides where in a lane it goes.
type Item[T any] struct {
	Task   T
	Tenant *Tenant[T]    // or nil
	Parent *local.Parent // of a tenant's task from inside, or nil
}

func newLane[T any](q *Queue[T], level int) *Lane[T] {
	l := &Lane[T]{queue: q, set: q.set, level: level, serial: q.set.lanesMade}
	l.line.env, l.line.space, l.line.size = &q.set.env, l, q.size
	l.bySlot.Store(new([]*slotDeque[T]))
	l.reserving.Store(l.bySlot.Load())
	if policy := q.set.policy; policy != Ageing && policy != Fair && !q.Limited() {
		l.ring = mpmc.New[T](min(q.size, q.ringSize))
		l.slack = int64(q.size - l.ring.Cap())
	}
	l.tenants.Init(&l.untenanted, nil, 1, l.set.fairness.join(l))
	return l
}

// TryPush is the lock-free way in. If it succeeds, the caller must wake a worker.
// If not, [Lane.Admit] has the last word.
func (l *Lane[T]) TryPush(v T) bool {
	if l.ring == nil {
		return false
	}
	if over := l.reservedRoom.Load() - l.slack; over > 0 {
		return l.ring.TryPushBelow(v, l.ring.Cap()-int(over))
	}
	return l.ring.TryPush(v)
}

// FreeRing returns the lane's ring if a push that it takes is sure to be within the bound,
// and otherwise nil. Whoever pushes to it must wake a worker.
func (l *Lane[T]) FreeRing() *mpmc.Ring[T] {
	if l.reservedRoom.Load() > l.slack {
		return nil
	}
	return l.ring
}

// TryAdmit appends v if there is room for it, or says that the lane is closed.
func (l *Lane[T]) TryAdmit(v Item[T], r *Request) (bool, error) { return l.line.tryAdmit(v, r) }

// Admit appends v or says why not.
func (l *Lane[T]) Admit(v Item[T], r *Request) error { return l.line.admit(v, r) }

// Requeue appends a task that has been accepted before, room or no room. It
// fails only in a sealed Set.
func (l *Lane[T]) Requeue(v Item[T]) bool {
	l.lock()
	ok := l.line.phase != sealed
	if ok {
		l.repeats++
		l.put(v)
	}
	l.unlock()
	return ok
}

// Level returns the priority of l's tasks.
func (l *Lane[T]) Level() int { return l.level }

// Position returns the number of shared pushes so far. It is exact under the lock.
func (l *Lane[T]) Position() uint64 {
	if l.ring == nil {
		return l.entered.Load()
	}
	return l.ring.Pushed() + l.entered.Load()
}

// entries counts the dead too. Without the lock, one that moves may count twice or not at all.
func (l *Lane[T]) entries() int { return l.sharedLen() + l.children() }

func (l *Lane[T]) children() (n int) {
	for _, d := range *l.reserving.Load() {
		n += int(d.queued())
	}
	return n
}

func (l *Lane[T]) sharedLen() int {
	n := int(l.backlogLen.Load() + l.tenanted.Load())
	if l.ring != nil {
		n += l.ring.Len()
	}
	return n
}

// Len returns the number of tasks.
func (l *Lane[T]) Len() int { return l.live(l.entries()) }

// live returns how many of so many entries are tasks, if all the dead are among them.
func (l *Lane[T]) live(entries int) int { return max(entries-int(max(l.dead.Load(), 0)), 0) }

// ApproxLen is about Len plus the suspended tasks. It reads nothing that slots write for each of their own tasks.
func (l *Lane[T]) ApproxLen() int {
	return l.sharedLen() + int(l.reservedRoom.Load()) - reserveAhead*len(*l.reserving.Load())
}

// HasRoom reports whether an outside task would be let in at once.
func (l *Lane[T]) HasRoom() bool { return l.line.waiting.Load() == 0 && l.hasRoom() }

// hasRoom reads what other slots write only if their reservations leave a doubt.
func (l *Lane[T]) hasRoom() bool {
	return l.sharedLen()+int(l.reservedRoom.Load()) < l.queue.size || l.usage().taken < l.line.limit()
}

// usage reads the counts in the order in which tasks pass through them. Any other would miss
// all that started and were suspended meanwhile.
func (l *Lane[T]) usage() usage {
	children, dead := l.children(), int(max(l.dead.Load(), 0))
	shared := l.sharedLen()
	live := max(children-dead, 0) // as if all the dead were children
	suspended := l.allSuspended()
	u := usage{held: l.line.env.charged(suspended), children: l.excuse.charged(live, l.queue.size, l.line.env)}
	u.taken = max(shared+children-dead-live-int(l.excess.Load()), 0) + u.stuck()
	if suspended > 0 && l.paused.Load() { // which must not hold up what a started task waits for
		u.held, u.children = u.taken, 0
	}
	return u
}

// ready reports whether a pop could succeed. A task behind an empty ring does not
// count: whoever emptied the ring is about to move it up and call Wake.
func (l *Lane[T]) ready() bool { return !l.held() && l.hasTasks() }

// readyButForLimit reports whether l would be ready if its queue had a free place.
func (l *Lane[T]) readyButForLimit() bool { return !l.paused.Load() && l.hasTasks() }

func (l *Lane[T]) hasTasks() bool { return l.tenanted.Load() > 0 || l.untenantedReady() }

// held reports whether a pause or the queue's limit keeps l's tasks from starting.
func (l *Lane[T]) held() bool {
	q := l.queue
	return l.paused.Load() || q.limit > 0 && q.started.Load()-q.ended.Load() >= q.limit
}

func (l *Lane[T]) sharedReady() bool {
	return l.ring != nil && l.ring.CanPop() || l.ring == nil && l.backlogLen.Load() > 0
}

func (l *Lane[T]) untenantedReady() bool {
	if l.sharedReady() {
		return true
	}
	for _, d := range *l.reserving.Load() {
		if d.queued() > 0 {
			return true
		}
	}
	return false
}

// popShared takes the oldest task of the ring or the backlog.
func (l *Lane[T]) popShared() (v T, ok bool) {
	if l.ring == nil {
		return l.popLocked()
	}
	if v, ok = l.ring.TryPop(); ok && l.mayRefill() {
		l.refillIfLow()
	}
	return v, ok
}

func (l *Lane[T]) mayRefill() bool { return l.line.needsServing() || l.backlogLen.Load() > 0 }

// refillIfLow moves up a backlog half a ring at a time, but a producer at once.
func (l *Lane[T]) refillIfLow() {
	if l.line.needsServing() || l.ring.Len() <= l.ring.Cap()/2 {
		l.refill()
	}
}

func (l *Lane[T]) refill() {
	l.line.mu.Lock()
	l.unlock()
}

// madeRoom follows the removal of something that took up room outside the ring.
func (l *Lane[T]) madeRoom() {
	if l.line.needsServing() && l.hasRoom() {
		l.refill()
	}
}

func (l *Lane[T]) popLocked() (v T, ok bool) {
	if l.backlogLen.Load() == 0 || l.held() {
		return v, false
	}
	l.line.mu.Lock()
	if ok = l.backlog.Len() > 0 && !l.paused.Load() && l.queue.acquire(); ok {
		v = l.popBacklog()
	}
	l.unlock()
	return v, ok
}

func (l *Lane[T]) setPaused(paused bool) {
	l.line.mu.Lock()
	defer l.unlock() // a stall may begin
	if !paused && l.ring != nil {
		l.ring.OpenPop()
	}
	l.paused.Store(paused)
	if paused && l.ring != nil {
		l.ring.ShutPop()
	}
}

func (l *Lane[T]) advance(p phase) {
	l.line.mu.Lock()
	l.line.phase = max(l.line.phase, p)
	if p == sealed {
		l.sealed.Store(true)
	}
	l.unlock()
}

// lock takes the lock and shuts the gate, so that the ring can only shrink.
func (l *Lane[T]) lock() {
	l.line.mu.Lock()
	l.setGate(true)
}

// unlock moves up whatever fits, restores the invariants and releases the lock. Then
// it wakes the producers whose wait is over, and a worker if a task was added.
func (l *Lane[T]) unlock() {
	for l.ring != nil && l.backlog.Len() > 0 && l.ring.ForcePush(l.backlog.First()) {
		l.popBacklog()
		l.entered.Add(^uint64(0))
		l.added = true
	}
	l.line.serve()
	added := l.added
	if added {
		l.added = false
		l.noteUntenanted()
	}
	if l.set.policy == Ageing {
		l.oldest.Store(int64(l.firstReadyAt()))
	}
	l.activate()
	l.setGate(l.line.waiters.Len() > 0 || l.backlog.Len() > 0 || l.line.phase != open || !l.active.Load() && !l.paused.Load())
	l.line.unlock()

	if added {
		l.set.fairness.arrived(l)
		l.line.env.Wake()
	}
}

// The rest of the file requires the lock.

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

func (l *Lane[T]) put(v Item[T]) {
	l.added = true
	switch {
	case v.Tenant != nil:
		l.putTenant(v)
	case l.ring != nil && l.backlog.Len() == 0 && l.ring.ForcePush(v.Task):
		return
	default:
		l.backlog.Push(v.Task)
		l.backlogLen.Add(1)
	}
	l.entered.Add(1)
}

func (l *Lane[T]) popBacklog() T {
	l.backlogLen.Add(-1)
	return l.backlog.Pop()
}

// firstReadyAt returns when the first task of the backlog became ready, or else that of a
// tenant, or never. It passes over the class without a tenant, which stays in the Pool for
// a while after its last task has gone, and would hide the tenants' age meanwhile.
func (l *Lane[T]) firstReadyAt() time.Duration {
	if l.backlog.Len() > 0 {
		return l.set.readyAt(l.backlog.First())
	}
	for c := range l.tenants.All {
		if t := c.Value; t != nil {
			return l.set.readyAt(t.peek())
		}
	}
	return never
}
