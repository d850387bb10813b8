package job

// Tasks without a job.
//
// A function given to Go is all that there is of its task, so its Entry holds it.
//
// So it is with most members of a group, which have no options and are simply run. Such
// an Entry has the function and its group's Members. Whatever else may befall a member (to
// be skipped, dropped or moved) is rare, and begins with a sweep that gives every bare member
// of the lane a job. A group adds bare members only while that sweep would cost little, or no
// more than its members have cost so far.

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

// An origin is what some tasks without a job have in common, and their [sched.Traits]: the
// bare functions of the main queue or of an epoch, the bare members of a group, or Turns.
// It is read-only.
type origin struct {
	task    sched.Task
	queue   *Queue
	epoch   *epoch   // nil but for the functions of a named queue
	members *Members // nil but for members
	turns   bool
}

func (o *origin) init(q *Queue) { o.task.Traits, o.queue = o, q }

// Node is nil for turns and the main queue's functions, since nobody can wait for those. That spares
// their own waits a lock that all workers would share.
func (o *origin) Node() *wait.Node {
	switch {
	case o.members != nil:
		return &o.members.node
	case o.turns || o.queue.IsMain():
		return nil
	default:
		return o.queue.bareWaits.Node()
	}
}

func (o *origin) Context() context.Context {
	if o.members != nil {
		return o.members.ctx.Load()
	}
	return context.Background()
}

func (*origin) Level() int                  { return admit.Normal }
func (*origin) Caller() *sched.Task         { return nil }
func (o *origin) Inside() bool              { return !o.turns }
func (o *origin) Account() *share.Account   { return o.queue.Lanes.Lane(admit.Normal).Account() }
func (o *origin) Suspended(slot, delta int) { o.queue.Lanes.Lane(admit.Normal).Suspend(slot, delta) }
func (o *origin) Span() timeline.Span       { return timeline.Span{Queue: o.queue.Name} }

// streamable reports whether e is nothing but a function from the main queue.
func (e Entry) streamable() bool { return e.job == nil && e.origin == nil && e.Stamp == 0 }

// runFunc is [Runtime.Run] for a bare function. In an execution trace, a stream is one region.
func (o *origin) runFunc(w *sched.Worker, e Entry, more *admit.Picker[Entry]) (next Entry, ok bool) {
	q := o.queue
	w.SetLabels(q.Labels.Context)
	w.Begin(&o.task)
	if q.Lanes.Limited() {
		defer q.takeLimit(w, &q.bareWaits, o.Account())()
	}
	call := e.fn
	if e.streamable() && w.Scheduler().Timeline().Load() == nil {
		call = func() { next, ok = q.stream(w, e.fn, more) }
	}
	end := func(_ error, crashed bool) {
		switch {
		case crashed:
			q.Stats.Count(nil, task.Failed)
		case !prim.KeepsStats:
		case o.epoch == nil:
			w.Count(q.Stats.CompletedBy(w))
		default: // at once, for Flush
			q.Stats.Count(w, task.Completed)
		}
		o.epoch.leave(w, 1)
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
func (q *Queue) stream(w *sched.Worker, fn func(), more *admit.Picker[Entry]) (Entry, bool) {
	stream, completed, labels := w.Stream(), q.Stats.CompletedBy(w), goroutine.CurrentLabels()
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
