package engine

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
)

type tenant = admit.Tenant[entry]

// tenantFor returns the tenant of a task that w, which may be nil, submits with opts, or "".
func (e *Engine) tenantFor(w *sched.Worker, opts *spec.Spec) (name string, weight int) {
	if opts != nil && opts.Tenant != "" {
		return opts.Tenant, opts.Weight
	}
	if t := e.inheritedTenant(w); t != nil {
		return t.Name, t.Weight()
	}
	return "", 0
}

// inheritedTenant returns the tenant of the task of e that w works for, or nil.
func (e *Engine) inheritedTenant(w *sched.Worker) *tenant {
	if !e.Sched.Metered() || !w.Inside() { // time is metered while any task has a tenant
		return nil
	}
	for t := w.Task(); t != nil; t = t.Caller() {
		if j := job.Of(t); j != nil && j.Queue().Runtime == &e.Runtime {
			return j.Tenant()
		}
	}
	return nil
}

// RefuseUnprepared is Refuse for a submission of p's that has not joined its tenant.
func (q *Queue) RefuseUnprepared(p *Producer, opts *spec.Spec, err error) error {
	if name, weight := q.engine.tenantFor(p.Worker, opts); name != "" {
		t := q.Lanes.Join(name, weight)
		t.CountRefused(err)
		t.Leave()
	}
	return q.Refuse(err)
}

// admitToTenant gives j a place in one of its tenant's bounds, or applies the queue's Overflow.
func (q *Queue) admitToTenant(p *Producer, j *job.Job) error {
	t, place := j.Tenant(), j.TenantPlace()
	r := q.request(p)
	if j.Defers() || j.Repeats() { // the latter may be deferred later, when it can no longer be refused
		if err := t.AdmitDeferred(place, &r); err != nil || j.Defers() {
			return err
		}
		place.Release()
	}
	if level := j.Level(); (!r.Inside || r.Try) && !r.Force && !t.HasRoom(level) {
		lane := q.Lanes.Lane(level)
		defer lane.StopWatch()
		q.reclaim(lane, r.Try || r.MaxWait == 0)
		if q.cfg.Overflow == DropOldest && !r.Inside {
			q.dropOldestOf(t, level)
		}
	}
	return t.Admit(place, j.Level(), &r)
}

// dropOldestOf goes on until t has room, since other producers may take what it makes.
func (q *Queue) dropOldestOf(t *tenant, level int) {
	q.Runtime.Hold()
	defer q.Runtime.Release()
	for evicted := true; evicted && !t.HasRoom(level); {
		var oldest entry
		if oldest, evicted = q.Lanes.Lane(level).Evict(t, entry.Droppable); evicted {
			q.Discard(oldest, job.ErrDropped)
		}
	}
}
