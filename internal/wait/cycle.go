package wait

// Cycles.
//
// Whoever begins to wait links its Edge first and then looks for a cycle, so of two waits
// that close one together at least one finds it. Few waits need to look: a cycle brings
// the waiter's own Claim back to it, and leads through a Target that itself waits.
//
// The search has two passes. The first asks only whether the waiter can be reached, and
// as a rule says no. The second asks whether the cycle is sure to last.

import (
	"errors"
	"slices"
	"time"
)

// ErrDeadlock is the error of a wait that can never end.
var ErrDeadlock = errors.New("pilfer: deadlock: the task waits for work that cannot go on until it has ended")

// A Yielder is the Target of a wait that is optional. If that wait turns out to be part
// of a cycle, it is ended, and the other waits go on.
type Yielder interface {
	Target
	// GiveWay ends the wait. It is called under no lock, perhaps late or more than once.
	GiveWay()
}

// searchLimit is how many Edges are followed for a waiter that is not Gated. That finds
// a task that waits for itself, its group or a near ancestor, and keeps a wait at the
// end of a long chain under a few microseconds.
const searchLimit = 64

// Deadlocks reports whether the wait e, which its caller has linked from n and applied,
// can never end, because its Target waits for n. It has the Yielders on the way give way.
func (n *Node) Deadlocks(e *Edge, to Target) bool {
	claim := n.Claim()
	if claim == 0 || to.Node().first.Load() == nil {
		return false
	}
	limit := searchLimit
	if claim&Gated != 0 {
		limit = -1
	}
	reached, yielders := n.reachedFrom(to, limit)
	if !reached {
		return false
	}
	for _, y := range yielders {
		y.GiveWay()
	}
	s := search{waiter: n, stuck: map[*Node]bool{}}
	if e.Until != nil {
		s.deadline, _ = e.Until.Deadline()
	}
	return s.isStuck(to, false)
}

// reachedFrom reports whether a path leads from start to n, and returns the Yielders that
// start leads to. It follows at most limit Edges, unless that is negative.
func (n *Node) reachedFrom(start Target, limit int) (reached bool, yielders []Yielder) {
	todo, seen := append(make([]Target, 0, 8), start), map[*Node]bool{}
	for len(todo) > 0 {
		t := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if y, ok := t.(Yielder); ok {
			yielders = append(yielders, y)
		}
		switch from := t.Node(); {
		case from == n:
			reached = true
		case from.first.Load() != nil && !seen[from]:
			seen[from] = true
			for e := range from.edges {
				if limit == 0 {
					break
				}
				limit--
				todo = append(todo, e.to)
			}
		}
	}
	return reached, yielders
}

// A search is the second pass.
type search struct {
	waiter   *Node
	deadline time.Time // of its wait, or zero
	stuck    map[*Node]bool
}

// isStuck reports whether t cannot end before the waiter has.
//
// The Edges of a path are read at different times, and so need never have existed
// together. Each is therefore read again on the way back, when its target is known to
// be stuck for good.
//
// Work that has not started may end at its deadline without ever running. That is a way out
// only for a running task that waits for it, or for those behind it at a gate, as viaTask
// says. To the waiter itself it would bring nothing but a later error.
func (s *search) isStuck(t Target, viaTask bool) bool {
	n := t.Node()
	if _, optional := t.(Yielder); optional || n == s.waiter {
		return !optional
	}
	if stuck, seen := s.stuck[n]; seen {
		return stuck
	}
	s.stuck[n] = false
	var needs, needsAny []Edge
	for e := range n.edges {
		switch e.Kind {
		case Needs:
			needs = append(needs, *e)
		case NeedsAny:
			needsAny = append(needsAny, *e)
		}
	}
	holds := func(e Edge) bool {
		ofTask := viaTask || e.Own.Awaited()
		return (!ofTask || s.outlasts(&e)) && s.isStuck(e.to, ofTask || e.Own&Gated != 0)
	}
	s.stuck[n] = slices.ContainsFunc(needs, func(e Edge) bool { return holds(e) && slices.Contains(n.Targets(), e.to) }) ||
		len(needsAny) > 0 && !slices.ContainsFunc(needsAny, func(e Edge) bool { return !holds(e) }) && len(n.Targets()) == len(needsAny)
	return s.stuck[n]
}

// outlasts reports whether e lasts as long as the waiter's wait. One that times out
// sooner breaks the cycle in time.
func (s *search) outlasts(e *Edge) bool {
	if e.Until == nil {
		return true
	}
	deadline, ok := e.Until.Deadline()
	return e.Until.Err() == nil && (!ok || !s.deadline.IsZero() && !deadline.Before(s.deadline))
}
