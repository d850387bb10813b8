package engine

// The workers behind runtime.Do, which belong to no Engine: they only steal.

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/pilfer/pilfer/internal/clock"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/timeline"
)

// helperLinger bridges the gaps in a series of calls, at a thousand times the
// cost of starting a worker, yet is over before a leak detector gives up.
const helperLinger = 20 * time.Millisecond

var helpers = sync.OnceValue(func() *sched.Scheduler { return newHelpers(clock.New(), helperLinger) })

// newHelpers leaves no P for the caller, who may well spend its time parked in a join.
func newHelpers(c clock.Clock, linger time.Duration) *sched.Scheduler {
	procs := func() int { return runtime.GOMAXPROCS(0) }
	return sched.New(sched.Config{Source: noTasks{}, Clock: c, Slots: procs(), Follow: procs, Linger: linger})
}

// Do calls body on the calling goroutine, with a Worker whose forks the shared helpers steal.
func Do(body func(*sched.Worker)) {
	var s *sched.Scheduler
	if now := clock.New(); now.Fake() {
		// Goroutines and channels cannot be shared with a testing/synctest bubble.
		s = newHelpers(now, 0)
		defer s.Close()
	} else {
		s = helpers()
	}
	outer, task := sched.Current(), outsideDo
	if outer.Inside() {
		task = newDoCall(outer.Task())
	}
	s.Visit(outer, task, body)
}

// noTasks is the Source of a scheduler that only steals.
type noTasks struct{}

func (noTasks) NewFeed(int) sched.Feed                   { return noTasks{} }
func (noTasks) Pending() bool                            { return false }
func (noTasks) Odds(int, int) int                        { return 1 }
func (noTasks) Drained() bool                            { return true }
func (noTasks) Stalled()                                 {}
func (noTasks) RunNext(*sched.Worker, sched.Choice) bool { return false }
func (noTasks) HasChildren() bool                        { return false }
func (noTasks) Share(*sched.Worker) float64              { return 0 }
func (noTasks) Overran(time.Duration)                    {}
func (noTasks) Checkpoint(time.Duration, bool)           {}

// A doCall is the [sched.Traits] of a call of Do. Its halves are inside if its caller is.
type doCall struct {
	task   sched.Task
	caller *sched.Task // nil unless that is inside
}

var outsideDo = newDoCall(nil)

func newDoCall(caller *sched.Task) *sched.Task {
	c := &doCall{caller: caller}
	c.task.Traits = c
	return &c.task
}

var doLabels = sync.OnceValue(func() context.Context {
	return pprof.WithLabels(context.Background(), pprof.Labels(labelRuntime, "Do"))
})

func (c *doCall) Caller() *sched.Task    { return c.caller }
func (c *doCall) Inside() bool           { return c.caller != nil }
func (*doCall) Context() context.Context { return context.Background() }
func (*doCall) Labels() context.Context  { return doLabels() }
func (*doCall) Account() *share.Account  { return nil }
func (*doCall) Suspended(int, int)       {}
func (*doCall) Span() timeline.Span      { return timeline.Span{} }

func (c *doCall) Rank() int {
	if c.caller == nil {
		return 0
	}
	return c.caller.Rank()
}
