package sched

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// breathInterval is how long a Worker runs between breaths while every P is
	// taken, and so about how long the host's goroutines, timers and sockets
	// wait. A breath takes a few microseconds, about 1% of this.
	breathInterval = 500 * time.Microsecond

	// A long breath shows that the host has goroutines that run as long as they
	// can. The next is then put off by breathFactor times its length, up to Go's
	// own time slice, so that courtesy does not starve the Worker.
	breathFactor      = 10
	maxBreathInterval = 10 * time.Millisecond
)

// running counts the held slots and the guests of every Scheduler, since they
// all share the process's Ps. It is a hint, outside every protocol.
var running atomic.Int32

// breathe lets the rest of the process run, if it is time to and Workers may be
// holding every P. It returns the time afterwards.
func (w *Worker) breathe(now time.Duration) time.Duration {
	next := &w.pacing.nextBreath
	if w.slot != nil {
		next = &w.slot.nextBreath
	}
	if now < *next || w.s.fake {
		return now
	}
	after := now
	if int(running.Load()) >= runtime.GOMAXPROCS(0) {
		w.poller.yield()
		after = w.s.pace()
	}
	*next = after + min(max(breathFactor*(after-now), breathInterval), maxBreathInterval)
	return after
}
