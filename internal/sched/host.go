package sched

// Leaving room for the rest of the process. Go preempts a goroutine only every
// 10 ms, and polls the network only when it has nothing to run.

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// yieldInterval is how long a Worker runs between yields to Go while every P is
	// taken, and so about how long the host's goroutines, timers and sockets wait.
	// A yield takes a few microseconds, about 1% of this.
	yieldInterval = 500 * time.Microsecond

	// A Gosched that takes servedYield has run something of the host's. For servingFor after one,
	// the interval is servingInterval, which halves an echo server's median reply for 1% more.
	servedYield     = 15 * time.Microsecond
	servingFor      = 20 * time.Millisecond
	servingInterval = 200 * time.Microsecond

	// firstYield is the interval for a slot that has just been idle, and for a caller of Visit.
	// Most short jobs are over by then. It cuts to a third those that miss their second core.
	firstYield = 4 * yieldInterval

	// longestBurst takes its place between tasks, for a slot that has lately been busy more than
	// half the time, but never for so long. Such a slot will soon be idle again, and let the host run
	// anyway. At 90% load, yielding sooner more than doubles a task's median wait. It is Go's own time slice.
	longestBurst = 10 * time.Millisecond

	// A long yield shows that the host has goroutines that run as long as they
	// can. The next is then put off by yieldFactor times its length, up to Go's
	// own time slice, so that they do not starve the Worker.
	yieldFactor      = 10
	maxYieldInterval = 10 * time.Millisecond
)

// running counts the held slots and the callers of Visit of every Scheduler, since
// they all share the process's Ps. It is a hint, outside every protocol.
var running atomic.Int32

// countAsRunning is called at the end of a time slice. A caller is counted only from then on,
// which spares short calls a write that all cores would share.
func (w *Worker) countAsRunning() {
	if w.caller && !w.isRunning && !w.blocking {
		w.isRunning = true
		running.Add(1)
	}
}

// pausing is held by the Worker that waits in Go's network poller, and guards poller.
var pausing sync.Mutex

// yieldToGo lets the rest of the process run, if the time next has come and Workers
// may be holding every P. It sets next, which is zero at first, and returns the time afterwards.
func (s *Scheduler) yieldToGo(now time.Duration, next *time.Duration) time.Duration {
	if *next == 0 {
		*next = now + firstYield
	}
	if now < *next || s.fakeClock {
		return now
	}
	after := now
	if int(running.Load()) >= s.procs(now) {
		poller.poll()
		polled := s.pace()
		runtime.Gosched()
		if after = s.pace(); after-polled >= servedYield {
			s.servingUntil.Store(int64(after + servingFor))
		}
	}
	interval := yieldInterval
	if int64(after) < s.servingUntil.Load() {
		interval = servingInterval
	}
	*next = after + min(max(yieldFactor*(after-now), interval), maxYieldInterval)
	return after
}

// procs returns GOMAXPROCS. Asking takes the lock of Go's scheduler, so one Worker
// asks for all, once in a yieldInterval, and then also follows a change.
func (s *Scheduler) procs(now time.Duration) int {
	if last := s.procsAsked.Load(); int64(now-yieldInterval) >= last && s.procsAsked.CompareAndSwap(last, int64(now)) {
		s.procsSeen.Store(int32(runtime.GOMAXPROCS(0)))
		s.follow()
	}
	return int(s.procsSeen.Load())
}

// WokeOutsider tells w, which has ended a task, that it has woken a goroutine that
// is no Worker. Go runs that on w's P when w stops, which may be a long time off.
func (w *Worker) WokeOutsider() {
	if w.slot != nil {
		w.slot.wokeOutsider = true
	}
}

// yieldToWoken lets the goroutines that w has woken run.
func (w *Worker) yieldToWoken() {
	w.slot.wokeOutsider = false
	w.leavePlace()
	if !prim.Exploring {
		runtime.Gosched()
	}
}

func (s *Scheduler) closePollerIfIdle() {
	if s.idle.free() >= s.Slots() {
		poller.close()
	}
}
