// Package clock gives each runtime a monotonic time scale of its own. A
// package-level epoch would not do: in a testing/synctest bubble it would lie
// in the future.
package clock

import (
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Clock measures time from its creation.
type Clock struct{ epoch time.Time }

// New starts a Clock.
func New() Clock { return Clock{time.Now()} }

// Now returns the time since New. It reads the monotonic clock alone, at half
// the cost of [time.Now].
func (c *Clock) Now() time.Duration {
	if prim.Exploring { // whose runs must not depend on the clock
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
