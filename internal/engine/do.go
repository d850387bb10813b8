package engine

// The workers behind runtime.Do.
//
// They are those of runtime.Default once that exists, so that the two do not compete for
// the cores. Until then they belong to no Engine and only steal, and a program that uses
// nothing but Do does not link the rest of this package.

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// SharedIdleTimeout is how long the shared workers outlast their work. It bridges the gaps
// in a series of calls, at a thousand times the cost of starting a worker, yet is over
// before a leak detector gives up.
const SharedIdleTimeout = 20 * time.Millisecond

var (
	shared    atomic.Pointer[sched.Scheduler]
	outsideDo = sched.Task{Traits: sched.NoTask} // of every call of Do
)

// newStealers starts GOMAXPROCS workers, not one fewer, because the caller of Do is often
// blocked in a join and would leave its core idle.
func newStealers(idleTimeout time.Duration) *sched.Scheduler {
	procs := func() int { return min(runtime.GOMAXPROCS(0), sched.MostSlots) }
	return sched.New(sched.Config{
		Source: noTasks{}, Clock: prim.NewClock(), Slots: procs(), Follow: procs, Transient: true, IdleTimeout: idleTimeout,
	})
}

// Do calls body on the calling goroutine, which has no Worker, with one whose forks the shared workers steal.
func Do(body func(*sched.Worker)) {
	s := shared.Load()
	if goroutine.Bubble() != 0 { // goroutines and channels cannot be shared with a testing/synctest bubble
		s = newStealers(0)
		defer s.Close()
	} else if s == nil {
		shared.CompareAndSwap(nil, newStealers(SharedIdleTimeout))
		s = shared.Load()
	}
	s.Visit(nil, &outsideDo, body)
}

// noTasks is the Source of a scheduler that only steals.
type noTasks struct{}

func (noTasks) NewFeed(int) sched.Feed                   { return noTasks{} }
func (noTasks) Pending() bool                            { return false }
func (noTasks) Odds(int, int) int                        { return 1 }
func (noTasks) Drained() bool                            { return true }
func (noTasks) RunNext(*sched.Worker, sched.Choice) bool { return false }
func (noTasks) HasChildren() bool                        { return false }
func (noTasks) Share(*sched.Worker) float64              { return 0 }
func (noTasks) Overran(time.Duration)                    {}
func (noTasks) Checkpoint(time.Duration, bool)           {}
