package admit

import (
	"sync/atomic"
	"time"
)

// A throttle keeps time slicing from starting a whole backlog of long tasks, each
// with its buffers. There is one for each lane and each tenant.
//
// A task that starts on a lent slot, and then uses up a time slice itself, puts off
// the next loan to its class: four times as long for each in a row. One that does
// not ends the streak, so short tasks are not held up. Nor is any task for longer than
// the number of sliced tasks warrants. Anyone touches a throttle; races cost a loan.
type throttle struct {
	streak atomic.Int32
	last   atomic.Int64 // when the streak last grew
}

const (
	// firstDelay is two time slices, as between any loans.
	firstDelay = time.Millisecond
	// maxStreak brings the delay to a quarter of a second.
	maxStreak = 4
)

// mayStart reports whether a task of t's class may start now.
func (p *Picker[T]) mayStart(t *throttle) bool {
	if p.Only != OnLoan {
		return true
	}
	steps := min(int(t.streak.Load()), p.SlicedPerSlot)
	return steps == 0 || p.Now >= time.Duration(t.last.Load())+firstDelay<<(2*steps)
}

// started follows the pop of a task of t's class.
func (p *Picker[T]) started(t *throttle) {
	if p.Only == OnLoan {
		if p.onLoan != nil && p.onLoan.streak.Load() != 0 {
			p.onLoan.streak.Store(0)
		}
		p.onLoan = t
	}
}

// Overran says that the last task popped OnLoan has used up a time slice.
func (p *Picker[T]) Overran(now time.Duration) {
	if t := p.onLoan; t != nil {
		t.streak.Store(min(t.streak.Load()+1, maxStreak))
		t.last.Store(int64(now))
		p.onLoan = nil
	}
}
