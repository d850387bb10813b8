package engine

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
)

// A jobHost is the [job.Host] of one job that has a tenant, a key, a limit on its delay
// or an allowance. Other jobs pay nothing for any of these.
type jobHost struct {
	// Set before the job is shared.
	*epoch
	job       *job.Job
	tenant    *tenant    // or nil
	allowance *allowance // or nil

	// moved has the tenant's part of each other lane that the job has been queued in,
	// having been raised or demoted. It and ended are written under tenants.mu.
	moved prim.Pointer[[admit.Levels]*tenant]
	ended bool

	tenantRoom prim.Bool // it has a place in tenant.room; whoever clears it gives that back
	turn       keyTurn
	delay      delayLimit
}

// assignHost gives j, which p submits, its identity and its Host. It returns j's tenant, or nil.
func (q *Queue) assignHost(p *Producer, j *job.Job) *tenant {
	opts := j.Options()
	name, weight := q.engine.tenantFor(p.Worker, opts)
	if name == "" && q.cfg.MaxDelay == 0 && (opts == nil || opts.Key == "") {
		j.Submit(&q.epochs.uncounted, p.Worker)
		return nil
	}
	r := &jobHost{epoch: &q.epochs.uncounted, job: j}
	if name != "" {
		r.tenant = q.joinTenant(name, weight, j.Level())
	}
	j.Submit(r, p.Worker)
	return r.tenant
}

// admit is Queue.admit by way of the tenant's bound and the key's line.
func (r *jobHost) admit(p *Producer) (err error) {
	if r.tenant != nil {
		if err = r.takeTenantRoom(p); err != nil {
			return err
		}
	}
	deferred := false
	if opts := r.job.Options(); opts != nil && opts.Key != "" {
		deferred, err = r.admitKeyed(p, opts.Key)
	} else {
		deferred, err = r.job.Defers(), r.Queue.admit(p, r.job, nil)
	}
	if err == nil && !deferred {
		r.limitDelay()
	}
	return err
}

// leaveQueue is called when the job starts, and when it ends.
func (r *jobHost) leaveQueue() {
	r.delay.stop()
	if r.tenantRoom.Load() && r.tenantRoom.Swap(false) {
		r.tenant.room.Release()
	}
}

// Deferred implements [job.Host]. A tenant's tasks may submit without bound, but take up
// no more of MaxDeferred than the tenant's own bound, so that they keep nobody else out.
func (r *jobHost) Deferred(delta int) {
	if r.tenant == nil {
		return
	}
	if n := int(r.tenant.deferred.Add(int64(delta))); max(n, n-delta) > r.cfg.TenantSize {
		r.engine.deferred.Exempt(delta)
	}
}

// Repeating implements [job.Host].
func (r *jobHost) Repeating() {
	if r.tenant != nil && !r.tenantRoom.Swap(true) {
		r.tenant.room.Force()
	}
}

// Enqueue implements [job.Host].
func (r *jobHost) Enqueue(j *job.Job, at job.LaneID, by *sched.Worker, fresh bool) bool {
	var tenant *admit.Tenant[entry]
	if r.tenant != nil && at&job.Exempt == 0 {
		tenant = &r.moveTenant(at.Level()).tasks
	}
	ok := r.requeue(j, at, by, fresh, tenant)
	if ok && fresh {
		r.limitDelay()
	}
	return ok
}

// Ended implements [job.Host].
func (r *jobHost) Ended(by *sched.Worker) {
	r.leaveQueue()
	if r.tenant != nil {
		r.leaveTenants()
	}
	if r.allowance != nil {
		r.engine.creators.release(r.allowance, true)
	}
	defer r.epoch.Ended(by)
	r.passTurn(by)
}

// Tenant implements [job.Host].
func (r *jobHost) Tenant() string {
	if r.tenant == nil {
		return ""
	}
	return r.tenant.key.name
}

// Account implements [job.Host].
func (r *jobHost) Account(level int) *share.Account {
	if r.tenant == nil {
		return r.Queue.Account(level)
	}
	return r.tenantAt(level).tasks.Account()
}

// Suspended implements [job.Host]. A tenant's suspended tasks take up no more of the
// lane's room than its own bound, so that they keep nobody else out.
func (r *jobHost) Suspended(level, slot, delta int) {
	if r.tenant == nil {
		r.Queue.Suspended(level, slot, delta)
	} else if n := r.tenant.room.Suspend(delta); max(n, n-delta) <= r.cfg.TenantSize {
		r.Queue.Suspended(level, 0, delta) // any one slot, since another job may take the count back
	}
}

// waitedBounds are the bounds of a queue's tenants, keys and allowances at which
// producers wait. They come and go, so only these are closed with the queue.
type waitedBounds struct {
	mu     prim.Mutex // guards all below; nothing is locked under it
	bounds map[*admit.Bound]int
	closed bool
}

// acquire is b.Acquire.
func (w *waitedBounds) acquire(b *admit.Bound, r *admit.Request) error {
	if ok, err := b.TryAcquire(r); ok || err != nil {
		return err
	}
	defer w.add(b, -1)
	if closed := w.add(b, +1); closed {
		b.Close()
	}
	return b.Acquire(r)
}

func (w *waitedBounds) add(b *admit.Bound, delta int) (closed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bounds == nil {
		w.bounds = map[*admit.Bound]int{}
	}
	if w.bounds[b] += delta; w.bounds[b] == 0 {
		delete(w.bounds, b)
	}
	return w.closed
}

func (w *waitedBounds) close() {
	w.mu.Lock()
	w.closed = true
	var bounds []*admit.Bound
	for b := range w.bounds {
		bounds = append(bounds, b)
	}
	w.mu.Unlock()
	for _, b := range bounds {
		b.Close()
	}
}

func (w *waitedBounds) producers() (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for b := range w.bounds {
		n += b.Producers()
	}
	return n
}
