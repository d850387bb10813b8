package admit

// Which tenants a queue remembers, and which it lists.
//
// Names come from clients, so there may be millions. A tenant exists while it has tasks,
// and for a minute after, unless too many others are idle too. It is kept for its counters,
// and for the time that it owes, which it could otherwise shed by sending its tasks one by one.
//
// A snapshot lists only a few, and must not walk through the rest. So the queue keeps the
// leaders of each ranking up to date, and looks through all only when a leader has been
// forgotten. Every task is charged, so a charge takes the lock only if its tenant is no leader,
// and has used more time than the last leader had (tenants.bar). No tenant is left out,
// because the two sides mirror each other:
//
//	Whoever charges a tenant              Whoever displaces it, under the lock
//	1. add to its time                    1. clear leads
//	2. unless it leads, offer it          2. offer it again

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/stats"
)

const (
	// rememberFor outlasts the usual interval between scrapes.
	rememberFor = time.Minute
	// maxIdle bounds a queue's tenants without tasks to about a megabyte.
	maxIdle = 1024
	// listed is how many tenants lead each ranking, as package stats documents.
	listed = 10
)

// A ranking is an order among tenants.
type ranking int

const (
	byTime ranking = iota
	byRefusals
	rankings
)

// tenants are those of one queue.
type tenants[T any] struct {
	bar prim.Int64 // at most the time of any leader by time; written under mu

	mu      prim.Mutex // guards all below and each record; nothing is locked under it
	byName  map[string]*Tenant[T]
	peak    int                   // of len(byName), since that was made
	idle    list.List[*Tenant[T]] // those without tasks, the longest so first
	leaders [rankings][]*Tenant[T]
	vacancy bool // a leader has been forgotten
}

// A record is what a queue notes about a tenant.
type record[T any] struct {
	idle      list.Node[*Tenant[T]]
	idleSince time.Duration
	forgotten bool
	refusedBy BoundName
	refusals  float64 // see noteLoss; 0 until the first
}

// Join returns the tenant of the given name, with one more task and the given weight.
func (q *Queue[T]) Join(name string, weight int) *Tenant[T] {
	ts := &q.tenants
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.byName) == ts.idle.Len() {
		q.set.env.Tenanted(+1)
	}
	t := ts.byName[name]
	if t == nil {
		t = q.newTenant(strings.Clone(name)) // it may be part of a large request
	}
	if t.Weight() != weight {
		t.weight.Store(int64(weight))
		for part := range t.usedLanes {
			part.class.SetWeight(weight)
		}
	}
	if t.tasks.Add(1) == 1 {
		ts.idle.Remove(&t.record.idle)
	}
	return t
}

// newTenant requires tenants.mu.
func (q *Queue[T]) newTenant(name string) *Tenant[T] {
	ts, t := &q.tenants, &Tenant[T]{Name: name, Labels: q.tenantLabels(name), queue: q}
	t.record.idle.Value = t
	t.deferred.Init(&q.set.env, q.tenantDeferred(), ByTenant)
	t.deferred.parent = q.deferred
	if ts.byName == nil {
		ts.byName = map[string]*Tenant[T]{}
	}
	ts.byName[name] = t
	ts.peak = max(ts.peak, len(ts.byName))
	if len(ts.leaders[byTime]) < listed {
		ts.offer(t, byTime)
	}
	return t
}

// Leave undoes Join, once the task has been refused, or has ended.
func (t *Tenant[T]) Leave() {
	for n := t.tasks.Load(); n > 1; n = t.tasks.Load() {
		if t.tasks.CompareAndSwap(n, n-1) {
			return
		}
	}
	ts, env := &t.queue.tenants, &t.queue.set.env
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.tasks.Add(-1) > 0 {
		return
	}
	t.record.idleSince = env.Now()
	if ts.idle.Push(&t.record.idle); len(ts.byName) == ts.idle.Len() {
		env.Tenanted(-1)
	}
	ts.forgetIdle(t.record.idleSince)
}

// Charged follows each charge to one of t's accounts.
func (t *Tenant[T]) Charged() {
	if ts := &t.queue.tenants; !t.leads[byTime].Load() && int64(t.used()) > ts.bar.Load() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.offer(t, byTime)
	}
}

// CountAccepted counts a submission of t's.
func (t *Tenant[T]) CountAccepted() { t.accepted.Add(1) }

// CountRefused counts a submission that was refused with err. It comes before Leave.
func (t *Tenant[T]) CountRefused(err error) {
	t.refused.Add(1)
	var by BoundName
	if full, ok := errors.AsType[*fullError](err); ok {
		by = full.by
	} else if errors.Is(err, ErrFull) {
		by = ByQueue
	}
	t.noteLoss(by)
}

// CountShed counts a task that was not started within MaxDelay. It comes before Leave.
func (t *Tenant[T]) CountShed() {
	t.shed.Add(1)
	t.noteLoss("")
}

// CountCanceled counts a task that has ended canceled. It comes before Leave.
func (t *Tenant[T]) CountCanceled() { t.canceled.Add(1) }

// noteLoss ranks t by its refusals, of which each counts half as much for every minute of
// its age, so that yesterday's flood does not hide today's. Rather than lower all scores
// as time passes, it gives later refusals more weight, and keeps the logarithm of the sum.
func (t *Tenant[T]) noteLoss(by BoundName) {
	ts, weight := &t.queue.tenants, 1+float64(t.queue.set.env.Now())/float64(rememberFor)
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t.record.refusedBy = cmp.Or(by, t.record.refusedBy)
	if score := &t.record.refusals; *score == 0 {
		*score = weight
	} else {
		*score = weight + math.Log2(1+math.Exp2(*score-weight))
	}
	ts.offer(t, byRefusals)
}

func (t *Tenant[T]) used() (sum time.Duration) {
	for part := range t.usedLanes {
		sum += part.class.Used()
	}
	return sum
}

// score and the methods of tenants require mu.

func (t *Tenant[T]) score(by ranking) float64 {
	if by == byTime {
		return float64(t.used())
	}
	return t.record.refusals
}

// offer makes t a leader if its score is enough.
func (ts *tenants[T]) offer(t *Tenant[T], by ranking) {
	if t.record.forgotten || t.leads[by].Load() || by == byRefusals && t.record.refusals == 0 {
		return
	}
	leaders := ts.leaders[by]
	if len(leaders) < listed {
		ts.leaders[by] = append(leaders, t)
		t.leads[by].Store(true)
		return
	}
	last, lowest := 0, math.Inf(1)
	for i, other := range leaders {
		if score := other.score(by); score < lowest {
			last, lowest = i, score
		}
	}
	if by == byTime {
		ts.bar.Store(int64(lowest))
	}
	if displaced := leaders[last]; t.score(by) > lowest {
		leaders[last] = t
		t.leads[by].Store(true)
		displaced.leads[by].Store(false)
		ts.offer(displaced, by)
	}
}

// forgetIdle forgets the tenants whose minute is over, and those that are too many. A
// crowd of new names does not push the leaders out.
func (ts *tenants[T]) forgetIdle(now time.Duration) {
	for n := ts.idle.Front(); n != nil; {
		t, r := n.Value, &n.Value.record
		expired := now-r.idleSince > rememberFor
		if !expired && ts.idle.Len() <= maxIdle {
			break
		}
		if n = n.Next(); !expired && (t.leads[byTime].Load() || t.leads[byRefusals].Load()) {
			continue
		}
		ts.idle.Remove(&r.idle)
		delete(ts.byName, t.Name)
		r.forgotten = true
		for by := range rankings {
			if t.leads[by].Load() {
				ts.leaders[by] = slices.DeleteFunc(ts.leaders[by], func(other *Tenant[T]) bool { return other == t })
				ts.vacancy = true
				ts.bar.Store(0)
			}
		}
	}
	if ts.peak > maxIdle && len(ts.byName) < ts.peak/8 { // a map never gives memory back
		ts.byName, ts.peak = maps.Collect(maps.All(ts.byName)), len(ts.byName)
	}
}

// A Leader is a tenant that its queue lists.
type Leader struct {
	stats.Tenant
	refusals float64
}

// AppendLeaders appends q's busiest tenants and its most refused ones, with name as their Queue.
func (q *Queue[T]) AppendLeaders(rows []Leader, name string) []Leader {
	ts := &q.tenants
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.forgetIdle(q.set.env.Now()); ts.vacancy {
		ts.vacancy = false
		for _, t := range ts.byName {
			ts.offer(t, byTime)
			ts.offer(t, byRefusals)
		}
	}
	for by, leaders := range ts.leaders {
		for _, t := range leaders {
			if ranking(by) == byTime || !t.leads[byTime].Load() {
				rows = append(rows, Leader{t.stats(name), t.record.refusals})
			}
		}
	}
	return rows
}

// stats requires tenants.mu.
func (t *Tenant[T]) stats(queue string) stats.Tenant {
	s := stats.Tenant{
		Name: t.Name, Queue: queue, Weight: t.Weight(), Time: t.used(), Queued: t.places(), Full: !t.deferred.HasRoom(),
		RefusedBy: string(t.record.refusedBy), Rejected: t.refused.Load(), Shed: t.shed.Load(), Canceled: t.canceled.Load(),
		Submitted: t.accepted.Load(),
	}
	for part := range t.usedLanes {
		s.Full = s.Full || !part.room.HasRoom()
	}
	s.Full = s.Full && !t.queue.unbounded
	return s
}

// Overall returns the busiest and the most refused of the leaders of all queues, the busiest first.
func Overall(rows []Leader) (chosen []stats.Tenant) {
	slices.SortFunc(rows, func(a, b Leader) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Queue, b.Queue))
	})
	refused := slices.DeleteFunc(slices.Clone(rows), func(r Leader) bool { return r.refusals == 0 })
	slices.SortStableFunc(refused, func(a, b Leader) int { return cmp.Compare(b.refusals, a.refusals) })
	refused = refused[:min(len(refused), listed)]
	for i, row := range rows {
		if i < listed || slices.ContainsFunc(refused, func(r Leader) bool { return r.Name == row.Name && r.Queue == row.Queue }) {
			chosen = append(chosen, row.Tenant)
		}
	}
	return chosen
}
