package errgroup

// How members reach the workers.
//
// A group keeps its unstarted members itself, and the runtime's queue holds at most one
// turn of each group. So a small group waits for a turn of each other group, and not for
// all their members. A worker that takes the turn runs members until its next checkpoint.
//
//  1. A turn is queued exactly while the group has unstarted members. A worker that takes
//     it queues it again before it runs anything, so a member that blocks holds up no other.
//  2. A worker goes on to a further member only if that leaves one for the queued turn.
//     So no turn finds its group empty, and the queue keeps no finished group alive.
//
// The turns of a group that a member has made go to that worker's own deque, which makes
// a tree of groups depth-first. Those of other groups go to the back of the shared queue.

import (
	"runtime/debug"

	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/runtime"
)

// add queues f, which is counted already, and releases mu.
func (g *Group) add(f func() error) {
	g.unstarted.push(member{f, goroutine.CurrentLabels()})
	if g.queued {
		g.mu.Unlock()
		return
	}
	w := sched.Current()
	if g.unended == 1 {
		g.nested = w != nil
	}
	if !g.nested {
		w = nil
	}
	if g.take == nil {
		g.take = g.takeTurn
	}
	turns, take := engine.DefaultTurns(runtime.Default), g.take
	g.queued, g.turns = true, turns
	g.mu.Unlock()
	turns.Push(take, w)
}

// takeTurn runs members on the calling worker.
func (g *Group) takeTurn() {
	g.mu.Lock()
	m := g.unstarted.pop()
	turns, take, more, nested := g.turns, g.take, g.unstarted.len() > 0, g.nested
	g.queued = more
	g.mu.Unlock()
	turn := turns.Take()
	if more && nested {
		turns.Push(take, turn.Worker)
	} else if more {
		turns.Push(take, nil)
	}

	ended := false
	defer func() {
		if ended {
			return
		}
		if value := recover(); value != nil {
			panic(value) // and the member never ends, lest Wait return before the program does
		}
		g.end(&turn, false) // it has called Goexit
	}()
	for goesOn := true; goesOn; {
		turn.BeginMember()
		goroutine.SetLabels(m.labels)
		debug.SetPanicOnFault(false) // as on a new goroutine
		if err := m.fn(); err != nil {
			g.fail(err)
		}
		m, goesOn = g.end(&turn, turn.GoesOn())
	}
	ended = true
}

// end counts the end of a member. It wakes those who wait for that, or else with another returns the next member.
func (g *Group) end(turn *job.Turn, another bool) (next member, ok bool) {
	var woken list.List[*waiter]
	g.mu.Lock()
	g.unended--
	switch lines := g.lines; {
	case lines != nil && lines.callers.Len() > 0 && !g.atLimit():
		g.unended++
		woken.Push(lines.callers.Pop())
	case another && g.unstarted.len() > 1:
		next = g.unstarted.pop()
		g.mu.Unlock()
		return next, true
	case g.unended == 0:
		g.unstarted.release()
		if lines != nil {
			woken, lines.waiters = lines.waiters, woken
		}
	}
	last := g.unended == 0
	g.mu.Unlock()

	turn.End()
	if last {
		if woken.Len() == 0 {
			turn.Worker.WokeOutsider()
		}
		g.busy.Done()
	}
	for woken.Len() > 0 {
		woken.Pop().Value.wake(turn.Worker)
	}
	return member{}, false
}
