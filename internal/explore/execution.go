package explore

import (
	"fmt"
	"strings"
)

// current is the execution in progress, or nil. Only its running thread and,
// between threads, the driver touch it.
var current *execution

// A move is one choice: of a thread, or of a number for Choose.
type move struct {
	pick uint8
	// check is part of the state's hash, or zero if unknown. It shows up a model
	// that behaves differently when the same moves are made again.
	check uint8
}

// An execution is one run of the model. It makes the moves that it was given,
// and from then on the default ones, noting the alternatives that it passes.
type execution struct {
	*search

	threads []*thread
	running *thread // the thread that has the turn; nil at the end
	state   uint64  // the sum of the threads' hashes
	yields  bool    // some thread's deferTo may be set

	moves    []move
	forced   int           // how many of moves were given; the defaults follow from them
	made     int           // how many of moves have been made
	spent    int           // preemptions, including those of all given moves
	passed   []alternative // in the order of their moves
	coasting bool          // alternatives are of no interest any more
	failure  string

	trace   *trace   // nil unless explaining
	options []option // scratch
}

// An option is a possible next move, with the preemptions that it costs.
type option struct {
	pick uint8
	cost int
	hash uint64 // names it across equivalent schedules, where thread numbers may differ
}

// An alternative is an option that was not taken.
type alternative struct {
	at, spent int
	pick      uint8
	key       uint64
}

func (x *execution) reset(given []move, spent int) {
	*x = execution{
		search:  x.search,
		threads: x.threads[:0],
		moves:   append(x.moves[:0], given...),
		spent:   spent,
		passed:  x.passed[:0],
		options: x.options,
	}
	current = x
	x.running = x.newThread(x.model, 1)
}

// run resumes threads until the execution ends.
func (x *execution) run() {
	for x.failure == "" && x.running != nil {
		if t := x.running; t.done {
			x.running = x.schedule()
		} else {
			x.resume(t)
		}
	}
}

// pause is a scheduling point of the running thread, which has said what it waits for.
func (x *execution) pause(op string) {
	t := x.running
	t.op = op
	if x.trace != nil {
		t.site = callSite()
	}
	// Nothing has happened since a new thread was chosen, so choosing again
	// would only repeat that choice.
	if fresh := t.fresh; !fresh || !t.runnable() {
		t.fresh = false
		if x.running = x.schedule(); x.running != t {
			t.co.yield(struct{}{})
		}
	}
	t.fresh, t.ready = false, nil
	if x.trace != nil {
		x.trace.add(t)
	}
}

// schedule gives out the next turn. It returns nil if the execution is over.
func (x *execution) schedule() *thread {
	if x.made >= x.opts.MaxSteps {
		x.failure = fmt.Sprintf("livelock: no end after %d steps", x.made)
		return nil
	}
	var t *thread
	if pick, given := x.given(); given {
		if pick >= len(x.threads) || !x.threads[pick].runnable() {
			x.diverge()
		}
		if x.failure != "" {
			return nil
		}
		t = x.threads[pick]
	} else if options := x.candidates(); len(options) > 0 {
		t = x.threads[x.decide(options)]
	} else {
		x.checkAllDone()
		return nil
	}

	x.absorb(t, 0)
	t.yielding, t.quiescing, t.deferTo = false, false, 0
	if x.yields {
		for _, other := range x.threads {
			other.deferTo &^= t.bit()
		}
	}
	if t.timer != nil {
		t.timer.fire()
	}
	return t
}

// given makes the next move, if it was given.
func (x *execution) given() (pick int, ok bool) {
	if x.made == len(x.moves) {
		return 0, false
	}
	m := &x.moves[x.made]
	if m.check != 0 && m.check != x.check() {
		x.diverge()
	}
	m.check = x.check()
	x.made++
	return int(m.pick), true
}

func (x *execution) check() uint8 { return uint8(x.state>>32) | 1 }

func (x *execution) diverge() {
	x.failure = fmt.Sprintf("the schedule does not fit at step %d: the model is not deterministic, or has changed", x.made)
}

// candidates lists who may have the next turn, the default first.
func (x *execution) candidates() []option {
	last, options := x.running, x.options[:0]
	cost := 0
	if last.runnable() && !last.yielding && !last.quiescing {
		options, cost = append(options, last.option(0)), 1
		if x.coasting || x.spent == x.opts.Preemptions {
			x.options = options
			return options
		}
	}

	var runnable uint64
	idle, unfinished := true, false
	for _, t := range x.threads {
		unfinished = unfinished || !t.done && t.timer == nil
		if t.ordinary() && t.runnable() {
			runnable |= t.bit()
			idle = idle && t.yielding
		}
	}
	add := func(cost int, eligible func(*thread) bool) {
		for _, t := range x.threads {
			if eligible(t) {
				options = append(options, t.option(cost))
			}
		}
	}
	// Timers go before threads that only spin, which may be waiting for them.
	if idle && unfinished && x.opts.Timers != Never {
		add(0, (*thread).armed)
	}
	add(cost, func(t *thread) bool {
		return runnable&t.bit() != 0 && t.deferTo&runnable == 0 && (t != last || cost == 0)
	})
	if len(options) == 0 {
		add(0, func(t *thread) bool { return t.quiescing })
	}
	if !idle && x.opts.Timers == Anytime {
		add(1, (*thread).armed)
	}
	x.options = options
	return options
}

// decide takes the first of options, which is free, and notes the others.
func (x *execution) decide(options []option) int {
	if len(options) > 1 && !x.coasting {
		state := x.state + x.fairness()
		for _, o := range options[1:] {
			if spent := x.spent + o.cost; spent <= x.opts.Preemptions {
				x.passed = append(x.passed, alternative{x.made, spent, o.pick, mix(state, o.hash)})
			}
		}
		// What follows a choice seen before is known. The execution still runs
		// to its end, as the one way to unwind its threads that no model can resist.
		x.coasting = !x.firstVisit(mix(state, options[0].hash))
	}
	x.moves = append(x.moves, move{options[0].pick, x.check()})
	x.made++
	return int(options[0].pick)
}

// fairness hashes who must let whom go first, which is part of the state.
func (x *execution) fairness() (hash uint64) {
	if !x.yields {
		return 0
	}
	for _, t := range x.threads {
		for _, other := range x.threads {
			if t.deferTo&other.bit() != 0 {
				hash += mix(t.hash, other.hash)
			}
		}
	}
	return hash
}

func (x *execution) checkAllDone() {
	var stuck []string
	for _, t := range x.threads {
		if !t.done && t.timer == nil {
			stuck = append(stuck, strings.TrimSpace(fmt.Sprintf("thread %d waits in %s %s", t.id, t.op, t.site)))
		}
	}
	if len(stuck) > 0 {
		x.failure = "deadlock:\n\t" + strings.Join(stuck, "\n\t")
	}
}

// absorb adds an event to t's history.
func (x *execution) absorb(t *thread, event uint64) {
	x.state -= t.hash
	t.hash = mix(t.hash, event)
	x.state += t.hash
}

// mix hashes an ordered pair, with the finalizer of SplitMix64.
func mix(a, b uint64) uint64 {
	h := (a+1)*0x9e3779b97f4a7c15 + b
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}
