//go:build pilfer_explore

package models_test

import (
	"context"
	"errors"
	"testing"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func TestExploreShutdown(t *testing.T) {
	exploreEach(t, []model{
		{name: "against Go", play: func(r *rig) {
			r.start(nil, nil)
			explore.Parallel(func() { r.goTo(r.rt, nil) }, r.close)
		}},
		{name: "against a task that submits", play: func(r *rig) {
			var gate explore.Event
			r.start(&gate, func(context.Context) { r.mustGo(nil) })
			gate.Set()
			r.close()
		}},
		{name: "against a tree on two workers", config: runtime.Config{Workers: 2}, long: true, play: func(r *rig) {
			var gate explore.Event
			r.start(&gate, func(context.Context) { r.mustGo(nil); await(r.submit(nil)) })
			race(&gate, r.close)
		}},
		{name: "against a waiting producer", long: true, play: func(r *rig) {
			r.rt.Pause()
			r.mustGo(nil)
			explore.Parallel(func() { r.goTo(r.rt, nil) }, r.close)
		}},
		{name: "against a dependent task", long: true, play: func(r *rig) {
			first := r.submit(nil)
			explore.Parallel(func() { r.submit(nil, task.After(first)) }, r.close)
		}},
		{name: "against a retried task that waits for room", play: func(r *rig) {
			r.rt.Pause()
			dependent := r.submit(nil, task.After(r.submit(nil)))
			explore.SetUp(func() { explore.Go(func() { r.submit(nil, task.WithRetry(task.Retry{Attempts: 2})) }) })
			dependent.Cancel() // which hands its place to the one that waits
			r.close()
			explore.Coast()
			explore.Assert(r.rt.Stats().Deferred == 0, "Close left a task deferred")
		}},
		{name: "against Cancel", long: true, play: func(r *rig) {
			r.rt.Pause()
			f := r.submit(nil)
			explore.Parallel(func() { f.Cancel() }, r.close)
		}},
		{name: "against an observed submission", config: runtime.Config{Observer: func(task.Event) {}}, long: true, play: func(r *rig) {
			r.start(nil, nil)
			explore.Parallel(func() { r.submit(nil) }, r.close)
		}},
	})
}

func untilEnded(ctx context.Context) { prim.WaitEither(ctx.Done(), nil) }

func TestExploreAbort(t *testing.T) {
	exploreEach(t, []model{
		{name: "against the start of a task", play: func(r *rig) {
			r.start(nil, nil)
			r.submit(untilEnded)
			r.abort()
		}},
		{name: "against a task that submits", play: func(r *rig) {
			var gate explore.Event
			r.start(&gate, func(context.Context) { r.submit(untilEnded) })
			gate.Set()
			r.abort()
		}},
		{name: "against a dependent that becomes ready", play: func(r *rig) {
			var gate explore.Event
			r.submit(untilEnded, task.After(r.start(&gate, nil)))
			gate.Set()
			r.abort()
		}},
	})
}

func (r *rig) abort() {
	ctx, cancel := context.WithCancel(background)
	cancel()
	err := r.rt.Shutdown(ctx)
	explore.Assert(err == nil || errors.Is(err, context.Canceled), "Shutdown: %v", err)
}

func TestExploreRetry(t *testing.T) {
	// failOnce starts a task whose first attempt fails at the gate. Its second follows at once, and does as b does.
	failOnce := func(r *rig, gate *explore.Event, b body) (f future) {
		explore.SetUp(func() {
			var err error
			failed := false
			f, err = runtime.Submit(background, r.rt, func(ctx context.Context) (int, error) {
				if gate.Wait(); !failed {
					failed = true
					return 0, errFirst
				}
				r.call(ctx, b)
				return 1, nil
			}, task.WithRetry(task.Retry{Attempts: 2}), tenant)
			r.count(err)
			r.futures = append(r.futures, f)
		})
		return f
	}
	// A task that fails for good has run, which its body does not count.
	countFailure := func(r *rig, f future) {
		if settle(); f.Outcome() == task.Failed {
			r.ran++
		}
	}
	exploreEach(t, []model{
		{name: "against Cancel", long: true, play: func(r *rig) {
			var gate explore.Event
			f := failOnce(r, &gate, untilEnded)
			race(&gate, func() { f.Cancel() })
			countFailure(r, f)
		}},
		{name: "against the drain", long: true, play: func(r *rig) {
			var gate explore.Event
			f := failOnce(r, &gate, nil)
			race(&gate, r.close)
			await(f)
		}},
		{name: "against an abort", long: true, play: func(r *rig) {
			var gate explore.Event
			f := failOnce(r, &gate, untilEnded)
			race(&gate, r.abort)
			countFailure(r, f)
		}},
	})
}

func TestExploreQueue(t *testing.T) {
	// flush checks that the tasks accepted so far have ended when Flush returns.
	flush := func(r *rig, q *runtime.Queue) {
		accepted := r.accepted
		must(q.Flush(background))
		explore.Assert(r.ran >= accepted, "Flush returned before a task had ended")
	}
	closeQueue := func(r *rig, q *runtime.Queue) { must(q.Close()); flush(r, q) }
	removed := func(r *rig) {
		settle()
		explore.Assert(len(r.rt.Stats().Queues) == 1, "the closed queue is still there")
	}
	exploreEach(t, []model{
		{name: "Flush against a submission", long: true, play: func(r *rig) {
			q := r.queue(runtime.QueueConfig{Size: 2})
			r.goTo(q, nil)
			explore.Parallel(func() { r.goTo(q, nil) }, func() { flush(r, q); flush(r, q) })
		}},
		{name: "a Flush follows one that gave up", long: true, play: func(r *rig) {
			q := r.queue(runtime.QueueConfig{})
			ended, cancel := context.WithCancel(background)
			cancel()
			r.goTo(q, nil)
			_ = q.Flush(ended) // the task may have ended by now
			flush(r, q)
		}},
		{name: "Close against a submission", long: true, play: func(r *rig) {
			q := r.queue(runtime.QueueConfig{})
			explore.Parallel(func() { r.submitTo(background, q, nil) }, func() { closeQueue(r, q) })
			removed(r)
		}},
		{name: "Close against Flush", long: true, play: func(r *rig) {
			q := r.queue(runtime.QueueConfig{})
			r.goTo(q, nil)
			explore.Parallel(func() { flush(r, q) }, func() { closeQueue(r, q) })
			removed(r)
		}},
		{name: "Close against a task that submits", play: func(r *rig) {
			var gate explore.Event
			q := r.queue(runtime.QueueConfig{})
			explore.SetUp(func() {
				r.goTo(q, func(context.Context) { gate.Wait(); explore.Assert(r.goTo(q, nil), "its child was refused") })
			})
			gate.Set()
			closeQueue(r, q)
			removed(r)
		}},
		{name: "Close against a producer at the bound on deferred tasks", play: func(r *rig) {
			var gate explore.Event
			q, after := r.queue(runtime.QueueConfig{}), task.After(r.start(&gate, nil))
			r.submit(nil, after)
			explore.Parallel(func() { r.submitTo(background, q, nil, after) }, func() { must(q.Close()) })
			explore.Coast()
			gate.Set()
		}},
		{name: "a drop against a worker and Cancel", long: true, play: func(r *rig) {
			q := r.queue(runtime.QueueConfig{Overflow: runtime.DropOldest})
			f := r.submitTo(background, q, nil)
			explore.Parallel(func() { r.submitTo(background, q, nil) }, func() { f.Cancel() })
			must(q.Flush(background))
		}},
		{name: "Clear against a worker and Cancel", long: true, play: func(r *rig) {
			q := r.queue(runtime.QueueConfig{})
			f := r.submitTo(background, q, nil)
			explore.Parallel(func() { q.Clear() }, func() { f.Cancel() })
			must(q.Flush(background))
		}},
	})
}
