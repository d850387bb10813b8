package prim

import "time"

// A Clock measures monotonic time from its creation. Each runtime has its own, since in a
// testing/synctest bubble a package-level epoch would lie in the future.
type Clock struct{ epoch time.Time }

// NewClock starts a Clock.
func NewClock() Clock { return Clock{time.Now()} }

// Now returns the time since NewClock. It reads the monotonic clock alone, at half
// the cost of [time.Now].
func (c *Clock) Now() time.Duration {
	if Exploring { // whose runs must not depend on the clock
		return 0
	}
	return time.Since(c.epoch)
}

// Time converts a reading of Now to a point in time.
func (c *Clock) Time(reading time.Duration) time.Time { return c.epoch.Add(reading) }

// Fake reports whether the Clock was made in a testing/synctest bubble, where
// time stands still while any goroutine runs. Only there does [time.Now] carry
// no monotonic reading.
func (c *Clock) Fake() bool {
	return c.epoch == c.epoch.Round(0) //nolint:staticcheck // Unlike Equal, == sees the monotonic reading.
}
