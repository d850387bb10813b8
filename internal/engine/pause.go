package engine

// Pausing.
//
// A pause must not hold up what a running task waits for. Waits leave no record
// here: a pause looks through its queue for the jobs that are awaited, and those
// move to a queue that is never paused (see awaited.go in package job).
//
// A queue with a limit cannot let one task pass the others. It stays unpaused
// while it holds an awaited job, since those ahead are in effect waited for too.

import (
	"slices"

	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

type pauses struct {
	mu     prim.Mutex // guards all below and each Queue.pause; taken after a job's lock
	queues []*Queue
	all    bool // Engine.SetPaused
	lifted bool // by Shutdown, for good
}

type queuePause struct {
	own     bool // Queue.SetPaused
	lifted  bool // own, by Close, for good
	awaited int  // reasons to run although paused

	// Anyone adds to these.
	exempted prim.Int64 // its jobs in the exempt queue
	flushes  prim.Int32 // tasks in Flush
}

// SetPaused stops or resumes the starting of tasks in every queue.
func (e *Engine) SetPaused(paused bool) { e.pauses.change(func() { e.pauses.all = paused }) }

// SetPaused stops or resumes the starting of q's tasks.
func (q *Queue) SetPaused(paused bool) {
	q.engine.pauses.changeQueue(q, func() { q.pause.own = paused })
}

func (p *pauses) lift()        { p.change(func() { p.lifted = true }) }
func (p *pauses) add(q *Queue) { p.changeQueue(q, func() { p.queues = append(p.queues, q) }) }

func (p *pauses) remove(q *Queue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queues = slices.DeleteFunc(p.queues, func(other *Queue) bool { return other == q })
}

// await adds delta to the reasons for q to run although it is paused.
func (p *pauses) await(q *Queue, delta int) { p.changeQueue(q, func() { q.pause.awaited += delta }) }

func (p *pauses) change(edit func()) {
	var newlyPaused []*Queue
	p.mu.Lock()
	edit()
	for _, q := range p.queues {
		if p.apply(q) {
			newlyPaused = append(newlyPaused, q)
		}
	}
	p.mu.Unlock()
	list.Each(newlyPaused, (*Queue).letAwaitedThrough)
}

func (p *pauses) changeQueue(q *Queue, edit func()) {
	p.mu.Lock()
	edit()
	newlyPaused := p.apply(q)
	p.mu.Unlock()
	if newlyPaused {
		q.letAwaitedThrough()
	}
}

// apply brings q in line with the pauses, and reports whether that has paused it. It requires mu.
func (p *pauses) apply(q *Queue) bool {
	paused := (p.all || q.pause.own && !q.pause.lifted) && !p.lifted
	was := q.env.Paused.Swap(paused)
	q.lanes.SetPaused(paused && q.pause.awaited == 0)
	return paused && !was
}

func (q *Queue) letAwaitedThrough() {
	for lane := range q.lanes.Used {
		list.Each(q.collect(lane, (*job.Job).Awaited), func(j *job.Job) { j.Reconsider(nil) })
	}
}

func (p *pauses) allPaused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.all && !p.lifted
}
