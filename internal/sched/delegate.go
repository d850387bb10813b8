package sched

import (
	"context"

	"github.com/pilfer/pilfer/internal/goroutine"
)

// A Delegation lets another goroutine work for a task, as a stolen half does: with the
// task's Scheduler, context, priority, account and labels. The zero value runs nothing.
//
// Its methods are for goroutines that have no Worker. They return false, and do not call
// body, if the Scheduler has stopped; otherwise they keep it from stopping until they return.
type Delegation struct {
	s      *Scheduler
	task   *Task
	ctx    context.Context
	labels goroutine.Labels

	// limit is the width of the WithLimit that is in force, or nil. The other goroutine's forks
	// take places there. It takes none itself: those who have the places may be waiting for it,
	// and so may another delegate, as when one Stage pushes to the next.
	limit *width
}

// Delegate returns a Delegation for what w, which may be nil, is working for.
func (w *Worker) Delegate() Delegation {
	if w == nil {
		return Delegation{}
	}
	d := Delegation{s: w.s, task: w.task, ctx: w.Context(), labels: goroutine.CurrentLabels()}
	if w.limited {
		d.limit = w.width.Load()
	}
	return d
}

// Like reports whether d and other are for the same task and limit.
func (d Delegation) Like(other Delegation) bool {
	return d.s == other.s && d.task == other.task && d.limit == other.limit
}

// Run waits for a slot, as a task that resumes does, and calls body with it.
func (d Delegation) Run(body func(*Worker)) bool {
	if d.s == nil || !d.task.Inside() { // callers of Visit take no slot, and nor do their delegates
		return d.visit(body)
	}
	s := d.s
	if !s.addActive() {
		return false
	}
	w := s.newWorker()
	w.started, w.task = true, d.task
	w.status.goroutine.Store(goroutine.ID())
	w.status.since.Store(-1)
	s.roster.add(w)
	defer s.roster.remove(w)
	defer goroutine.SetLabels(goroutine.CurrentLabels()) // after stopWorking, which clears them
	w.Ready(nil)
	w.signal.Wait()
	w.adopt()
	w.startCharging()
	defer w.stopWorking(false)
	current.With(w, func() { d.call(w, body) })
	return true
}

// RunBlocking calls body without a slot, as if within Block.
func (d Delegation) RunBlocking(body func(*Worker)) bool {
	return d.visit(func(w *Worker) {
		// There may be thousands, mostly asleep, so thieves look at one only once it forks.
		w.s.slotless.leaveRunning(w)
		w.blocking = true
		defer func() { w.blocking = false }()
		body(w)
	})
}

func (d Delegation) visit(body func(*Worker)) bool {
	s := d.s
	if s == nil || !s.addActive() {
		return false
	}
	defer func() {
		s.mu.Lock()
		s.active--
		s.unlockAndStopIfDrained()
	}()
	defer goroutine.SetLabels(goroutine.CurrentLabels())
	s.Visit(nil, d.task, func(w *Worker) { d.call(w, body) })
	return true
}

func (d Delegation) call(w *Worker, body func(*Worker)) {
	goroutine.SetLabels(d.labels)
	if d.limit != nil {
		w.setWidth(d.limit)
		defer w.setWidth(&w.ownWidth)
	}
	w.WithContext(d.ctx, func() { body(w) })
}

func (s *Scheduler) addActive() bool {
	s.mu.Lock()
	defer s.unlock()
	if !s.stopped {
		s.active++
	}
	return !s.stopped
}
