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

	"github.com/pilfer/pilfer/internal/policy"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/timeline"
)

// A Body is the work of a Frame.
type Body interface{ Run(*Worker) }

// A Frame is a fork that can be stolen. It may be reused once it has been
// retracted, awaited or abandoned.
type Frame struct {
	// The owner writes these before it offers the Frame; the thief reads them.
	Body  Body
	owner *Worker
	task  *Task
	ctx   *context.Context // see Worker.ctx

	thief   prim.Pointer[Worker] // set by the thief, cleared by the owner after done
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
	return w.countdown >= 0 && w.forks.Len() >= int(w.threshold.Load())
}

// CountFork counts a fork that is offered without asking InPlace.
func (w *Worker) CountFork() { w.countdown-- }

// Hungry reports whether w has nothing on offer.
func (w *Worker) Hungry() bool { return w.forks.Len() == 0 }

// Offer lets thieves take f. The caller must then Retract it, and if that fails
// Await it; or Abandon it, if a panic or Goexit cuts those short.
func (w *Worker) Offer(f *Frame) {
	if w.due() {
		w.checkpointInTask()
	}
	if w.offering.Offered() {
		w.applyOffering()
	}
	if w.blocking { // no slot leads thieves to it
		w.s.slotless.addRunning(w)
	}
	f.owner, f.task, f.ctx = w, w.task, w.ctx
	w.forks.Push(f)
	if w.s.idle.needsWake() {
		w.s.wakeBeside()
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
			w.unspawn(top).Run(w)
			w.Poll()
		}
	}
}

// Await returns once the thief has finished f, with the failure, if any, that
// the caller must [Worker.Reraise].
func (w *Worker) Await(f *Frame) *Failure {
	unfinished := func() bool { return f.state.Load() != frameDone }
	for misses := 0; unfinished(); {
		if thief := f.thief.Load(); thief != nil {
			if descendant := thief.forks.Thief().StealIf(unfinished); descendant != nil {
				w.runStolen(descendant, false)
				w.Poll()
				misses = 0
				continue
			}
		}
		if misses++; misses > w.missesBeforeWaiting() {
			w.waitFor(f)
			break
		}
		prim.Spin(policy.HelpPause)
	}
	return f.collect()
}

// missesBeforeWaiting is how often a joiner looks in vain for a fork to help with.
func (w *Worker) missesBeforeWaiting() int {
	switch {
	case prim.Exploring || w.s.resuming.Load() != 0:
		return 0
	case w.thread != nil:
		return 10 * policy.HelpMisses // waking a locked thread takes about ten times as long
	default:
		return policy.HelpMisses
	}
}

// Abandon takes f back unrun, with all that was spawned since, or waits for its
// thief. The caller is already unwinding, so it does not help, and the thief's
// failure gives way to its own.
func (w *Worker) Abandon(f *Frame) {
	for top := w.forks.Reclaim(); top != f; top = w.forks.Reclaim() {
		if top == nil {
			w.waitFor(f)
			break
		}
		w.unspawn(top)
	}
	f.collect()
}

// collect readies f for reuse, and returns its failure.
func (f *Frame) collect() *Failure {
	failure := f.failure
	f.task, f.failure = nil, nil
	f.thief.Store(nil)
	f.state.Store(frameRunning)
	return failure
}

// waitFor sleeps until f is done.
func (w *Worker) waitFor(f *Frame) {
	if f.state.Load() != frameDone {
		w.root.wait(false, func() bool { return f.state.CompareAndSwap(frameRunning, frameAwaited) })
	}
}

// Urgent has Workers prefer w's forks to new tasks, until NotUrgent. Of several
// urgent tasks only the latest is so preferred, which spares a scan of all slots.
func (w *Worker) Urgent() { w.s.urgent.Store(w) }

// NotUrgent undoes Urgent.
func (w *Worker) NotUrgent() { w.s.urgent.CompareAndSwap(w, nil) }

// steal goes once round the victims, from a random one on, and runs the first
// fork that it gets. The slotless Workers count as one victim.
func (w *Worker) steal() bool {
	s := w.s
	slots := *s.slots.Load()
	n := len(slots) + 1
	for i, left := w.victims.First(n), n; left > 0; i, left = i+1, left-1 {
		var victim *Worker
		if i < len(slots) {
			victim = slots[i].holder.Load()
		} else {
			victim, i = s.slotless.find(&w.victims), -1
		}
		if w.stealFrom(victim) {
			return true
		}
	}
	w.counts.failedSteals++
	return false
}

// stealFrom runs a fork of victim, which may be nil, or returns false.
func (w *Worker) stealFrom(victim *Worker) bool {
	if victim == nil || victim == w {
		return false
	}
	f := victim.forks.Thief().Steal()
	if f == nil {
		return false
	}
	w.slot.countdown--
	w.begin(f.task, nil)
	w.SetLabels(f.task.Labels())
	task, start := f.task, w.s.cfg.Clock.Now()-w.TimeSuspensions(+1)
	w.runStolen(f, true)
	took := w.s.cfg.Clock.Now() - w.TimeSuspensions(-1) - start
	if w.stoleLittle = took < littleSteal; w.s.cfg.RanHalf != nil {
		w.s.cfg.RanHalf(task, took)
	}
	return true
}

// runStolen runs f and hands it back. With outermost, it is not helping a join.
// A helper keeps its pprof labels, which the user may have added to.
func (w *Worker) runStolen(f *Frame, outermost bool) {
	f.thief.Store(w)
	w.stats().steals.Add(1)
	w.offering.Stole(min(w.s.Slots(), w.s.cores))
	w.applyOffering()

	task, ctx := w.task, w.ctx
	w.task, w.ctx = f.task, f.ctx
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
		w.task, w.ctx = task, ctx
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

func (w *Worker) applyOffering() { w.threshold.Store(int32(w.offering.Threshold())) }
