package graph

import (
	"sync"
	"sync/atomic"
)

// A readyQueue holds one worker's ready nodes. The owner takes the newest, whose
// inputs are still in its cache. A thief takes the older half, so that steals
// stay rare however small the nodes are.
type readyQueue struct {
	mu    sync.Mutex
	ready []id // guarded by mu

	owned atomic.Bool
	next  *readyQueue // read-only once the queue is listed

	_ [128]byte // keeps the next queue in memory off these cache lines
}

// exchange adds nodes for the owner, and takes the newest. The last of nodes is
// never on the queue, so a chain takes no lock.
func (q *readyQueue) exchange(nodes []id) (n id, ok bool) {
	if len(nodes) == 1 {
		return nodes[0], true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ready = append(q.ready, nodes...)
	last := len(q.ready) - 1
	if last < 0 {
		return 0, false
	}
	n, q.ready = q.ready[last], q.ready[:last]
	return n, true
}

// stealHalf moves the older half of the nodes, rounded up, to stolen.
func (q *readyQueue) stealHalf(stolen []id) []id {
	q.mu.Lock()
	defer q.mu.Unlock()
	half := (len(q.ready) + 1) / 2
	stolen = append(stolen, q.ready[:half]...)
	q.ready = q.ready[:copy(q.ready, q.ready[half:])]
	return stolen
}

// A queueList has the queues of a run: as many as workers ever took part at once.
type queueList struct{ first atomic.Pointer[readyQueue] }

// acquire returns a queue for the caller to own. It is empty, unless the run
// has stopped.
func (l *queueList) acquire() *readyQueue {
	for q := l.first.Load(); q != nil; q = q.next {
		if !q.owned.Load() && q.owned.CompareAndSwap(false, true) {
			return q
		}
	}
	q := new(readyQueue)
	q.owned.Store(true)
	for {
		if q.next = l.first.Load(); l.first.CompareAndSwap(q.next, q) {
			return q
		}
	}
}

func (l *queueList) release(q *readyQueue) { q.owned.Store(false) }

// steal appends to the empty stolen from the first queue that has nodes. It goes
// round from the thief's own, so thieves start at different victims.
func (l *queueList) steal(own *readyQueue, stolen []id) []id {
	for q := own.next; q != own && len(stolen) == 0; {
		if q == nil {
			q = l.first.Load()
			continue
		}
		stolen, q = q.stealHalf(stolen), q.next
	}
	return stolen
}
