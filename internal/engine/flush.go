package engine

import (
	"context"
	"errors"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// ErrInsideTask is returned to a task that would have to wait for its own end.
var ErrInsideTask = errors.New("pilfer: a task cannot wait for its own end")

// An epoch is the tasks that a queue accepted between two calls of Flush. It is
// also their [job.Host], which is how it hears of their end.
type epoch struct {
	*Queue               // read-only
	origin origin        // read-only
	done   chan struct{} // closed when left reaches zero; nil if the epoch counts nothing
	next   *epoch        // set before the queue gives up its count; cleared by whoever brings left to zero

	// left is the tasks that have not ended, plus one while the queue still adds to the
	// epoch, plus one for each epoch before it that is not done. Anyone changes it, but
	// never from zero. The last epoch of a closed queue has no count of the queue's.
	left prim.Int64
}

type epochs struct {
	uncounted epoch               // read-only: of the main queue's tasks, and of those not yet accepted
	periodic  *epoch              // read-only: of periodic tasks, which only Close waits for
	present   prim.Pointer[epoch] // replaced under mu

	mu     prim.Mutex
	closed bool // guarded by mu
}

func (es *epochs) init(q *Queue) {
	if es.uncounted.Queue = q; !q.isMain {
		es.periodic = newEpoch(q, 1)
		es.present.Store(newEpoch(q, 1))
	}
}

func newEpoch(q *Queue, left int64) *epoch {
	e := &epoch{Queue: q, done: make(chan struct{})}
	e.origin.epoch = e
	e.left.Store(left)
	return e
}

// join counts n more tasks of p's in the present epoch of a named queue.
func (es *epochs) join(p *Producer, n int) (*epoch, error) {
	q := es.uncounted.Queue
	for !q.env.Closed.Load() || p.Worker.Serves(q.engine.sched) {
		e := es.present.Load()
		if e.tryJoin(n) {
			return e, nil
		}
		if es.present.Load() == e {
			break
		}
	}
	return nil, admit.ErrClosed
}

func (e *epoch) tryJoin(n int) bool {
	for {
		if left := e.left.Load(); left == 0 || e.left.CompareAndSwap(left, left+int64(n)) {
			return left != 0
		}
	}
}

// joinEpoch has Flush wait for j, unless it is periodic.
func (q *Queue) joinEpoch(p *Producer, j *job.Job) (err error) {
	e := q.epochs.periodic
	switch {
	case q.isMain:
		return nil
	case !j.Periodic():
		e, err = q.epochs.join(p, 1)
	case q.env.Closed.Load() || !e.tryJoin(1):
		err = admit.ErrClosed
	}
	if err != nil {
		return err
	}
	if r, special := j.Host().(*jobHost); special {
		r.epoch = e
	} else {
		j.SetHost(e)
	}
	return nil
}

// Ended implements [job.Host].
func (e *epoch) Ended(*sched.Worker) {
	if e.done != nil {
		e.leave(1)
	}
}

// leave takes back n counts. e may be nil.
func (e *epoch) leave(n int) {
	for e != nil && n > 0 && e.left.Add(-int64(n)) == 0 {
		next := e.next
		e.next = nil // or a future that is kept would keep every later epoch
		if next == nil {
			e.remove()
		}
		close(e.done)
		e, n = next, 1
	}
}

// advance ends the present epoch and returns it. The last one ends by itself.
func (es *epochs) advance() *epoch {
	es.mu.Lock()
	e, closed := es.present.Load(), es.closed
	if !closed {
		e.next = newEpoch(e.Queue, 2)
		es.present.Store(e.next)
	}
	es.mu.Unlock()
	if !closed {
		e.leave(1)
	}
	return e
}

// close begins the last epoch, which follows the present one and the periodic one.
func (es *epochs) close() {
	es.mu.Lock()
	e := es.present.Load()
	e.next = newEpoch(e.Queue, 2)
	es.periodic.next, es.closed = e.next, true
	es.present.Store(e.next)
	es.mu.Unlock()
	es.periodic.leave(1)
	e.leave(1)
}

// Flush waits until every task that q accepted before the call has ended,
// periodic ones aside, or returns ctx's error.
func (q *Queue) Flush(ctx context.Context) error {
	w := sched.Current()
	if w.Inside() {
		for t := w.Task(); t != nil; t = callerOf(t) {
			if queueOfTask(t) == q {
				return ErrInsideTask
			}
		}
	}
	e := q.epochs.advance()
	if prim.IsClosed(e.done) {
		return nil
	}
	for lane := range q.lanes.Used {
		defer lane.StopWatch()
		q.reclaim(lane, false)
	}
	if w.Inside() {
		defer q.awaitAll(w)()
	}
	return waitFor(ctx, w, e.done)
}

// awaitAll does for all of q, and for what its tasks depend on, what a wait of w's
// does for one task, until undo is called.
func (q *Queue) awaitAll(w *sched.Worker) (undo func()) {
	var lanes []*admit.Lane[entry]
	for lane := range q.lanes.Used {
		lanes = append(lanes, lane)
	}
	deferred, rank := q.env.Deferred.All(), w.Task().Rank()
	add := func(delta int) {
		q.pause.flushes.Add(int32(delta))
		q.engine.pauses.await(q, delta)
		for _, lane := range lanes {
			lane.Boost(rank, delta)
		}
		for _, j := range deferred {
			if !j.Periodic() {
				future.Raise(j, w, rank)
				future.AddWaiter(j, int32(delta))
			}
		}
	}
	add(+1)
	return func() { add(-1) }
}

// A Call is the [sched.Traits] of something that runs beneath another task, on its goroutine.
type Call interface {
	// Caller returns that task, or nil.
	Caller() *sched.Task
}

func callerOf(t *sched.Task) *sched.Task {
	if call, ok := t.Traits.(Call); ok {
		return call.Caller()
	}
	return nil
}

// queueOfTask returns the queue that t came from, or nil.
func queueOfTask(t *sched.Task) *Queue {
	switch t := t.Traits.(type) {
	case *job.Job:
		return queueOfJob(t)
	case *bareTask:
		return t.queue
	case *BareGroup:
		return t.queue
	}
	return nil
}

// waitFor returns nil once done is closed, or ctx's error before. w, unless it is
// nil, lends its slot meanwhile.
func waitFor(ctx context.Context, w *sched.Worker, done <-chan struct{}) error {
	wait := func() { prim.WaitEither(done, ctx.Done()) }
	switch {
	case prim.IsClosed(done):
	case w != nil:
		w.Block(wait)
	default:
		wait()
	}
	if prim.IsClosed(done) {
		return nil
	}
	return ctx.Err()
}
