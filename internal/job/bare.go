package job

// Tasks without a job.
//
// A function given to Go is all that there is of its task, so its Entry holds it.
//
// So it is with most members of a group, which have no options and are simply run. Such
// an Entry has the function and its group's Members. Whatever else may befall a member (to
// be skipped, dropped, moved or watched) is rare, and begins with a sweep that gives every
// bare member of the lane a job. Bare members enter only a short lane, so that sweep is
// cheap, or else is not needed again until the lane has become short.

import (
	"context"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/timeline"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
)

// bareFuncs is the [sched.Traits] of all of a queue's bare functions.
type bareFuncs struct {
	// Read-only.
	task  sched.Task
	queue *Queue
	lane  *admit.Lane[Entry] // where bare members go; nil but in the main queue
}

func (b *bareFuncs) init(q *Queue) {
	b.task.Traits, b.queue = b, q
	if q.IsMain() {
		b.lane = q.Lanes.Lane(admit.Normal)
	}
}

// streamable reports whether e is nothing but a function from the main queue.
func (e Entry) streamable() bool { return e.job == nil && e.origin == nil && e.Stamp == 0 }

// run is [Runtime.Run] for a bare function. In an execution trace, a stream is one region.
func (b *bareFuncs) run(w *sched.Worker, e Entry, more *admit.Picker[Entry]) (next Entry, ok bool) {
	q := b.queue
	w.SetLabels(q.Labels.Context)
	w.Begin(&b.task)
	if q.Lanes.Limited() {
		defer q.takeLimit(w, &q.bareWaits, b.Account())()
	}
	call := e.fn
	if e.streamable() && w.Scheduler().Timeline().Load() == nil {
		call = func() { next, ok = b.stream(w, e.fn, more) }
	}
	end := func(_ error, crashed bool) {
		switch {
		case crashed:
			q.Stats.Count(nil, task.Failed)
		case !prim.KeepsStats:
		case e.origin == nil:
			w.Count(q.Stats.CompletedBy(w))
		default: // at once, for Flush
			q.Stats.Count(w, task.Completed)
		}
		e.epoch().leave(w, 1)
	}
	r := runner{queue: q, worker: w}
	defer r.catch(end)
	if measured(w, e.Stamp) {
		q.Stats.Probe(q.Labels.Context, w, e.Stamp, call)
	} else {
		call()
	}
	r.finish(end, nil)
	return next, ok
}

// stream calls fn, and then the tasks that follow for as long as they are as plain as it
// and nothing else needs w. It counts all but the last, and returns the Entry that it
// stopped at, if any.
func (b *bareFuncs) stream(w *sched.Worker, fn func(), more *admit.Picker[Entry]) (Entry, bool) {
	stream, completed, labels := w.Stream(), b.queue.Stats.CompletedBy(w), goroutine.CurrentLabels()
	for fn(); stream.GoesOn(w); fn() {
		more.Only = admit.Any
		next, ok := more.Pop()
		if !ok || !next.streamable() {
			return next, ok
		}
		if fn = next.fn; prim.KeepsStats {
			w.Count(completed)
		}
		goroutine.SetLabels(labels) // in case the last task changed them
		w.BeginAnother()
	}
	return Entry{}, false
}

// Node implements [future.Waiter]. Nobody can wait for the main queue's bare functions,
// which spares their own waits a lock that all workers would share.
func (b *bareFuncs) Node() *wait.Node {
	if b.queue.IsMain() {
		return nil
	}
	return b.queue.bareWaits.Node()
}

func (b *bareFuncs) Queue() *Queue             { return b.queue }
func (*bareFuncs) Context() context.Context    { return context.Background() }
func (b *bareFuncs) Labels() context.Context   { return b.queue.Labels.Context }
func (*bareFuncs) Level() int                  { return admit.Normal }
func (b *bareFuncs) Rank() int                 { return max(admit.Normal, b.Node().Claim().Level()) }
func (*bareFuncs) Inside() bool                { return true }
func (b *bareFuncs) Account() *share.Account   { return b.queue.Lanes.Lane(admit.Normal).Account() }
func (b *bareFuncs) Suspended(slot, delta int) { b.queue.Lanes.Lane(admit.Normal).Suspend(slot, delta) }
func (b *bareFuncs) Span() timeline.Span       { return timeline.Span{Queue: b.queue.Name} }
