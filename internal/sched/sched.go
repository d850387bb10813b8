// Package sched runs tasks and their forks on work-stealing workers. It knows
// runnables and a source of them, and nothing of futures, retries or queues.
//
// A [Worker] is a goroutine with its deque of forks. A slot is the right to run,
// and as many are in service as the runtime has workers in the user's sense. A Worker
// that must wait hands its slot to another, and one that blocks without saying so is
// replaced, so there may be many more Workers than slots. These hold whenever
// Scheduler.mu is free:
//
//  1. A Worker that runs a task has a slot, unless it borrows its caller's goroutine
//     or is within Block. A slot has at most one holder.
//  2. No slot stays free while a Worker is queued for one.
//  3. A Worker with forks on offer holds the slot of a position that is marked as forking,
//     or is among the slotless, so that thieves find it.
//  4. A Worker steals only while its own deque is empty.
//
// Three rules let a task block on anything:
//
//   - No core idles while work is queued (standby.go).
//   - A stall ends (stall.go).
//   - A fork-join job has a width (width.go).
//
// The other protocols are explained where they live: sleep and wake in idle.go and free.go,
// slot hand-off in handoff.go, the wait for a slot in resume.go, replacement in replace.go,
// calls that may block in blocking.go, joining in join.go, time slices in slice.go,
// runs of tiny jobs in quiet.go, forks from other goroutines in outlet.go.
package sched

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/timeline"
)

// Config is a Scheduler's settings, already validated.
type Config struct {
	Source Source
	Clock  prim.Clock
	Slots  int
	// Follow, unless nil, replaces Slots until Resize is called. It is asked now and then.
	Follow func() int
	// MaxSlots bounds the slots in service together with those of replaced Workers. If it
	// is zero, there is no bound while Follow is in force, and otherwise no replacement.
	MaxSlots int
	// IdleTimeout is how long an idle Worker waits before it exits, if it is left over from
	// replacements or the Scheduler is Transient. Otherwise a few stay for good.
	IdleTimeout time.Duration
	Transient   bool
	Pinning     Pinning
	// RanHalf, unless nil, is told for how long a stolen half has held a slot.
	RanHalf func(*Task, time.Duration)
}

// A Scheduler owns slots and Workers. It starts no goroutine until there is work.
type Scheduler struct {
	cfg       Config        // read-only
	fakeClock bool          // read-only: the clock stands still; see pace
	cores     int           // read-only: how many Workers could run at once when New was called
	done      chan struct{} // closed, under mu, when the last Worker has left a drained Scheduler
	callers   prim.Pool     // of *Worker; see Visit
	exited    prim.Pool     // of *Worker that have been replaced, and whose goroutines have ended

	// Read by every Worker between tasks, and seldom written.
	positions prim.Pointer[[]*position]       // all up to the last that is not retired; replaced under mu
	limit     prim.Int32                      // slots below this index are in service; written under mu
	resuming  prim.Uint32                     // resumers.summary(); written under mu
	urgent    prim.Pointer[Worker]            // see Urgent; anyone writes
	timeline  prim.Pointer[timeline.Recorder] // nil unless recording; anyone swaps
	closing   prim.Bool                       // set under mu
	period    prim.Uint64                     // see quiet.go; written under mu
	meters    atomic.Int32                    // see Meter; anyone adds
	following atomic.Bool                     // Config.Follow is in force; written under mu

	_    prim.Pad
	idle idleState // read by everyone who makes work available
	_    prim.Pad

	slotless   slotless
	roster     roster
	noSlot     slotStats    // counts the work of those that have had neither a slot nor a cell
	fakeTime   prim.Int64   // see pace; anyone adds
	allCharged atomic.Int64 // when all meters last were; anyone swaps
	workerIDs  prim.Int64   // the last Worker's number; anyone adds

	procsSeen    atomic.Int32 // see procs; anyone writes
	procsAsked   atomic.Int64
	servingUntil atomic.Int64 // see yieldToGo; anyone writes

	_  prim.Pad
	mu prim.Mutex // guards all below; release it with unlock

	everyPosition []*position // that was ever made
	sleepers      []*Worker   // Workers without a task, the warmest last
	resumers      resumers    // Workers in mid-task that want a slot
	woken         *Worker     // to be signalled by unlock; linked by nextWoken
	active        int         // Workers that have a task, search or are spares
	live          int         // goroutines started and not yet gone
	pinned        int         // those of them that are locked to a thread
	looksForWork  bool        // unlock must call notifyIfWork
	stopped       bool        // closing and drained: no task will ever run again

	replaced      replacements
	standby       standby
	startsStandby bool // unlock must start it
	stall         stall
	periodAlarm   alarm

	_                          prim.Pad
	checkpointAlarm, idleAlarm alarm // every Worker looks whether these are set
}

// New returns an idle Scheduler.
func New(cfg Config) *Scheduler {
	s := &Scheduler{cfg: cfg, fakeClock: prim.Exploring || cfg.Clock.Fake(), done: make(chan struct{})}
	s.cores = min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	s.procsSeen.Store(int32(s.cores))
	s.positions.Store(new([]*position))
	s.slotless.cells.Store(new([]*cell))
	s.following.Store(cfg.Follow != nil)
	s.setLimit(cfg.Slots)
	s.looksForWork = false // the Source may not be ready, and has none
	return s
}

// unlock releases mu, and then signals or starts the Workers that were woken
// under it. Waking a thread is a system call, too slow to make under the lock.
func (s *Scheduler) unlock() {
	if len(s.replaced.notices) > 0 {
		s.unlockAndTell()
		return
	}
	w, startsStandby, looksForWork := s.woken, s.startsStandby, s.looksForWork
	s.woken, s.startsStandby, s.looksForWork = nil, false, false
	s.mu.Unlock()
	if startsStandby {
		loadReaders.Add(1)
		prim.Go(s.standBy)
		shareWoken()
	}
	for w != nil {
		next := w.nextWoken
		w.nextWoken = nil
		w.wake()
		w = next
	}
	if looksForWork {
		s.notifyIfWork()
		s.closePollerIfIdle()
	}
}

// wakeOnUnlock has unlock signal w, which waits for exactly that.
func (s *Scheduler) wakeOnUnlock(w *Worker) { w.nextWoken, s.woken = s.woken, w }

// Timeline is where the recorder goes while one is switched on.
func (s *Scheduler) Timeline() *prim.Pointer[timeline.Recorder] { return &s.timeline }

// Close lets the Scheduler stop as soon as it is idle and its Source is drained.
// The Source must already refuse outside work. Close is called again whenever
// the Source may have become drained other than through a Worker.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.closing.Store(true)
	s.passFree()
	s.unlockAndStopIfDrained()
}

// Done is closed when the Scheduler has stopped and its goroutines are leaving.
func (s *Scheduler) Done() <-chan struct{} { return s.done }

// unlockAndStopIfDrained releases mu. A task can be accepted after Close only from
// a running one, and while mu is held no Worker becomes active. So a Source that
// is drained while none is active stays so. The spares of a free slot count as active,
// which is why Close takes them from it.
func (s *Scheduler) unlockAndStopIfDrained() {
	if s.closing.Load() && !s.stopped && s.active == 0 && s.cfg.Source.Drained() {
		s.stop()
	}
	s.unlock()
}

func (s *Scheduler) stop() {
	s.stopped = true
	s.stall.alarm.stop()
	s.standby.nap.stop()
	s.checkpointAlarm.stop()
	s.idleAlarm.stop()
	s.periodAlarm.stop()
	s.keepSleepers(0)
	if s.live == 0 {
		close(s.done)
	}
}
