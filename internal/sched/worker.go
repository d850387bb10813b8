package sched

import (
	"context"
	"log/slog"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/affinity"
	"github.com/pilfer/pilfer/deque"
	"github.com/pilfer/pilfer/internal/build"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/park"
	"github.com/pilfer/pilfer/internal/policy"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/timeline"
)

// A Worker is one goroutine's part of the Scheduler. Unless a field says
// otherwise, only that goroutine touches it; the same goes for the methods.
type Worker struct {
	_ prim.Pad

	// countdown is the number of forks and tasks until the next checkpoint.
	countdown int
	// threshold is the deque length from which forks run in place. The nudge
	// timer also writes it, to force a checkpoint.
	threshold prim.Int32

	s         *Scheduler // read-only
	id        int        // read-only
	slot      *slot      // nil for a guest, and while suspended or overdrawn
	task      Task
	labels    context.Context // what the goroutine's pprof labels were last set from
	searching bool            // counted in idleState
	lent      bool            // within the wait of Lend
	listed    bool            // it has joined the loose set and not left it by itself
	guest     bool            // read-only: it borrows its caller's goroutine

	offering policy.Offering
	victims  policy.Victims
	pacing   pacing
	spawns   spawns
	scratch  []any    // a *Stash[T] for each T in use
	relayed  *Failure // the last that repeat raised

	visiting  []*Scheduler // where the goroutine is a guest at present
	hostCache hostCache

	poller    poller
	lingering *time.Timer
	thread    *affinity.Pinned // nil unless pinned
	cpu       int

	goroutine atomic.Uint64 // anyone reads

	forks deque.Owner[Frame] // anyone steals

	// Written by others, mostly while the Worker sleeps.
	signal    prim.Signal
	granted   prim.Pointer[slot] // set under Scheduler.mu; the Worker takes it
	member    membership         // guarded by looseSet.mu
	queued    list.Node[*Worker] // guarded by Scheduler.mu, as are the next two
	yielded   bool               // it is queued because its time slice ended
	overdrawn bool
	nextWoken *Worker // belongs to whoever is waking the Worker
	started   bool    // set by the first of those
	locked    bool    // read-only: counted in Scheduler.pinned

	_ prim.Pad
}

// spareThreads is how many Workers beyond one for each slot may be pinned. A
// pinned Worker keeps its thread while it is suspended, and Go ends a program
// at 10,000 threads, so those hired beyond this run unpinned.
const spareThreads = 64

func (s *Scheduler) newWorker() *Worker {
	id := s.workerIDs.Add(1)
	w := &Worker{s: s, id: int(id), signal: prim.NewSignal(), victims: policy.NewVictims(uint64(id))}
	w.queued.Value = w
	w.applyOffering()
	return w
}

// hire returns a Worker for sl, whose goroutine unlock will start. It requires mu.
func (s *Scheduler) hire(sl *slot) *Worker {
	w := s.newWorker()
	s.live++
	if sl.cpu >= 0 && s.pinned < int(s.limit.Load())+spareThreads {
		s.pinned++
		w.locked, w.cpu = true, sl.cpu
	}
	return w
}

func (w *Worker) start() {
	w.started = true
	if !w.locked {
		prim.Go(w.main)
		return
	}
	affinity.Go(w.cpu, func(thread *affinity.Pinned, err error) {
		warnUnpinned(w.cpu, err)
		w.thread = thread
		w.main()
	})
}

// warnUnpinned reports a failure to pin. The CPU was allowed when the runtime
// was made, so the process has since been confined; the work goes on regardless.
func warnUnpinned(cpu int, err error) {
	if err != nil {
		slog.Warn("pilfer: a worker runs unpinned", "cpu", cpu, "error", err)
	}
}

func (w *Worker) main() {
	returned := false
	defer func() {
		if !returned { // a task called Goexit; the slot's next holder replaces w
			w.standDown(false)
		}
		w.s.dismiss(w)
	}()
	w.SetLabels(context.Background()) // not those of whoever woke it first
	w.noteGoroutine()
	w.searching = w.adopt()
	park.Enter(w, w.work)
	returned = true
}

func (s *Scheduler) dismiss(w *Worker) {
	s.mu.Lock()
	defer s.unlock()
	if w.locked {
		s.pinned--
	}
	if s.live--; s.live == 0 && s.stopped {
		close(s.done)
	}
}

// work is the loop of every Worker but a guest.
func (w *Worker) work() {
	s := w.s
	for misses := 0; ; {
		switch sl := w.slot; {
		case sl == nil || s.surplus(sl):
		case s.resuming.Load() != 0:
			if w.runOwed() {
				continue
			}
		case w.runOne():
			misses = 0
			continue
		case w.search(misses):
			misses++
			continue
		}
		if !w.sleep() {
			return
		}
		misses = 0
	}
}

// runOne runs a task or a stolen fork. Tasks come first, or forks while an
// urgent task runs; after each checkpoint the order is reversed for once, so
// that neither starves the other.
func (w *Worker) runOne() bool {
	forksFirst := w.s.urgent.Load() != 0
	if w.due() {
		w.checkpoint()
		forksFirst = !forksFirst
	}
	if forksFirst {
		return w.steal() || w.slot.feed.RunNext(w)
	}
	return w.slot.feed.RunNext(w) || w.steal()
}

// runOwed runs one piece of new work although resumers wait, if the slot is on
// loan or owes a turn.
func (w *Worker) runOwed() bool {
	sl := w.slot
	owed := sl.owed
	sl.owed = false
	if sl.loan.active && (owed || w.s.loanGoesOn(sl)) {
		if w.due() {
			w.checkpoint()
		}
		return sl.feed.RunNext(w)
	}
	return owed && w.runOne()
}

// Begin tells w that it is about to run a task, which it has taken from its Feed.
func (w *Worker) Begin(task Task) {
	w.task = task
	w.BeginAnother()
	if w.searching {
		w.stopSearching()
	}
}

// A Place is the slot that a Worker held at some moment.
type Place struct{ slot *slot }

// Place returns w's present Place.
func (w *Worker) Place() Place { return Place{w.slot} }

// Undisturbed reports whether w, which has just finished a task, may take the
// next from the Feed of p without going back to its loop. That saves a stream of
// tiny tasks a fifth of its time.
func (w *Worker) Undisturbed(p Place) bool {
	return w.slot == p.slot && w.pacing.stride >= streamStride && !w.due() &&
		w.s.resuming.Load()|w.s.urgent.Load() == 0 && p.slot.index < int(w.s.limit.Load())
}

// BeginAnother is Begin, with the same Task, for a Worker that is Undisturbed.
func (w *Worker) BeginAnother() {
	w.countdown--
	w.pacing.tasks++
}

// BeginChore is Begin for what is not counted as a task, but may run user code.
func (w *Worker) BeginChore(task Task) {
	w.SetLabels(task.Labels())
	w.Begin(task)
	w.pacing.tasks--
	w.pacing.polls++
}

// Goroutine returns the number of w's goroutine, under the race detector only.
// Anyone may call it.
func (w *Worker) Goroutine() uint64 { return w.goroutine.Load() }

func (w *Worker) noteGoroutine() {
	if build.Race {
		w.goroutine.Store(park.Goroutine())
	}
}

// Task returns the task that w is working for.
func (w *Worker) Task() Task { return w.task }

// Slot returns the number of w's slot, or 0 if it has none. It serves to spread
// writes over counters.
func (w *Worker) Slot() int {
	if w.slot == nil {
		return 0
	}
	return w.slot.index
}

// Labels returns the argument of the last SetLabels.
func (w *Worker) Labels() context.Context { return w.labels }

// SetLabels sets the goroutine's pprof labels. A guest's are its caller's affair.
func (w *Worker) SetLabels(labels context.Context) {
	if !w.guest {
		w.labels = labels
		pprof.SetGoroutineLabels(labels)
	}
}

func (w *Worker) hasForks() bool { return w.forks.Thief().Len() > 0 }

func (w *Worker) tally() *tally {
	if w.slot == nil {
		return &w.s.spare
	}
	return &w.slot.tally
}

// rest puts away what w should not sit on while it sleeps.
func (w *Worker) rest() {
	w.Flush()
	w.poller.close()
}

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
