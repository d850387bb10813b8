package sched

import (
	"slices"

	"github.com/pilfer/pilfer/internal/park"
)

// Current returns the Worker whose goroutine is calling, in any Scheduler, or
// nil. It is never a guest. The answer takes microseconds.
func Current() *Worker {
	w, _ := park.Current().(*Worker)
	return w
}

// Serves reports whether w's goroutine is running a task of s, as its own or as a guest.
func (w *Worker) Serves(s *Scheduler) bool {
	return w != nil && (w.s == s || slices.Contains(w.visiting, s))
}

// A hostCache remembers the result of Current for the length of a visit.
type hostCache struct {
	known  bool
	worker *Worker
}

// host returns the Worker whose goroutine the guest w runs on, or nil.
func (w *Worker) host() *Worker {
	if w.guest && !w.hostCache.known {
		w.hostCache = hostCache{known: true, worker: Current()}
	}
	return w.hostCache.worker
}

// Visit calls body on the calling goroutine with a guest: a Worker that has no
// slot and takes no tasks, but whose forks s steals.
func (s *Scheduler) Visit(task Task, body func(*Worker)) {
	w, _ := s.guests.Get().(*Worker)
	if w == nil {
		w = s.newWorker()
		w.guest, w.started = true, true
	}
	w.task = task
	w.noteGoroutine()
	w.freshSlice()
	s.mu.Lock()
	s.active++
	s.unlock()
	running.Add(1)
	s.loose.add(w, false)

	defer func() {
		s.loose.remove(w)
		running.Add(-1)
		w.rest()
		w.task, w.relayed, w.hostCache = nil, nil, hostCache{}
		s.guests.Put(w)
		s.mu.Lock()
		s.active--
		s.stopIfDrained()
		s.unlock()
	}()
	body(w)
}

// Nest calls body for a task of s, in the middle of w's present task and on its
// goroutine: with w itself if it can serve, and otherwise with a guest of s.
func (w *Worker) Nest(s *Scheduler, task Task, body func(*Worker)) {
	defer w.SetLabels(w.labels)
	w.SetLabels(task.Labels())
	if w.s == s && !w.lent {
		outer := w.task
		defer func() { w.task = outer }()
		w.task = task
		w.pacing.nested++
		body(w)
		return
	}
	w.visiting = append(w.visiting, s)
	defer func() { w.visiting = slices.Delete(w.visiting, len(w.visiting)-1, len(w.visiting)) }()
	s.Visit(task, func(guest *Worker) {
		guest.pacing.nested++
		body(guest)
	})
}

// Scheduler returns the Scheduler that w belongs to.
func (w *Worker) Scheduler() *Scheduler { return w.s }
