package runtime

import (
	"context"
	"slices"

	"github.com/pilfer/pilfer/internal/park"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// A cohort is the tasks that a queue accepted between two calls of Flush. A nil
// *cohort counts nothing.
type cohort struct {
	queue *Queue        // read-only
	done  chan struct{} // closed when left reaches zero
	next  *cohort       // set by Flush before it gives up the queue's count

	// left is the tasks that have not ended, plus one while the queue still adds
	// to the cohort, plus one until the cohort before it is done. Anyone changes
	// it, but never from zero.
	left prim.Int64
}

func newCohort(q *Queue, left int64) *cohort {
	c := &cohort{queue: q, done: make(chan struct{})}
	c.left.Store(left)
	return c
}

// joinCohort counts n more tasks in q's present cohort, and returns it.
func (q *Queue) joinCohort(n int) *cohort {
	for {
		c := q.cohort.Load()
		if c == nil {
			return nil
		}
		if left := c.left.Load(); left > 0 && c.left.CompareAndSwap(left, left+int64(n)) {
			return c
		}
	}
}

// joinCohort has Flush wait for j, unless it is periodic. It follows any wait for
// room among the deferred tasks, which the dependents of a task in Flush may fill.
func (j *job) joinCohort() {
	if j.plan == nil || j.plan.Period == 0 {
		j.cohort = j.q.joinCohort(1)
	}
}

// leave takes back n counts.
func (c *cohort) leave(n int) {
	for ; c != nil && n > 0 && c.left.Add(-int64(n)) == 0; c, n = c.next, 1 {
		close(c.done)
	}
}

// Flush waits until every task that q accepted before the call has ended,
// periodic ones aside, or returns ctx's error. That includes the tasks of producers
// that were then waiting for room in q.
//
// A task that calls it lends its slot. Meanwhile no pause holds up q, later tasks
// included, or what the awaited tasks depend on. One of q's own gets [ErrInsideTask].
func (q *Queue) Flush(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	caller := sched.Current()
	if caller != nil && homeOf(caller.Task()) == q {
		return ErrInsideTask
	}

	q.flushMu.Lock()
	c := q.cohort.Load()
	c.next = newCohort(q, 2)
	q.cohort.Store(c.next)
	q.flushMu.Unlock()
	c.leave(1)

	if caller != nil {
		defer q.passPauses()()
	}
	return waitFor(ctx, c.done)
}

// passPauses lets q run whatever is paused, with all that its tasks depend on,
// until undo is called.
func (q *Queue) passPauses() (undo func()) {
	deferred := slices.DeleteFunc(q.rt.deferred.entriesOf(q), func(e entry) bool { return e.job.cohort == nil })
	add := func(delta int) {
		q.rt.pauses.await(q, delta)
		for _, e := range deferred {
			e.job.Want(int32(delta))
		}
	}
	add(+1)
	return func() { add(-1) }
}

// homeOf returns the queue that t came from, or nil.
func homeOf(t sched.Task) *Queue {
	switch t := t.(type) {
	case *job:
		return t.q
	case *bareTask:
		return t.q
	}
	return nil
}

// waitFor returns nil once done is closed, or ctx's error before. A task lends
// its slot meanwhile.
func waitFor(ctx context.Context, done <-chan struct{}) error {
	if !isClosed(done) {
		park.Wait(func() { prim.WaitEither(done, ctx.Done()) })
	}
	if isClosed(done) {
		return nil
	}
	return ctx.Err()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
