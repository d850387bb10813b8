package measure

import (
	"strings"
	"time"
)

// A Fork is some branches that could run in parallel, and here run one by one.
// Between them its user must do next to nothing, or count it as a branch.
type Fork struct {
	m     *Meter
	start Chain         // leads to the fork
	end   Chain         // the longest through any branch so far
	work  time.Duration // the Meter's, at the fork
}

// Fork begins a fork. The caller runs its branches, and then calls [Fork.Join].
func (m *Meter) Fork() Fork {
	m.cut(m.before)
	return Fork{m: m, start: m.chain, end: m.chain, work: m.work}
}

// Start returns the chain that leads to the fork.
func (f *Fork) Start() Chain { return f.start }

// Branch runs a branch that depends on no other.
func (f *Fork) Branch(fn func()) { f.BranchAfter(f.start, f.m.inside, fn) }

// BranchAfter runs a branch that must follow the given chain, and returns the chain
// that leads through it. where gives its site, unless it forks in turn.
func (f *Fork) BranchAfter(start Chain, where func() Site, fn func()) Chain {
	f.Resume(start)
	fn()
	return f.Pause(where)
}

// Resume begins a branch that must follow the given chain. It and [Fork.Pause] are
// BranchAfter for code that is not one call.
func (f *Fork) Resume(start Chain) { f.m.chain, f.m.joined = start, nil }

// Pause ends a branch, and returns the chain that leads through it.
func (f *Fork) Pause(where func() Site) Chain {
	m := f.m
	m.cut(func() Site { return m.last(where) })
	f.end = Longer(f.end, m.chain)
	return m.chain
}

// Join continues after the longest branch.
func (f *Fork) Join() {
	m := f.m
	m.chain, m.joined = f.end, nil
	if m.work-f.work >= minPlaced {
		m.joined = new(m.after())
		m.restart()
	}
}

// Join runs the two halves of a fork.
func (m *Meter) Join(first, second func()) {
	f := m.Fork()
	f.BranchAfter(f.start, func() Site { return m.half("first") }, first)
	f.BranchAfter(f.start, func() Site { return m.half("second") }, second)
	f.Join()
}

// half describes a half of a fork. Which one it is matters only if the user wrote them.
func (m *Meter) half(which string) Site {
	call := m.caller()
	if !strings.HasPrefix(call.What, "runtime.") {
		return call.described("in")
	}
	return call.described("in the " + which + " half of")
}
