package job

// Tasks in lanes.

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/task"
)

// An Entry is a task in a lane: a bare function, a bare member, or a job. It has four
// words, the most that the compiler keeps in registers.
type Entry struct {
	fn     func()  // or a MemberFunc: see Members.TryGo
	origin *origin // of fn; nil for a bare function of the main queue
	job    *Job    // may have left the Entry since, which is then dead

	// Stamp is the time of queueing, if that is needed. Its tag is the job's laneID.
	Stamp metrics.Stamp
}

// A laneID is a level of priority, with or without exempt. Above those it counts a job's
// moves, so that one which comes back to a lane does not revive the Entry that it left
// there. If the count has come full circle, whichever of the two is taken first starts it.
type laneID uint32

const (
	exempt  laneID = sched.Ranks // marks the lanes of Runtime.Exempt
	oneMove laneID = 2 * sched.Ranks
	laneIDs        = 1 << metrics.TagBits
)

func (at laneID) level() int { return int(at % exempt) }

// Func returns the Entry of a bare function. That of a named queue must then be passed to [Queue.Join].
func Func(fn func()) Entry { return Entry{fn: fn} }

// Entry returns the Entry with which j is submitted.
func (j *Job) Entry() Entry { return Entry{job: j, Stamp: metrics.Stamp(j.level)} }

// Job returns e's job, or nil.
func (e Entry) Job() *Job { return e.job }

// Dead reports whether e will never start its job. It takes no lock.
func (e Entry) Dead() bool {
	if e.job == nil {
		return false
	}
	s := e.job.state.Load()
	return s != queuedAt(e.laneID()) && s != preparing
}

// Droppable says what becomes of e if it is the oldest in a full lane under DropOldest. A
// task's child is spared, except in a serial queue, whose order that would change.
func (e Entry) Droppable() admit.Verdict {
	switch {
	case e.Dead():
		return admit.Remove
	case e.job != nil && e.job.kind&fromInside != 0 && !e.job.Queue().Lanes.Serial():
		return admit.Keep
	default:
		return admit.Take
	}
}

func (e Entry) laneID() laneID { return laneID(e.Stamp % laneIDs) }

// QueueOf returns the queue that e came from.
func (rt *Runtime) QueueOf(e Entry) *Queue {
	switch {
	case e.job != nil:
		return e.job.Queue()
	case e.origin != nil:
		return e.origin.queue
	default:
		return rt.Main
	}
}

func (q *Queue) laneAt(at laneID) *admit.Lane[Entry] {
	if at&exempt != 0 {
		return q.Runtime.Exempt.Lane(at.level())
	}
	return q.Lanes.Lane(at.level())
}

// TryPush queues a new task that has no tenant, if that takes no lock of the lane's. If w, which may
// be nil, is one of the runtime's workers, it goes to that one's slot, room or no room. If TryPush
// succeeds, the caller must call Notify. If not, it goes on with the Entry that is returned.
func (q *Queue) TryPush(lane *admit.Lane[Entry], w *sched.Worker, e Entry) (Entry, bool) {
	if w = w.RootIn(q.Runtime.Sched); w == nil || !lane.UsesDeques() {
		e = q.Stamp(e, lane.Position())
		return e, lane.TryPush(e)
	}
	e = q.Stamp(e, w.NextPosition())
	return e, lane.PushLocal(w.Home(), &w.Children, e, admit.NewChild)
}

// enqueue adds an Entry for j, which has been accepted before, and fails only once a
// shutdown has given up. A job from inside stays with the slot of by, if there is one, so
// that a tree stays depth-first although its tasks wait at a gate or move.
func (q *Queue) enqueue(j *Job, at laneID, by *sched.Worker, as admit.PushKind) (ok bool) {
	lane, w := q.laneAt(at), by.RootIn(q.Runtime.Sched)
	v := admit.Item[Entry]{Task: q.Stamp(Entry{job: j, Stamp: metrics.Stamp(at)}, lane.Position())}
	if at&exempt != 0 {
		q.exempted.Add(1)
	} else {
		v.Tenant = j.Tenant()
	}
	if w != nil && j.kind&fromInside != 0 {
		v.Parent = &w.Children
	}
	if v.Parent == nil || v.Tenant != nil || !lane.UsesDeques() {
		ok = lane.Requeue(v)
	} else {
		ok = lane.PushLocal(w.Home(), v.Parent, v.Task, as)
		q.Notify()
	}
	if ok {
		j.WatchIfNeeded(lane)
	}
	return ok
}

// entryDied says that j has left its Entry behind.
func (j *Job) entryDied(at laneID) {
	q, tenant := j.Queue(), j.Tenant()
	if at&exempt != 0 {
		q.exempted.Add(-1)
		tenant = nil
	}
	if lane := q.laneAt(at); lane.AddDead(tenant) {
		q.Sweep(lane, nil)
	}
}

// entryRemoved says that an Entry has left its lane without starting j. It requires the lock.
func (j *Job) entryRemoved(at laneID) {
	if j.inLane { // and so it will never be counted as dead
		j.inLane = false
	} else {
		j.Queue().laneAt(at).RemoveDead(1)
	}
}

// Sweep removes the dead entries of lane, and gives its bare members jobs. Unless take is
// nil it is called, under locks, for each live Entry, and says whether to remove it.
func (q *Queue) Sweep(lane *admit.Lane[Entry], take func(Entry) bool) {
	var adopted []adoption
	if q.hasBare.Load() && lane == q.memberLane {
		q.hasBare.Store(false)
	}
	lane.Sweep(func(e Entry) (Entry, admit.Verdict) {
		if m := e.members(); m != nil {
			a := m.giveJob(e)
			adopted, e = append(adopted, a), Entry{job: a.body.job(), Stamp: e.Stamp | admit.Normal}
		}
		switch {
		case e.Dead():
			return e, admit.Remove
		case take != nil && take(e):
			return e, admit.Take
		}
		return e, admit.Keep
	})
	list.Each(adopted, func(a adoption) {
		a.group.Adopt(a.body)
		a.body.job().WatchIfNeeded(lane)
	})
}

// WatchAll removes the dead entries of lane, and has its tasks watch their contexts.
func (q *Queue) WatchAll(lane *admit.Lane[Entry]) {
	var jobs []*Job
	var groups []*Members
	lane.Sweep(func(e Entry) (Entry, admit.Verdict) {
		switch m := e.members(); {
		case e.Dead():
			return e, admit.Remove
		case e.job != nil && e.job.ctx.Load().ParentCanEnd():
			jobs = append(jobs, e.job)
		case m != nil && (groups == nil || m != groups[len(groups)-1]):
			groups = append(groups, m)
		}
		return e, admit.Keep
	})
	defer list.Each(groups, (*Members).watchIfNeeded)
	list.Each(jobs, func(j *Job) { j.WatchIfNeeded(lane) })
}

// TakeAll removes q's entries from every lane, and returns the live ones.
func (q *Queue) TakeAll() (taken []Entry) {
	take := func(e Entry) bool {
		ours := q.Runtime.QueueOf(e) == q
		if ours {
			taken = append(taken, e)
		}
		return ours
	}
	for lane := range q.Lanes.Used {
		q.Sweep(lane, take)
	}
	if q.exempted.Load() > 0 {
		for lane := range q.Runtime.Exempt.Used {
			q.Sweep(lane, take)
		}
	}
	return taken
}

// Discard ends the task of an Entry that has been removed from its lane. A periodic task
// that is dropped or shed only loses a run.
func (q *Queue) Discard(e Entry, err error) {
	j := e.job
	if j == nil {
		q.count(nil, task.Canceled, err)
		e.epoch().leave(nil, 1)
		return
	}
	j.state.Lock()
	j.entryRemoved(e.laneID())
	j.state.Unlock()
	if j.Periodic() && (err == ErrDropped || err == ErrShed) { //nolint:errorlint // These very values.
		j.skipRun(err)
	} else {
		j.Stop(err, UnlessRunning)
	}
}

// members returns those of a bare member, or nil.
func (e Entry) members() *Members {
	if e.origin == nil {
		return nil
	}
	return e.origin.members
}

// epoch returns that of a bare function, or nil.
func (e Entry) epoch() *epoch {
	if e.origin == nil {
		return nil
	}
	return e.origin.epoch
}
