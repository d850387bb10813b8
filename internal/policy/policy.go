// Package policy holds the two decisions on which work stealing scales: when a
// fork is offered to thieves, and whom a thief robs. It has no synchronization,
// so that the simulation in bench/ can run the very code that the scheduler does.
package policy

import "math/bits"

const (
	// Keep is how many forks a worker keeps on offer before it runs the rest
	// in place. The oldest forks are the largest, so a few feed many thieves,
	// and an offered fork costs about three times what one run in place does.
	Keep = 4

	// EagerForks is how many forks a worker offers unconditionally after a steal,
	// for each other worker that can run at the same time. A steal shows that
	// work is scarce, and in a deep, narrow tree the oldest forks are mostly
	// leaves. UTS T3 is the measure: simulated on 32 workers, its speed-up halves
	// without this, and on two real cores every offer is only a cost.
	EagerForks = 512

	// Unlimited is a threshold that no deque reaches.
	Unlimited = 1 << 30

	// HelpMisses is how many times in a row a joiner finds nothing at its
	// thief before it parks. With HelpPause that is some 10 µs, about the
	// price of handing a slot on and getting it back.
	HelpMisses = 64

	// HelpPause is the pause after each of those misses, in processor cycles.
	// Every look takes a cache line from the thief, so it may not be too short.
	HelpPause = 512
)

// Offering decides, for one worker, whether a fork is offered or run in place.
// The zero value is ready.
type Offering struct {
	eager int // forks still to be offered unconditionally
}

// Threshold is the length of its deque from which the worker runs forks in place.
func (o *Offering) Threshold() int {
	if o.eager > 0 {
		return Unlimited
	}
	return Keep
}

// Stole records that the worker took a fork from another, where the given number
// of workers can run at the same time.
func (o *Offering) Stole(parallel int) { o.eager = EagerForks * max(parallel-1, 1) }

// Offered records an offered fork, and reports whether Threshold has changed.
func (o *Offering) Offered() bool {
	if o.eager == 0 {
		return false
	}
	o.eager--
	return o.eager == 0
}

// Victims chooses whom one worker robs.
type Victims struct {
	state uint64
}

// NewVictims returns a chooser; each worker gives a different seed.
func NewVictims(seed uint64) Victims { return Victims{state: seed * golden} }

// golden is 2^64 divided by the golden ratio. Adding it visits every state.
const golden = 0x9e3779b97f4a7c15

// First returns a uniformly random victim among n. A thief goes on from there
// in order, wrapping around, so that a round misses nobody.
func (v *Victims) First(n int) int {
	v.state += golden
	hi, lo := bits.Mul64(v.state, v.state^0xd6e8feb86659fd93)
	victim, _ := bits.Mul64(hi^lo, uint64(n))
	return int(victim)
}
