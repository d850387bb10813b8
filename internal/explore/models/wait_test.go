//go:build pilfer_explore

package models_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

var (
	low  = task.WithPriority(task.Low)
	high = task.WithPriority(task.High)
)

func TestExploreNesting(t *testing.T) {
	exploreEach(t, []model{
		{name: "a producer waits for room", play: func(r *rig) {
			r.mustGo(nil)
			r.mustGo(nil)
			r.mustGo(nil)
		}},
		{name: "a task waits for its child", play: func(r *rig) {
			await(r.submit(func(context.Context) { await(r.submit(nil)) }))
		}},
		{name: "the child is stolen", config: runtime.Config{Workers: 2}, long: true, play: func(r *rig) {
			r.submit(func(context.Context) { await(r.submit(nil)) })
		}},
		{name: "a task submits within Blocking", long: true, play: func(r *rig) {
			r.submit(func(context.Context) { runtime.Blocking(func() { await(r.submit(nil)) }) })
			r.submit(nil)
		}},
		{name: "Cancel against the start", play: func(r *rig) {
			prevented := r.submit(nil).Cancel()
			settle()
			explore.Assert(!prevented || r.ran == 0, "a canceled task ran")
		}},
		{name: "a task waits for the first of two", config: runtime.Config{Workers: 2}, long: true, play: func(r *rig) {
			r.submit(func(context.Context) {
				_, err := task.First(background, r.submit(nil), r.submit(nil))
				must(err)
			})
		}},
		{name: "fork and join", config: runtime.Config{Workers: 2}, long: true, play: func(r *rig) {
			r.count(r.rt.Run(background, func(w *runtime.Worker) error {
				r.ran++
				a, b := runtime.Join(w, func(*runtime.Worker) int { return 1 }, func(w *runtime.Worker) int {
					left, right := runtime.Split(w, func(_ *runtime.Worker, n int) int { return n }, 2, 4)
					return left + right
				})
				explore.Assert(a == 1 && b == 6, "the halves gave %d and %d", a, b)
				return nil
			}))
		}},
	})
}

func TestExploreCancellation(t *testing.T) {
	exploreEach(t, []model{
		{name: "ends the wait of a task", play: func(r *rig) {
			var begin, end explore.Event
			awaited := r.start(nil, func(context.Context) { runtime.Blocking(end.Wait) })
			waiter := r.start(&begin, func(ctx context.Context) {
				_, err := awaited.Wait(ctx)
				explore.Assert(errors.Is(err, context.Canceled), "Wait: %v", err)
				explore.Coast()
				end.Set()
			})
			begin.Set()
			waiter.Cancel()
		}},
		{name: "against the result", play: func(r *rig) {
			var end explore.Event
			awaited := r.start(nil, func(context.Context) { runtime.Blocking(end.Wait) })
			waiter := r.start(nil, func(ctx context.Context) {
				_, err := awaited.Wait(ctx)
				explore.Assert(err == nil || errors.Is(err, context.Canceled), "Wait: %v", err)
				await(r.submit(nil)) // which nothing left of that wait may end
			})
			end.Set()
			waiter.Cancel()
		}},
		{name: "of an outside wait against the result", play: func(r *rig) {
			var end explore.Event
			f := r.start(&end, nil)
			ctx, cancel := context.WithCancel(background)
			explore.Go(func() { end.Set(); explore.Step("cancel"); cancel() })
			_, err := f.Wait(ctx)
			explore.Assert(err == nil || errors.Is(err, context.Canceled), "Wait: %v", err)
			explore.Coast()
			await(r.submit(nil)) // on the recycled signal
		}},
		{name: "of a listening wait from outside against the result", play: func(r *rig) {
			var end explore.Event
			f := r.start(&end, nil)
			ctx := new(taskctx.Context) // a task's, on which every wait listens
			ctx.Init(taskctx.ParentOf(background), &taskctx.Labels{Context: background})
			explore.Go(func() { end.Set(); ctx.Cancel(context.Canceled, nil) })
			_, err := f.Wait(ctx)
			explore.Assert(err == nil || errors.Is(err, context.Canceled), "Wait: %v", err)
			explore.Coast()
			await(r.submit(nil)) // on the recycled signal
		}},
		{name: "frees the room of a queued child for a producer", long: true, play: func(r *rig) {
			var end explore.Event
			parent := r.start(nil, func(ctx context.Context) { r.submitTo(ctx, r.rt, nil); end.Wait() })
			explore.Parallel(func() { r.mustGo(nil) }, func() { parent.Cancel() })
			explore.Coast()
			end.Set()
		}},
		{name: "by a context from outside against a wait", play: func(r *rig) {
			r.rt.Pause()
			ctx, cancel := context.WithCancel(background)
			f := r.submitTo(ctx, r.rt, nil)
			explore.Go(func() { explore.Step("cancel"); cancel() })
			_, err := f.Wait(background)
			explore.Assert(errors.Is(err, context.Canceled), "Wait: %v", err)
		}},
		{name: "of a dependent against the end of its dependency", play: func(r *rig) {
			var end explore.Event
			dependent := r.submit(nil, task.After(r.start(&end, nil)))
			end.Set()
			dependent.Cancel()
		}},
	})
}

// lent returns a task that waits for *f, for which it lends its slot and its rank.
func lent(f *future) body { return func(context.Context) { await(*f) } }

func TestExplorePause(t *testing.T) {
	// awaitedIn has a running task wait for a job of a named queue while that is being paused.
	awaitedIn := func(cfg runtime.QueueConfig, opts ...task.Option) func(*rig) {
		return func(r *rig) {
			var gate explore.Event
			var f future
			q := r.queue(cfg)
			waiter := r.start(&gate, lent(&f), opts...)
			f = r.submitTo(background, q, nil)
			race(&gate, q.Pause)
			await(waiter)
		}
	}
	exploreEach(t, []model{
		{name: "nothing starts until Resume", long: true, play: func(r *rig) {
			var resumed prim.Bool
			explore.Go(func() { r.mustGo(nil) })
			r.rt.Pause()
			explore.Go(func() {
				r.mustGo(func(context.Context) { explore.Assert(resumed.Load(), "a task started during the pause") })
			})
			settle()
			resumed.Store(true)
			r.rt.Resume()
		}},
		{name: "against a wait for a child", play: func(r *rig) {
			var gate explore.Event
			waiter := r.start(&gate, func(context.Context) { await(r.submit(nil)) })
			gate.Set()
			r.rt.Pause()
			await(waiter)
		}},
		{name: "against a wait that raises", long: true, play: awaitedIn(runtime.QueueConfig{}, high)},
		{name: "against a wait in a serial queue", long: true, play: awaitedIn(runtime.QueueConfig{MaxConcurrent: 1})},
		{name: "against the queueing of an awaited dependent", play: func(r *rig) {
			var gate explore.Event
			first := r.start(nil, func(context.Context) { runtime.Blocking(gate.Wait) })
			dependent := r.submit(nil, task.After(first))
			waiter := r.start(nil, lent(&dependent))
			gate.Set()
			r.rt.Pause()
			await(waiter)
		}},
		{name: "against the raising of an awaited job", config: runtime.Config{Policy: runtime.Strict}, long: true, play: func(r *rig) {
			var gate explore.Event
			var middle future
			middle = r.start(nil, func(context.Context) {
				r.submit(func(context.Context) { gate.Wait(); await(middle) }, high)
				await(r.submit(nil))
			})
			race(&gate, r.rt.Pause)
			await(middle)
		}},
		{name: "against the Flush of a task", long: true, play: func(r *rig) {
			var gate explore.Event
			q := r.queue(runtime.QueueConfig{})
			waiter := r.start(&gate, func(context.Context) { must(q.Flush(background)) })
			r.goTo(q, nil)
			race(&gate, q.Pause)
			await(waiter)
		}},
	})
}

func TestExploreRank(t *testing.T) {
	exploreEach(t, []model{
		// Both workers are taken, by a Low task that is about to wait for a Low job and by
		// a High one that is about to wait for that task. A Normal task will take each
		// worker that has nothing better to do, and keep it until the Low job has run.
		{name: "passes along a chain as it forms", config: runtime.Config{Workers: 2, QueueSize: 2, Policy: runtime.Strict}, long: true, play: func(r *rig) {
			var gate, ran explore.Event
			var middle, last future
			middle = r.start(&gate, lent(&last), low)
			r.start(&gate, lent(&middle), high)
			last = r.submit(func(context.Context) { explore.Coast(); ran.Set() }, low)
			r.mustGo(func(context.Context) { ran.Wait() })
			r.mustGo(func(context.Context) { ran.Wait() })
			gate.Set()
		}},
		{name: "passes to a dependency", config: runtime.Config{Policy: runtime.Strict}, play: func(r *rig) {
			var gate explore.Event
			var dependent future
			r.start(&gate, lent(&dependent), high)
			dependent = r.submit(r.note("dependent"), low, task.After(r.submit(r.note("dependency"), low)))
			r.mustGo(r.note("normal"))
			gate.Set()
			r.checkOrder("dependency", "dependent", "normal")
		}},
		{name: "is raised against Cancel", play: func(r *rig) {
			var gate explore.Event
			var f future
			r.start(&gate, func(context.Context) { _, _ = f.Wait(background) }, high)
			f = r.submit(nil)
			gate.Set()
			f.Cancel()
		}},
	})
}

// checkOrder checks that those of the named tasks that ran did so in the given order.
func (r *rig) checkOrder(names ...string) {
	settle()
	names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(r.order, name) })
	explore.Assert(slices.Equal(r.order, names), "the tasks ran in the order %v", r.order)
}
