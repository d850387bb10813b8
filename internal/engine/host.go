package engine

// A Queue and its epoch, as the Host of a job that needs no more. See jobhost.go for one that does.

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
)

func (q *Queue) laneAt(at job.LaneID) *admit.Lane[entry] {
	if at&job.Exempt != 0 {
		return q.engine.exempt.Lane(at.Level())
	}
	return q.lanes.Lane(at.Level())
}

// Tenant implements [job.Host].
func (*Queue) Tenant() string { return "" }

// Shed implements [job.Host].
func (*Queue) Shed() {}

// Repeating implements [job.Host].
func (*Queue) Repeating() {}

// Account implements [job.Host].
func (q *Queue) Account(level int) *share.Account { return q.lanes.Lane(level).Account() }

// Suspended implements [job.Host].
func (q *Queue) Suspended(level, slot, delta int) { q.lanes.Lane(level).Suspend(slot, delta) }

// Enqueue implements [job.Host].
func (q *Queue) Enqueue(j *job.Job, at job.LaneID, by *sched.Worker, fresh bool) bool {
	return q.requeue(j, at, by, fresh, nil)
}

// requeue keeps a job from inside with the slot of by, if there is one, so that a
// tree stays depth-first although its tasks wait for a limit or are raised.
func (q *Queue) requeue(j *job.Job, at job.LaneID, by *sched.Worker, fresh bool, tenant *admit.Tenant[entry]) (ok bool) {
	lane, w := q.laneAt(at), by.RootIn(q.engine.sched)
	if at&job.Exempt != 0 {
		q.pause.exempted.Add(1)
	}
	e, v := jobEntry(j, at), admit.Item[entry]{Tenant: tenant}
	e.stamp |= q.stamp(lane.Position())
	if w != nil && j.FromInside() {
		v.Parent = &w.Children
	}
	switch v.Task = e; {
	case v.Parent == nil || tenant != nil || !lane.UsesDeques():
		ok = lane.Requeue(v)
	case fresh:
		ok = q.pushLocal(lane, w, e, admit.Sibling)
	default:
		ok = q.pushLocal(lane, w, e, admit.OldChild)
	}
	if ok {
		watchIfNeeded(lane, j)
	}
	return ok
}

// Left implements [job.Host].
func (q *Queue) Left(at job.LaneID) {
	if at&job.Exempt != 0 {
		q.pause.exempted.Add(-1)
	}
	if lane := q.laneAt(at); lane.AddDead() {
		q.sweep(lane, nil)
	}
}

// Expedite implements [job.Host].
func (q *Queue) Expedite(level, rank int, exempt bool) (undo func()) {
	if rank <= level && !exempt {
		return nil
	}
	add := func(delta int) {
		q.lanes.Lane(level).Boost(rank, delta)
		if exempt {
			q.engine.pauses.await(q, delta)
		}
	}
	add(+1)
	return func() { add(-1) }
}

// Hold implements [job.Host].
func (q *Queue) Hold() { q.engine.hold() }

// Release implements [job.Host].
func (q *Queue) Release() { q.engine.release() }
