package timerwheel

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"time"
)

const (
	defaultTick = time.Millisecond

	// maxTick keeps uptime + delay + tick, in nanoseconds, within a uint64.
	maxTick = 24 * time.Hour
)

// A Driver runs a [Wheel] on the monotonic clock. It is safe for concurrent use.
//
// A Driver sleeps until its next deadline, and holds neither a goroutine nor a
// runtime timer while nothing is pending. One that is made in a
// [testing/synctest] bubble follows the bubble's clock.
//
// While timers are being set at over a million a second, those of at least a
// second and 1,000 ticks share readings of the clock. They may then be counted
// from slightly after the call: by 50 µs, or for the last few of such a burst
// until the Driver next runs, normally a tick or two. This never happens in a bubble.
type Driver struct {
	// Callbacks run one after another on a runner, since a goroutine for each
	// would cost more than all the rest. But any callback may block, run long or
	// end its goroutine, so no timer may depend on the runner's return:
	//
	//	Whenever mu is free and the wheel is not empty, a new runner is on its
	//	way, and starts no later than the earliest timer is due.
	//
	// If that time is ahead, the alarm will start it. Otherwise it is already a
	// runnable goroutine, the standby. A new runner always takes over, and the
	// old one leaves when its callback returns. Quick callbacks thus share a
	// goroutine for as long as the Go scheduler takes to start another, slow
	// ones get one each, and no timeout has to tell the two apart, which in a
	// bubble would make timers late.

	epoch  time.Time     // the start of tick 0; constant
	tick   time.Duration // constant
	long   time.Duration // the least delay that may join a burst; constant
	serial bool          // runners do not take over, and there is no standby; constant

	mu     sync.Mutex  // guards what follows, and each Timer's entry; never held in a callback
	alarm  *time.Timer // starts a runner; nil until first needed
	wake   uint64      // a runner starts by this tick, or never
	runner uint64      // counts runners; only the latest takes timers
	busy   bool        // a serial runner is at work, and sets the alarm when it is done
	closed bool
	wheel  Wheel[func()]
	burst  burst
}

// NewDriver returns a Driver that rounds deadlines up to a multiple of tick,
// counted from now. A tick of zero means 1 ms; the longest is 24 hours.
func NewDriver(tick time.Duration) (*Driver, error) {
	if tick < 0 || tick > maxTick {
		return nil, fmt.Errorf("timerwheel: tick is %v, must be from 0 to %v", tick, maxTick)
	}
	return &Driver{
		epoch: time.Now(),
		tick:  cmp.Or(tick, defaultTick),
		long:  longTicks * max(tick, time.Millisecond),
		wake:  never,
	}, nil
}

// NewSerialDriver is [NewDriver] for callbacks that must keep their order. They
// run one at a time, by deadline, and within a tick in the order in which the
// timers were set. So one that blocks holds up the rest.
func NewSerialDriver(tick time.Duration) (*Driver, error) {
	d, err := NewDriver(tick)
	if err == nil {
		d.serial, d.long = true, math.MaxInt64 // a burst could swap two deadlines
	}
	return d, err
}

// AfterFunc calls fn on another goroutine once delay has passed: never sooner,
// and at once if delay is zero or negative. It panics if fn is nil.
//
// As with [time.AfterFunc], callbacks may run concurrently and in any order, and
// one that blocks or runs long holds up no other, unless the Driver is serial.
// One that calls [runtime.Goexit] does no harm, and one that panics ends the
// program. Callbacks may use the Driver. They may share a goroutine, so they
// should leave its thread lock and profiler labels as they found them.
func (d *Driver) AfterFunc(delay time.Duration, fn func()) *Timer {
	if fn == nil {
		panic("timerwheel: AfterFunc called with a nil function")
	}
	if d.tick == 0 {
		panic("timerwheel: Driver was not made by NewDriver")
	}
	t := &Timer{driver: d, entry: Entry[func()]{Value: fn}}
	d.schedule(&t.entry, delay)
	return t
}

// Len returns the number of timers that have neither fired nor been stopped.
func (d *Driver) Len() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.wheel.Len()
}

// Close stops every pending timer. Timers that are made or reset afterwards
// stay stopped. Close does not wait for callbacks that have been started, so
// one of them may call it; when they have returned, no goroutine is left.
// Further calls do nothing.
func (d *Driver) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	d.wheel.cancelAll()
	d.disarm()
}

func (d *Driver) schedule(e *Entry[func()], delay time.Duration) (wasPending bool) {
	var start time.Duration
	if delay < d.long {
		start = d.uptime() // outside the lock
	}
	d.mu.Lock()
	if !d.closed {
		d.burst.strike(e)
		if delay >= d.long {
			start = d.startOf(e, delay)
		}
		due := d.tickAfter(start, delay)
		d.wakeBy(due)
		wasPending = d.wheel.Schedule(e, due)
	}
	d.mu.Unlock()
	return wasPending
}

func (d *Driver) cancel(e *Entry[func()]) (wasPending bool) {
	d.mu.Lock()
	d.burst.strike(e)
	wasPending = d.wheel.Cancel(e)
	if wasPending && d.wheel.Len() == 0 {
		d.disarm()
	}
	d.mu.Unlock()
	return wasPending
}

// run is a runner: it calls what is due until a newer runner takes over.
func (d *Driver) run() {
	if d.serial {
		d.runSerially()
		return
	}
	d.mu.Lock()
	uptime := d.uptime()
	d.endBurst(uptime)
	now := d.tickAfter(uptime, 0)
	d.runner++
	d.wake = never // whoever was on the way may be this very goroutine

	for me := d.runner; me == d.runner; {
		e := d.wheel.Pop(now)
		if next, ok := d.wheel.Next(); ok {
			d.wakeBy(next)
		} else {
			d.disarm()
		}
		if e == nil {
			break
		}
		d.mu.Unlock()
		e.Value()
		d.mu.Lock()
	}
	d.mu.Unlock()
}

// runSerially calls what is due, unless another runner is doing so.
func (d *Driver) runSerially() {
	d.mu.Lock()
	if d.busy {
		d.mu.Unlock()
		return
	}
	d.busy = true
	now := d.tickAfter(d.uptime(), 0)
	e := d.wheel.Pop(now)
	d.mu.Unlock()

	defer func() { // deferred, since a callback may end the goroutine
		d.mu.Lock()
		defer d.mu.Unlock()
		d.busy = false
		if next, ok := d.wheel.Next(); ok {
			d.wakeAt(next)
		} else {
			d.disarm()
		}
	}()
	for e != nil {
		e.Value()
		d.mu.Lock()
		e = d.wheel.Pop(now)
		d.mu.Unlock()
	}
}

// wakeBy has a runner start no later than tick. The caller holds mu.
func (d *Driver) wakeBy(tick uint64) {
	if tick < d.wake {
		d.wakeAt(tick)
	}
}

func (d *Driver) wakeAt(tick uint64) {
	d.wake = tick
	switch wait := d.until(tick); {
	case wait == 0:
		go d.run()
	case d.alarm == nil:
		d.alarm = time.AfterFunc(wait, d.run)
	default:
		d.alarm.Reset(wait)
	}
}

// disarm stops the alarm, and any burst that relies on it, once the wheel is
// empty. A runner that starts all the same finds nothing to do. The caller holds mu.
func (d *Driver) disarm() {
	if d.burst.open {
		d.burst = burst{}
	}
	d.wake = never
	if d.alarm != nil {
		d.alarm.Stop()
	}
}

func (d *Driver) uptime() time.Duration { return time.Since(d.epoch) }

// tickAfter returns the first tick that starts at least delay after uptime, or
// the tick that holds uptime if there is no delay.
func (d *Driver) tickAfter(uptime, delay time.Duration) uint64 {
	at, tick := uint64(uptime), uint64(d.tick)
	if delay > 0 {
		at += uint64(delay) + tick - 1
	}
	return at / tick
}

// until returns the time left before tick starts, as far as a Duration goes.
func (d *Driver) until(tick uint64) time.Duration {
	start, now := tick*uint64(d.tick), uint64(d.uptime())
	if start <= now {
		return 0
	}
	return time.Duration(min(start-now, math.MaxInt64))
}
