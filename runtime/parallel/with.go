package parallel

import (
	"sync"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// ForWith is [ForRange] for a body that needs state of its own, such as a
// scratch buffer or a histogram. It panics if n is negative.
//
// start is called about once for each worker that takes part, and not at all if
// n is 0. No two calls of body have the same state at the same time, and each
// sees what the earlier ones did to it. Which ranges a state is used for, and in
// what order, differs from run to run; where order matters, use [Fold].
//
// A body that waits, also in [runtime.Blocking], does not make others start in its
// place, since each would need a state. To overlap more of them, use [runtime.WithLimit]:
// there are then at most as many states as the limit.
//
// ForWith returns all the results of start, to be merged or recycled.
func ForWith[S any](w *runtime.Worker, n int, start func() S, body func(w *runtime.Worker, s S, lo, hi int)) []S {
	mustCount("ForWith", n)
	if m := measure.Current(); m != nil {
		return measureWith(m, w, n, start, body)
	}
	var idle statePool[S]
	drain := func(w *runtime.Worker, s *span) none {
		var state partial[S]
		for lo, hi := range s.chunks(w) {
			if !state.ok {
				state = partial[S]{idle.take(start), true}
			}
			body(w, state.value, lo, hi)
		}
		if state.ok {
			idle.put(state.value)
		}
		return none{}
	}
	helpers.Narrow(func() { each(w, n, drain) })
	return idle.states
}

// A statePool holds the states that no span is using. A new one is made only
// when it is empty, so there are as many as spans were ever worked on at once.
type statePool[S any] struct {
	mu     sync.Mutex
	states []S // guarded by mu
}

// take returns the state that was put last, which is likely to be the caller's
// own and still in its cache, or else a new one.
func (p *statePool[S]) take(start func() S) S {
	p.mu.Lock()
	last := len(p.states) - 1
	if last < 0 {
		p.mu.Unlock()
		return start()
	}
	defer p.mu.Unlock()
	state := p.states[last]
	p.states = p.states[:last]
	return state
}

func (p *statePool[S]) put(state S) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.states = append(p.states, state)
}
