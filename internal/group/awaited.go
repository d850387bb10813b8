package group

import (
	"slices"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// awaitedGroup is a Group as the [future.Task] of its idle Cell. A wait for a group
// lasts until its members have ended, so nothing that it does to them is undone.
type awaitedGroup Group

// Watch is left to Group.Wait.
func (*awaitedGroup) Watch(taskctx.Parent) {}

func (a *awaitedGroup) Waiters() *future.Waiters { return &a.queue.Env().Runtime.Waiters }

// AddWaiter does not touch the members as a rule: they ask the group when it matters.
func (a *awaitedGroup) AddWaiter(delta int32, next []future.Awaited) []future.Awaited {
	g := (*Group)(a)
	if delta < 0 {
		return next
	}
	g.mu.Lock()
	first := g.idle != nil && !g.awaited.Swap(true)
	paused := g.queue.Env().Paused.Load()
	if first && (paused || g.keyed() || g.opts != nil && g.opts.After != nil) {
		next = g.appendMembers(next)
	}
	if g.limit == nil {
		g.mu.Unlock()
	} else {
		g.unlock()
	}
	if first && paused {
		g.bare.GiveJobs()
	}
	return next
}

func (a *awaitedGroup) Raise(_ *sched.Worker, rank int, next []future.Awaited) []future.Awaited {
	g, level := (*Group)(a), admit.Normal
	if g.opts != nil {
		level += g.opts.Priority
		if g.opts.After != nil || g.opts.Key != "" || g.opts.Retry != nil {
			level = admit.Low // what they wait for, or are demoted to, may be
		}
	}
	if rank <= level {
		return next
	}
	g.mu.Lock()
	if rank <= int(g.rank) || g.idle == nil {
		g.mu.Unlock()
		return next
	}
	g.rank = int32(rank)
	g.bare.SetRank(rank)
	for n := g.waits.Front(); n != nil; n = n.Next() {
		next = append(next, n.Value.Task)
	}
	next = g.appendMembers(next)
	g.mu.Unlock()
	g.bare.GiveJobs()
	return next
}

// appendMembers puts the oldest last, to be taken first. It requires mu.
func (g *Group) appendMembers(next []future.Awaited) []future.Awaited {
	for _, m := range slices.Backward(g.members) {
		if !m.HasEnded() {
			next = append(next, m)
		}
	}
	return next
}
