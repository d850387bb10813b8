//go:build pilfer_explore

package sched

import (
	"context"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/timeline"
)

// A rig is a Scheduler with the simplest Source, and a watch on what it runs.
type rig struct {
	s *Scheduler

	queue  explore.Object
	queued []func(*Worker)

	watch      explore.Object
	running    int // tasks that should be holding a slot
	maxRunning int
	unfinished int              // tasks
	joining    map[*Worker]Task // the task whose join each Worker awaits
}

func (r *rig) NewFeed(int) Feed { return r }
func (r *rig) Drained() bool    { return !r.Pending() }

func (r *rig) Pending() bool {
	explore.Step("Pending")
	r.queue.Read()
	return len(r.queued) > 0
}

func (r *rig) Share(int) float64 {
	if r.Pending() {
		return 1
	}
	return 0
}

func (r *rig) submit(fn func(*Worker)) {
	explore.Step("submit")
	r.queue.Write()
	r.queued = append(r.queued, fn)
	r.unfinished++
	r.s.Notify()
}

func (r *rig) RunNext(w *Worker) bool {
	if !r.Pending() {
		return false
	}
	r.queue.Write()
	fn := r.queued[0]
	r.queued = r.queued[1:]

	w.Begin(new(fakeTask))
	r.addRunning(+1)
	defer func() {
		r.addRunning(-1)
		r.unfinished--
	}()
	fn(w)
	return true
}

func (r *rig) addRunning(delta int) {
	r.watch.Write()
	r.running += delta
	explore.Assert(r.running <= r.maxRunning, "%d tasks run at once", r.running)
}

// pause calls fn, within which the task may be without a slot.
func (r *rig) pause(fn func()) {
	r.addRunning(-1)
	fn()
	r.addRunning(+1)
}

func (r *rig) lend(w *Worker, wait func()) { r.pause(func() { w.Lend(wait) }) }

// join is the skeleton of runtime.Join.
func (r *rig) join(w *Worker, a, b func(*Worker)) {
	task, started, ended := w.task, 0, 0
	f := &Frame{Body: half(func(thief *Worker) {
		awaited := r.joining[thief]
		explore.Assert(awaited == nil || awaited == task, "a joiner ran another task's half")
		started++
		defer func() { ended++ }()
		b(thief)
	})}
	w.CountFork()
	w.Offer(f)
	a(w)

	var failure *Failure
	switch {
	case w.Retract(f):
		f.Body.Run(w)
	case w.guest || r.joining[w] != nil:
		failure = w.Await(f)
	default:
		r.joining[w] = task
		r.pause(func() { failure = w.Await(f) })
		delete(r.joining, w)
	}
	explore.Assert(started == 1 && ended == 1, "a join returned with its half started %d times and ended %d", started, ended)
	w.Repeat(failure)
}

func (r *rig) checkAtRest() {
	s := r.s
	explore.Assert(r.unfinished == 0, "%d tasks are stuck, %d of them unstarted", r.unfinished, len(r.queued))
	explore.Assert(s.active == 0 && s.suspended == 0, "%d Workers are active and %d suspended", s.active, s.suspended)
	explore.Assert(s.resumers.Len() == 0 && s.resuming.Load() == 0, "a resumer is left")
	explore.Assert(len(s.free) == int(s.limit.Load()), "%d slots are free", len(s.free))
	explore.Assert(s.idle.word.Load() == int64(len(s.free))*oneFree, "the idle state is %#x", s.idle.word.Load())
}

func (r *rig) close() {
	r.s.Close()
	prim.WaitEither(r.s.Done(), nil)
	explore.Assert(r.unfinished == 0, "stopped with %d tasks unfinished", r.unfinished)
}

// An event is something that a task blocks on without telling the Scheduler.
type event struct {
	object explore.Object
	done   bool
}

func (e *event) set() {
	explore.Step("set")
	e.object.Write()
	e.done = true
}

func (e *event) wait() {
	explore.Block("event", func() bool { return e.done })
	e.object.Read()
}

func (e *event) setOn(*Worker)  { e.set() }
func (e *event) waitOn(*Worker) { e.wait() }

func nothing(*Worker) {}

type half func(*Worker)

func (h half) Run(w *Worker) { h(w) }

type fakeTask struct{ _ byte } // not empty, so that each has an address of its own

func (*fakeTask) Context() context.Context { return context.Background() }
func (*fakeTask) Labels() context.Context  { return context.Background() }
func (*fakeTask) Rank() int                { return 0 }
func (*fakeTask) Suspended(int)            {}
func (*fakeTask) Span() timeline.Span      { return timeline.Span{} }
