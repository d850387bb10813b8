package wait

import (
	"math/bits"
	"sync"
)

// A Claim is what running tasks need of a Node: the highest priority among those that
// wait for it, directly or not, and whether it is Gated. The zero Claim is none.
type Claim uint8

const (
	levels    = 4
	levelMask = 1<<3 - 1 // the level plus one, or 0 if no running task waits

	// Gated is the Claim on work that holds up a line at a gate. A cycle through a gate
	// may be of any length, and no user can see it coming, so the waits of such work are
	// checked in full: see [Node.Deadlocks].
	Gated Claim = levelMask + 1
)

// At returns the Claim of a running task of the given level of priority, from 0 to 3.
func At(level int) Claim { return Claim(level + 1) }

// Awaited reports whether a running task waits.
func (c Claim) Awaited() bool { return c&levelMask != 0 }

// Level returns the highest level among the running tasks that wait, or -1.
func (c Claim) Level() int { return int(c&levelMask) - 1 }

func (c Claim) with(d Claim) Claim { return max(c&levelMask, d&levelMask) | (c|d)&Gated }

// A Node counts its Claims in one word, which keeps a job small and is read without a lock.
// The word has a field for each level and, above those, one for Gated.
const (
	fieldBits  = 12
	fullField  = 1<<fieldBits - 1
	gatedField = levels
)

// overflow has the rest of each count that has filled its field. A full field changes only under mu.
var overflow struct {
	mu     sync.Mutex // guards counts; nothing is locked under it
	counts map[fieldOf]int
}

type fieldOf struct {
	node  *Node
	field int
}

// Claim returns what running tasks need of n. A nil Node has no Claim.
func (n *Node) Claim() Claim {
	if n == nil {
		return 0
	}
	return claimOf(n.claims.Load())
}

func claimOf(word uint64) Claim {
	c := Claim((bits.Len64(word&(1<<(gatedField*fieldBits)-1)) + fieldBits - 1) / fieldBits)
	if word>>(gatedField*fieldBits) != 0 {
		c |= Gated
	}
	return c
}

// count adds delta, which is 1 or -1, to the counts of c, and reports whether n's Claim has changed.
func (n *Node) count(c Claim, delta int) (changed bool) {
	if c.Awaited() {
		changed = n.add(c.Level(), delta)
	}
	return c&Gated != 0 && n.add(gatedField, delta) || changed
}

func (n *Node) add(field, delta int) (changed bool) {
	for shift := field * fieldBits; ; {
		before := n.claims.Load()
		after := before + uint64(delta)<<shift
		if before>>shift&fullField == fullField {
			if n.addToFull(field, delta) {
				return false
			}
		} else if n.claims.CompareAndSwap(before, after) {
			return claimOf(before) != claimOf(after)
		}
	}
}

// addToFull is add for a field that is full, and returns false if it no longer is.
func (n *Node) addToFull(field, delta int) bool {
	overflow.mu.Lock()
	defer overflow.mu.Unlock()
	shift, key := field*fieldBits, fieldOf{n, field}
	if n.claims.Load()>>shift&fullField != fullField {
		return false
	}
	switch rest := overflow.counts[key] + delta; {
	case rest < 0:
		n.claims.Add(uint64(delta) << shift)
	case rest == 0:
		delete(overflow.counts, key)
	case overflow.counts == nil:
		overflow.counts = map[fieldOf]int{key: rest}
	default:
		overflow.counts[key] = rest
	}
	return true
}
