package sched

// Calls that may block.
//
// Most return at once: a file in the page cache, a free lock. So while all slots
// are busy, a Worker only marks its slot as lent, and starts a goroutine that Go
// will run when this one blocks, or when a P has nothing better to do:
//
//	The Worker                          That goroutine, in passLent
//	1. set lentBy                       1. clear willPass
//	2. unless willPass was set,         2. take lentBy; if it was set,
//	   start the goroutine                 pass the slot on
//	3. make the call
//	4. take lentBy back, or resume
//
// If the Worker's step 2 finds willPass set, a goroutine's step 1 is still to come,
// and so is its step 2, which sees lentBy. One goroutine thus covers many calls.

import "github.com/pilfer/pilfer/internal/prim"

// Block calls call, during which the task on w's goroutine needs no slot. It has
// one again afterwards, also if call panics or exits the goroutine.
func (w *Worker) Block(call func()) {
	if w = w.root; !w.needsSlot() {
		call()
		return
	}
	s, sl := w.s, w.slot
	span := w.beginSuspension(true)
	if sl != nil && s.idle.none() {
		w.slot = nil
		sl.lentBy.Store(w)
		if !sl.willPass.Load() && !sl.willPass.Swap(true) {
			prim.Go(sl.passLent)
		}
	} else {
		w.giveUpSlot()
	}

	w.blocking = true
	defer func() {
		w.blocking = false
		if sl != nil && sl.lentBy.CompareAndSwap(w, nil) {
			w.handed = sl
		} else {
			w.Ready(nil)
			w.signal.Wait()
		}
		w.endSuspension(span)
	}()
	call()
}

func (s *Scheduler) passLent(sl *slot) {
	sl.willPass.Store(false)
	if sl.lentBy.Load() == nil {
		return
	}
	s.mu.Lock()
	if sl.lentBy.Swap(nil) != nil {
		s.pass(sl)
	}
	s.unlock()
	s.notifyIfWork()
	s.closePollerIfIdle()
}
