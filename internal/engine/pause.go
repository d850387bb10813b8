package engine

// Pausing.
//
// A queue is paused if it or its engine is. What running tasks wait for goes on all the
// same: see claim.go in package job.

import (
	"slices"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

type pauses struct {
	mu     prim.Mutex // guards all below and each Queue.pause; taken before a queue's own lock on pausing
	queues []*Queue
	all    bool // Engine.SetPaused
	lifted bool // by Shutdown, for good
}

type queuePause struct {
	own    bool // Queue.SetPaused
	lifted bool // own, by Close, for good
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
	list.Each(newlyPaused, (*Queue).LetAwaitedThrough)
}

func (p *pauses) changeQueue(q *Queue, edit func()) {
	p.mu.Lock()
	edit()
	newlyPaused := p.apply(q)
	p.mu.Unlock()
	if newlyPaused {
		q.LetAwaitedThrough()
	}
}

// apply brings q in line with the pauses, and reports whether that has paused it. It requires mu.
func (p *pauses) apply(q *Queue) bool {
	return q.Queue.SetPaused((p.all || q.pause.own && !q.pause.lifted) && !p.lifted)
}

func (p *pauses) allPaused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.all && !p.lifted
}
