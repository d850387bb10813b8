package job

// What a running task waits for must not be held up by a pause, or that task would
// never return, nor by tasks of a lower priority than the waiter's.
//
// A wait costs the job one counter and one comparison. Only if its queue is paused,
// or its rank is above its level, does a queued job move: it gets a new entry, in a
// higher lane or an exempt one, and the old entry is dead. Three things can make
// that necessary: a wait begins, a pause begins, the job is queued. Each publishes
// its own change and then calls Reconsider, so the last of them sees all three.

import (
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
)

// Rank implements [sched.Traits]: j's level, or that of a task that has waited for it.
func (j *Job) Rank() int { return normal + int(j.rank.Load()) }

// Awaits implements [future.Waiter].
// Of several halves that wait at once, only the last to begin is remembered.
func (j *Job) Awaits(n *list.Node[*future.Cell], waiting bool) {
	if waiting {
		j.awaits.Store(n.Value)
	} else {
		j.awaits.CompareAndSwap(n.Value, nil)
	}
}

// Awaited reports whether a running task waits for j. It takes no lock.
func (j *Job) Awaited() bool {
	if j.waiters.Load() > 0 {
		return true
	}
	member, ok := j.body.(Member)
	return ok && member.Awaited()
}

// AddWaiter implements [future.Awaited].
func (j *Job) AddWaiter(delta int32, next []future.Awaited) []future.Awaited {
	j.waiters.Add(delta)
	if env := j.host.Env(); env.Paused.Load() || env.Ordered {
		j.Reconsider(nil)
	}
	if j.plan == nil {
		return next
	}
	j.state.Lock()
	defer j.state.Unlock()
	if awaited := j.waiters.Load() > 0; awaited != j.plan.awaited && awaited == (delta > 0) {
		j.plan.awaited = awaited
		next = j.plan.appendAwaited(next)
	}
	return next
}

// Raise implements [future.Awaited].
func (j *Job) Raise(by *sched.Worker, rank int, next []future.Awaited) []future.Awaited {
	if j.plan != nil {
		j.state.Lock()
		if rank > j.plan.passedRank {
			j.plan.passedRank = rank
			next = j.plan.appendAwaited(next)
		}
		j.state.Unlock()
	}
	for {
		old := j.rank.Load()
		if int32(rank-normal) <= old {
			return next
		}
		if j.rank.CompareAndSwap(old, int32(rank-normal)) {
			break
		}
	}
	j.Reconsider(by)
	if c := j.awaits.Load(); c != nil {
		next = append(next, c.Task)
	}
	return next
}

// appendAwaited requires the job's lock. The first dependency comes last, to be taken first.
func (p *plan) appendAwaited(next []future.Awaited) []future.Awaited {
	if p.ahead != nil {
		next = append(next, p.ahead)
	}
	for i := len(p.after) - 1; i >= 0; i-- {
		next = append(next, p.after[i].cell.Task)
	}
	return next
}

// WaitBehind says that j, which is being accepted, waits for ahead. Whoever waits for
// j from then on waits for that too.
func (j *Job) WaitBehind(ahead future.Awaited) {
	j.state.Lock()
	defer j.state.Unlock()
	j.plan.ahead = ahead
}

// WaitBehindNothing undoes WaitBehind.
func (j *Job) WaitBehindNothing() {
	j.state.Lock()
	ahead, awaited := j.plan.ahead, j.plan.awaited
	j.plan.ahead = nil
	j.state.Unlock()
	if awaited && ahead != nil {
		future.AddWaiter(ahead, -1)
	}
}

// Reconsider moves j, if it is queued, to where its waiters need it. by is the
// calling Worker, or nil.
func (j *Job) Reconsider(by *sched.Worker) {
	env := j.host.Env()
	if s := j.state.Load(); !isQueued(s) || j.Rank() <= laneOf(s).Level() && !env.Paused.Load() && !env.Ordered {
		return
	}
	j.state.Lock()
	s := j.state.Load()
	if !isQueued(s) {
		j.state.Unlock()
		return
	}
	from, exempt := laneOf(s), env.Paused.Load() && j.Awaited()
	if env.Ordered {
		undo := j.host.Expedite(from.Level(), j.Rank(), exempt)
		if j.setState(s); undo != nil {
			j.rareFields().unexpedite = undo
		}
		j.state.Unlock()
		return
	}
	to := LaneID(max(from.Level(), j.Rank())) | from&Exempt
	if exempt {
		to |= Exempt
	}
	if to == from {
		j.state.Unlock()
		return
	}
	j.host.Hold() // for a moment it has no entry
	defer j.host.Release()
	j.setState(queuedAt(to))
	j.state.Unlock()
	j.host.Left(from)
	if j.host.Enqueue(j, to, by, false) {
		j.Reconsider(by) // a pause that began meanwhile found no entry
	} else {
		j.Stop(env.Runtime.ErrShutDown, UnlessRunning)
	}
}
