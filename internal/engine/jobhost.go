package engine

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
)

// A jobHost is the [job.Host] of one job that has a tenant, a key or a limit on its delay.
// Other jobs pay nothing for any of these.
type jobHost struct {
	// Set before the job is shared.
	*epoch
	job    *job.Job
	tenant *tenant // or nil

	place admit.Place // in a bound of the tenant's, until it starts
	turn  keyTurn
	delay delayLimit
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
		r.tenant = q.lanes.Join(name, weight)
	}
	j.Submit(r, p.Worker)
	return r.tenant
}

// admit is Queue.admit by way of the key's line.
func (r *jobHost) admit(p *Producer) (err error) {
	deferred := false
	if opts := r.job.Options(); opts != nil && opts.Key != "" {
		deferred, err = r.admitKeyed(p, opts.Key)
	} else {
		deferred, err = r.job.Defers(), r.Queue.admit(p, r.job, nil)
	}
	if err == nil && r.tenant != nil {
		r.tenant.CountAccepted()
	}
	if err == nil && !deferred {
		r.limitDelay()
	}
	return err
}

// leaveQueue is called when the job starts, and when it ends.
func (r *jobHost) leaveQueue() {
	r.delay.stop()
	r.place.Release()
}

// Shed implements [job.Host].
func (r *jobHost) Shed() {
	if r.tenant != nil {
		r.tenant.CountShed()
	}
}

// Repeating implements [job.Host].
func (r *jobHost) Repeating() {
	if r.tenant != nil {
		r.tenant.Defer(&r.place)
	}
}

// Enqueue implements [job.Host].
func (r *jobHost) Enqueue(j *job.Job, at job.LaneID, by *sched.Worker, fresh bool) bool {
	tenant := r.tenant
	if at&job.Exempt != 0 {
		tenant = nil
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
		r.tenant.Leave()
	}
	defer r.epoch.Ended(by)
	r.passTurn(by)
}

// Tenant implements [job.Host].
func (r *jobHost) Tenant() string {
	if r.tenant == nil {
		return ""
	}
	return r.tenant.Name
}

// Account implements [job.Host].
func (r *jobHost) Account(level int) *share.Account {
	if r.tenant == nil {
		return r.Queue.Account(level)
	}
	return r.tenant.Account(level)
}

// Suspended implements [job.Host].
func (r *jobHost) Suspended(level, slot, delta int) {
	if r.tenant == nil {
		r.Queue.Suspended(level, slot, delta)
	} else {
		r.tenant.Suspend(level, delta)
	}
}
