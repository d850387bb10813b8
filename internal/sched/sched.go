// Package sched runs tasks and their forks on work-stealing workers. It knows
// runnables and a source of them, and nothing of futures, retries or queues.
//
// A [Worker] is a goroutine with its deque of forks. A slot is the right to run,
// and there are as many as the runtime has workers in the user's sense. A Worker
// that must wait hands its slot to another, so there may be many more Workers
// than slots. These hold whenever Scheduler.mu is free:
//
//  1. A slot is free, retired, or held by exactly one Worker.
//  2. No slot is free while a Worker is queued for one.
//  3. A Worker with forks on offer holds a slot or is in the loose set, so that
//     thieves find it.
//  4. A Worker steals only while its own deque is empty.
//
// The protocols are explained where they live: sleep and wake in idle.go, slot
// hand-off in handoff.go, joining in join.go, time slices in checkpoint.go.
package sched

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/pilfer/pilfer/internal/clock"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/timeline"
)

// A Source supplies tasks. Whoever makes one available calls [Scheduler.Notify]
// afterwards. Its methods may be called under the scheduler's lock, and so must
// not call back.
type Source interface {
	// NewFeed returns the Source as one slot sees it. Slots are numbered from 0.
	NewFeed(slot int) Feed
	// Pending reports whether a task could start now.
	Pending() bool
	// Share returns how much time the pending tasks deserve for each unit that
	// a running task of the given rank takes: 0 for none, above 1 if they
	// outrank it.
	Share(rank int) float64
	// Drained reports whether no task is left to start, now or later. It is
	// asked after Close, while no task runs.
	Drained() bool
}

// A Feed hands tasks to the holder of one slot.
type Feed interface {
	// RunNext takes a task, calls w.Begin and runs it, or returns false. From
	// Begin on the slot may change hands, and the Feed with it.
	RunNext(w *Worker) bool
}

// A Task is what a fork inherits from the task that it belongs to.
type Task interface {
	Context() context.Context
	// Labels carries the pprof labels.
	Labels() context.Context
	// Rank is the argument for [Source.Share].
	Rank() int
	// Suspended reports that one more (+1) or one fewer (-1) of the task's
	// Workers has lent its slot.
	Suspended(delta int)
	// Span returns the fields that name the task in a timeline.
	Span() timeline.Span
}

// Config is a Scheduler's settings, already validated.
type Config struct {
	Source Source
	Clock  clock.Clock
	Slots  int
	// MaxSlots, if not zero, lets slots be added up to that number while work
	// waits, and removed again after ShrinkAfter of idleness.
	MaxSlots    int
	ShrinkAfter time.Duration
	// CPUs, if not empty, are dealt to the slots in order, and Workers are pinned to them.
	CPUs []int
	// Linger, if not zero, is how long an idle Worker waits before it exits.
	Linger time.Duration
}

// A Scheduler owns slots and Workers. It starts no goroutine until there is work.
type Scheduler struct {
	cfg    Config        // read-only
	fake   bool          // read-only: the clock stands still; see pace
	cores  int           // read-only: how many Workers could run at once when New was called
	done   chan struct{} // closed, under mu, when the last Worker has left a drained Scheduler
	guests sync.Pool     // of *Worker

	// Read by every Worker between tasks, and seldom written.
	slots    prim.Pointer[[]*slot]           // every slot ever made; replaced under mu
	limit    prim.Int32                      // slots below this index are in service; written under mu
	resuming prim.Int32                      // resumers.Len(); written under mu
	urgent   prim.Int32                      // running tasks whose forks go before new tasks; anyone adds
	timeline prim.Pointer[timeline.Recorder] // nil unless recording; anyone swaps
	nudging  prim.Bool                       // the nudge timer is set; anyone sets, the timer clears

	_    prim.Pad
	idle idleState // read by everyone who makes work available
	_    prim.Pad

	loose     looseSet
	spare     tally      // counts the work done without a slot
	fakeTime  prim.Int64 // see pace; anyone adds
	workerIDs prim.Int64 // the last Worker's number; anyone adds

	_  prim.Pad
	mu prim.Mutex // guards all below; release it with unlock

	free      []*slot            // the most recently freed last
	sleepers  []*Worker          // Workers without a task, the warmest last
	resumers  list.List[*Worker] // Workers in mid-task that want a slot
	woken     *Worker            // to be signalled by unlock; linked by nextWoken
	grants    uint64             // slots ever given to resumers
	base      int                // the limit without elastic growth
	active    int                // Workers and guests that are not asleep
	suspended int                // those of them that have lent their slot
	live      int                // goroutines started and not yet gone
	pinned    int                // those of them that are locked to a thread
	closing   bool
	stopped   bool // closing and drained: no task will ever run again

	overdraft  alarm
	grantsSeen uint64 // grants, when overdraft was set
	nudge      alarm
	elastic    elastic
}

// New returns an idle Scheduler.
func New(cfg Config) *Scheduler {
	s := &Scheduler{cfg: cfg, fake: prim.Exploring || cfg.Clock.Fake(), done: make(chan struct{})}
	s.cores = min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	s.slots.Store(new([]*slot))
	s.Resize(cfg.Slots)
	return s
}

// unlock releases mu, and then signals or starts the Workers that were woken
// under it. Waking a thread is a system call, too slow to make under the lock.
func (s *Scheduler) unlock() {
	w := s.woken
	s.woken = nil
	s.mu.Unlock()
	for w != nil {
		next := w.nextWoken
		w.nextWoken = nil
		if w.started {
			w.signal.Post()
		} else {
			w.start()
		}
		w = next
	}
}

// wakeOnUnlock has unlock signal w, which waits for exactly that.
func (s *Scheduler) wakeOnUnlock(w *Worker) { w.nextWoken, s.woken = s.woken, w }

// Urgent adds delta to the number of running tasks whose forks idle Workers
// should prefer to new tasks.
func (s *Scheduler) Urgent(delta int32) { s.urgent.Add(delta) }

// Timeline is where the recorder goes while one is switched on.
func (s *Scheduler) Timeline() *prim.Pointer[timeline.Recorder] { return &s.timeline }

// Close lets the Scheduler stop as soon as it is idle and its Source is drained.
// The Source must already refuse outside work. Close is called again whenever
// the Source may have become drained other than through a Worker.
func (s *Scheduler) Close() {
	s.mu.Lock()
	defer s.unlock()
	s.closing = true
	s.stopIfDrained()
}

// Done is closed when the Scheduler has stopped and its goroutines are leaving.
func (s *Scheduler) Done() <-chan struct{} { return s.done }

// stopIfDrained requires mu. A task can be accepted after Close only from a
// running one, and while mu is held no Worker becomes active. So a Source that
// is drained while none is active stays so.
func (s *Scheduler) stopIfDrained() {
	if !s.closing || s.stopped || s.active > 0 || !s.cfg.Source.Drained() {
		return
	}
	s.stopped = true
	s.overdraft.stop()
	s.nudge.stop()
	s.elastic.alarm.stop()
	s.keepSleepers(0)
	if s.live == 0 {
		close(s.done)
	}
}
