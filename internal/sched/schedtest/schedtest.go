// Package schedtest runs plain functions on a [sched.Scheduler], for the tests of
// the packages beneath the engine.
package schedtest

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// Odds is how many turns a resumer has for each of one of a lower rank.
const Odds = 3

// A Bench is a Scheduler whose tasks start in the order of Start.
type Bench struct {
	*sched.Scheduler
	Suspended atomic.Int32 // counts the suspended tasks
	tasks     source
}

// New returns a Bench that is closed when the test ends.
func New(t testing.TB, cfg sched.Config) *Bench {
	b := &Bench{tasks: make(source, 1000)}
	cfg.Source, cfg.Clock = b.tasks, prim.NewClock()
	b.Scheduler = sched.New(cfg)
	t.Cleanup(func() {
		b.Close()
		<-b.Done()
	})
	return b
}

// Start submits a task of rank 0.
func (b *Bench) Start(run func(*sched.Worker)) { b.StartAt(0, run) }

// StartAt submits a task of the given rank.
func (b *Bench) StartAt(rank int, run func(*sched.Worker)) {
	b.tasks <- task{sched.NoTask, b, rank, run}
	b.Notify()
}

// Enqueue is Start without the waking of a Worker.
func (b *Bench) Enqueue(run func(*sched.Worker)) { b.tasks <- task{sched.NoTask, b, 0, run} }

type task struct {
	sched.Traits
	bench *Bench
	rank  int
	run   func(*sched.Worker)
}

func (t task) Level() int             { return t.rank }
func (task) Inside() bool             { return true }
func (t task) Suspended(_, delta int) { t.bench.Suspended.Add(int32(delta)) }

// A source is also the Feed of every slot.
type source chan task

func (s source) NewFeed(int) sched.Feed       { return s }
func (s source) Pending() bool                { return len(s) > 0 }
func (source) Odds(int, int) int              { return Odds }
func (s source) Drained() bool                { return !s.Pending() }
func (source) HasChildren() bool              { return false }
func (s source) Share(*sched.Worker) float64  { return float64(min(len(s), 1)) }
func (source) Overran(time.Duration)          {}
func (source) Checkpoint(time.Duration, bool) {}

func (s source) RunNext(w *sched.Worker, from sched.Choice) bool {
	if from == sched.Children {
		return false
	}
	select {
	case t := <-s:
		w.Begin(&sched.Task{Traits: t})
		t.run(w)
		return true
	default:
		return false
	}
}
