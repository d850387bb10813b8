package runtime

// The path of Go: a bare func() from the caller to a worker, with no allocation.

import (
	"context"
	"fmt"
	"runtime/trace"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/build"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/timeline"
)

// Go is [Runtime.Go] for q.
func (q *Queue) Go(ctx context.Context, fn func()) error { return q.goBare(ctx, fn, false) }

// TryGo is [Runtime.TryGo] for q.
func (q *Queue) TryGo(fn func()) error { return q.goBare(context.Background(), fn, true) }

func (q *Queue) goBare(ctx context.Context, fn func(), try bool) error {
	ring := q.express.Load()
	if ring == nil || ctx == nil || fn == nil || q.sampleDue(ring.Pushed()) || !ring.TryPush(entry{fn: fn}) {
		return q.goInFull(ctx, fn, try)
	}
	q.notify()
	return nil
}

// goInFull is goBare without the short cut.
func (q *Queue) goInFull(ctx context.Context, fn func(), try bool) error {
	switch {
	case ctx == nil:
		return errNilContext
	case fn == nil:
		return ErrNilFunc
	case q.rt.cfg.Observer != nil:
		return q.goObserved(ctx, fn, try)
	}
	lane := q.lanes.Lane(admit.Normal)
	if q == q.rt.main && q.express.Load() != lane.Ring() {
		q.express.Store(lane.Ring())
	}
	e := entry{fn: fn, cohort: q.joinCohort(1), sample: q.sampleAt(lane)}
	err := q.push(lane, e, q.request(ctx, try))
	if err != nil {
		q.books.rejected.Add(1)
		e.cohort.leave(1)
	}
	return err
}

// goObserved gives a bare function the identity that an observer needs.
func (q *Queue) goObserved(ctx context.Context, fn func(), try bool) error {
	j := newJob(func(context.Context) (struct{}, error) { fn(); return struct{}{}, nil }, nil)
	j.init(context.Background(), q, nil)
	return j.submit(q.request(ctx, try))
}

// batchSize is how many entries GoBatch claims at once. They lie on its stack,
// and the claim is already a small part of their cost.
const batchSize = 64

// GoBatch is [Runtime.GoBatch] for q.
func (q *Queue) GoBatch(ctx context.Context, fns []func()) (int, error) {
	if ctx == nil {
		return 0, errNilContext
	}
	for i, fn := range fns {
		if fn == nil {
			return 0, fmt.Errorf("%w at index %d", ErrNilFunc, i)
		}
	}
	for n := 0; n < len(fns); {
		pushed := q.pushBatch(fns[n:min(n+batchSize, len(fns))])
		if pushed == 0 {
			if err := q.goBare(ctx, fns[n], false); err != nil {
				return n, err
			}
			pushed = 1
		}
		n += pushed
	}
	return len(fns), nil
}

// pushBatch queues as many of fns as the lock-free path takes.
func (q *Queue) pushBatch(fns []func()) int {
	lane := q.lanes.Lane(admit.Normal)
	if q.rt.cfg.Observer != nil || lane.Ring() == nil {
		return 0
	}
	var batch [batchSize]entry
	cohort := q.joinCohort(len(fns))
	for i, fn := range fns {
		batch[i] = entry{fn: fn, cohort: cohort}
	}
	q.sampleBatch(lane, batch[:len(fns)])
	n := lane.Ring().TryPushBatch(batch[:len(fns)])
	cohort.leave(len(fns) - n)
	q.notify()
	return n
}

// stream runs fn, and then the tasks that follow for as long as they are as
// plain as it and nothing else needs w. It returns the task it stopped at, if any.
func (f *feed) stream(w *sched.Worker, fn func()) (next entry, ok bool) {
	q := f.main
	q.beginBare(w)
	place, completed, returned := w.Place(), q.books.completedBy(w), false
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
		if !w.Undisturbed(place) {
			break
		}
		if next, ok = f.picker.Pop(); !ok || !next.plain() {
			break
		}
		fn, next, ok = next.fn, entry{}, false
		w.BeginAnother()
	}
	returned = true
	return next, ok
}

// runBare runs a bare function that is sampled, recorded or from a named queue.
func (q *Queue) runBare(w *sched.Worker, e entry) {
	q.beginBare(w)
	returned := false
	defer func() {
		defer e.cohort.leave(1)
		if q.lanes.Limited() {
			defer q.lanes.Done()
		}
		if !returned {
			q.failBare(w.Capture(recover()))
		}
	}()
	if e.sample != 0 || q.rt.recording() {
		q.probe(w, &q.bare, e.sample, e.fn)
	} else {
		e.fn()
	}
	returned = true
	q.books.completedBy(w).Add(1)
}

func (q *Queue) beginBare(w *sched.Worker) {
	w.SetLabels(q.shared.Labels)
	w.Begin(&q.bare)
}

func (q *Queue) failBare(f *sched.Failure) {
	defer q.books.failed.Add(1)
	q.report(failureError(f))
}

// recording reports whether every task must go through probe.
func (rt *Runtime) recording() bool { return trace.IsEnabled() || rt.sched.Timeline().Load() != nil }

// bareTask stands for all of a queue's bare functions.
type bareTask struct{ q *Queue }

func (*bareTask) Context() context.Context  { return context.Background() }
func (t *bareTask) Labels() context.Context { return t.q.shared.Labels }
func (*bareTask) Rank() int                 { return admit.Normal }
func (t *bareTask) Suspended(delta int)     { t.q.hold(admit.Normal, delta) }
func (t *bareTask) Span() timeline.Span     { return timeline.Span{Queue: t.q.cfg.Name} }
