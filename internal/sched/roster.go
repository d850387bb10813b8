package sched

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// A roster is the Workers of a Scheduler that have goroutines of their own.
type roster struct {
	mu      sync.Mutex // guards workers and each status.index; nothing is locked under it
	workers []*Worker
}

// A status is what a Worker shows of itself. It writes; anyone reads.
type status struct {
	task      prim.Pointer[Task] // the innermost whole task that it runs or has just run, or nil
	since     atomic.Int64       // about when the outermost began; -1 if that is a stolen half
	goroutine atomic.Uint64      // see Worker.Goroutine
	suspended atomic.Bool
	replaced  atomic.Bool // this one is written under Scheduler.mu
	index     int
}

func (r *roster) add(w *Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.status.index = len(r.workers)
	r.workers = append(r.workers, w)
}

func (r *roster) remove(w *Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.workers) - 1
	moved := r.workers[last]
	r.workers[w.status.index], moved.status.index = moved, w.status.index
	r.workers[last] = nil
	if r.workers = r.workers[:last]; last < cap(r.workers)/4 {
		r.workers = slices.Clone(r.workers)
	}
}

// A Status is what a Worker was doing at some moment.
type Status struct {
	Task      *Task         // the innermost; nil for none, and for a stolen half
	Since     time.Duration // of the outermost; negative for a stolen half
	Suspended bool          // or replaced
	Goroutine uint64
}

// Workers yields the Status of each Worker, without holding up any.
func (s *Scheduler) Workers(yield func(Status) bool) {
	s.roster.mu.Lock()
	workers := slices.Clone(s.roster.workers)
	s.roster.mu.Unlock()
	var batch [64]Status // read in a loop of their own, in which the cache misses overlap
	for some := range slices.Chunk(workers, len(batch)) {
		for i, w := range some {
			st := &w.status
			batch[i] = Status{st.task.Load(), time.Duration(st.since.Load()), st.suspended.Load() || st.replaced.Load(), st.goroutine.Load()}
		}
		for _, status := range batch[:len(some)] {
			if !yield(status) {
				return
			}
		}
	}
}
