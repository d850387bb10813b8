package group

// Members on their way in.
//
// A caller of Go from outside may have to wait for room in the queue. Its member already
// counts, and has its place under the limit, so running tasks may be waiting for it. The
// queue must still push back on a producer whose group is awaited. So such a member gets in
// without room only when the tasks need that very one: when no other is left to wait for,
// or when others stand in line for its place.

import (
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/list"
)

// An entrant is a member from outside that has not been accepted yet.
type entrant struct {
	link list.Node[*entrant] // in Group.entering; guarded by Group.mu
	pass admit.Pass
}

// addEntrant requires mu.
func (g *Group) addEntrant() *entrant {
	if !g.hadEntrants.Load() {
		g.hadEntrants.Store(true)
	}
	e := new(entrant)
	e.link.Value = e
	g.entering.Push(&e.link)
	return e
}

// removeEntrant follows the acceptance or refusal of e, which may be nil.
func (g *Group) removeEntrant(e *entrant) {
	if e != nil {
		g.mu.Lock()
		g.entering.Remove(&e.link)
		g.unlockAndTell() // its member may have ended already
	}
}

// letEntrantsIn grants the entrants their Passes if running tasks need them. It requires mu.
func (g *Group) letEntrantsIn(pending int) {
	if n := g.entering.Len(); n > 0 && g.Node().Claim().Awaited() && (pending <= n || g.limit != nil && g.limit.HasLine()) {
		for range n {
			g.entering.Pop().Value.pass.Grant()
		}
	}
}
