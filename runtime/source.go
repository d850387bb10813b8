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
	switch {
	case !ok:
		return false
	case e.job != nil:
		e.job.run(w, e.sample)
	case e.cohort != nil:
		e.cohort.queue.runNamed(w, e)
	default:
		f.main.runBare(w, e.fn, e.sample)
	}
	return true
}

// discard ends a task of q's that will not start, and reports whether it was
// still to be ended.
func (q *Queue) discard(e entry, err error) bool {
	if e.job != nil {
		ended, _ := e.job.cancel(err, unlessRunning)
		return ended
	}
	q.books.cancel(err)
	e.cohort.leave(1)
	return true
}
