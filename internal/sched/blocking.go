package sched

// Calls that say that they may block.
//
// Most return at once: a file in the page cache, a free lock. So while all slots are
// busy, a Worker only marks its slot as lent, and leaves it to the standby (standby.go)
// to pass that on. Go runs the standby when this goroutine blocks.
//
//	The Worker                          The standby
//	1. set lentBy                       1. clear runnable
//	2. unless runnable is set,          2. take lentBy of each slot; if it
//	   start the standby                   was set, pass the slot on
//	3. make the call
//	4. take lentBy back, or resume
//
// If the Worker's step 2 finds runnable set, a standby's step 1 is still to come, and
// so is its step 2, which sees lentBy. One standby thus covers many calls.

// Block calls call, during which the task on w's goroutine needs no slot. It has
// one again afterwards, also if call panics or exits the goroutine.
func (w *Worker) Block(call func()) {
	if w = w.root; !w.needsSlot() {
		call()
		return
	}
	s, sl := w.s, w.slot
	span := w.beginSuspension(forEvent)
	if !s.idle.none() || !w.lendSlot() {
		w.giveUpSlot()
	}

	w.blocking = true
	defer func() {
		w.blocking = false
		if sl.lentBy.CompareAndSwap(w, nil) {
			w.handed = sl
			w.rejoinWidth()
		} else {
			w.Ready(nil)
			w.signal.Wait()
		}
		w.endSuspension(span)
	}()
	call()
}

// lendSlot returns false if w still has its slot, because the standby would not look at that.
func (w *Worker) lendSlot() bool {
	s, sl := w.s, w.slot
	sl.lentBy.Store(w)
	if s.outOfService(sl) && sl.lentBy.CompareAndSwap(w, nil) {
		return false
	}
	w.slot = nil
	if !s.standby.runnable.Load() {
		s.mu.Lock()
		s.startStandby()
		s.unlock()
	}
	return true
}

// offeredWithinBlock does what beginSuspension would have, had w had a fork then.
func (w *Worker) offeredWithinBlock() {
	w.s.slotless.addRunning(w)
	if w.leftWidth == nil {
		w.leaveWidth(forEvent)
	}
}

// passLent passes on the slots that are lent. It requires mu, and the caller looks for work once it has unlocked.
func (s *Scheduler) passLent() {
	for _, p := range *s.positions.Load() {
		if sl := p.slot.Load(); sl.lentBy.Load() != nil && sl.lentBy.Swap(nil) != nil {
			s.pass(sl)
		}
	}
}
