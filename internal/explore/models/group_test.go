//go:build pilfer_explore

package models_test

import (
	"context"
	"errors"
	"testing"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A group is a Group whose members the rig counts.
type group struct {
	*runtime.Group
	r *rig
}

func (r *rig) group(opts ...task.Option) group { return group{r.rt.NewGroup(background, opts...), r} }

// add submits a member that returns err. Go does not say whether it was accepted:
// see uncounted.
func (g group) add(b body, err error) {
	g.r.accepted++
	g.Go(func(ctx context.Context) error { g.r.call(ctx, b); return err })
}

// wait checks that all of n members have run once Wait returns.
func (g group) wait(n int) {
	must(g.Wait())
	explore.Assert(g.r.ran >= n, "Wait returned before a member had ended")
}

// uncounted is for a model in which a group may refuse members.
func (r *rig) uncounted() {
	settle()
	r.accepted = int(r.rt.Stats().Submitted)
}

// alone returns a task that checks that no other from this call runs beside it.
func alone() body {
	var running prim.Int32
	return func(context.Context) {
		explore.Assert(running.Add(1) == 1, "two tasks run at once")
		running.Add(-1)
	}
}

var errFirst, errSecond = errors.New("first"), errors.New("second")

var two = runtime.Config{Workers: 2, QueueSize: 2, MaxDeferred: 2}

func TestExploreGroup(t *testing.T) {
	exploreEach(t, []model{
		{name: "Wait against the last member", config: runtime.Config{QueueSize: 2}, play: func(r *rig) {
			g := r.group()
			g.add(nil, nil)
			g.add(nil, nil)
			g.wait(2)
		}},
		{name: "the Wait of a task against a thief", config: two, long: true, play: func(r *rig) {
			r.submit(func(context.Context) {
				g := r.group()
				g.add(nil, nil)
				g.add(nil, nil)
				g.wait(2)
			})
		}},
		{name: "Wait against a member that adds one", play: func(r *rig) {
			g := r.group()
			g.add(func(context.Context) { g.add(nil, nil) }, nil)
			g.wait(2)
		}},
		{name: "Context against the last member", play: func(r *rig) {
			g := r.group()
			g.add(nil, nil)
			ctx := g.Context()
			explore.Quiesce()
			explore.Assert(taskctx.OriginOf(ctx) == taskctx.Origin{}, "an empty group is an origin")
			g.wait(1)
		}},
		{name: "a member shares the context and nobody waits", play: func(r *rig) {
			var shared context.Context
			g := r.group()
			g.add(func(ctx context.Context) { shared = ctx; taskctx.ParentOf(ctx) }, nil)
			g.add(nil, nil)
			explore.Quiesce()
			explore.Assert(taskctx.OriginOf(shared) == taskctx.Origin{}, "an empty group is an origin")
			g.wait(2)
		}},
		{name: "a second round after Wait", long: true, play: func(r *rig) {
			g := r.group()
			g.add(nil, nil)
			g.wait(1)
			g.add(nil, nil)
			g.wait(2)
		}},
		{name: "a caller waits at the limit", play: func(r *rig) {
			g := r.group()
			g.SetLimit(1)
			g.add(nil, nil)
			g.add(nil, nil)
			explore.Assert(r.ran >= 1, "Go returned without a place")
			g.wait(2)
		}},
		{name: "members from a task wait at the limit", config: two, long: true, play: func(r *rig) {
			r.submit(func(context.Context) {
				g, member := r.group(), alone()
				g.SetLimit(1)
				g.add(member, nil)
				g.add(member, nil)
				g.wait(2)
			})
		}},
		{name: "the first error wins", config: two, long: true, play: func(r *rig) {
			g := r.group()
			g.add(untilEnded, errSecond)
			g.add(nil, errFirst)
			explore.Assert(errors.Is(g.Wait(), errFirst), "Wait returned another error")
		}},
		{name: "the limit is set as a member ends", play: func(r *rig) {
			var gate explore.Event
			g := r.group()
			explore.SetUp(func() { g.add(func(context.Context) { gate.Wait() }, nil) })
			gate.Set()
			g.SetLimit(1)
			g.add(nil, nil)
			g.wait(2)
		}},
		{name: "a task gives way to a member that begins to wait for it", config: two, long: true, play: func(r *rig) {
			var gate explore.Event
			g := r.group()
			g.SetLimit(1)
			caller := r.start(&gate, func(context.Context) { g.add(nil, nil) })
			explore.SetUp(func() { g.add(func(context.Context) { gate.Wait(); await(caller) }, nil) })
			gate.Set()
			g.wait(3)
		}},
		{name: "a drain ends members without a place", long: true, play: func(r *rig) {
			var gate explore.Event
			g := r.group()
			explore.SetUp(func() { g.add(func(context.Context) { gate.Wait(); g.add(nil, nil) }, nil) })
			g.SetLimit(0)
			race(&gate, r.close)
		}},
		{name: "a drain refuses a task that waits for a place", long: true, play: func(r *rig) {
			var gate explore.Event
			g := r.group()
			g.SetLimit(0)
			r.start(&gate, func(context.Context) { g.add(nil, nil) })
			race(&gate, r.close)
			r.uncounted()
		}},
	})
}

// A member without options has no job until something befalls it, and one with
// options has one from the start.
func TestExploreBareMembers(t *testing.T)     { exploreEach(t, memberModels()) }
func TestExploreMembersWithJobs(t *testing.T) { exploreEach(t, memberModels(task.WithName("member"))) }

func memberModels(opts ...task.Option) []model {
	return []model{
		{name: "an error against one on its way in", play: func(r *rig) {
			var gate explore.Event
			g := r.group(opts...)
			explore.SetUp(func() { g.add(func(context.Context) { gate.Wait() }, errFirst) })
			r.rt.Pause()
			gate.Set()
			g.add(nil, nil)
			explore.Assert(errors.Is(g.Wait(), errFirst), "Wait returned another error")
			r.uncounted()
		}},
		{name: "a wait against a pause", long: true, play: func(r *rig) {
			var gate explore.Event
			g := r.group(opts...)
			waiter := r.start(&gate, func(context.Context) { g.wait(1) })
			g.add(nil, nil)
			race(&gate, r.rt.Pause)
			await(waiter)
		}},
		{name: "one is added in a pause as a task waits", config: two, long: true, play: func(r *rig) {
			var gate explore.Event
			g := r.group(opts...)
			explore.SetUp(func() { g.add(func(context.Context) { gate.Wait(); g.add(nil, nil) }, nil) })
			waiter := r.start(&gate, func(context.Context) { g.wait(2) })
			r.rt.Pause()
			gate.Set()
			await(waiter)
		}},
		{name: "one is added as a pause begins and a task waits", config: two, long: true, play: func(r *rig) {
			var gate explore.Event
			g := r.group(opts...)
			explore.SetUp(func() { g.add(func(context.Context) { gate.Wait(); g.add(nil, nil) }, nil) })
			waiter := r.start(nil, func(context.Context) { g.wait(2) })
			race(&gate, r.rt.Pause)
			await(waiter)
		}},
		{name: "the parent ends against Wait in a pause", long: true, play: func(r *rig) {
			ctx, cancel := context.WithCancel(background)
			g := group{r.rt.NewGroup(ctx, opts...), r}
			r.rt.Pause()
			g.add(nil, nil)
			explore.Parallel(func() { explore.Step("cancel"); cancel() }, func() {
				explore.Assert(errors.Is(g.Wait(), context.Canceled), "Wait returned another error")
			})
		}},
		{name: "the parent task is canceled against Wait in a pause", long: true, play: func(r *rig) {
			var g group
			var end explore.Event
			parent := r.start(nil, func(ctx context.Context) { g = group{r.rt.NewGroup(ctx, opts...), r}; end.Wait() })
			r.rt.Pause()
			g.add(nil, nil)
			g.Context().Done() // which gives it a node of its own
			explore.Parallel(func() { parent.Cancel() }, func() {
				explore.Assert(errors.Is(g.Wait(), context.Canceled), "Wait returned another error")
			})
			explore.Coast()
			end.Set()
		}},
		{name: "the parent task is canceled against a producer in a pause", long: true, play: func(r *rig) {
			var g group
			var end explore.Event
			parent := r.start(nil, func(ctx context.Context) { g = group{r.rt.NewGroup(ctx, opts...), r}; end.Wait() })
			r.rt.Pause()
			g.add(nil, nil)
			explore.Parallel(func() { parent.Cancel() }, func() { r.mustGo(nil) })
			explore.Coast()
			end.Set()
			r.resume()
		}},
		{name: "one is added as a producer finds no room", long: true, config: runtime.Config{QueueSize: 2}, play: func(r *rig) {
			var g group
			var end explore.Event
			parent := r.start(nil, func(ctx context.Context) { g = group{r.rt.NewGroup(ctx, opts...), r}; end.Wait() })
			r.rt.Pause()
			r.mustGo(nil)
			explore.Parallel(func() { g.TryGo(func(context.Context) error { return nil }); parent.Cancel() }, func() { r.mustGo(nil) })
			explore.Coast()
			end.Set()
			r.resume()
			r.uncounted()
		}},
		{name: "they are raised against a thief", config: runtime.Config{Workers: 2, QueueSize: 2, Policy: runtime.Strict}, long: true, play: func(r *rig) {
			var gate explore.Event
			g := r.group(opts...)
			r.start(&gate, func(context.Context) { g.wait(2) }, high)
			r.start(&gate, nil)
			g.add(nil, nil)
			g.add(nil, nil)
			gate.Set()
		}},
		{name: "an abort against the start of one", long: true, play: func(r *rig) {
			g := r.group(opts...)
			r.start(nil, nil)
			g.add(untilEnded, nil)
			explore.Parallel(r.abort)
			_ = g.Wait() // the member may return nil, or never start
		}},
	}
}
