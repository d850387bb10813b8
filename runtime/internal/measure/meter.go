// Package measure times the parts of a fork-join computation, and finds the
// longest chain of them. It is the engine of package workspan.
//
// A part is the code that runs between two forks or joins. The computation runs
// on one goroutine, each branch of a fork after the other, so no two parts compete
// for a core and the result does not depend on how many cores there are. The
// [Meter] carries the longest [Chain] that leads to the present part. A branch
// starts from the chain that led to its fork, and the code after the join starts
// from the longest chain of any branch.
//
// Everything that forks asks [Current] first, and if there is a Meter runs its
// branches through a [Fork] in place of offering them to thieves.
package measure

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/goroutine"
)

var (
	running atomic.Int32 // calls of Run under way; anyone reads
	meters  goroutine.Table[Meter]
)

// Current returns the calling goroutine's Meter, or nil. While nobody measures,
// that costs one load.
func Current() *Meter {
	if running.Load() == 0 {
		return nil
	}
	return meters.Get()
}

// A Meter is one measurement. Only the goroutine that called [Run] touches it.
type Meter struct {
	workers int

	// Every program that forks links the methods of Meter. Only one that calls Run links these.
	lap    func() time.Duration // see stopwatch.lap
	caller func() Site          // see stacks.caller

	chain Chain         // leads to the present part
	work  time.Duration // of the parts that have ended
	parts int           // how many those are

	// overhead is the time of an empty part, which is taken off every part.
	overhead time.Duration

	lookup  time.Duration // what work was when a part's site was last looked up
	joined  *Site         // the fork that the present part follows, if it is known
	entered Site          // the innermost call of Enter that has not ended
}

// A Result is what a Meter found.
type Result struct {
	Work, Span time.Duration
	Parts      int
	Sites      map[Site]time.Duration // add up to Span
}

// Run calls fn with a Meter that divides loops for the given number of workers.
func Run(workers int, fn func()) (r Result) {
	runtime.LockOSThread() // the stopwatch asks the kernel about this thread
	defer runtime.UnlockOSThread()
	running.Add(1)
	defer running.Add(-1)

	watch := newStopwatch()
	defer watch.close()
	m := &Meter{workers: workers, lap: watch.lap, caller: newStacks().caller}
	meters.With(m, func() {
		m.calibrate()
		fn()
		where := func() Site { return m.last(m.inside) }
		m.cut(where)
		m.chain.place(where())
	})
	return Result{Work: max(m.work, m.chain.length), Span: m.chain.length, Parts: m.parts, Sites: m.chain.bySite()}
}

// calibrate sets the overhead to the least that some batches of empty forks take
// for each part, and then starts the measurement afresh.
func (m *Meter) calibrate() {
	const batches, forks = 8, 64
	overhead := time.Hour
	for range batches {
		m.work, m.parts = 0, 0
		for range forks {
			Current().Join(func() {}, func() {})
		}
		overhead = min(overhead, m.work/time.Duration(m.parts))
	}
	*m = Meter{workers: m.workers, lap: m.lap, caller: m.caller, overhead: overhead}
	m.restart()
}

// restart begins a part, and counts the time since the last one began for nothing.
func (m *Meter) restart() { m.lap() }

// Workers returns the number of workers for which work is to be divided.
func (m *Meter) Workers() int { return m.workers }

// Work returns the time of the parts that have ended.
func (m *Meter) Work() time.Duration { return m.work }

// minPlaced is the least time for which a site is looked up. Reading the stack
// takes a few microseconds, so it slows a measurement by a fraction at most.
const minPlaced = 20 * time.Microsecond

// cut ends the present part and begins the next. It calls where only if the chain
// has gathered enough time to be worth placing, so a short part's time goes to
// the site of a later one.
func (m *Meter) cut(where func() Site) {
	took := m.lap() - m.overhead
	m.parts++
	m.work += took // errors of either sign cancel out
	m.chain.length += max(took, 0)
	if m.chain.length-m.chain.placed >= minPlaced && m.work-m.lookup >= minPlaced {
		m.chain.place(where())
		m.lookup = m.work
		m.restart()
	}
}

// last returns the site of a branch's last part: after its last fork, or else the
// branch's own.
func (m *Meter) last(branch func() Site) Site {
	if m.joined != nil {
		return *m.joined
	}
	return branch()
}

// inside, before and after describe a part by the innermost call that the user's
// code has made into pilfer.
func (m *Meter) inside() Site { return m.caller().described("in") }
func (m *Meter) before() Site { return m.beside("before") }
func (m *Meter) after() Site  { return m.beside("after") }

// beside is for a part that lies before or after a fork. If the fork is one of
// the steps of an entered call, the part is inside that call.
func (m *Meter) beside(relation string) Site {
	call := m.caller()
	if call == m.entered {
		relation = "in"
	}
	return call.described(relation)
}

// Here returns the site of the parts inside the present call into pilfer.
func (m *Meter) Here() Site {
	m.cut(m.before)
	defer m.restart()
	return m.inside()
}

// A Call is a call of a function of pilfer's that has serial steps of its own.
type Call struct {
	m     *Meter // nil if nobody measures
	outer Site
}

// Enter keeps the time of such a function apart from that of its caller:
//
//	defer measure.Enter().Leave()
func Enter() Call {
	if m := Current(); m != nil {
		return m.enter()
	}
	return Call{}
}

func (m *Meter) enter() Call {
	m.cut(m.before)
	c := Call{m, m.entered}
	m.entered = m.caller()
	m.restart()
	return c
}

// Leave ends what [Enter] began.
func (c Call) Leave() {
	if c.m != nil {
		c.m.leave(c.outer)
	}
}

func (m *Meter) leave(outer Site) {
	call, relation := m.entered, "after"
	m.cut(func() Site { return call.described("in") })
	if call == outer {
		relation = "in"
	}
	after := call.described(relation)
	m.entered, m.joined = outer, &after
	m.restart()
}

// Limit calls fn, whose parts run at most n at a time. They then take at least
// the n'th part of their work, however short their longest chain is.
func (m *Meter) Limit(n int, fn func()) {
	defer Enter().Leave()
	workers, work, start := m.workers, m.work, m.chain.length
	m.workers = min(workers, n)
	defer func() { m.workers = workers }()
	fn()
	m.cut(func() Site { return m.last(m.inside) })
	if least := start + (m.work-work)/time.Duration(n); m.chain.length < least {
		m.chain.length = least
		m.chain.place(m.entered.described("limited by"))
	}
}
