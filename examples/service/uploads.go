package main

import (
	"sync"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// uploads bounds the uploads that are being received, and so are not yet in the
// runtime's queue. Each priority has its own count, so that a flood at one does
// not shut out another.
type uploads struct {
	limit int // for each priority

	mu                 sync.Mutex // guards the rest
	receiving          [task.High - task.Low + 1]int
	accepted, rejected uint64
	peak               int
}

// begin reports whether there is room for another upload. If so, end must follow.
func (u *uploads) begin(p task.Priority) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	n := &u.receiving[p-task.Low]
	if *n == u.limit {
		u.rejected++
		return false
	}
	*n++
	u.accepted++
	u.peak = max(u.peak, *n)
	return true
}

func (u *uploads) end(p task.Priority) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.receiving[p-task.Low]--
}

// stats describes the uploads as a queue. One that is being received is like a
// suspended task: it has started, holds room, and needs no worker.
func (u *uploads) stats() stats.Queue {
	u.mu.Lock()
	defer u.mu.Unlock()
	q := stats.Queue{
		Name: "uploads", Size: u.limit, PeakDepth: u.peak,
		Submitted: u.accepted, Completed: u.accepted, Rejected: u.rejected,
	}
	for i, n := range u.receiving {
		level := stats.Level{Priority: (task.Low + task.Priority(i)).String(), Suspended: n, Full: n == u.limit}
		q.Levels = append(q.Levels, level)
		q.Full = q.Full || level.Full
		q.Completed -= uint64(n)
	}
	return q
}
