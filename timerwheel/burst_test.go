package timerwheel

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// forceBurst opens a burst, as a quick batch would on a clock that runs.
func forceBurst(d *Driver) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.uptime()
	d.endBurst(now)
	d.burst = burst{lease: now + burstLease}
	d.openBurst(now)
}

func TestBurstIsNeverEarlyAndAtMostTwoTicksLate(t *testing.T) {
	for _, gap := range []time.Duration{0, 100, time.Microsecond, 30 * time.Microsecond, ms, week} {
		for _, n := range []int{1, burstBatch, 3*burstBatch + 1} {
			inBubble(t, func(t *testing.T, d *Driver) {
				var fired sync.WaitGroup
				forceBurst(d)
				for i := range n {
					time.Sleep(gap)
					delay := time.Second + time.Duration(i*i)*time.Microsecond
					due := time.Now().Add(delay)
					fired.Add(1)
					d.AfterFunc(delay, func() {
						defer fired.Done()
						assert.WithinRange(t, time.Now(), due, due.Add(2*ms), "timer %d, %v apart", i, gap)
					})
				}
				fired.Wait()
			})
		}
	}
}

func TestBurstRevivesNoStoppedTimerAndMovesNoResetOne(t *testing.T) {
	inBubble(t, func(t *testing.T, d *Driver) {
		forceBurst(d)
		fn, calls := stopwatch()
		shortened, lengthened := d.AfterFunc(time.Minute, fn), d.AfterFunc(time.Minute, fn)
		assert.True(t, d.AfterFunc(time.Minute, fn).Stop())
		assert.True(t, shortened.Reset(5*ms))
		assert.True(t, lengthened.Reset(time.Hour))

		assert.Equal(t, 5*ms, <-calls)
		assert.Equal(t, time.Hour+ms, <-calls)
		assert.Zero(t, d.Len())
	})
}

func TestBurstEndsWhenTheWheelEmpties(t *testing.T) {
	inBubble(t, func(t *testing.T, d *Driver) {
		forceBurst(d)
		d.AfterFunc(time.Minute, nothing).Stop() // calls off the runner
		pass(week)
		fn, calls := stopwatch()
		d.AfterFunc(time.Minute, fn)
		assert.Equal(t, time.Minute, <-calls)

		forceBurst(d)
		d.AfterFunc(time.Minute, nothing)
		d.Close()
		assert.Zero(t, d.burst)
	})
}

func TestManyLongTimersStayExactInABubble(t *testing.T) {
	inBubble(t, func(t *testing.T, d *Driver) {
		for range 10 * burstBatch {
			d.AfterFunc(time.Minute, func() { assert.Equal(t, time.Minute, d.uptime()) })
		}
		pass(week)
		assert.Zero(t, d.Len())
	})
}

func TestBurstIsNeverEarlyInRealTime(t *testing.T) {
	d := newDriver(t, time.Microsecond)
	d.long = ms // spares the test a second's wait
	var fired sync.WaitGroup
	for i := range 20_000 {
		if i%1000 == 0 {
			forceBurst(d) // a slow machine would never open one
		}
		due := time.Now().Add(ms)
		fired.Add(1)
		d.AfterFunc(ms, func() {
			defer fired.Done()
			assert.False(t, time.Now().Before(due), "early")
		})
	}
	fired.Wait()
}
