package engine

import (
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// source presents an Engine's lanes to its scheduler.
type source struct{ e *Engine }

func (s source) NewFeed(slot int) sched.Feed {
	return &feed{engine: s.e, picker: s.e.lanes.NewPicker(slot)}
}
func (s source) Pending() bool          { return s.e.lanes.Pending() }
func (s source) Odds(high, low int) int { return s.e.lanes.Odds(high, low) }
func (s source) Drained() bool          { return s.e.drained() }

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
	for next := ok; next; {
		w.Children.From = f.picker.From
		e, next = f.engine.Run(w, e, &f.picker)
	}
	return ok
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
