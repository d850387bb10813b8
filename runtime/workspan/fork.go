package workspan

import (
	"strings"
	"time"

	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// maxWaiting is how many spawned children may wait for the join. As with a
// worker's deque, any more are run at once, which bounds the memory.
const maxWaiting = 1024

// A fork is a [measure.Fork].
type fork struct {
	m       *meter
	call    site          // the meter's entered, at the fork
	work    time.Duration // the meter's, at the fork
	start   measure.Chain // leads to the fork
	end     measure.Chain // the longest through any branch so far
	second  bool          // Next has been called
	waiting []child
}

// A child has the arguments of Spawn.
type child struct {
	start measure.Chain
	fn    any
	run   func()
}

// Fork implements [measure.Meter]. It recycles forks, since the parts would be charged for the garbage.
func (m *meter) Fork() measure.Fork {
	m.cut(m.before)
	if len(m.spare) == 0 {
		m.spare = append(m.spare, new(fork))
	}
	f := pop(&m.spare)
	*f = fork{m: m, call: m.entered, work: m.work, start: m.chain, end: m.chain}
	m.joined = nil
	return f
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	*stack = (*stack)[:last]
	return top
}

func (f *fork) Resume(after measure.Chain) {
	f.m.chain, f.m.joined = measure.Longer(f.start, after), nil
}

func (f *fork) Pause(describe func(call string) string) measure.Chain {
	f.endBranch(func() site {
		s := f.call.described("in")
		s.what = describe(s.what)
		return s
	})
	return f.m.chain
}

// endBranch ends a branch. where gives its site, unless it has forked in turn.
func (f *fork) endBranch(where func() site) {
	m := f.m
	m.cut(func() site { return m.last(where) })
	f.end = measure.Longer(f.end, m.chain)
}

func (f *fork) Next() {
	f.endBranch(func() site { return f.m.half("first") })
	f.second = true
	f.Resume(f.start)
}

func (f *fork) Spawn(fn any, run func()) {
	m := f.m
	m.cut(m.before)
	c := child{m.chain, fn, run}
	if len(f.waiting) < maxWaiting {
		f.waiting = append(f.waiting, c)
		return
	}
	joined := m.joined
	f.runChild(c)
	m.chain, m.joined = c.start, joined
}

func (f *fork) runChild(c child) {
	f.Resume(c.start)
	c.run()
	f.endBranch(func() site { return siteOfFunc(c.fn, "in a spawned child") })
}

func (f *fork) Join() {
	m := f.m
	if f.second {
		f.endBranch(func() site { return m.half("second") })
	} else {
		f.endBranch(m.inside)
	}
	for len(f.waiting) > 0 {
		f.runChild(pop(&f.waiting))
	}
	m.chain, m.joined = f.end, nil
	if m.work-f.work >= minPlaced {
		m.joined = new(m.after())
		m.restart()
	}
	m.spare = append(m.spare, f)
}

// half describes a half of a fork. Which one it is matters only if the user wrote them.
func (m *meter) half(which string) site {
	call := m.stacks.caller()
	if !strings.HasPrefix(call.what, "runtime.") {
		return call.described("in")
	}
	return call.described("in the " + which + " half of")
}
