package engine

import (
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
)

// An entry is a task in a lane: a bare function from Go, a bare member, or a job. It
// has four words, the most that the compiler keeps in registers.
type entry struct {
	fn     func()        // or a MemberFunc: see baregroup.go
	origin *origin       // of fn; nil for a bare function of the main queue
	job    *job.Job      // may have left the entry since, which is then dead
	stamp  metrics.Stamp // its tag is the job's LaneID
}

// An origin is part of the epoch or the BareGroup that it points to.
type origin struct {
	epoch     *epoch
	bareGroup *BareGroup
}

func (e entry) epoch() *epoch {
	if e.origin == nil {
		return nil
	}
	return e.origin.epoch
}

func (e entry) bareGroup() *BareGroup {
	if e.origin == nil {
		return nil
	}
	return e.origin.bareGroup
}

func jobEntry(j *job.Job, at job.LaneID) entry { return entry{job: j, stamp: metrics.Stamp(at)} }

func (e entry) laneID() job.LaneID { return job.LaneID(e.stamp % (1 << metrics.TagBits)) }
func (e entry) dead() bool         { return e.job != nil && e.job.Dead(e.laneID()) }

// streamable reports whether e is nothing but a function from the main queue.
func (e entry) streamable() bool { return e.job == nil && e.origin == nil && e.stamp == 0 }

// queueOf returns the queue that en came from.
func (e *Engine) queueOf(en entry) *Queue {
	switch {
	case en.job != nil:
		return queueOfJob(en.job)
	case en.epoch() != nil:
		return en.epoch().Queue
	default:
		return e.main
	}
}

func queueOfJob(j *job.Job) *Queue {
	if r, ok := j.Host().(*jobHost); ok {
		return r.Queue
	}
	return j.Host().(*epoch).Queue
}

// source presents an Engine's lanes to its scheduler.
type source struct{ e *Engine }

func (s source) NewFeed(slot int) sched.Feed {
	return &feed{engine: s.e, picker: s.e.lanes.NewPicker(slot)}
}
func (s source) Pending() bool          { return s.e.lanes.Pending() }
func (s source) Odds(high, low int) int { return s.e.lanes.Odds(high, low) }
func (s source) Drained() bool          { return s.e.drained() }
func (s source) Stalled()               { s.e.notifyDrain(true) }

// A feed belongs to the holder of one slot.
type feed struct {
	_      prim.Pad
	engine *Engine
	picker admit.Picker[entry]
	_      prim.Pad
}

var choices = [...]admit.Choice{sched.Any: admit.Any, sched.Children: admit.Children, sched.OnLoan: admit.OnLoan}

func (f *feed) choose(w *sched.Worker, from sched.Choice) {
	f.picker.Only, f.picker.Now = choices[from], w.Now()
	if from == sched.OnLoan {
		f.picker.SlicedPerSlot = w.SlicedPerSlot()
	}
}

func (f *feed) RunNext(w *sched.Worker, from sched.Choice) bool {
	f.choose(w, from)
	f.picker.From = local.Siblings{}
	e, ok := f.picker.Pop()
	if !ok {
		return false
	}
	if e.streamable() && !metrics.Recording(f.engine.sched) {
		if e, ok = f.stream(w, e.fn); !ok {
			return true
		}
	}
	switch w.Children.From = f.picker.From; {
	case e.job != nil:
		queueOfJob(e.job).runJob(w, e)
	case e.bareGroup() != nil:
		e.bareGroup().run(w, e)
	default:
		f.engine.queueOf(e).runBare(w, e)
	}
	return true
}

// runJob starts the job of an entry that w has popped, unless that is dead.
func (q *Queue) runJob(w *sched.Worker, e entry) {
	j, at := e.job, e.laneID()
	if q.lanes.Limited() {
		defer q.lanes.Done()
	}
	r, special := j.Host().(*jobHost)
	if special && r.overdue() {
		w.BeginUncounted(&q.bare.task)
		q.discard(e, job.ErrShed)
		return
	}
	claimed, dead := j.Claim(at)
	if !claimed {
		if dead {
			q.laneAt(at).RemoveDead(1)
		}
		return
	}
	if at&job.Exempt != 0 {
		q.pause.exempted.Add(-1)
	}
	if special {
		r.leaveQueue()
	}
	if q.lanes.Limited() {
		defer chargeSuspensions(w, j.Account(), w.TimeSuspensions(+1))
	}
	j.Run(w, e.stamp)
}

// chargeSuspensions follows a task under MaxConcurrent, where tenants compete for places
// and a task keeps its place while it waits. before is the result of TimeSuspensions(+1).
func chargeSuspensions(w *sched.Worker, a *share.Account, before time.Duration) {
	a.Owe(w.TimeSuspensions(-1) - before)
}

func (f *feed) HasChildren() bool         { return f.picker.HasChildren() }
func (f *feed) Overran(now time.Duration) { f.picker.Overran(now) }

func (f *feed) Share(w *sched.Worker) float64 {
	f.choose(w, sched.OnLoan)
	return f.picker.Share(w.Task().Rank(), w.Task().Account())
}

func (f *feed) Checkpoint(now time.Duration, idle bool) {
	if idle {
		f.picker.Release()
	}
	if !prim.Exploring { // its models tidy at a step of their own
		f.engine.lanes.Tidy(now)
	}
}
