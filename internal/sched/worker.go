package sched

import (
	"context"
	"math/bits"
	"runtime/pprof"
	"time"

	"github.com/pilfer/pilfer/affinity"
	"github.com/pilfer/pilfer/deque"
	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/timeline"
)

// A Worker is one goroutine's part of the Scheduler. Unless a field says
// otherwise, only that goroutine touches it; the same goes for the methods.
// Whoever readies or resumes a suspended Worker may read its fields as well.
type Worker struct {
	_ prim.Pad

	pacer // counts forks and polls
	// threshold is the deque length from which forks run in place. The checkpointAlarm
	// also writes it, to force a checkpoint.
	threshold prim.Int32
	sliceEnd  time.Duration // zero until the first checkpoint of the slice

	s      *Scheduler // read-only
	id     int        // read-only
	caller bool       // read-only: it borrows the goroutine of a caller of Visit
	outer  *Worker    // the Worker beneath it on its goroutine, or nil
	root   *Worker    // the lowest of those, or itself. Only a root holds slots and waits

	slot      *slot // nil for a caller, and while suspended
	home      int   // the index of the last slot that it held
	task      *Task
	ctx       *context.Context // replaces the task's, unless nil
	next      *Worker          // a waiter that it has readied, and will give its slot to
	searching bool             // counted in idleState
	isRunning bool             // it is a caller, and counted in running
	blocking  bool             // within the call of Block
	status    status

	// See width.go.
	width     prim.Pointer[width] // of its forks; anyone reads
	limited   bool                // that is one of WithLimit
	narrow    bool                // within Narrow
	forked    bool                // its task has offered a fork
	place     *width              // in which it has a place as a thief, or nil
	leftWidth *width              // in which it has given up its place; whoever readies it takes that again
	stolen    *Frame              // the innermost that it runs as a thief

	stoleLittle bool // its last steal since its last pause was not worth it: see search

	timing        int32 // see TimeSuspensions
	timeSuspended time.Duration

	// Children is for the Source: where the present task's submissions are.
	Children local.Parent
	IDs      IDs    // for the Source too
	position uint64 // see NextPosition

	offering   Offering
	victims    Victims
	candidates []*position // for steal, so that it allocates nothing
	counts     counts
	spawns     spawns
	jobs       jobs
	stashes    []any    // a *Stash[T] for each T in use
	reraised   *Failure // the last that Reraise raised
	listing    listing

	thread    *affinity.Pinned // nil unless pinned
	cpu       int
	locks     int // how often the goroutine is locked to its thread between tasks
	lockProbe goroutine.LockProbe

	forks    deque.Owner[Frame] // anyone steals
	ownWidth width              // of the jobs that it begins

	// Written by others, mostly while the Worker sleeps.
	signal      prim.Signal
	handed      *slot         // set by its holder before the signal; the Worker takes it
	granted     *slot         // set by whoever has found it a slot, before the signal; the Worker takes it
	resumer     resumer       // guarded by Scheduler.mu
	exitAt      time.Duration // guarded by Scheduler.mu, as is
	wasReplaced bool          // this: see addSleeper
	nextWoken   *Worker       // belongs to whoever is waking the Worker
	started     bool          // set by the first of those
	pinned      bool          // read-only: counted in Scheduler.pinned

	_ prim.Pad
}

// IDs is a range of task IDs to be used: those after Last, up to End.
type IDs struct{ Last, End uint64 }

// NextPosition returns a number by which the Source decides whether to sample a task that w
// submits. Its low k bits are zero about once in 2^k calls, at nearly even intervals. Unlike a
// count, it does so too among every other call, and among the first calls of many Workers.
func (w *Worker) NextPosition() uint64 {
	w.position += golden
	return bits.Reverse64(w.position)
}

func (s *Scheduler) newWorker() *Worker {
	id := s.workerIDs.Add(1)
	w := &Worker{s: s, id: int(id), signal: prim.NewSignal(), victims: NewVictims(uint64(id))}
	w.position = w.victims.state * w.victims.state
	w.root, w.resumer.node.Value, w.listing.node.Value = w, w, w
	w.ownWidth.s, w.ownWidth.root = s, w
	w.setWidth(&w.ownWidth)
	w.applyOffering()
	return w
}

// newWorkerFor returns a Worker for sl, whose goroutine wake will start. It requires mu.
func (s *Scheduler) newWorkerFor(sl *slot) *Worker {
	w, _ := s.exited.Get().(*Worker)
	if w == nil {
		w = s.newWorker()
	}
	s.live++
	if sl.cpu >= 0 && s.pinned < int(s.limit.Load())+spareThreads {
		s.pinned++
		w.pinned, w.cpu = true, sl.cpu
	}
	return w
}

// wake signals w, or starts its goroutine.
func (w *Worker) wake() {
	if w.started {
		w.signal.Post()
		return
	}
	w.started = true
	if w.pinned {
		w.s.cfg.Pinning.start(w)
	} else {
		prim.Go(w.main)
	}
}

func (w *Worker) main() {
	growStack(0)
	s, returned := w.s, false
	w.SetLabels(context.Background()) // not those of whoever woke it first
	w.status.goroutine.Store(goroutine.ID())
	w.lockProbe, w.locks = goroutine.NewLockProbe(), goroutine.Locks()
	s.roster.add(w)
	defer func() {
		if !returned { // a task called Goexit; the slot's next holder replaces w
			w.stopWorking(false)
		}
		s.roster.remove(w)
		s.removeWorker(w)
		if returned && w.wasReplaced && !w.pinned { // tasks that block come in bursts
			w.started, w.wasReplaced = false, false
			s.exited.Put(w)
		}
	}()
	w.beginWork()
	current.With(w, w.work)
	returned = true
}

// growStack has a new goroutine outgrow its first stack, as any task would make it. Go moves a
// stack frame by frame, so that is cheapest now.
//
//go:noinline
func growStack(i int) byte {
	var room [1200]byte
	return room[i]
}

func (s *Scheduler) removeWorker(w *Worker) {
	s.mu.Lock()
	defer s.unlock()
	if w.pinned {
		s.pinned--
	}
	if s.live--; s.live == 0 && s.stopped {
		close(s.done)
	}
}

// work is the loop of every Worker that has a goroutine of its own.
//
// It runs tasks and sleeps in this very frame. In profiles, each frame that a goroutine returns
// through after it has slept costs some 10 ns, most likely because the return is mispredicted.
func (w *Worker) work() {
	s := w.s
	for misses := 0; ; {
		w.stopCharging()
		var stays bool
		switch sl, resuming := w.slot, s.resuming.Load(); {
		case w.lockProbe.Locks() != w.locks:
			// A task has left the thread locked, as it does when the thread is unfit for other
			// code. Go ends a thread whose goroutine returns so.
			stays = w.stopWorking(false)
		case w.next != nil:
			stays = w.handBack()
		case s.outOfService(sl):
			stays = w.rest()
		case resuming != 0 && w.runBeforeResumers(resuming),
			resuming == 0 && (w.stealFirst() || sl.feed.RunNext(w, Any) || w.steal()):
			misses = 0
			continue
		case resuming == 0 && w.search(misses):
			misses++
			continue
		default:
			stays = w.rest()
		}
		if !stays {
			return
		}
		rec, start := s.beginSpan()
		w.signal.Wait()
		w.EndSpan(rec, start, timeline.Span{Kind: timeline.Park})
		if misses = 0; !w.beginWork() {
			return
		}
	}
}

// stealFirst precedes the look for a task, and reports whether it has run a stolen fork
// instead. Tasks come first, after the forks of an urgent task. At each checkpoint the order
// is reversed once, so that neither starves the other.
func (w *Worker) stealFirst() bool {
	sl, urgent := w.slot, w.s.urgent.Load()
	if sl.due() {
		w.checkpointBetweenTasks()
		if urgent == nil && w.steal() {
			return true
		}
		urgent = nil
	}
	if sl.wokeOutsider && sl.stride < slowStride {
		w.yieldToWoken()
	}
	return urgent != nil && w.stealFrom(urgent)
}

// slowStride is the count of a slot whose tasks take 10 µs. From there on a yield
// after each, of some 200 ns, is cheap.
const slowStride = 10

// runBeforeResumers runs one piece of new work although resumers wait, if the
// slot's turn allows.
func (w *Worker) runBeforeResumers(resuming uint32) bool {
	sl := w.slot
	from, ok := w.s.choice(sl, resuming)
	sl.turn.owed = false
	switch {
	case !ok:
		return false
	case from == Any:
		return w.stealFirst() || sl.feed.RunNext(w, Any) || w.steal()
	case sl.due():
		w.checkpointBetweenTasks()
	}
	return sl.feed.RunNext(w, from)
}

// Begin tells w that it is about to run a task, which it has taken from its Feed.
func (w *Worker) Begin(task *Task) {
	w.leavePlace()
	w.begin(task, task)
	w.BeginAnother()
}

// EndTask tells w that its task is over, and that its waiter is about to hear so.
func (w *Worker) EndTask() {
	w.PublishResults()
	w.status.task.Store(nil)
}

// BeginUncounted is Begin for what is not counted as a task, but may run user code.
func (w *Worker) BeginUncounted(task *Task) {
	w.leavePlace()
	w.begin(task, nil)
	w.slot.countdown--
}

// begin makes task w's task, and publishes shown in w.status. That is nil for a
// stolen half, and for what is not counted.
func (w *Worker) begin(task, shown *Task) {
	w.task, w.forked = task, false
	w.slot.cold, w.slot.used = w.slot.cold && !w.slot.used && shown != nil, true
	w.Children.Reset()
	w.freshSlice()
	w.startCharging()
	if shown != nil {
		w.showStart()
	} else {
		w.status.since.Store(-1)
	}
	if w.status.task.Load() != shown {
		w.status.task.Store(shown)
	}
	if w.searching {
		w.stopSearching()
	}
}

// showStart publishes the time. A fast slot's last checkpoint stands in for the
// clock: checkpointAlarm keeps it within forceCheckpointAfter.
func (w *Worker) showStart() {
	now := w.slot.now
	if w.slot.stride <= firstStride || w.s.fakeClock {
		now = w.s.cfg.Clock.Now()
	}
	if w.status.since.Load() != int64(now) {
		w.status.since.Store(int64(now))
	}
}

// A Stream is a Worker's run of tasks from one slot's Feed, without going back to its
// loop in between. That saves tiny tasks a fifth of their time.
type Stream struct {
	slot *slot // nil if the tasks are too slow, or each needs the clock
	s    *Scheduler
}

// Stream begins a Stream with the task that w has begun.
func (w *Worker) Stream() Stream {
	if sl := w.slot; sl.stride > firstStride && !w.s.fakeClock && !sl.charging && w.s.urgent.Load() == nil {
		return Stream{sl, w.s}
	}
	return Stream{}
}

// GoesOn reports whether w, which has just finished a task, may take the next.
func (st Stream) GoesOn(w *Worker) bool {
	sl := st.slot
	return sl != nil && sl == w.slot && sl.countdown >= 0 && !sl.checkpointDue.Load() && st.s.resuming.Load() == 0 &&
		w.lockProbe.Locks() == w.locks
}

// BeginAnother is Begin, with the same Task, in a Stream that goes on.
func (w *Worker) BeginAnother() {
	w.slot.countdown--
	w.slot.tasks++
	w.Children.Reset()
}

func (w *Worker) startCharging() {
	if w.s.Metered() {
		w.s.charge(w.slot, w.task.Account())
	}
}

func (w *Worker) stopCharging() {
	if w.slot != nil && w.slot.charging {
		w.s.charge(w.slot, nil)
	}
}

// forgetTask puts away what w should not keep, or show, while it has no task.
func (w *Worker) forgetTask() {
	w.leavePlace()
	w.PublishCounts()
	w.stopCharging()
	w.s.slotless.remove(w)
	w.task, w.reraised = nil, nil
	w.status.task.Store(nil)
	w.SetLabels(context.Background())
}

// Goroutine returns the number of w's goroutine. For a caller of Visit it is known
// only where misuse is checked. Anyone may call it.
func (w *Worker) Goroutine() uint64 { return w.status.goroutine.Load() }

func (w *Worker) noteCaller() {
	if prim.Checked {
		w.status.goroutine.Store(goroutine.ID())
	}
}

// Task returns the task that w is working for.
func (w *Worker) Task() *Task { return w.task }

// Home returns the number of the slot that w's goroutine holds or held last.
func (w *Worker) Home() int { return w.root.home }

// SetLabels sets the goroutine's pprof labels, unless it is borrowed: then they
// are its owner's affair.
func (w *Worker) SetLabels(labels context.Context) {
	if !w.root.caller {
		pprof.SetGoroutineLabels(labels)
	}
}

func (w *Worker) hasForks() bool { return w.forks.Thief().Len() > 0 }

// Scheduler returns the Scheduler that w belongs to.
func (w *Worker) Scheduler() *Scheduler { return w.s }

// beginSpan returns the timeline's recorder, if there is one, and then the time.
func (s *Scheduler) beginSpan() (*timeline.Recorder, time.Duration) {
	rec := s.timeline.Load()
	if rec == nil {
		return nil, 0
	}
	return rec, s.cfg.Clock.Now()
}

// EndSpan records span as lasting from start until now on w's track, unless rec is nil.
func (w *Worker) EndSpan(rec *timeline.Recorder, start time.Duration, span timeline.Span) {
	if rec != nil {
		span.Track, span.Start, span.End = w.id, start, w.s.cfg.Clock.Now()
		rec.Record(span)
	}
}
