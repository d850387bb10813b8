package sched

// No core idles while work is queued.
//
// While work waits and no slot is free, one goroutine, the standby, stays runnable. It
// costs next to nothing for as long as the Workers compute, since Go has no core for it.
// When one blocks, Go runs the standby, which replaces that Worker (replace.go). Linux's
// workqueues do the same with a hook in the kernel's scheduler, which Go does not offer.
//
// The standby also runs when a Worker is preempted or yields. So it first asks Go's
// metrics whether its core would really be idle without it.
//
// A missing standby counts as a free slot in idleState. The protocol of idle.go, by
// which no work waits beside a free slot, therefore also sees to it that none waits
// without a standby: the standby stands down first, and then looks once more.

import (
	"context"
	"runtime/pprof"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// standbyNap is how long the standby sleeps when staying runnable would make it spin. A
	// look takes about 1 µs, half a percent of this.
	standbyNap = 200 * time.Microsecond

	// maxSyscalls is the number of goroutines in system calls from which no task replaces
	// another. Each holds a thread, and Go ends the process at 10,000.
	maxSyscalls = 5000

	// Where many Workers are blocked, the next tasks will most likely block too. So a look allows one
	// more replacement for each blockedPerCredit of them. A look and its standby are estimated to cost two
	// replacements, and so at maxStandbyCredit a sixteenth.
	blockedPerCredit = 8
	maxStandbyCredit = 32

	// A yield of the standby that takes at most loneYield has run nothing else: a lone one is
	// estimated at a few hundred nanoseconds. After loneYields of those in a row, its core is taken to be spare.
	loneYield  = time.Microsecond
	loneYields = 2

	// bubbleLooks is how often the standby finds the cores busy before it replaces a Worker
	// all the same, in a testing/synctest bubble. The bubble's clock stands still while the
	// standby is runnable, so no stall would ever be noticed there.
	bubbleLooks = 4
)

// standby is guarded by Scheduler.mu.
type standby struct {
	runnable prim.Bool // anyone reads
	wanted   bool      // as idleState has it
	nap      alarm
	// whileMarking is the most Workers that may be replaced while the collector marks. A
	// goroutine that waits to assist it looks blocked, so only earlier evidence counts.
	whileMarking int
}

// publishStandby says in idleState whether work calls for a standby. It requires mu.
func (s *Scheduler) publishStandby() {
	b := &s.standby
	if wanted := s.headroom() > 0 && !b.nap.set.Load() && !b.runnable.Load(); wanted != b.wanted {
		if b.wanted = wanted; wanted {
			s.idle.add(wantsStandby)
		} else {
			s.idle.add(-wantsStandby)
		}
	}
}

// startStandby sees to it that the standby is runnable. It requires mu.
func (s *Scheduler) startStandby() {
	if !s.standby.runnable.Load() {
		s.standby.runnable.Store(true)
		s.publishStandby()
		s.startsStandby = true
	}
}

// backlogged reports whether a task, a fork or a resumer waits for a slot. It requires mu.
func (s *Scheduler) backlogged() bool {
	return s.resumers.n > 0 || s.idle.none() && s.headroom() > 0 && s.hasWork()
}

// callForStandby is for a maker of work who has found no slot to take.
func (s *Scheduler) callForStandby() {
	wanted := func() bool { return s.idle.word.Load() == wantsStandby }
	if wanted() {
		s.mu.Lock()
		defer s.unlock()
		if wanted() && !s.stopped {
			s.watchBacklog()
		}
	}
}

// watchBacklog is called when something waits and no slot is free. It requires mu.
func (s *Scheduler) watchBacklog() {
	s.watchForStall()
	if s.standby.wanted {
		s.startStandby()
	}
}

// standBy is the standby's goroutine. It ends once it has replaced a Worker, whose successor starts the next.
func (s *Scheduler) standBy() {
	pprof.SetGoroutineLabels(context.Background())
	defer loadReaders.Add(-1)

	s.mu.Lock()
	for seen := (observations{}); s.keepsStandingBy(); seen.looks++ {
		s.watchForStall()
		s.unlock()
		if seen.looks > 0 {
			began := s.cfg.Clock.Now()
			prim.Yield()
			if seen.aloneFor++; s.fakeClock || s.cfg.Clock.Now()-began > loneYield {
				seen.aloneFor = 0
			}
		}
		load := s.readLoad()
		s.mu.Lock()
		if !s.keepsStandingBy() || s.actOn(load, &seen) {
			break
		}
	}
	s.standby.runnable.Store(false)
	s.publishStandby()
	s.passLent()
	if s.resumers.n > 0 {
		s.watchBacklog()
	}
	s.unlock()
	s.notifyIfWork()
	s.closePollerIfIdle()
}

// observations are what one standby has seen so far.
type observations struct {
	looks    int
	idle     bool // its core was, at the last look
	aloneFor int  // yields in a row during which nothing else ran
}

// keepsStandingBy requires mu.
func (s *Scheduler) keepsStandingBy() bool {
	s.passLent()
	return s.headroom() > 0 && s.backlogged()
}

// actOn replaces a Worker or begins a nap, and then returns true, unless another look is needed. It requires mu.
func (s *Scheduler) actOn(load load, seen *observations) (done bool) {
	b := &s.standby
	// Goroutines that wait in another core's queue do not make this one busy. Go would move them
	// here only if the standby were not runnable.
	spare := load.runnable == 0 || seen.aloneFor >= loneYields
	idle := spare && load.running < s.Slots() && (!load.marking || s.replaced.n < b.whileMarking)
	// A wait for a contended lock is over by the next look. Where many are blocked, one look will do.
	confirmed := idle && (seen.idle || s.replaced.n >= s.Slots())
	seen.idle = idle

	switch {
	case load.syscalls >= maxSyscalls, spare && !idle && !s.fakeClock:
		s.setAlarm(&b.nap, standbyNap, (*Scheduler).endNap)
	case confirmed || prim.Exploring || s.fakeClock && seen.looks >= bubbleLooks:
		if !s.replaceQuietest() {
			return false
		}
		s.replaced.credit.Store(max(s.replaced.credit.Load(), int32(min(s.replaced.n/blockedPerCredit, maxStandbyCredit))))
		if !load.marking {
			b.whileMarking = 2 * s.replaced.n
		}
	default:
		return false
	}
	return true
}

func (s *Scheduler) endNap() {
	if s.publishStandby(); s.backlogged() {
		s.watchBacklog()
	}
}
