package graph

import (
	"sync"
	"sync/atomic"
)

// A pile holds one worker's ready nodes. The owner takes the newest, whose
// inputs are still in its cache. A thief takes the older half, so that steals
// stay rare however small the nodes are.
type pile struct {
	mu    sync.Mutex
	ready []id // guarded by mu

	owned atomic.Bool
	next  *pile // read-only once the pile is listed

	_ [128]byte // keeps the next pile in memory off these cache lines
}

// exchange adds nodes for the owner, and takes the newest. The last of nodes is
// never on the pile, so a chain takes no lock.
func (p *pile) exchange(nodes []id) (n id, ok bool) {
	if len(nodes) == 1 {
		return nodes[0], true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ready = append(p.ready, nodes...)
	last := len(p.ready) - 1
	if last < 0 {
		return 0, false
	}
	n, p.ready = p.ready[last], p.ready[:last]
	return n, true
}

// stealHalf moves the older half of the nodes, rounded up, to loot.
func (p *pile) stealHalf(loot []id) []id {
	p.mu.Lock()
	defer p.mu.Unlock()
	half := (len(p.ready) + 1) / 2
	loot = append(loot, p.ready[:half]...)
	p.ready = p.ready[:copy(p.ready, p.ready[half:])]
	return loot
}

// piles lists the piles of a run: as many as workers ever took part at once.
type piles struct{ first atomic.Pointer[pile] }

// acquire returns a pile for the caller to own. It is empty, unless the run
// has stopped.
func (ps *piles) acquire() *pile {
	for p := ps.first.Load(); p != nil; p = p.next {
		if !p.owned.Load() && p.owned.CompareAndSwap(false, true) {
			return p
		}
	}
	p := new(pile)
	p.owned.Store(true)
	for {
		if p.next = ps.first.Load(); ps.first.CompareAndSwap(p.next, p) {
			return p
		}
	}
}

func (ps *piles) release(p *pile) { p.owned.Store(false) }

// steal appends to the empty loot from the first pile that has nodes. It goes
// round from the thief's own, so thieves start at different victims.
func (ps *piles) steal(own *pile, loot []id) []id {
	for p := own.next; p != own && len(loot) == 0; {
		if p == nil {
			p = ps.first.Load()
			continue
		}
		loot, p = p.stealHalf(loot), p.next
	}
	return loot
}
