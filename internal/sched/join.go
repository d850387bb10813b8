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
// When there is nothing to help with, the owner parks and passes its slot on:
//
//	Owner, under Scheduler.mu          Thief
//	1. state: running to awaited       1. swap state for done
//	2. vacate the slot                 2. if it was awaited: under Scheduler.mu,
//	3. wait for the signal                find the owner a slot, and signal it
//
// If the thief's swap comes first, the owner's step 1 fails and it goes on. If
// not, the thief's step 2 comes after the owner's, because of the lock.

import (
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
	task  Task

	thief   prim.Pointer[Worker] // set by the thief, cleared by the owner after done
	failure *Failure             // written by the thief before done
	state   prim.Uint32          // setting done is the thief's last touch
}

const (
	frameRunning = iota // or still on offer
	frameAwaited        // the owner is parked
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
		w.yieldPoint()
	}
	if w.offering.Offered() {
		w.applyOffering()
	}
	if w.lent { // it forks within Blocking, where no slot leads thieves to it
		w.s.loose.add(w, false)
	}
	f.owner, f.task = w, w.task
	w.forks.Push(f)
	w.s.Notify()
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
// the caller must [Worker.Repeat].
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
		if misses++; misses > w.patience() {
			w.park(f)
			break
		}
		prim.Spin(policy.HelpPause)
	}
	return f.collect()
}

// patience is how many misses a joiner takes before it parks.
func (w *Worker) patience() int {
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
			w.park(f)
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

// slotless reports whether w neither holds a slot nor needs one to go on.
func (w *Worker) slotless() bool { return w.guest || w.lent }

// park sleeps until f is done.
func (w *Worker) park(f *Frame) {
	s := w.s
	if w.slotless() {
		if f.state.CompareAndSwap(frameRunning, frameAwaited) {
			w.waitSlotless()
		}
		return
	}
	rec, start := s.beginSpan()
	w.rest()
	s.mu.Lock()
	if !f.state.CompareAndSwap(frameRunning, frameAwaited) {
		s.unlock()
		return
	}
	s.suspend(w)
	s.unlock()
	s.notifyIfWork()
	w.signal.Wait()
	w.carryOn()
	w.EndSpan(rec, start, timeline.Span{Kind: timeline.Suspend})
}

// waitSlotless waits for w's signal. A guest's goroutine may hold a slot as
// another Worker, and lends that.
func (w *Worker) waitSlotless() {
	if h := w.host(); h != nil {
		h.Lend(w.signal.Wait)
	} else {
		w.signal.Wait()
	}
}

// unpark wakes the joiner whose Frame w has finished. If w has nothing else to
// do, the joiner gets w's own slot, and so waits for nobody's task.
func (w *Worker) unpark(joiner *Worker, idle bool) {
	s := w.s
	if joiner.slotless() {
		joiner.signal.Post()
		return
	}
	s.mu.Lock()
	defer s.unlock()
	if idle && w.slot != nil {
		s.suspended--
		s.grant(joiner, s.detach(w))
	} else if !s.resume(joiner) {
		return
	}
	s.wakeOnUnlock(joiner)
}

// steal goes once round the victims, from a random one on, and runs the first
// fork that it gets. The loose set counts as one victim.
func (w *Worker) steal() bool {
	s := w.s
	slots := *s.slots.Load()
	n := len(slots) + 1
	for i, left := w.victims.First(n), n; left > 0; i, left = i+1, left-1 {
		var victim *Worker
		if i < len(slots) {
			victim = slots[i].holder.Load()
		} else {
			victim, i = s.loose.find(w.victims.First, false), -1
		}
		if victim == nil || victim == w {
			continue
		}
		if f := victim.forks.Thief().Steal(); f != nil {
			if w.searching {
				w.stopSearching()
			}
			w.freshSlice()
			w.step()
			w.runStolen(f, true)
			return true
		}
	}
	w.pacing.failedSteals++
	return false
}

// runStolen runs f and hands it back. With outermost, it is not helping a join.
func (w *Worker) runStolen(f *Frame, outermost bool) {
	f.thief.Store(w)
	w.tally().steals.Add(1)
	w.offering.Stole(min(int(w.s.limit.Load()), w.s.cores))
	w.applyOffering()

	task, labels := w.task, w.labels
	w.task = f.task
	w.SetLabels(f.task.Labels())
	if trace.IsEnabled() {
		defer trace.StartRegion(f.task.Labels(), "pilfer.half").End()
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
		w.task = task
		w.SetLabels(labels)
		w.Flush()
		if owner := f.owner; f.state.Swap(frameDone) == frameAwaited {
			w.unpark(owner, outermost)
		}
	}()
	w.Scope(f.Body.Run)
	returned = true
}

func (w *Worker) applyOffering() { w.threshold.Store(int32(w.offering.Threshold())) }
