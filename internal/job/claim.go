package job

// What a Claim does to a job.
//
// A job that a running task waits for (package wait) must not be held up by a pause, nor
// by tasks of a lower priority than the waiter's. So a queued job moves to the lane that
// its Claim calls for: it gets a new Entry there, and the old one is dead. When the wait
// ends it moves back. Three things can call for a move: the Claim changes, a pause
// begins, the job is queued. Each publishes its own change and then calls reconsider, so
// the last of them sees all three.
//
// Under MaxConcurrent a job cannot move, since it would pass the others and the limit. It
// waits in the graph for what is ahead of it instead: see [line].

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/wait"
)

// Node implements [wait.Target] and [sched.Traits].
func (j *Job) Node() *wait.Node { return &j.node }

// ClaimChanged implements [wait.Target].
func (j *Job) ClaimChanged() {
	if p := j.plan(); p != nil && p.entering.Load() && j.node.Claim().Awaited() {
		p.pass.Grant()
	}
	if j.misplaced() {
		j.reconsider(sched.Current())
	}
}

// misplaced reports whether reconsider may have anything to do. It takes no lock.
func (j *Job) misplaced() bool {
	if j.plan() != nil && j.plan().entering.Load() { // it is its producer's alone
		return false
	}
	s := j.state.Load()
	return j.Queue().Lanes.Limited() || isQueued(s) && j.laneFor(laneOf(s)) != laneOf(s)
}

// laneFor returns the lane in which j belongs, if it is in the given one.
func (j *Job) laneFor(from laneID) laneID {
	claim := j.node.Claim()
	to := from&^(oneMove-1) | laneID(max(j.Level(), claim.Level()))
	if claim.Awaited() && (from&exempt != 0 || j.Queue().Paused.Load()) {
		to |= exempt
	}
	return to
}

// reconsider moves j, if it is queued, to where its Claim needs it. by is the calling
// Worker, or nil.
func (j *Job) reconsider(by *sched.Worker) {
	for j.misplaced() { // again after a move, since a pause that began meanwhile found no Entry
		if j.Queue().Lanes.Limited() {
			j.followLimit()
			return
		}
		if !j.move(by) {
			return
		}
	}
}

// move reports whether j is still queued.
func (j *Job) move(by *sched.Worker) bool {
	q := j.Queue()
	j.state.Lock()
	s := j.state.Load()
	if !isQueued(s) {
		j.state.Unlock()
		return false
	}
	from, to := laneOf(s), j.laneFor(laneOf(s))
	if to == from {
		j.state.Unlock()
		return true
	}
	q.Runtime.Hold() // for a moment it has no Entry
	defer q.Runtime.Release()
	to = (to + oneMove) % laneIDs
	j.state.Store(queuedAt(to))
	j.state.Unlock()
	j.entryDied(from)
	queued := q.enqueue(j, to, by, admit.OldChild)
	if !queued {
		j.Stop(ErrShutDown, UnlessRunning)
	}
	return queued
}

// followLimit gives j, of a queue with a limit, an Edge to what is ahead of it, for as
// long as it has a Claim to pass on and has not started.
func (j *Job) followLimit() {
	q := j.Queue()
	var ahead wait.Target
	var unlinked, linked wait.Change
	j.state.Lock()
	switch s := j.state.Load(); {
	case s == running || s == ended || j.node.Claim() == 0:
	case isQueued(s):
		ahead = &q.lines[laneOf(s).level()]
	default:
		ahead = &q.holder
	}
	if j.rare != nil && j.rare.ahead != ahead || j.rare == nil && ahead != nil {
		rare := j.rareFields()
		unlinked = j.node.Unlink(&rare.toAhead)
		if rare.ahead = ahead; ahead != nil {
			rare.toAhead.Until = j.ctx.Load()
			linked = j.node.Link(&rare.toAhead, ahead)
		}
	}
	j.state.Unlock()
	unlinked.Apply()
	linked.Apply()
}

// A line is one lane of a queue as a node of the wait graph. It is for a wait that cannot
// single out a task: one for a job under MaxConcurrent, or for a Flush. The whole lane is
// then served at the Claim's priority, and the queue runs although it is paused.
type line struct {
	node     wait.Node
	queue    *Queue // read-only
	level    int    // read-only
	toHolder wait.Edge
	toLine   wait.Edge // from Queue.flushed

	// Guarded by Queue.pauseMu.
	claim   wait.Claim // that is in effect
	boosted *admit.Lane[Entry]
}

func (l *line) Node() *wait.Node { return &l.node }

func (l *line) ClaimChanged() {
	q := l.queue
	q.pauseMu.Lock()
	defer q.pauseMu.Unlock()
	old, was := l.claim, l.boosted
	l.claim, l.boosted = l.node.Claim(), nil
	for lane := range q.Lanes.Used {
		if lane.Level() == l.level && l.claim.Level() > l.level {
			l.boosted = lane
			lane.Boost(l.claim.Level(), +1)
		}
	}
	if was != nil {
		was.Boost(old.Level(), -1)
	}
	q.applyPause()
}

// startedJobs is a queue's running jobs as a node of the wait graph. An Edge to each would
// be a lock that all workers share. So there are Edges only while a Flush holds up a gate,
// and one of those jobs may be what stands in line there. A job is shown by its worker and
// then reads the Claim, and ClaimChanged does the reverse.
type startedJobs struct {
	node      wait.Node
	queue     *Queue    // read-only
	toStarted wait.Edge // from Queue.flushed
}

func (s *startedJobs) Node() *wait.Node { return &s.node }
func (s *startedJobs) gated() bool      { return s.node.Claim()&wait.Gated != 0 }

func (s *startedJobs) ClaimChanged() {
	if !s.gated() {
		return
	}
	for status := range s.queue.Runtime.Sched.Workers {
		for t := status.Task; t != nil; t = t.Caller() {
			if j := Of(t); j != nil && j.Queue() == s.queue {
				s.add(j)
			}
		}
	}
}

// add links j until it ends, if it is running.
func (s *startedJobs) add(j *Job) {
	var linked wait.Change
	j.state.Lock()
	if j.state.Load() == running && j.rareFields().started == nil {
		j.rare.started = &wait.Edge{Kind: wait.Lends}
		linked = s.node.Link(j.rare.started, j)
	}
	j.state.Unlock()
	linked.Apply()
}

// initGraph links the nodes that stand for q:
//
//	flushed ──▶ each line ──▶ holder ──▶ the task that runs, if q is serial
//	   ├──▶ the bare functions
//	   ├──▶ started ──▶ each job that runs, while that matters
//	   └──▶ deferred ──▶ each deferred job that is not periodic
func (q *Queue) initGraph() {
	q.toBare.Kind, q.toDeferred.Kind, q.toRunning.Own = wait.Lends, wait.Lends, wait.Gated
	q.flushed.Node().Link(&q.toDeferred, &q.deferred).Apply()
	q.flushed.Node().Link(&q.toBare, &q.bareWaits).Apply()
	q.started.queue, q.started.toStarted.Kind = q, wait.Lends
	q.flushed.Node().Link(&q.started.toStarted, &q.started).Apply()
	for level := range q.lines {
		l := &q.lines[level]
		l.queue, l.level, l.toLine.Kind = q, level, wait.Lends
		q.flushed.Node().Link(&l.toLine, l).Apply()
		l.node.Link(&l.toHolder, &q.holder).Apply()
	}
}

// SetPaused stops or resumes the starting of q's tasks, but for those that running tasks
// wait for. It reports whether the caller must then call LetAwaitedThrough.
func (q *Queue) SetPaused(paused bool) (newly bool) {
	q.pauseMu.Lock()
	defer q.pauseMu.Unlock()
	newly = !q.Paused.Swap(paused) && paused
	q.applyPause()
	return newly
}

// applyPause requires pauseMu.
func (q *Queue) applyPause() {
	paused := q.Paused.Load()
	for level := range q.lines {
		paused = paused && !q.lines[level].claim.Awaited()
	}
	q.Lanes.SetPaused(paused)
}

// LetAwaitedThrough moves the jobs that running tasks wait for out of q's paused lanes.
func (q *Queue) LetAwaitedThrough() {
	var awaited []*Job
	for lane := range q.Lanes.Used {
		q.Sweep(lane, func(e Entry) bool {
			if e.job != nil && e.job.node.Claim().Awaited() {
				awaited = append(awaited, e.job)
			}
			return false
		})
	}
	list.Each(awaited, func(j *Job) { j.reconsider(nil) })
}
