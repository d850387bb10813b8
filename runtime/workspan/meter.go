package workspan

// The meter times the parts of a fork-join computation, and finds the longest chain of them.
//
// A part is the code that runs between two forks or joins. The computation runs
// on one goroutine, each branch of a fork after the other, so no two parts compete
// for a core and the result does not depend on how many cores there are. The
// meter carries the longest chain that leads to the present part. A branch
// starts from the chain that led to its fork, and the code after the join starts
// from the longest chain of any branch.

import (
	"runtime"
	"time"

	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// A meter is one measurement, and a [measure.Meter]. Only the goroutine that called run touches it.
type meter struct {
	workers int
	watch   stopwatch
	stacks  *stacks

	chain measure.Chain // leads to the present part
	work  time.Duration // of the parts that have ended
	parts int           // how many those are

	// overhead is the time of an empty part, which is taken off every part.
	overhead time.Duration

	lookup  time.Duration // what work was when a part's site was last looked up
	joined  *site         // the fork that the present part follows, if it is known
	entered site          // the innermost call of Enter that has not ended
	spare   []*fork       // have been joined
}

// run calls fn with a meter that divides loops for the given number of workers, and returns that.
func run(workers int, fn func()) *meter {
	runtime.LockOSThread() // the stopwatch asks the kernel about this thread
	defer runtime.UnlockOSThread()
	m := &meter{workers: workers, watch: newStopwatch(), stacks: newStacks()}
	defer m.watch.close()
	measure.With(m, func() {
		m.calibrate()
		fn()
		where := func() site { return m.last(m.inside) }
		m.cut(where)
		place(&m.chain, where())
	})
	return m
}

// calibrate sets the overhead to the least that some batches of empty forks take
// for each part, and then starts the measurement afresh.
func (m *meter) calibrate() {
	const batches, forks = 8, 64
	overhead := time.Hour
	for range batches {
		m.work, m.parts = 0, 0
		for range forks {
			f := measure.Current().Fork()
			f.Next()
			f.Join()
		}
		overhead = min(overhead, m.work/time.Duration(m.parts))
	}
	*m = meter{workers: m.workers, watch: m.watch, stacks: m.stacks, overhead: overhead}
	m.restart()
}

// restart begins a part, and counts the time since the last one began for nothing.
func (m *meter) restart() { m.watch.lap() }

func (m *meter) Workers() int        { return m.workers }
func (m *meter) Work() time.Duration { return m.work }

// minPlaced is the least time for which a site is looked up. Reading the stack
// takes a few microseconds, so it slows a measurement by a fraction at most.
const minPlaced = 20 * time.Microsecond

// cut ends the present part and begins the next. It calls where only if the chain
// has gathered enough time to be worth placing, so a short part's time goes to
// the site of a later one.
func (m *meter) cut(where func() site) {
	took := m.watch.lap() - m.overhead
	m.parts++
	m.work += took // errors of either sign cancel out
	m.chain.Length += max(took, 0)
	if unplaced(m.chain) >= minPlaced && m.work-m.lookup >= minPlaced {
		place(&m.chain, where())
		m.lookup = m.work
		m.restart()
	}
}

// last returns the site of a branch's last part: after its last fork, or else the
// branch's own.
func (m *meter) last(branch func() site) site {
	if m.joined != nil {
		return *m.joined
	}
	return branch()
}

// inside, before and after describe a part by the innermost call that the user's
// code has made into pilfer.
func (m *meter) inside() site { return m.stacks.caller().described("in") }
func (m *meter) before() site { return m.beside(m.stacks.caller(), "before") }
func (m *meter) after() site  { return m.beside(m.stacks.caller(), "after") }

// beside is for a part that lies before or after a fork. If the fork is one of
// the steps of an entered call, the part is inside that call.
func (m *meter) beside(call site, relation string) site {
	if call == m.entered {
		relation = "in"
	}
	return call.described(relation)
}

func (m *meter) Enter() measure.Call {
	m.cut(m.before)
	outer, call := m.entered, m.stacks.caller()
	m.entered = call
	m.restart()
	return func() {
		m.cut(func() site { return call.described("in") })
		m.entered = outer
		m.joined = new(m.beside(call, "after"))
		m.restart()
	}
}

// Limit implements [measure.Meter]. The parts take at least the n'th part of their
// work, however short their longest chain is.
func (m *meter) Limit(n int) measure.Call {
	entered := m.Enter()
	call, workers, work, start := m.entered, m.workers, m.work, m.chain.Length
	m.workers = min(workers, n)
	return func() {
		m.workers = workers
		m.cut(func() site { return m.last(func() site { return call.described("in") }) })
		if least := start + (m.work-work)/time.Duration(n); m.chain.Length < least {
			m.chain.Length = least
			place(&m.chain, call.described("limited by"))
		}
		entered.Leave()
	}
}
