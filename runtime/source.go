package runtime

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// An entry is a task in a lane: a bare function from Go, or a job. It has four
// words, the most that the compiler keeps in registers.
type entry struct {
	fn     func()
	cohort *cohort // of fn; nil in the main queue
	job    *job    // may have been canceled or started since, and is then skipped
	sample sample
}

// plain reports whether e is nothing but a function from the main queue.
func (e entry) plain() bool { return e.job == nil && e.cohort == nil && e.sample == 0 }

// source presents a Runtime's lanes to its scheduler.
type source struct{ rt *Runtime }

func (s source) NewFeed(int) sched.Feed {
	return &feed{main: s.rt.main, picker: s.rt.lanes.NewPicker()}
}
func (s source) Pending() bool          { return s.rt.lanes.Pending() }
func (s source) Share(rank int) float64 { return s.rt.lanes.Share(rank) }
func (s source) Drained() bool          { return s.rt.drained() }

// A feed belongs to the holder of one slot.
type feed struct {
	_      prim.Pad
	main   *Queue
	picker admit.Picker[entry]
	_      prim.Pad
}

func (f *feed) RunNext(w *sched.Worker) bool {
	e, ok := f.picker.Pop()
	if !ok {
		return false
	}
	if e.plain() && !f.main.rt.recording() {
		if e, ok = f.stream(w, e.fn); !ok {
			return true
		}
	}
	if e.job != nil {
		e.job.run(w, e.sample)
	} else {
		f.main.rt.queueOf(e).runBare(w, e)
	}
	return true
}

// queueOf returns the queue that e came from.
func (rt *Runtime) queueOf(e entry) *Queue {
	switch {
	case e.job != nil:
		return e.job.q
	case e.cohort != nil:
		return e.cohort.queue
	default:
		return rt.main
	}
}

// discard ends a task of q's that will not start, and reports whether it was
// still to be ended.
func (q *Queue) discard(e entry, err error) bool {
	if e.job != nil {
		ended, _ := e.job.cancel(err, unlessRunning)
		return ended
	}
	q.books.canceled.Add(1)
	e.cohort.leave(1)
	return true
}
