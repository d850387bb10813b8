package timerwheel

import "time"

// A Timer is one call of a function in the future, made by [Driver.AfterFunc].
// It is safe for concurrent use, and must not be copied.
type Timer struct {
	driver *Driver       // constant
	entry  Entry[func()] // Value is constant; driver.mu guards the rest
}

// Stop prevents the timer from firing, and reports whether it did so: false
// means that the timer has fired or was already stopped. Stop does not wait for
// a callback that has been started.
//
// The Driver lets go of a stopped timer at once, so its function is garbage as
// soon as the Timer is.
func (t *Timer) Stop() bool {
	t.mustBeMade()
	return t.driver.cancel(&t.entry)
}

// Reset makes the timer fire once delay has passed. It returns true if that
// replaces a pending call, and false if the timer had fired or been stopped, so
// that this is a further call, which may overlap the previous one.
func (t *Timer) Reset(delay time.Duration) bool {
	t.mustBeMade()
	return t.driver.schedule(&t.entry, delay)
}

func (t *Timer) mustBeMade() {
	if t.driver == nil {
		panic("timerwheel: Timer was not made by Driver.AfterFunc")
	}
}
