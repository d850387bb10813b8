package engine

import (
	"context"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A Producer is a call that submits a task.
type Producer struct {
	Worker *sched.Worker   // of its goroutine, or nil
	Ctx    context.Context // bounds its wait for room
	Try    bool
	Member bool // it adds to a group, whose context Ctx is
}

// request says what p does if there is no room. opts may be nil.
func (q *Queue) request(p *Producer, opts *spec.Spec) admit.Request {
	r := admit.Request{
		Ctx: p.Ctx, Try: p.Try, Door: q.lanes.Door(), Member: p.Member, Force: q.cfg.Overflow == Unbounded,
		Inside: p.Worker.Inside(), Drained: p.Worker.Serves(q.engine.sched),
	}
	if opts != nil && opts.HasMaxWait {
		r.MaxWait = opts.MaxWait
	} else if q.cfg.Overflow == Wait {
		r.MaxWait = admit.Forever
	}
	return r
}

// Prepare readies j, with own as its context, for Submit or RunInPlace by p. It
// fails if parent has ended.
func (q *Queue) Prepare(parent context.Context, p *Producer, j *job.Job, body job.Body, opts *spec.Spec, own *taskctx.Context) error {
	if err := parent.Err(); err != nil {
		return q.refuseUnprepared(p, opts, err)
	}
	j.Init(body, opts, own, true)
	t := q.assignHost(p, j)
	own.Init(taskctx.ParentOf(parent), q.labelsFor(parent, j.Name(), t))
	return nil
}

// PrepareMember is Prepare for a job that shares ctx with others. See [Queue.ParentFor].
func (q *Queue) PrepareMember(p *Producer, j *job.Job, body job.Body, opts *spec.Spec, ctx *taskctx.Context) error {
	if err := ctx.Err(); err != nil {
		return q.refuseUnprepared(p, opts, err)
	}
	j.Init(body, opts, ctx, false)
	q.assignHost(p, j)
	return nil
}

// Submit has the prepared j accepted, or returns why not.
func (q *Queue) Submit(p *Producer, j *job.Job) (err error) {
	if r, special := j.Host().(*jobHost); special {
		err = r.admit(p)
	} else {
		err = q.admit(p, j, nil)
	}
	if err != nil {
		return q.refuseJob(j, err)
	}
	return nil
}

// Refuse counts a submission that was refused with err, in the totals if q is gone. It
// returns err, or one that names q if q alone is closed.
func (q *Queue) Refuse(err error) error {
	counters := &q.stats
	if e := q.engine; q.env.Closed.Load() {
		if err == admit.ErrClosed && !e.Closing() { //nolint:errorlint // It is not wrapped yet.
			err = queueClosedError(q.cfg.Name)
		}
		e.queuesMu.Lock()
		defer e.queuesMu.Unlock()
		if q.gone {
			counters = &e.gone
		}
	}
	counters.Rejected.Add(1)
	return err
}

// refuseJob is Refuse that undoes Prepare, and whatever j has taken since.
func (q *Queue) refuseJob(j *job.Job, err error) error {
	err = q.Refuse(err)
	if t := tenantOf(j); t != nil {
		t.CountRefused(err)
	}
	j.Refused()
	j.Host().Ended(nil)
	return err
}

// admit puts j in a lane or among the deferred jobs. Unless accepted is nil, it is
// for [job.Job.Defer].
func (q *Queue) admit(p *Producer, j *job.Job, accepted func()) error {
	if r, special := j.Host().(*jobHost); special && r.tenant != nil {
		if err := q.admitToTenant(p, j, r.tenant, &r.place); err != nil {
			return err
		}
	}
	if j.Defers() {
		return q.admitDeferred(p, j, accepted)
	}
	if j.Repeats() { // it may be deferred later, when it can no longer be refused
		if err := q.awaitDeferredRoom(p, j); err != nil {
			return err
		}
	}
	if err := q.joinEpoch(p, j); err != nil {
		return err
	}
	if q.engine.shared.Observer != nil {
		return j.Announce(func() error { return q.pushJob(p, j) })
	}
	return q.pushJob(p, j)
}

func (q *Queue) admitDeferred(p *Producer, j *job.Job, accepted func()) error {
	e := q.engine
	e.hold()
	defer e.release()
	r := q.request(p, j.Options())
	if err := e.deferred.Acquire(&r); err != nil {
		return err
	}
	// It joins its epoch only now, since the dependents of a task in Flush may take up the room.
	if err := q.joinEpoch(p, j); err != nil {
		e.deferred.Release()
		return err
	}
	q.stats.Accepted.Add(1)
	j.Defer(accepted)
	return nil
}

func (q *Queue) awaitDeferredRoom(p *Producer, j *job.Job) error {
	e := q.engine
	if e.deferred.HasRoom() {
		return nil
	}
	e.hold() // for a moment it takes a place, which a finished drain must not show
	defer e.release()
	r := q.request(p, j.Options())
	err := e.deferred.Acquire(&r)
	if err == nil {
		e.deferred.Release()
	}
	return err
}

func (q *Queue) pushJob(p *Producer, j *job.Job) error {
	level := j.Level()
	lane, e := q.lanes.Lane(level), jobEntry(j, job.LaneID(level))
	err := q.push(p, lane, e)
	if err == nil {
		watchIfNeeded(lane, j)
	}
	return err
}

// push has e accepted into lane, or returns why not.
func (q *Queue) push(p *Producer, lane *admit.Lane[entry], e entry) error {
	var tenant *tenant
	if e.job != nil && q.engine.tenancy.inUse.Load() {
		tenant = tenantOf(e.job)
	}
	w := p.Worker.RootIn(q.engine.sched)
	if w != nil && tenant == nil && lane.UsesDeques() {
		return q.pushFromInside(p, lane, w, e)
	}
	if e.stamp < 1<<metrics.TagBits { // unless Go has stamped it already
		e.stamp |= q.stamp(lane.Position())
	}
	if tenant == nil && lane.TryPush(e) {
		q.notify()
		return nil
	}
	v := admit.Item[entry]{Task: e, Tenant: tenant}
	if w != nil {
		v.Parent = &w.Children
	}
	return q.pushLocked(p, lane, v)
}

func (q *Queue) pushFromInside(p *Producer, lane *admit.Lane[entry], w *sched.Worker, e entry) error {
	if p.Try && q.cfg.Overflow != Unbounded && !lane.HasRoom() {
		if q.reclaimNow(lane); !lane.HasRoom() {
			return admit.ErrFull
		}
	}
	if e.job != nil {
		e.stamp |= q.stamp(e.job.ID())
	} else {
		e.stamp = q.stamp(job.NextID(w))
	}
	if !q.pushLocal(lane, w, e, admit.NewChild) {
		return admit.ErrClosed
	}
	return nil
}

func (q *Queue) pushLocal(lane *admit.Lane[entry], w *sched.Worker, e entry, as admit.PushKind) bool {
	ok := lane.PushLocal(w.Home(), &w.Children, e, as)
	q.notify()
	return ok
}

// pushLocked is push for a task that the ring has not taken.
func (q *Queue) pushLocked(p *Producer, lane *admit.Lane[entry], v admit.Item[entry]) error {
	var opts *spec.Spec
	if v.Task.job != nil {
		opts = v.Task.job.Options()
	}
	if q.engine.sched.NeedsWake() { // as in wake
		q.stats.NoteIdle()
	}
	r := q.request(p, opts)
	if admitted, err := lane.TryAdmit(v, &r); admitted || err != nil {
		return err
	}
	q.stats.NotePeak()
	defer lane.StopWatch()
	q.reclaim(lane, r.Try || r.MaxWait == 0)
	if q.cfg.Overflow == DropOldest && !r.Inside {
		q.Hold()
		defer q.Release()
		if oldest, removed, admitted := lane.Replace(v, &r, entry.dead); admitted {
			if removed {
				q.discard(oldest, job.ErrDropped)
			}
			return nil
		}
	}
	return lane.Admit(v, &r)
}

// stamp returns the Stamp of the task at the given position of some sequence.
func (q *Queue) stamp(position uint64) metrics.Stamp {
	if !q.stats.IsSample(position) && !q.stamped {
		return 0
	}
	return q.stampNow(position)
}

func (q *Queue) stampNow(position uint64) metrics.Stamp {
	now := q.engine.clock.Now()
	if q.stats.IsSample(position) {
		return q.stats.Sample(now)
	}
	return metrics.StampAt(now)
}

// notify follows a push that took no lock of the lane's.
func (q *Queue) notify() {
	if q.engine.sched.NeedsWake() {
		q.wake()
	}
}

func (q *Queue) wake() {
	q.engine.sched.Notify()
	q.stats.NoteIdle()
}

// RunsInPlace reports whether p, which has prepared j, can run it itself.
func RunsInPlace(p *Producer, j *job.Job) bool {
	return p.Worker.Inside() && !j.Defers() && !j.Repeats() && (j.Options() == nil || j.Options().Key == "")
}

// RunInPlace accepts j and runs it on the goroutine of p, or returns why not.
func (q *Queue) RunInPlace(p *Producer, j *job.Job) error {
	e, w := q.engine, p.Worker
	if w.RootIn(e.sched) == nil { // no worker of e keeps it open, or shows j
		e.hold()
		defer e.release()
		defer e.life.addInPlace(j)()
	}
	if e.shared.Closing.Load() && (!w.Serves(e.sched) || e.shared.Aborted.Load()) {
		return q.refuseJob(j, admit.ErrClosed)
	}
	q.stats.Accepted.Add(1)
	if t := tenantOf(j); t != nil {
		t.CountAccepted()
	}
	// Go does not tell a goroutine's labels, so those of the caller's context stand
	// for them. They are left alone unless the task has something to add.
	if j.Name() != "" || w.Scheduler() != e.sched {
		defer w.SetLabels(callersLabels(p.Ctx, w))
		w.SetLabels(j.Labels())
	}
	j.RunInPlace(e.sched, w)
	return nil
}
