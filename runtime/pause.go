package runtime

// Pausing.
//
// A pause must not hold up what a running task waits for, or that task would
// never return. So a job that a task waits for is wanted, and so is all it
// depends on. While a wanted job is queued, it is kept in pauses.wanted; if its
// queue is or becomes paused, a second entry for it goes into a queue that never
// is. Whichever entry is popped first starts the job, and the other is skipped.
//
// A queue with a limit cannot let one task pass the others. It stays unpaused
// while it holds a wanted job, since those ahead are in effect waited for too.

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/prim"
)

// exemptSize is the ring of the exempt queue, which grows beyond it as needed.
const exemptSize = 64

type pauses struct {
	exempt *admit.Queue[entry] // read-only

	mu     prim.Mutex // guards all below and each Queue.pause; taken after a job's lock
	queues []*Queue
	all    bool // Runtime.Pause
	lifted bool // by Shutdown, for good
}

type queuePause struct {
	own     bool         // Queue.Pause
	awaited int          // reasons to run although paused
	wanted  map[*job]int // queued and not yet exempted, with their levels
}

// Pause stops tasks from starting, in every queue, and returns at once. Tasks
// are still accepted. Running tasks, their forks, timers and whatever a running
// task waits for, in a Wait, Run or Flush, go on. Shutdown lifts a pause.
func (rt *Runtime) Pause() { rt.pauses.change(func() { rt.pauses.all = true }) }

// Resume undoes [Runtime.Pause]. A queue that was paused by itself stays so.
func (rt *Runtime) Resume() { rt.pauses.change(func() { rt.pauses.all = false }) }

// Pause is [Runtime.Pause] for q alone.
func (q *Queue) Pause() { q.rt.pauses.changeQueue(q, func() { q.pause.own = true }) }

// Resume undoes [Queue.Pause].
func (q *Queue) Resume() { q.rt.pauses.changeQueue(q, func() { q.pause.own = false }) }

func (p *pauses) lift()        { p.change(func() { p.lifted = true }) }
func (p *pauses) add(q *Queue) { p.changeQueue(q, func() { p.queues = append(p.queues, q) }) }

// await adds delta to the reasons for q to run although it is paused.
func (p *pauses) await(q *Queue, delta int) { p.changeQueue(q, func() { q.pause.awaited += delta }) }

func (p *pauses) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	for _, q := range p.queues {
		p.apply(q)
	}
}

func (p *pauses) changeQueue(q *Queue, edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.apply(q)
}

// paused and apply require mu.
func (p *pauses) paused(q *Queue) bool { return (p.all || q.pause.own) && !p.lifted }

func (p *pauses) apply(q *Queue) {
	paused := p.paused(q) && q.pause.awaited == 0
	q.lanes.SetPaused(paused)
	if paused {
		for j, level := range q.pause.wanted {
			p.exempt.Lane(level).Requeue(entry{job: j})
		}
		q.pause.wanted = nil
	}
}

// expedite sees to it that the queued job j starts whatever the pauses, and
// forget undoes that once j has left the queue. Both require j's lock.
func (p *pauses) expedite(j *job) {
	q := j.q
	j.expedited = true
	p.changeQueue(q, func() {
		switch {
		case q.lanes.Limited():
			q.pause.awaited++
		case q.pause.wanted == nil:
			q.pause.wanted = map[*job]int{j: j.Rank()}
		default:
			q.pause.wanted[j] = j.Rank()
		}
	})
}

func (p *pauses) forget(j *job) {
	q := j.q
	j.expedited = false
	p.changeQueue(q, func() {
		if q.lanes.Limited() {
			q.pause.awaited--
		}
		delete(q.pause.wanted, j)
	})
}

// Want implements future.Task.
func (j *job) Want(delta int32) {
	for next := j.want(delta, nil); len(next) > 0; {
		last := len(next) - 1
		next = next[last].want(delta, next[:last])
	}
}

// want adds delta to j's wants. If that changes whether j is wanted, it appends
// j's dependencies to next.
func (j *job) want(delta int32, next []*job) []*job {
	j.state.Lock()
	defer j.state.Unlock()
	was := j.wants > 0
	if j.wants += delta; was == (j.wants > 0) {
		return next
	}
	if j.state.Load() == queued {
		j.setState(queued)
	}
	if j.plan != nil {
		for i := range j.plan.after {
			next = append(next, j.plan.after[i].task())
		}
	}
	return next
}
