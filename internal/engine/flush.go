package engine

import (
	"context"
	"errors"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// ErrInsideTask is returned to a task that would have to wait for its own end.
var ErrInsideTask = errors.New("pilfer: a task cannot wait for its own end")

// Flush waits until every task that q accepted before the call has ended,
// periodic ones aside, or returns ctx's error.
func (q *Queue) Flush(ctx context.Context) error {
	w := sched.Current()
	if w.Inside() {
		for t := w.Task(); t != nil; t = t.Caller() {
			if job.QueueOf(t) == &q.Queue {
				return ErrInsideTask
			}
		}
	}
	done, end := q.BeginFlush()
	defer end()
	if prim.IsClosed(done) {
		return nil
	}
	for lane := range q.Lanes.Used {
		defer lane.StopWatch()
		q.reclaim(lane, false)
	}
	if w.Inside() {
		edge := &wait.Edge{Kind: wait.Lends}
		from := future.Link(w, edge, q.Flushed())
		defer func() { from.Unlink(edge).Apply() }()
		from.Deadlocks(edge, q.Flushed()) // for the waits that must give way
	}
	return waitFor(ctx, w, done)
}

// waitFor returns nil once done is closed, or ctx's error before. w, unless it is
// nil, lends its slot meanwhile.
func waitFor(ctx context.Context, w *sched.Worker, done <-chan struct{}) error {
	sleep := func() { prim.WaitEither(done, ctx.Done()) }
	switch {
	case prim.IsClosed(done):
	case w != nil:
		w.Block(sleep)
	default:
		sleep()
	}
	if prim.IsClosed(done) {
		return nil
	}
	return taskctx.ErrOf(ctx)
}
