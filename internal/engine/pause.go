package engine

// Pausing.
//
// A queue is paused if it or its engine is. Closing a queue lifts its own pause, and a
// shutdown all of them. What running tasks wait for goes on regardless: see claim.go in
// package job.

import (
	"github.com/pilfer/pilfer/internal/list"
)

// SetPaused stops or resumes the starting of tasks in every queue.
func (e *Engine) SetPaused(paused bool) {
	e.queuesMu.Lock()
	e.paused = paused
	e.applyPausesAndUnlock(e.queues...)
}

// SetPaused stops or resumes the starting of q's tasks.
func (q *Queue) SetPaused(paused bool) {
	q.engine.queuesMu.Lock()
	q.paused = paused
	q.engine.applyPausesAndUnlock(q)
}

func (e *Engine) applyPausesAndUnlock(queues ...*Queue) {
	var newlyPaused []*Queue
	for _, q := range queues {
		if q.applyPause() {
			newlyPaused = append(newlyPaused, q)
		}
	}
	e.queuesMu.Unlock()
	list.Each(newlyPaused, (*Queue).LetAwaitedThrough)
}

// applyPause reports whether it has paused q. It requires queuesMu.
func (q *Queue) applyPause() bool {
	return q.Queue.SetPaused((q.engine.paused || q.paused && !q.Closed.Load()) && !q.engine.Closing.Load())
}
