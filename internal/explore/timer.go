package explore

// A TimerMode says when timers fire. Their durations play no part.
type TimerMode int

const (
	// Never keeps a timer from rescuing a protocol that must do without it.
	Never TimerMode = iota
	// WhenIdle fires a timer once every thread is blocked or spinning.
	WhenIdle
	// Anytime is WhenIdle, and also fires a timer at any step for one preemption.
	Anytime
)

// A Timer runs a function on a new thread. Timers that are still set when all
// threads have ended do not fire.
type Timer struct {
	fn      func()
	pending *thread // nil unless set
	object  Object
}

// AfterFunc returns a Timer that is set to run fn.
func AfterFunc(fn func()) *Timer {
	t := &Timer{fn: fn}
	t.set()
	return t
}

// Stop reports whether it has kept the Timer from firing.
func (t *Timer) Stop() bool {
	Step("Timer.Stop")
	return t.unset()
}

// Reset sets the Timer, and reports whether it was set already.
func (t *Timer) Reset() bool {
	Step("Timer.Reset")
	wasSet := t.unset()
	t.set()
	return wasSet
}

func (t *Timer) set() {
	t.object.Write()
	t.pending = active().spawn(t.fn)
	t.pending.timer, t.pending.fresh = t, false
}

func (t *Timer) unset() bool {
	t.object.Write()
	if t.pending == nil {
		return false
	}
	t.pending.done = true
	t.pending = nil
	return true
}

// fire turns the pending thread, which has just been chosen, into an ordinary one.
func (t *Timer) fire() {
	th := t.pending
	th.timer, t.pending = nil, nil
	current.absorb(th, t.object.writer)
	t.object.writer = th.hash
}
