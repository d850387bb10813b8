package engine

// The path of Go: a bare func() from the caller to a worker, with no allocation.

import (
	"context"
	"runtime/trace"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
)

// Go queues fn at Normal priority. ctx bounds the wait for room.
func (q *Queue) Go(ctx context.Context, fn func(), try bool) error {
	w, e := sched.Current(), job.Func(fn)
	traced := trace.IsEnabled() && taskctx.HasTraceTask(ctx) // only a job can carry that to a worker
	if w == nil && q.plainRing && !traced {
		// The commonest case, with one call in place of five.
		if ring := q.direct.FreeRing(); ring != nil {
			if position, open := ring.Tail(); open && q.Stats.IsSample(position) {
				e.Stamp = q.Stats.Sample(position, q.engine.Clock.Now())
			}
			if ring.TryPush(e) {
				q.Notify()
				return nil
			}
		}
	}
	if traced || q.needsJob(w) {
		return q.goAsJob(&Producer{Worker: w, Ctx: ctx, Try: try}, fn)
	}
	if q.direct != nil && (w == nil || !try) {
		var ok bool
		if e, ok = q.TryPush(q.direct, w, e); ok {
			q.Notify()
			return nil
		}
	}
	return q.goSlow(&Producer{Worker: w, Ctx: ctx, Try: try}, e)
}

// goSlow is Go without the short cuts.
func (q *Queue) goSlow(p *Producer, e entry) error {
	one := [...]entry{e}
	err := q.Join(p.Worker, one[:])
	if err == nil {
		if err = q.push(p, q.Lanes.Lane(admit.Normal), one[0]); err == nil {
			return nil
		}
		one[0].Refused()
	}
	return q.Refuse(err)
}

// needsJob reports whether a task of w's needs an identity, a tenant or a time limit.
func (q *Queue) needsJob(w *sched.Worker) bool {
	return q.asJobs || w != nil && q.engine.inheritedTenant(w) != nil
}

// TakesBareMembers reports whether a group's member that w adds may do without a job.
func (q *Queue) TakesBareMembers(w *sched.Worker) bool { return q.direct != nil && !q.needsJob(w) }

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
	if q.engine.Around != nil || trace.IsEnabled() {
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
	lane := q.Lanes.Lane(admit.Normal)
	ring := lane.FreeRing()
	if ring == nil || q.needsJob(p.Worker) || trace.IsEnabled() && taskctx.HasTraceTask(p.Ctx) || p.Worker.RootIn(q.engine.Sched) != nil {
		return 0
	}
	var space [batchSize]entry
	batch, first := space[:len(fns)], lane.Position()
	for i, fn := range fns {
		batch[i] = q.Stamp(job.Func(fn), first+uint64(i))
	}
	if q.Join(p.Worker, batch) != nil {
		return 0
	}
	n := ring.TryPushBatch(batch)
	for _, e := range batch[n:] {
		e.Refused()
	}
	q.Notify()
	return n
}
