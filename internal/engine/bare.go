package engine

// The path of Go: a bare func() from the caller to a worker, with no allocation.

import (
	"context"
	"runtime/pprof"
	"runtime/trace"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/build"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/timeline"
	"github.com/pilfer/pilfer/task"
)

// Go queues fn at Normal priority. ctx bounds the wait for room.
func (q *Queue) Go(ctx context.Context, fn func(), try bool) error {
	w := sched.Current()
	if w == nil && q.plainRing && !trace.IsEnabled() {
		// The commonest case, with one call in place of five.
		if ring := q.normal.FreeRing(); ring != nil {
			e := entry{fn: fn}
			if position, open := ring.Tail(); open && q.stats.IsSample(position) {
				e.stamp = q.stats.Sample(q.engine.clock.Now())
			}
			if ring.TryPush(e) {
				q.notify()
				return nil
			}
		}
	}
	if q.needsJob(w) {
		return q.goAsJob(&Producer{Worker: w, Ctx: ctx, Try: try}, fn)
	}
	e, lane := entry{fn: fn}, q.normal
	switch {
	case !q.directPush:
	case w == nil:
		if e.stamp = q.stamp(lane.Position()); lane.TryPush(e) {
			q.notify()
			return nil
		}
	case !try && w.RootIn(q.engine.sched) == w:
		if e.stamp = q.stamp(job.NextID(w)); lane.PushLocal(w.Home(), &w.Children, e, admit.NewChild) {
			q.notify()
			return nil
		}
	}
	return q.goSlow(&Producer{Worker: w, Ctx: ctx, Try: try}, e)
}

// goSlow is Go without the short cuts.
func (q *Queue) goSlow(p *Producer, e entry) (err error) {
	if !q.isMain {
		var ep *epoch
		if ep, err = q.epochs.join(p, 1); err == nil {
			e.origin = &ep.origin
		}
	}
	if err == nil {
		if err = q.push(p, q.lanes.Lane(admit.Normal), e); err == nil {
			return nil
		}
		e.epoch().leave(1)
	}
	return q.Refuse(err)
}

// needsJob reports whether a bare function of w's needs an identity, a tenant, a
// time limit or its submitter's trace task.
func (q *Queue) needsJob(w *sched.Worker) bool {
	return q.asJobs || trace.IsEnabled() || w != nil && q.engine.inheritedTenant(w) != nil
}

type bareJob struct {
	job.Job
	ctx taskctx.Context
	fn  func()
}

func (b *bareJob) Call(*sched.Worker) error { b.fn(); return nil }

func (b *bareJob) Ended(*sched.Worker, task.Outcome, error) future.Listeners {
	b.fn = nil
	return future.Listeners{}
}

// goAsJob gives the job the values of p's context, which a hook may want, but not its end.
func (q *Queue) goAsJob(p *Producer, fn func()) error {
	b, parent := &bareJob{fn: fn}, context.Background()
	if q.engine.shared.Around != nil || trace.IsEnabled() {
		parent = context.WithoutCancel(p.Ctx)
	}
	if err := q.Prepare(parent, p, &b.Job, b, nil, &b.ctx); err != nil {
		return err
	}
	return q.Submit(p, &b.Job)
}

// batchSize is how many entries GoBatch claims at once. They lie on its stack,
// and the claim is already a small part of their cost.
const batchSize = 64

// GoBatch is Go for each of fns. It returns how many were accepted, and why the next was not.
func (q *Queue) GoBatch(ctx context.Context, fns []func()) (int, error) {
	p := Producer{Worker: sched.Current(), Ctx: ctx}
	for n := 0; n < len(fns); {
		pushed := q.pushBatch(&p, fns[n:min(n+batchSize, len(fns))])
		if pushed == 0 {
			if err := q.Go(ctx, fns[n], false); err != nil {
				return n, err
			}
			pushed = 1
		}
		n += pushed
	}
	return len(fns), nil
}

// pushBatch queues as many of fns as the lock-free path takes.
func (q *Queue) pushBatch(p *Producer, fns []func()) int {
	lane := q.lanes.Lane(admit.Normal)
	ring := lane.FreeRing()
	if ring == nil || q.needsJob(p.Worker) || p.Worker.RootIn(q.engine.sched) != nil {
		return 0
	}
	var from entry
	if !q.isMain {
		ep, err := q.epochs.join(p, len(fns))
		if err != nil {
			return 0
		}
		from.origin = &ep.origin
	}
	var batch [batchSize]entry
	first := lane.Position()
	for i, fn := range fns {
		batch[i] = entry{fn: fn, origin: from.origin, stamp: q.stamp(first + uint64(i))}
	}
	n := ring.TryPushBatch(batch[:len(fns)])
	from.epoch().leave(len(fns) - n)
	q.notify()
	return n
}

// stream runs fn, and then the tasks that follow for as long as they are as
// plain as it and nothing else needs w. It returns the task it stopped at, if any.
func (f *feed) stream(w *sched.Worker, fn func()) (next entry, ok bool) {
	q := f.engine.main
	q.beginBare(w)
	stream, completed, returned := w.Stream(), q.stats.CompletedBy(w), false
	defer func() {
		if !returned {
			q.failBare(w.Capture(recover()))
		}
	}()
	for {
		fn()
		if build.Stats {
			w.Count(completed)
		}
		if !stream.GoesOn(w) {
			break
		}
		f.picker.Only = admit.Any
		if next, ok = f.picker.Pop(); !ok || !next.streamable() {
			break
		}
		fn, next, ok = next.fn, entry{}, false
		pprof.SetGoroutineLabels(q.bareLabels) // in case the last task changed them
		w.BeginAnother()
	}
	returned = true
	return next, ok
}

// runBare runs a bare function that is sampled, recorded or from a named queue.
func (q *Queue) runBare(w *sched.Worker, e entry) {
	q.beginBare(w)
	defer e.epoch().leave(1)
	if q.lanes.Limited() {
		defer q.lanes.Done()
		defer chargeSuspensions(w, q.bare.Account(), w.TimeSuspensions(+1))
	}
	returned := false
	defer func() {
		if !returned {
			q.failBare(w.Capture(recover()))
		}
	}()
	if e.stamp.Sampled() || metrics.Recording(q.engine.sched) {
		q.stats.Probe(q.labels.Context, w, e.stamp, e.fn)
	} else {
		e.fn()
	}
	returned = true
	q.stats.Count(w, task.Completed)
}

func (q *Queue) beginBare(w *sched.Worker) {
	w.SetLabels(q.labels.Context)
	w.Begin(&q.bare.task)
}

func (q *Queue) failBare(f *sched.Failure) {
	defer q.stats.Count(nil, task.Failed)
	q.env.Report(job.FailureError(f))
}

// bareTask is the [sched.Traits] of all of a queue's bare functions.
type bareTask struct {
	task  sched.Task
	queue *Queue
}

func (*bareTask) Context() context.Context    { return context.Background() }
func (t *bareTask) Labels() context.Context   { return t.queue.labels.Context }
func (*bareTask) Rank() int                   { return admit.Normal }
func (*bareTask) Inside() bool                { return true }
func (t *bareTask) Account() *share.Account   { return t.queue.Account(admit.Normal) }
func (t *bareTask) Suspended(slot, delta int) { t.queue.Suspended(admit.Normal, slot, delta) }
func (t *bareTask) Span() timeline.Span       { return timeline.Span{Queue: t.queue.cfg.Name} }
