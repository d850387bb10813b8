package admit

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A Tenant is one name's part of a queue. In each lane, tenants share the time by weight,
// and the tasks without a tenant count as one more, of weight 1.
//
// A tenant has a bound in each lane for its tasks that are ready or suspended, and one more
// for those that cannot run yet, so that these never keep out work that could run. What its
// tasks submit beyond a bound takes up none of the lane's room, or of MaxDeferred. So one
// tenant cannot keep another out.
type Tenant[T any] struct {
	// Read-only.
	Name   string
	Labels *taskctx.Labels
	queue  *Queue[T]

	lanes  [Levels]prim.Pointer[tenantLane[T]] // nil until used; anyone sets each, once
	tasks  prim.Int64                          // between Join and Leave; it leaves or reaches 0 only under tenants.mu
	weight atomic.Int64                        // written under tenants.mu
	leads  [rankings]prim.Bool                 // likewise

	accepted, refused, shed, canceled atomic.Uint64 // anyone adds

	record   record[T] // guarded by tenants.mu
	deferred Bound
}

// A tenantLane holds one tenant's tasks in one lane.
//
// Its children stay here and not with their slot, or they would start without the tenant's
// account being asked. They too go depth-first, with detours.
type tenantLane[T any] struct {
	class  share.Class[*tenantLane[T]]
	tenant *Tenant[T] // read-only

	// Guarded by the lane's lock.
	backlog     local.FIFO[T]
	longest     int // len, since backlog and children were trimmed
	excess      int // its part of Lane.excess
	children    local.Deque[T]
	takenOldest int // children taken from the old end
	detours     detours

	loans loanBudget
	room  Bound
}

// keptTasks is the room for tasks that a tenant keeps while it has none, since a thousand
// such tenants may be remembered.
const keptTasks = 8

func (t *Tenant[T]) at(level int) *tenantLane[T] {
	if part := t.lanes[level].Load(); part != nil {
		return part
	}
	l, part := t.queue.Lane(level), &tenantLane[T]{tenant: t}
	part.room.Init(l.line.env, t.queue.tenantSize, ByTenant)
	part.room.ready, part.class.Watcher = true, t
	l.tenants.Init(&part.class, part, t.Weight(), l.untenanted.Parent())
	t.lanes[level].CompareAndSwap(nil, part)
	part = t.lanes[level].Load()
	part.class.SetWeight(t.Weight()) // in case Join has changed it meanwhile
	return part
}

func (t *Tenant[T]) usedLanes(yield func(*tenantLane[T]) bool) {
	for level := range t.lanes {
		if part := t.lanes[level].Load(); part != nil && !yield(part) {
			return
		}
	}
}

// places returns how many of t's tasks hold a Place: all that have not started.
func (t *Tenant[T]) places() int {
	n := t.deferred.Len()
	for part := range t.usedLanes {
		n += part.room.Len()
	}
	return n
}

// Weight returns the weight that t was last joined with.
func (t *Tenant[T]) Weight() int { return int(t.weight.Load()) }

// Account returns what t's tasks of the given level are charged to.
func (t *Tenant[T]) Account(level int) *share.Account { return &t.at(level).class.Account }

// Account returns what the tasks without a tenant are charged to.
func (l *Lane[T]) Account() *share.Account { return &l.untenanted.Account }

// HasRoom reports whether Admit would succeed at once for an outside producer.
func (t *Tenant[T]) HasRoom(level int) bool { return t.at(level).room.HasRoom() }

// Admit gives a task that is ready a place at the given level, or says why not.
func (t *Tenant[T]) Admit(p *Place, level int, r *Request) error {
	return t.take(p, &t.at(level).room, r)
}

// AdmitDeferred gives a place to a task that cannot run yet, or says why not.
func (t *Tenant[T]) AdmitDeferred(p *Place, r *Request) error { return t.take(p, &t.deferred, r) }

func (t *Tenant[T]) take(p *Place, b *Bound, r *Request) error {
	if err := b.acquire(r, t.Name); err != nil {
		return err
	}
	if p.child = r.Inside; b.ready && p.child {
		b.children.Add(1)
	}
	p.bound.Store(b)
	return nil
}

// Defer gives a place, room or no room, to a task that is about to wait for another attempt.
func (t *Tenant[T]) Defer(p *Place) {
	p.Release()
	t.deferred.Force()
	p.bound.Store(&t.deferred)
}

// Suspend is [Lane.Suspend] for a task of t's.
func (t *Tenant[T]) Suspend(level, delta int) {
	room := &t.at(level).room
	n := int(room.suspended.Add(int64(delta)))
	if room.serve(); max(n, n-delta) <= room.line.size {
		t.queue.Lane(level).Suspend(0, delta) // any one slot, since another task may take the count back
	}
}

// popTenant takes a task of the class that is furthest behind.
func (p *Picker[T]) popTenant(l *Lane[T]) (v T, ok bool) {
	if l.held() {
		return v, false
	}
	l.line.mu.Lock()
	t := l.nextTenant(&p.tenantRun)
	if t != nil && p.mayStart(&t.loans, t.room.suspended.Load) && !l.paused.Load() && l.queue.acquire() {
		v, ok = t.pop(p.Now), true
		l.addTenanted(t, -1)
		p.started(&t.loans)
	}
	l.unlock()
	if t == nil {
		return p.popUntenanted(l)
	}
	return v, ok
}

// contender returns the account of the class that goes next in l, and whether that may start a task.
func (p *Picker[T]) contender(l *Lane[T]) (*share.Account, bool) {
	if l.tenanted.Load() > 0 {
		l.line.mu.Lock()
		defer l.line.mu.Unlock()
		if t := l.nextTenant(new(share.Run[*tenantLane[T]])); t != nil {
			return &t.class.Account, p.mayStart(&t.loans, t.room.suspended.Load)
		}
	}
	return l.Account(), p.mayStart(&l.loans, l.allSuspended)
}

// The rest of the file requires the lane's lock.

func (t *tenantLane[T]) len() int { return t.backlog.Len() + t.children.Len() }

// beyond returns how many of t's tasks are beyond size. Dead entries must not count, since they
// have given up their room already. The lane does not know whose those are, but they hold no Place.
func (t *tenantLane[T]) beyond(size int) int {
	if t.len() <= size {
		return 0
	}
	return max(min(t.len(), t.tenant.places())-size, 0)
}

// nextTenant returns nil if it is the turn of the tasks without a tenant.
func (l *Lane[T]) nextTenant(run *share.Run[*tenantLane[T]]) *tenantLane[T] {
	l.noteUntenanted()
	if l.queue.Limited() { // a task that waits keeps its place, but uses none of the time that ends a run
		run.End()
	}
	if c := l.tenants.Next(run); c != nil {
		return c.Value
	}
	return nil
}

func (l *Lane[T]) noteUntenanted() {
	l.tenants.Set(&l.untenanted, l.tenanted.Load() > 0 && l.untenantedReady())
}

func (l *Lane[T]) putTenant(v Item[T]) {
	t := v.Tenant.at(l.level)
	if v.Parent != nil && l.UsesDeques() {
		t.children.Push(v.Parent, v.Task)
	} else {
		t.backlog.Push(v.Task)
	}
	l.addTenanted(t, 1)
}

// addTenanted follows a change of t.len by delta.
func (l *Lane[T]) addTenanted(t *tenantLane[T], delta int) {
	if excess := t.beyond(l.queue.tenantSize); excess != t.excess {
		l.excess.Add(int64(excess - t.excess))
		t.excess = excess
	}
	l.reservedRoom.Add(int64(delta))
	if l.tenanted.Add(int64(delta)) == 0 {
		l.tenants.Set(&l.untenanted, false)
	}
	l.tenants.Set(&t.class, t.len() > 0)
	if t.longest = max(t.longest, t.len()); t.len() == 0 && t.longest > keptTasks {
		t.longest = 0
		t.backlog.Trim()
		t.children.Trim()
	}
}

// peek returns the oldest task from outside, or else the next child. There must be one.
func (t *tenantLane[T]) peek() T {
	if t.backlog.Len() > 0 {
		return t.backlog.First()
	}
	return t.children.PeekNewest()
}

// pop takes the task that a slot would take from its own deque. There must be one.
func (t *tenantLane[T]) pop(now time.Duration) (v T) {
	if t.children.Len() == 0 {
		t.detours.shared.reset(now)
		t.detours.oldest.reset(now)
		return t.backlog.Pop()
	}
	switch t.detours.choose(now, t.children.Len()+t.takenOldest, true, t.backlog.Len() > 0) {
	case sharedTask:
		v = t.backlog.Pop()
	case oldestChild:
		t.takenOldest++
		v, _ = t.children.PopOldest()
	default:
		v, _ = t.children.PopNewest()
	}
	return v
}
