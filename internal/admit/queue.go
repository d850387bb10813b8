package admit

import (
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A Queue is a lane for each priority, and what they have in common.
type Queue[T any] struct {
	// Read-only.
	set       *Set[T]
	size      int
	ringSize  int
	weight    int
	unbounded bool
	limit     int32 // on running tasks; 0 for none

	tenantSize   int
	tenantLabels func(name string) *taskctx.Labels
	deferred     *Bound

	lanes [Levels]prim.Pointer[Lane[T]] // nil until used; written under Set.mu

	// Guarded by Set.mu.
	paused bool
	phase  phase

	_       prim.Pad
	started prim.Int32 // tasks popped; kept only under a limit; anyone adds
	ended   prim.Int32 // those of them that are Done; anyone adds
	door    Door
	tenants tenants[T]
	_       prim.Pad
}

// QueueConfig is the settings of a Queue.
type QueueConfig struct {
	Size      int  // the outside tasks that it holds at each priority
	RingSize  int  // how many of those enter without a lock
	Weight    int  // its turns in a row, or its share of the time
	Limit     int  // on its running tasks, unless 0
	Unbounded bool // every Request will have Force

	TenantSize   int // Size for each tenant
	TenantLabels func(name string) *taskctx.Labels
	Deferred     *Bound // in which its tasks that cannot run yet have a place too
}

// A tenant may have deferredPerPlace tasks that cannot run yet for each place of TenantSize.
// By default that is the lines of two keys, so one key that is stuck leaves room for others.
// But it takes tenantsToFill tenants, at least, to fill QueueConfig.Deferred.
const (
	deferredPerPlace = 16
	tenantsToFill    = 8
)

// NewQueue returns an empty queue.
func (s *Set[T]) NewQueue(c QueueConfig) *Queue[T] {
	return &Queue[T]{
		set: s, size: c.Size, ringSize: c.RingSize, weight: c.Weight, unbounded: c.Unbounded, limit: int32(c.Limit),
		tenantSize: c.TenantSize, tenantLabels: c.TenantLabels, deferred: c.Deferred,
		door: Door{size: c.Size, closing: make(chan struct{})},
	}
}

func (q *Queue[T]) tenantDeferred() int {
	return max(min(deferredPerPlace*q.tenantSize, q.deferred.line.size/tenantsToFill), 1)
}

// Door returns what goes into the Requests of q's producers.
func (q *Queue[T]) Door() *Door { return &q.door }

// Lane returns q's lane for a level of priority.
func (q *Queue[T]) Lane(level int) *Lane[T] {
	if l := q.lanes[level].Load(); l != nil {
		return l
	}
	return q.set.addLane(q, level)
}

// Used yields the lanes that exist, lowest priority first.
func (q *Queue[T]) Used(yield func(*Lane[T]) bool) {
	for level := range q.lanes {
		if l := q.lanes[level].Load(); l != nil && !yield(l) {
			return
		}
	}
}

// Limited reports whether each task popped from q must be followed by Done.
func (q *Queue[T]) Limited() bool { return q.limit > 0 }

// Serial reports whether q runs one task at a time, and so keeps all its tasks in one order.
func (q *Queue[T]) Serial() bool { return q.limit == 1 }

// acquire takes one of the limit's places.
func (q *Queue[T]) acquire() bool {
	for q.limit > 0 {
		n := q.started.Load()
		if n-q.ended.Load() >= q.limit {
			return false
		}
		if q.started.CompareAndSwap(n, n+1) {
			break
		}
	}
	return true
}

// Done gives back the place of a task popped from a Limited queue. It activates the lanes
// beforehand, the highest first, or a worker could give the place to a low priority
// before it can see a higher one.
func (q *Queue[T]) Done() {
	for level := Levels - 1; level >= 0; level-- {
		if l := q.lanes[level].Load(); l != nil && !l.active.Load() {
			l.activateIf((*Lane[T]).readyButForLimit)
		}
	}
	q.ended.Add(1)
	q.announce()
}

// announce follows whatever may have let q's tasks start.
func (q *Queue[T]) announce() {
	if q.entries() > 0 {
		for l := range q.Used {
			l.activate()
			q.set.fairness.arrived(l)
		}
		q.set.env.Wake()
	}
}

// SetPaused stops or resumes the popping of q's tasks. Once it has paused, no
// pop succeeds that had not already claimed its task.
func (q *Queue[T]) SetPaused(paused bool) {
	q.set.mu.Lock()
	resumed := q.paused && !paused
	if q.paused != paused {
		q.paused = paused
		lanes := slices.Collect(q.Used)
		if resumed { // a worker that is searching should find the highest first
			slices.Reverse(lanes)
		}
		for _, l := range lanes {
			l.setPaused(paused)
		}
	}
	q.set.mu.Unlock()
	if resumed {
		q.announce()
	}
}

func (q *Queue[T]) entries() int {
	n := 0
	for l := range q.Used {
		n += l.entries()
	}
	return n
}

// Len returns the number of tasks in q, with or without those in the slots' deques.
func (q *Queue[T]) Len(withChildren bool) (n int) {
	for l := range q.Used {
		entries := l.sharedLen()
		if withChildren {
			entries += l.children()
		}
		n += l.live(entries)
	}
	return n
}

// Close refuses outside work from now on, as [Set.Close] does for all queues.
func (q *Queue[T]) Close() {
	q.set.mu.Lock()
	defer q.set.mu.Unlock()
	q.advance(draining)
	if !q.door.closed.Swap(true) {
		close(q.door.closing)
	}
}

// Remove lets the Set forget q, which is closed and will never have a task again.
func (q *Queue[T]) Remove() {
	q.set.mu.Lock()
	defer q.set.mu.Unlock()
	q.advance(sealed)
	q.set.deactivate(q)
	others := slices.DeleteFunc(slices.Clone(*q.set.lanes.Load()), func(l *Lane[T]) bool { return l.queue == q })
	q.set.lanes.Store(&others)
}

// advance requires Set.mu.
func (q *Queue[T]) advance(p phase) {
	q.phase = max(q.phase, p)
	for l := range q.Used {
		l.advance(p)
	}
}

// LaneStats describes a lane.
type LaneStats struct {
	Level                        int
	Admitted                     uint64 // ever
	Queued, Suspended, Producers int
	Full                         bool
	Time                         time.Duration // used, under Fair
}

// Stats describes l.
func (l *Lane[T]) Stats() LaneStats {
	l.line.mu.Lock()
	defer l.line.mu.Unlock()
	s := LaneStats{
		Level: l.level, Admitted: l.Position() - l.repeats,
		Queued: l.Len(), Suspended: l.suspended(), Producers: l.line.waiters.Len(), Full: !l.hasRoom(), Time: l.class.Used(),
	}
	for d := range l.deques {
		d.lock()
		s.Admitted += d.accepted
		d.unlock()
	}
	return s
}
