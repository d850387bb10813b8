package explore

import (
	"cmp"
	"slices"
	"sync"
)

// defaultMaxSteps is some ten times the longest schedule of a model small enough
// to explore.
const defaultMaxSteps = 20_000

// Options bound a search.
type Options struct {
	// Preemptions is the most that one schedule may have.
	Preemptions int
	// Timers says when timers fire.
	Timers TimerMode
	// MaxSteps is the length at which a schedule counts as a livelock. Zero means 20,000.
	MaxSteps int

	// unreduced also branches from states seen before. Tests compare the two searches.
	unreduced bool
}

// A Result is the outcome of a search.
type Result struct {
	// Schedules is how many times the model was run.
	Schedules int
	// Failure is the first failure, which ended the search, or nil.
	Failure *Failure
}

// A branch is a choice that has not been taken yet.
type branch struct {
	before []move // how to get there; shared with other branches
	pick   uint8
	key    uint64 // the state and the pick
}

// A search is the state of Run between schedules.
type search struct {
	opts  Options
	model func()

	pending [][]branch      // by the preemptions spent once the branch is taken
	seen    map[uint64]bool // the keys of the choices taken
	idle    []*coroutine    // for reuse, with their stacks already grown
}

// searching serializes searches, since prim finds the execution in a global.
var searching sync.Mutex

func newSearch(opts Options, model func()) *search {
	searching.Lock()
	opts.MaxSteps = cmp.Or(opts.MaxSteps, defaultMaxSteps)
	return &search{
		opts:    opts,
		model:   model,
		pending: make([][]branch, opts.Preemptions+1),
		seen:    map[uint64]bool{},
	}
}

func (s *search) close() {
	for _, co := range s.idle {
		co.stop()
	}
	current = nil
	searching.Unlock()
}

// Run explores model until a schedule fails or none is left. The threads of a
// schedule that fails are abandoned where they stand.
func Run(opts Options, model func()) Result {
	s := newSearch(opts, model)
	defer s.close()

	var result Result
	x := &execution{search: s}
	s.drive(func() bool {
		if result.Schedules == 0 {
			x.reset(nil, 0)
		} else if x.failure != "" || !s.advance(x) {
			return false
		}
		result.Schedules++
		return true
	})
	if x.failure != "" {
		result.Failure = s.explain(x)
	}
	return result
}

// advance files the branches that x has passed, and resets x for the next branch
// if there is one. Since the cheapest go first, a choice that has been seen was
// seen with at least as many preemptions to spare.
func (s *search) advance(x *execution) bool {
	if len(x.passed) > 0 {
		moves := slices.Clone(x.moves[:x.passed[len(x.passed)-1].at])
		for _, p := range x.passed {
			s.pending[p.spent] = append(s.pending[p.spent], branch{moves[:p.at], p.pick, p.key})
		}
	}
	for spent := range s.pending {
		for stack := &s.pending[spent]; len(*stack) > 0; {
			last := len(*stack) - 1
			b := (*stack)[last]
			*stack = slices.Delete(*stack, last, last+1)
			if s.firstVisit(b.key) {
				x.reset(b.before, spent)
				x.moves = append(x.moves, move{pick: b.pick})
				x.forced = len(x.moves)
				return true
			}
		}
	}
	return false
}

func (s *search) firstVisit(key uint64) bool {
	if s.seen[key] {
		return false
	}
	s.seen[key] = !s.opts.unreduced
	return true
}

// drive runs one execution after another for as long as next sets one up.
//
// A coroutine that calls Goexit takes with it the goroutine that resumed it. So
// that goroutine is a disposable one, and a successor carries on where it ended.
func (s *search) drive(next func() bool) {
	for more := next(); more; {
		gone := make(chan struct{})
		go func() {
			defer close(gone)
			for ; more; more = next() {
				current.run()
			}
		}()
		<-gone
	}
}
