package group

// The limit. A member has a place while it may be queued or running. One without
// waits in line: as a deferred job, or, from outside, as the caller of Go.

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A limit is guarded by Group.mu.
type limit struct {
	places   int // negative for any number
	unplaced int // members without a place, in line or not
	line     list.List[*member]
	jobs     int // how many in line are jobs, as opposed to callers

	listening     bool // jobs are in line, and there are no places at all
	drainListener list.Node[engine.DrainListener]
}

// A limitWait is a member's wait for one. It is guarded by Group.mu.
type limitWait struct {
	inLine          list.Node[*member]
	unplaced        bool
	betweenAttempts bool         // between attempts
	queued          bool         // in line, as a job
	granted         *admit.Latch // granted to give a place to a caller that waits; nil if the job does
}

// SetLimit lets at most n members have a place, or any number if n is negative.
func (g *Group) SetLimit(n int) {
	g.mu.Lock()
	g.limited().places = n
	g.unlock()
}

// awaitPlace blocks a caller from outside until m has a place.
func (m *member) awaitPlace(ctx *taskctx.Context) error {
	g, turn := m.group, admit.NewLatch()
	g.mu.Lock()
	m.wait.granted = turn
	g.limit.line.Push(&m.wait.inLine)
	g.unlock()
	if !turn.IsOpen() {
		prim.WaitAny(turn.Done(), ctx.Done(), g.queue.Closed())
	}
	switch {
	case turn.IsOpen():
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return admit.ErrClosed
	}
}

// ReleasePlace implements [job.Member]: a member that waits for another attempt gives up its
// place. One with a key keeps it, lest it go to a member that waits for that key.
func (m *member) ReleasePlace() bool {
	g := m.group
	if g.keyed() {
		return false
	}
	g.mu.Lock()
	g.unplace(m)
	m.wait.betweenAttempts = true
	g.unlock()
	return true
}

// RequestPlace implements [job.Member].
func (m *member) RequestPlace() {
	g := m.group
	g.mu.Lock()
	m.wait.betweenAttempts = false
	g.joinLine(m)
	g.unlock()
}

// Draining implements [engine.DrainListener].
func (g *Group) Draining(idle bool) {
	g.mu.Lock()
	stuck := g.stuck(idle)
	g.mu.Unlock()
	g.cancelStuck(stuck)
}

func (g *Group) cancelStuck(stuck []*member) {
	if stuck != nil {
		list.Each(stuck, func(m *member) { m.Stop(g.queue.Env().Runtime.ErrShutDown, job.UnlessRunning) })
	}
}

func (g *Group) keyed() bool { return g.opts != nil && g.opts.Key != "" }

// The rest of the file requires mu.

func (g *Group) limited() *limit {
	if g.limit == nil {
		g.limit = &limit{places: -1}
		g.limit.drainListener.Value = g
	}
	return g.limit
}

// hasPlaceFor reports whether a new member of w's gets a place at once. Members with a
// key run one at a time anyway, and must not wait in two lines that differ in order.
func (g *Group) hasPlaceFor(w *sched.Worker) bool {
	l := g.limit
	return l == nil || l.line.Len() == 0 && g.hasPlace() || l.places != 0 && g.keyed() && w.Inside()
}

func (g *Group) hasPlace() bool {
	return g.limit.places < 0 || g.pending()-g.limit.unplaced < g.limit.places
}

func (g *Group) unplace(m *member) {
	if m.wait == nil {
		m.wait = new(limitWait)
		m.wait.inLine.Value = m
	}
	m.wait.unplaced, m.wait.granted = true, nil
	g.limited().unplaced++
	g.setWakeAt()
}

// joinLine puts the job m in line, if it needs a place and is not there yet.
func (g *Group) joinLine(m *member) {
	if p := m.wait; p != nil && p.unplaced && !p.betweenAttempts && !p.queued {
		p.queued = true
		g.limit.line.Push(&p.inLine)
		g.limit.jobs++
		g.queue.InLine(+1)
	}
}

// forgetPlace ends m's wait for a place, because it gets one or leaves.
func (g *Group) forgetPlace(m *member) {
	if p := m.wait; p != nil && p.unplaced {
		g.limit.line.Remove(&p.inLine)
		if p.queued {
			g.limit.jobs--
			g.queue.InLine(-1)
		}
		p.unplaced, p.queued = false, false
		g.limit.unplaced--
	}
}

// fillPlaces gives the free places to the first in line, and returns the jobs among them.
func (g *Group) fillPlaces() (placed []*member) {
	if l := g.limit; l != nil && l.jobs > 0 && l.places != 0 && g.keyed() && g.err == nil { // see hasPlaceFor
		for _, m := range l.line.Values() {
			if m.wait.queued {
				g.forgetPlace(m)
				placed = append(placed, m)
			}
		}
	}
	for g.limit != nil && g.err == nil && g.limit.line.Len() > 0 && g.hasPlace() {
		m := g.limit.line.Front().Value
		if g.forgetPlace(m); m.wait.granted != nil {
			m.wait.granted.Open()
		} else {
			placed = append(placed, m)
		}
	}
	return placed
}

// stuck returns the jobs that a drain would wait for in vain: those in line under a
// limit of 0, once no task is left to raise it or a task waits for them.
func (g *Group) stuck(idle bool) (stuck []*member) {
	l := g.limit
	if l == nil {
		return nil
	}
	if listening := l.places == 0 && l.jobs > 0; listening != l.listening {
		l.listening = listening
		g.queue.Engine().ListenToDrain(&l.drainListener, listening)
	}
	if l.listening && (idle || g.awaited.Load()) && g.queue.Env().Runtime.Closing.Load() {
		for n := l.line.Front(); n != nil; n = n.Next() {
			if n.Value.wait.queued {
				stuck = append(stuck, n.Value)
			}
		}
	}
	return stuck
}
