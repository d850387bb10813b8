package wait

import "math/bits"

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

// A tally counts Claims in one word, so that one swap both changes a count and tells
// whether the sum has changed. It has a field for each level and, above those, a short
// one for Gated. A count that fills its field stays there. The Node then keeps that
// Claim for life, which costs other work some precedence but holds nothing up.
type tally uint64

const (
	levelBits  = 15
	gatedShift = levels * levelBits
)

func (t tally) add(c Claim, delta int) tally {
	if c.Awaited() {
		t = t.addToField(levelBits*c.Level(), levelBits, delta)
	}
	if c&Gated != 0 {
		t = t.addToField(gatedShift, 64-gatedShift, delta)
	}
	return t
}

func (t tally) addToField(shift, width, delta int) tally {
	if full := tally(1<<width-1) << shift; t&full == full {
		return t
	}
	return t + tally(delta)<<shift
}

func (t tally) claim() Claim {
	c := Claim((bits.Len64(uint64(t)&(1<<gatedShift-1)) + levelBits - 1) / levelBits)
	if t>>gatedShift != 0 {
		c |= Gated
	}
	return c
}
