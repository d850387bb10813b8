package sched

// Workers that borrow their caller's goroutine, and calls within calls.

import (
	"context"

	"github.com/pilfer/pilfer/internal/goroutine"
)

// current has the innermost Worker of each goroutine.
var current goroutine.Table[Worker]

// Current returns the Worker that the calling goroutine works with, in any Scheduler, or nil.
func Current() *Worker { return current.Get() }

// Inside reports whether w, which may be nil, works for a task of some runtime.
func (w *Worker) Inside() bool { return w != nil && w.task != nil && w.task.Inside() }

// Serves reports whether w, or a Worker beneath it on its goroutine, is one of s. w may be nil.
func (w *Worker) Serves(s *Scheduler) bool {
	for ; w != nil && w.s != s; w = w.outer { //nolint:revive // The search is all in the clauses.
	}
	return w != nil
}

// RootIn returns the Worker that owns w's goroutine if it is one of s, or else nil. w may be nil.
func (w *Worker) RootIn(s *Scheduler) *Worker {
	if w != nil && w.root.s == s && !w.root.caller {
		return w.root
	}
	return nil
}

// Visit calls body on the calling goroutine, whose Worker so far is outer or nil,
// with a Worker that has no slot and takes no tasks, but whose forks s steals.
// The caller sees to it that s does not stop meanwhile.
func (s *Scheduler) Visit(outer *Worker, task *Task, body func(*Worker)) {
	w := s.takeCaller()
	w.task, w.outer, w.nextYield = task, outer, 0
	if outer != nil {
		w.root = outer.root
		w.status.suspended.Store(outer.s == s) // for Stats, which counts the goroutine by outer
	}
	w.noteCaller()
	w.freshSlice()
	s.slotless.addRunning(w)

	defer func() {
		s.slotless.remove(w)
		if w.isRunning {
			w.isRunning = false
			running.Add(-1)
		}
		if outer != nil {
			w.status.suspended.Store(false)
		}
		w.PublishCounts()
		w.task, w.outer, w.root, w.reraised = nil, nil, w, nil
		s.callers.Put(w)
		s.closePollerIfIdle()
	}()
	current.With(w, func() { body(w) })
}

// takeCaller returns a Worker that has no goroutine of its own. It goes back to s.callers.
func (s *Scheduler) takeCaller() *Worker {
	w, _ := s.callers.Get().(*Worker)
	if w == nil {
		w = s.newWorker()
		w.caller, w.ownWidth.caller = true, true
	}
	return w
}

// Nest calls body for a task of s, in the middle of w's present task and on its
// goroutine: with w itself if it can serve, and otherwise as Visit does.
func (w *Worker) Nest(s *Scheduler, task *Task, body func(*Worker)) {
	shown := w.root.status.task.Swap(task)
	defer w.root.status.task.Store(shown)
	if w.s != s {
		s.Visit(w, task, func(visitor *Worker) {
			visitor.counts.nested++
			body(visitor)
		})
		return
	}
	outer, ctx := w.task, w.ctx
	defer func() { w.task, w.ctx = outer, ctx }()
	w.task, w.ctx = task, nil
	w.counts.nested++
	body(w)
}

// WithContext calls body, during which ctx is the Context of w and of its forks.
func (w *Worker) WithContext(ctx context.Context, body func()) {
	holders := StashOf[contextHolder](w)
	holder, outer := holders.Take(), w.ctx
	defer func() {
		w.ctx, holder.ctx = outer, nil
		holders.Put(holder)
	}()
	holder.ctx, w.ctx = ctx, &holder.ctx
	body()
}

type contextHolder struct{ ctx context.Context }

// Context returns the context of what w works for.
func (w *Worker) Context() context.Context {
	if w.ctx != nil {
		return *w.ctx
	}
	return w.task.Context()
}

// A Call is the job that a Worker works for, and the context that it has there.
type Call struct {
	task *Task
	root *Worker // that began the job; all calls of Do have one task
	ctx  *context.Context
}

// Call returns w's present Call.
func (w *Worker) Call() Call { return Call{w.task, w.width.Load().root, w.ctx} }
