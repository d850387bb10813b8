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
	var awaited []*job.Job
	p.mu.Lock()
	edit()
	for _, q := range p.queues {
		awaited = append(awaited, p.apply(q)...)
	}
	p.mu.Unlock()
	letThrough(awaited)
}

func (p *pauses) changeQueue(q *Queue, edit func()) {
	p.mu.Lock()
	edit()
	awaited := p.apply(q)
	p.mu.Unlock()
	letThrough(awaited)
}

func letThrough(jobs []*job.Job) { list.Each(jobs, func(j *job.Job) { j.Reconsider(nil) }) }

// apply brings q in line with the pauses. If that pauses it, it returns its
// awaited jobs. It requires mu.
func (p *pauses) apply(q *Queue) (awaited []*job.Job) {
	paused := (p.all || q.pause.own && !q.pause.lifted) && !p.lifted
	was := q.env.Paused.Swap(paused)
	q.lanes.SetPaused(paused && q.pause.awaited == 0)
	if paused && !was {
		for lane := range q.lanes.Used {
			awaited = append(awaited, collect(lane, (*job.Job).Awaited)...)
		}
	}
	return awaited
}

func (p *pauses) allPaused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.all && !p.lifted
}
