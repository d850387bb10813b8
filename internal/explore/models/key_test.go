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

var (
	key    = task.WithKey("k")
	tenant = task.WithTenant("t", 1)
	noWait = task.WithMaxWait(0)
)

func TestExploreKeys(t *testing.T) {
	roomy := runtime.Config{QueueSize: 2, MaxDeferred: 2}
	// behindEntering has a task wait for a job whose key's turn is with one that is still being submitted.
	behindEntering := func(opts ...task.Option) func(*rig) {
		return func(r *rig) {
			var gate explore.Event
			q := r.queue(runtime.QueueConfig{})
			r.start(&gate, func(context.Context) { await(r.submitTo(background, q, nil, key)) }, high)
			race(&gate, func() { r.submitTo(background, q, nil, append(opts, key, noWait)...) })
			must(q.Flush(background))
		}
	}
	exploreEach(t, []model{
		{name: "the turn passes as the next joins", config: roomy, play: func(r *rig) {
			var gate explore.Event
			r.start(&gate, r.note("a"), key)
			gate.Set()
			r.submit(r.note("b"), key)
			r.checkOrder("a", "b")
		}},
		{name: "two join at once", config: runtime.Config{Workers: 2, QueueSize: 2}, long: true, play: func(r *rig) {
			b := alone()
			r.start(nil, nil)
			explore.Parallel(func() { r.submit(b, key) }, func() { r.submit(b, key) })
		}},
		{name: "the turn passes against Cancel", config: roomy, play: func(r *rig) {
			var gate explore.Event
			r.start(&gate, r.note("a"), key)
			b := r.submit(r.note("b"), key)
			r.submit(r.note("c"), key)
			gate.Set()
			b.Cancel()
			r.checkOrder("a", "b", "c")
		}},
		{name: "a refused job passes its turn on", long: true, play: func(r *rig) {
			r.rt.Pause()
			r.mustGo(nil)
			explore.Parallel(func() { r.submit(nil, key, noWait) }, func() { r.submit(nil, key, noWait) })
			r.resume()
		}},
		{name: "a drop ends the line against the next to join", config: runtime.Config{MaxDeferred: 2, Overflow: runtime.DropOldest}, long: true, play: func(r *rig) {
			r.rt.Pause()
			r.submit(nil, key)
			r.submit(func(context.Context) { explore.Failf("it has overtaken a dropped task") }, key)
			explore.Parallel(func() { r.mustGo(nil) }, func() { r.submit(nil, key) })
			r.resume()
		}},
		{name: "two waits close a cycle at once", config: two, long: true, play: func(r *rig) {
			var gate explore.Event
			var behind, other future
			var failed prim.Bool
			waitFor := func(f *future) body {
				return func(context.Context) {
					if _, err := (*f).Wait(background); errors.Is(err, runtime.ErrDeadlock) {
						failed.Store(true)
					}
				}
			}
			r.start(&gate, waitFor(&other), key)
			other = r.start(&gate, waitFor(&behind))
			behind = r.submit(nil, key)
			gate.Set()
			settle()
			explore.Assert(failed.Load(), "neither wait has failed")
		}},
		{name: "a wait passes along the line in a pause", config: roomy, long: true, play: func(r *rig) {
			var gate explore.Event
			var second future
			waiter := r.start(&gate, lent(&second))
			r.submit(nil, key)
			second = r.submit(nil, key)
			race(&gate, r.rt.Pause)
			await(waiter)
		}},
		{name: "a wait against the submission of the job ahead", long: true, play: behindEntering()},
		{name: "a wait against the submission of a retried job ahead", config: runtime.Config{MaxDeferred: 2, Observer: func(task.Event) {}}, long: true,
			play: behindEntering(task.WithRetry(task.Retry{Attempts: 2}))},
	})
}

func TestExploreTenants(t *testing.T) {
	// Each of these queues has room for more than one tenant's one task.
	cfg := runtime.QueueConfig{Size: 2, TenantSize: 1}
	exploreEach(t, []model{
		{name: "a start makes room at the bound", play: func(r *rig) {
			var gate explore.Event
			q := r.queue(cfg)
			r.start(&gate, nil)
			r.submitTo(background, q, r.note("a"), tenant)
			gate.Set()
			r.submitTo(background, q, r.note("b"), tenant)
			r.checkOrder("a", "b")
		}},
		{name: "two producers at the bound", play: func(r *rig) {
			q := r.queue(cfg)
			q.Pause()
			submit := func() { r.submitTo(background, q, nil, tenant, noWait) }
			explore.Parallel(submit, submit)
			settle()
			explore.Assert(r.accepted == 1, "%d tasks were accepted", r.accepted)
			q.Resume()
		}},
		{name: "Cancel against the start gives back one place", play: func(r *rig) {
			var gate explore.Event
			q := r.queue(cfg)
			r.start(&gate, nil)
			f := r.submitTo(background, q, nil, tenant)
			gate.Set()
			f.Cancel()
			settle()
			q.Pause()
			first, second := r.submitTo(background, q, nil, tenant, noWait), r.submitTo(background, q, nil, tenant, noWait)
			explore.Assert(first != nil && second == nil, "the tenant's bound has drifted")
			q.Resume()
		}},
		{name: "a raise against Cancel leaves no tenant behind", long: true, play: func(r *rig) {
			var gate explore.Event
			var f future
			r.start(&gate, func(context.Context) { _, _ = f.Wait(background) }, high)
			f = r.submit(nil, tenant)
			race(&gate, func() { f.Cancel() })
		}},
		{name: "two of them and a child without one under Fair", config: runtime.Config{Workers: 2, QueueSize: 2, Policy: runtime.Fair}, long: true, play: func(r *rig) {
			var gate explore.Event
			r.start(&gate, func(context.Context) { r.mustGo(nil) })
			race(&gate, func() { r.submit(nil, tenant); r.submit(nil, task.WithTenant("u", 1)) })
		}},
		{name: "a drain against a producer at the bound", long: true, play: func(r *rig) {
			var gate explore.Event
			q := r.queue(cfg)
			r.start(&gate, nil)
			r.submitTo(background, q, nil, tenant)
			explore.Go(r.close)
			explore.Parallel(func() { r.submitTo(background, q, nil, tenant) })
			explore.Coast()
			gate.Set()
		}},
		{name: "Close against a producer at the bound", play: func(r *rig) {
			var gate explore.Event
			q := r.queue(cfg)
			r.start(&gate, nil)
			r.submitTo(background, q, nil, tenant)
			explore.Parallel(func() { r.submitTo(background, q, nil, tenant) }, func() { must(q.Close()) })
			explore.Coast()
			gate.Set()
		}},
	})
}
