package sched

// Forks and joins.
//
// The owner offers a Frame by pushing it on its deque, does its other work, and
// retracts the Frame by popping it. Thieves take the oldest first, so if the
// Frame is gone the deque is empty, and the owner has nothing to do but wait.
//
// While it waits it helps, but only with descendants of that Frame. Anything
// else might want a lock that the owner holds, or bury it under a large job. A
// thief's deque is empty when it steals, so until it finishes the stolen Frame,
// all that it pushes descends from it. The owner therefore reads the thief's
// oldest entry, checks that its Frame is still unfinished, and only then claims
// the entry. If the claim succeeds, the entry was there during the check.
//
// When there is nothing to help with, the owner suspends (handoff.go) and then
// moves the Frame's state from running to awaited. The thief swaps the state for
// done, and readies the owner if it was awaited. If the swap comes first, the
// owner's move fails, and it readies itself.

import (
	"context"
	"runtime/trace"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/timeline"
)

// A Body is the work of a Frame.
type Body interface{ Run(*Worker) }

// A Frame is a fork that can be stolen. It may be reused once it has been
// retracted, awaited or abandoned.
type Frame struct {
	// The owner writes these before it offers the Frame; the thief reads them.
	Body   Body
	owner  *Worker
	task   *Task
	ctx    *context.Context // see Worker.ctx
	labels goroutine.Labels
	narrow bool

	thief   prim.Pointer[Worker] // set by the thief, cleared by the owner after done
	outlet  prim.Pointer[Worker] // the deque of an Outlet that the joiner may help with too, or nil
	beneath *Frame               // the thief's: see Worker.stolen
	failure *Failure             // written by the thief before done
	state   prim.Uint32          // setting done is the thief's last touch
}

const (
	frameRunning = iota // or still on offer
	frameAwaited        // the owner is suspended
	frameDone
)

// InPlace counts a fork, and reports whether w has so much on offer that it may
// run this one itself. If not, the caller must Offer it.
func (w *Worker) InPlace() bool {
	w.countdown--
	return w.countdown|(w.forks.Len()-int(w.threshold.Load())) >= 0 // neither is negative, in one branch
}

// CountFork counts a fork that is offered without asking InPlace.
func (w *Worker) CountFork() { w.countdown-- }

// Hungry reports whether w has nothing on offer.
func (w *Worker) Hungry() bool { return w.forks.Len() == 0 }

// Offer lets thieves take f. The caller must then Retract it, and if that fails
// Await it; or Abandon it, if a panic or Goexit cuts those short.
func (w *Worker) Offer(f *Frame) {
	if w.offering.Offered() {
		w.applyOffering()
	}
	if labels := goroutine.CurrentLabels(); f.owner != w || f.ctx != w.ctx || f.labels != labels { // a recycled Frame seldom differs
		f.owner, f.ctx, f.labels = w, w.ctx, labels
	}
	f.task, f.narrow, w.forked = w.task, w.narrow, true
	w.showForks()
	w.forks.Push(f)
	if w.blocking {
		w.offeredWithinBlock()
	}
	if w.listing.overflow {
		w.s.slotless.offered(w)
	}
	if w.limited {
		w.wakeJoiners()
	}
	if w.s.idle.needsWake() && !w.Quiet() && w.width.Load().full(nil) == nil {
		w.wakeThief()
	}
	if w.due() { // after the push: see replace.go
		w.checkpointInTask()
	}
}

// Retract takes f back and returns true, unless a thief has it.
func (w *Worker) Retract(f *Frame) bool {
	for {
		switch top := w.forks.Reclaim(); top {
		case f:
			f.task = nil
			return true
		case nil:
			return false
		default: // spawned since, into a scope further out
			w.runSpawned(top)
			w.Poll()
		}
	}
}

// Await returns once the thief has finished f, with the failure, if any, that
// the caller must [Worker.Reraise].
func (w *Worker) Await(f *Frame) *Failure {
	for misses := 0; f.unfinished(); {
		if descendant := f.stealDescendant(); descendant != nil {
			w.help(descendant)
			w.Poll()
			misses = 0
			continue
		}
		if misses++; misses > w.missesBeforeWaiting() {
			w.waitFor(f, w.limited)
			misses = 0
			continue
		}
		prim.Spin(HelpPause)
	}
	return f.collect()
}

func (f *Frame) unfinished() bool { return f.state.Load() != frameDone }
func (f *Frame) succeeded() bool  { return !f.unfinished() && f.failure == nil }

// stealDescendant returns a fork that f's joiner may help with, or nil.
func (f *Frame) stealDescendant() *Frame {
	if thief := f.thief.Load(); thief != nil {
		if descendant := thief.forks.Thief().StealIf(f.unfinished); descendant != nil {
			return descendant
		}
	}
	if outlet := f.outlet.Load(); outlet != nil {
		return outlet.forks.Thief().StealIf(func() bool { return f.outlet.Load() == outlet })
	}
	return nil
}

// hasDescendants reports whether stealDescendant might find a fork.
func (f *Frame) hasDescendants() bool {
	thief, outlet := f.thief.Load(), f.outlet.Load()
	return thief != nil && thief.hasForks() || outlet != nil && outlet.hasForks()
}

// missesBeforeWaiting is how often a joiner looks in vain for a fork to help with.
func (w *Worker) missesBeforeWaiting() int {
	switch {
	case prim.Exploring || w.s.resuming.Load() != 0:
		return 0
	case w.thread != nil:
		return 10 * HelpMisses // waking a locked thread takes about ten times as long
	default:
		return HelpMisses
	}
}

// Abandon takes f back unrun, with all that was spawned since, or waits for its
// thief. The caller is already unwinding, so it does not help, and the thief's
// failure gives way to its own.
func (w *Worker) Abandon(f *Frame) {
	for top := w.forks.Reclaim(); top != f; top = w.forks.Reclaim() {
		if top == nil {
			w.outwait(f)
			break
		}
		w.unspawn(top)
	}
	f.collect()
}

// outwait returns once f's thief has finished, and does not help it.
func (w *Worker) outwait(f *Frame) {
	for f.unfinished() {
		w.waitFor(f, false)
	}
}

// collect readies f for reuse, and returns its failure.
func (f *Frame) collect() *Failure {
	failure := f.failure
	f.task, f.failure = nil, nil
	f.thief.Store(nil)
	f.state.Store(frameRunning)
	return failure
}

// waitFor sleeps until f is done, or under a limit until its thief offers a fork. With
// toHelp it does not sleep if the thief has just done so, too early to wake it.
func (w *Worker) waitFor(f *Frame, toHelp bool) {
	if f.state.Load() == frameDone {
		return
	}
	why := forThief
	if w.limited {
		why = forThiefUnderLimit
	}
	w.root.wait(why, func() bool {
		if !f.state.CompareAndSwap(frameRunning, frameAwaited) {
			return false
		}
		return !toHelp || !f.hasDescendants() || !f.state.CompareAndSwap(frameAwaited, frameRunning)
	})
}

// help runs a descendant of the Frame that w awaits.
func (w *Worker) help(descendant *Frame) {
	defer goroutine.SetLabels(goroutine.CurrentLabels())
	w.runStolen(descendant, false)
}

// runStolen runs f and hands it back. With outermost, it is not helping a join.
func (w *Worker) runStolen(f *Frame, outermost bool) {
	f.beneath, w.stolen = w.stolen, f
	f.thief.Store(w)
	w.stats().steals.Add(1)
	w.offering.Stole(min(w.s.Slots(), w.s.cores))
	w.applyOffering()

	task, ctx, narrow := w.task, w.ctx, w.narrow
	w.task, w.ctx, w.narrow = f.task, f.ctx, f.narrow
	goroutine.SetLabels(f.labels)
	if trace.IsEnabled() {
		defer trace.StartRegion(w.Context(), "pilfer.half").End()
	}
	rec, start := w.s.beginSpan()

	returned := false
	defer func() {
		if !returned {
			f.failure = w.Capture(recover())
		}
		if rec != nil {
			span := f.task.Span()
			span.Kind, span.From = timeline.Half, f.owner.id
			w.EndSpan(rec, start, span)
		}
		w.task, w.ctx, w.narrow = task, ctx, narrow
		w.stolen, f.beneath = f.beneath, nil
		w.PublishCounts()
		owner, by := f.owner, w
		if !outermost {
			by = nil
		}
		if f.state.Swap(frameDone) == frameAwaited {
			owner.Ready(by)
		}
	}()
	w.Scope(f.Body.Run)
	returned = true
}

// applyOffering publishes w's threshold, unless a checkpoint has been requested, which will.
func (w *Worker) applyOffering() {
	if old, wanted := w.threshold.Load(), w.forksToOffer(); old != wanted && old != checkpointNow {
		w.threshold.CompareAndSwap(old, wanted)
	}
}
