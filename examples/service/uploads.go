package main

import (
	"sync"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// uploads bounds the uploads that are being received, and so are not yet in the
// runtime's queue. As there, each priority has its own count and each tenant an
// eighth of that, so that a flood of one shuts out no other.
type uploads struct {
	limit int // for each priority

	mu                 sync.Mutex // guards the rest
	receiving          [task.High - task.Low + 1]int
	byTenant           map[uploader]int // has no zeros, so it is no larger than the limits
	accepted, rejected uint64
	peak               int
}

type uploader struct {
	priority task.Priority
	tenant   string
}

const tenantsToFill = 8

// begin reports whether there is room for another upload. If so, end must follow.
func (u *uploads) begin(p task.Priority, tenant string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	n, who := &u.receiving[p-task.Low], uploader{p, tenant}
	if *n == u.limit || tenant != "" && u.byTenant[who] == max(u.limit/tenantsToFill, 1) {
		u.rejected++
		return false
	}
	*n++
	u.byTenant[who]++
	u.accepted++
	u.peak = max(u.peak, *n)
	return true
}

func (u *uploads) end(p task.Priority, tenant string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.receiving[p-task.Low]--
	who := uploader{p, tenant}
	if u.byTenant[who]--; u.byTenant[who] == 0 {
		delete(u.byTenant, who)
	}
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
