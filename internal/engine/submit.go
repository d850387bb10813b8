package engine

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A Producer is a call that submits a task.
type Producer struct {
	Worker *sched.Worker   // of its goroutine, or nil
	Ctx    context.Context // bounds its wait for room
	Pass   *admit.Pass     // or nil
	Try    bool
	Member bool // it adds to a group, whose context Ctx is

	// From the task's options.
	maxWait    time.Duration
	hasMaxWait bool
}

// request says what p does if there is no room.
func (q *Queue) request(p *Producer) admit.Request {
	r := admit.Request{
		Ctx: p.Ctx, Try: p.Try, Door: q.Lanes.Door(), Pass: p.Pass, Member: p.Member, Force: q.cfg.Overflow == Unbounded,
		Inside: p.Worker.Inside(), Drained: p.Worker.Serves(q.engine.Sched), MaxWait: p.maxWait,
	}
	if !p.hasMaxWait && q.cfg.Overflow == Wait {
		r.MaxWait = admit.Forever
	}
	return r
}

// Prepare readies j for Submit or RunInPlace by p, with ctx as its context. That is made a child of
// parent, unless j is a member and shares its group's. Prepare fails if parent has ended. opts may be nil.
func (q *Queue) Prepare(parent context.Context, p *Producer, j *job.Job, body job.Body, opts *spec.Spec, ctx *taskctx.Context) error {
	if err := parent.Err(); err != nil {
		return q.RefuseUnprepared(p, opts, err)
	}
	q.Init(body, p.Worker, opts, ctx, !p.Member)
	if opts != nil {
		p.maxWait, p.hasMaxWait = opts.MaxWait, opts.HasMaxWait
	}
	if name, weight := q.engine.tenantFor(p.Worker, opts); name != "" {
		j.SetTenant(q.Lanes.Join(name, weight))
	}
	if !p.Member {
		ctx.Init(taskctx.ParentOf(parent), q.labelsFor(parent, j.Name(), j.Tenant()))
	}
	return nil
}

// Submit has the prepared j accepted, or returns why not.
func (q *Queue) Submit(p *Producer, j *job.Job) error {
	if err := q.admit(p, j); err != nil {
		return q.refuseJob(j, err)
	}
	if t := j.Tenant(); t != nil {
		t.CountAccepted()
	}
	return nil
}

// Refuse counts a submission that was refused with err, in the totals if q is gone. It
// returns err, or one that names q if q alone is closed.
func (q *Queue) Refuse(err error) error {
	counters := &q.Stats
	if e := q.engine; q.Closed.Load() {
		if err == admit.ErrClosed && !e.Closing.Load() { //nolint:errorlint // It is not wrapped yet.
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
	if t := j.Tenant(); t != nil {
		t.CountRefused(err)
	}
	err = q.Refuse(err)
	j.Refused()
	return err
}

// admit takes j through each bound that applies to it, and into a lane or among the deferred jobs.
func (q *Queue) admit(p *Producer, j *job.Job) error {
	if j.HasKey() {
		r := q.request(p)
		if err := j.TakeKey(&r); err != nil {
			return err
		}
		p.Pass = r.Pass
	}
	if j.Tenant() != nil {
		if err := q.admitToTenant(p, j); err != nil {
			return err
		}
	}
	if j.Defers() {
		return q.admitDeferred(p, j)
	}
	if j.Repeats() { // it may be deferred later, when it can no longer be refused
		if err := q.awaitDeferredRoom(p); err != nil {
			return err
		}
	}
	if err := j.JoinEpoch(p.Worker); err != nil {
		return err
	}
	if q.engine.Observer != nil {
		return j.Announce(func() error { return q.pushJob(p, j) })
	}
	return q.pushJob(p, j)
}

func (q *Queue) admitDeferred(p *Producer, j *job.Job) error {
	e := q.engine
	e.Hold()
	defer e.Release()
	r := q.request(p)
	if err := e.Room.Acquire(&r); err != nil {
		return err
	}
	// It joins its epoch only now, since the dependents of a task in Flush may take up the room.
	if err := j.JoinEpoch(p.Worker); err != nil {
		e.Room.Release()
		return err
	}
	q.Stats.Accepted.Add(1)
	j.Defer()
	return nil
}

func (q *Queue) awaitDeferredRoom(p *Producer) error {
	e := q.engine
	if e.Room.HasRoom() {
		return nil
	}
	e.Hold() // for a moment it takes a place, which a finished drain must not show
	defer e.Release()
	r := q.request(p)
	err := e.Room.Acquire(&r)
	if err == nil {
		e.Room.Release()
	}
	return err
}

func (q *Queue) pushJob(p *Producer, j *job.Job) error {
	lane := q.Lanes.Lane(j.Level())
	err := q.push(p, lane, j.Entry())
	if err == nil {
		j.Accepted()
		j.WatchIfNeeded(lane)
	}
	return err
}

// push has e accepted into lane, or returns why not.
func (q *Queue) push(p *Producer, lane *admit.Lane[entry], e entry) error {
	var v admit.Item[entry]
	if w := p.Worker.RootIn(q.engine.Sched); w != nil {
		v.Parent = &w.Children
	}
	if j := e.Job(); j != nil && j.Tenant() != nil {
		v.Task, v.Tenant = q.Stamp(e, lane.Position()), j.Tenant()
		return q.pushLocked(p, lane, v)
	}
	// TryPush takes a child without room, but TryGo must refuse it.
	if p.Try && v.Parent != nil && q.cfg.Overflow != Unbounded && !lane.HasRoom() {
		if q.reclaimNow(lane); !lane.HasRoom() {
			return admit.ErrFull
		}
	}
	var ok bool
	if v.Task, ok = q.TryPush(lane, p.Worker, e); !ok {
		return q.pushLocked(p, lane, v)
	}
	q.Notify()
	return nil
}

// pushLocked is push for a task that TryPush has not taken.
func (q *Queue) pushLocked(p *Producer, lane *admit.Lane[entry], v admit.Item[entry]) error {
	if q.engine.Sched.NeedsWake() { // as in Notify
		q.Stats.NoteIdle()
	}
	r := q.request(p)
	if admitted, err := lane.TryAdmit(v, &r); admitted || err != nil {
		return err
	}
	q.Stats.NotePeak()
	defer lane.StopWatch()
	q.reclaim(lane, r.Try || r.MaxWait == 0)
	if q.cfg.Overflow == DropOldest && !r.Inside {
		q.Runtime.Hold()
		defer q.Runtime.Release()
		if oldest, removed, admitted := lane.Replace(v, &r, entry.Droppable); admitted {
			if removed {
				q.Discard(oldest, job.ErrDropped)
			}
			return nil
		}
	}
	return lane.Admit(v, &r)
}
