package engine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/stats"
)

// A tenant is one name's part of one lane. It exists while it has jobs, and a little longer.
type tenant struct {
	key    tenantKey       // read-only
	labels *taskctx.Labels // read-only
	tasks  admit.Tenant[entry]
	room   admit.Bound // its jobs that have not started, and the suspended ones

	deferred prim.Int64 // its jobs with a place in Engine.deferred; anyone adds

	// Guarded by tenants.mu.
	jobs int
	idle list.Node[*tenant]
}

type tenantKey struct {
	name  string
	level int
}

// tenants are those of one queue.
type tenants struct {
	mu    prim.Mutex // guards all below; nothing is locked under it
	byKey shrinkingMap[tenantKey, *tenant]
	idle  list.List[*tenant] // those without jobs, the longest so first
}

// A tenant without jobs is remembered while others wait, or it could shed the time
// that it owes by sending its tasks one by one. These bound such tenants to a megabyte
// while tasks wait in the lane, and otherwise to the regulars of a small service.
const (
	maxIdleContended = 1024
	maxIdle          = 32
)

// tenantFor returns the tenant of a task that w, which may be nil, submits with opts, or "".
func (e *Engine) tenantFor(w *sched.Worker, opts *spec.Spec) (name string, weight int) {
	if opts != nil && opts.Tenant != "" {
		return opts.Tenant, opts.Weight
	}
	if t := e.inheritedTenant(w); t != nil {
		return t.key.name, t.tasks.Account().Weight()
	}
	return "", 0
}

// inheritedTenant returns the tenant of the task of e that w works for, or nil.
func (e *Engine) inheritedTenant(w *sched.Worker) *tenant {
	if !e.tenants.Load() || !w.Inside() {
		return nil
	}
	for t := w.Task(); t != nil; t = callerOf(t) {
		if j, ok := t.Traits.(*job.Job); ok && queueOfJob(j).engine == e {
			return tenantOf(j)
		}
	}
	return nil
}

func tenantOf(j *job.Job) *tenant {
	if r, special := j.Host().(*jobHost); special {
		return r.tenant
	}
	return nil
}

func (q *Queue) joinTenant(name string, weight, level int) *tenant {
	if e := q.engine; !e.tenants.Load() {
		e.sched.Meter()
		e.tenants.Store(true)
	}
	q.lanes.Lane(level) // makes the lane, which takes locks that may not be taken under tenants.mu
	q.tenants.mu.Lock()
	defer q.tenants.mu.Unlock()
	return q.joinTenantLocked(name, weight, level)
}

func (q *Queue) joinTenantLocked(name string, weight, level int) *tenant {
	ts := &q.tenants
	t := ts.byKey.entries[tenantKey{name, level}]
	if t == nil {
		name = strings.Clone(name) // it may be part of a large request
		t = &tenant{key: tenantKey{name, level}, labels: withLabels(&q.labels, labelTenant, name)}
		t.idle.Value = t
		t.room.Init(&q.engine.bounds, q.cfg.TenantSize)
		q.lanes.Lane(level).InitTenant(&t.tasks, weight, q.cfg.TenantSize)
		ts.byKey.set(t.key, t)
	}
	t.tasks.Account().SetWeight(weight)
	if t.jobs++; t.jobs == 1 {
		ts.idle.Remove(&t.idle)
	}
	return t
}

// tenantAt returns the part of r's tenant at level, or else the one that it was submitted to.
func (r *jobHost) tenantAt(level int) *tenant {
	if moved := r.moved.Load(); moved != nil && moved[level] != nil {
		return moved[level]
	}
	return r.tenant
}

// moveTenant is tenantAt that joins the part at level if need be. The entry of a
// job that has just ended is dead, and may wait with a part that is forgotten.
func (r *jobHost) moveTenant(level int) *tenant {
	if t := r.tenantAt(level); t.key.level == level {
		return t
	}
	r.lanes.Lane(level) // as in joinTenant
	r.tenants.mu.Lock()
	defer r.tenants.mu.Unlock()
	var moved [admit.Levels]*tenant
	if old := r.moved.Load(); old != nil {
		moved = *old
	}
	t := r.joinTenantLocked(r.tenant.key.name, r.tenant.tasks.Account().Weight(), level)
	if r.ended || moved[level] != nil {
		r.leaveTenant(t)
	} else {
		moved[level] = t
		r.moved.Store(&moved)
	}
	return t
}

func (r *jobHost) leaveTenants() {
	r.tenants.mu.Lock()
	defer r.tenants.mu.Unlock()
	r.ended = true
	r.leaveTenant(r.tenant)
	if moved := r.moved.Load(); moved != nil {
		for _, t := range moved {
			if t != nil {
				r.leaveTenant(t)
			}
		}
	}
}

// leaveTenant requires tenants.mu.
func (q *Queue) leaveTenant(t *tenant) {
	ts := &q.tenants
	if t.jobs--; t.jobs > 0 {
		return
	}
	ts.idle.Push(&t.idle)
	keep := maxIdleContended
	if ts.idle.Len() > maxIdle && q.lanes.Lane(t.key.level).Len() == 0 {
		keep = maxIdle
	}
	for ts.idle.Len() > keep {
		ts.byKey.delete(ts.idle.Pop().Value.key)
	}
}

// takeTenantRoom applies the queue's Overflow to the tenant's bound. DropOldest
// drops the tenant's own oldest.
func (r *jobHost) takeTenantRoom(p *Producer) error {
	t, request := r.tenant, r.request(p, r.job.Options())
	ok, err := t.room.TryAcquire(&request)
	if !ok && err == nil {
		lane := r.lanes.Lane(t.key.level)
		defer lane.StopWatch()
		r.reclaim(lane, request.Try || request.MaxWait == 0)
		if r.cfg.Overflow == DropOldest && !t.room.HasRoom() {
			r.dropOldestOf(lane, t)
		}
		if err = r.waited.acquire(&t.room, &request); err != nil {
			if err = r.useAllowance(p, r.job, err); err == nil {
				t.room.Force()
			}
		}
	}
	if err == nil {
		r.tenantRoom.Store(true)
	} else if errors.Is(err, admit.ErrFull) {
		err = fmt.Errorf("%w for tenant %q", err, t.key.name)
	}
	return err
}

// dropOldestOf goes on until there is room, since other producers may take what it makes.
func (q *Queue) dropOldestOf(lane *admit.Lane[entry], t *tenant) {
	q.Hold()
	defer q.Release()
	for evicted := true; evicted && !t.room.HasRoom(); {
		var oldest entry
		if oldest, evicted = lane.Evict(&t.tasks, entry.dead); evicted {
			q.discard(oldest, job.ErrDropped)
		}
	}
}

// busy describes the tenants that have jobs, each summed over its priorities.
func (ts *tenants) busy() map[string]stats.Tenant {
	ts.mu.Lock()
	var all []*tenant
	for _, t := range ts.byKey.entries {
		if t.jobs > 0 {
			all = append(all, t)
		}
	}
	ts.mu.Unlock()
	byName := make(map[string]stats.Tenant, len(all))
	for _, t := range all {
		s, account := byName[t.key.name], t.tasks.Account()
		s.Name, s.Weight, s.Queued, s.Time = t.key.name, account.Weight(), s.Queued+t.room.Len(), s.Time+account.Used()
		byName[s.Name] = s
	}
	return byName
}
