package sched

// The two decisions on which work stealing scales: when a fork is offered to thieves, and whom
// a thief robs. Nothing here synchronizes, so that the simulation in bench/ can run this very code.

import "math/bits"

const (
	// Keep is how many forks a worker keeps on offer before it runs the rest
	// in place. The oldest forks are the largest, so a few feed many thieves,
	// and an offered fork costs about six times what one run in place does.
	Keep = 4

	// HelpMisses is how many times in a row a joiner finds nothing at its
	// thief before it parks. With HelpPause that is some 10 µs, about the
	// price of handing a slot on and getting it back.
	HelpMisses = 64

	// HelpPause is the pause after each of those misses, in processor cycles.
	// Every look takes a cache line from the thief, so it may not be too short.
	HelpPause = 512
)

// A worker that steals often is in a tree whose oldest forks are mostly leaves,
// and there [Keep] forks do not feed the thieves. So each steal earns a worker
// credit, each offer spends one, and it keeps more on offer while it has credit.
// A bushy tree makes many offers for each steal, and stays at Keep.
//
// The values come from the simulation in bench/, of UTS T3 and fib on 32 and 128
// workers. With a quarter of this stealCredit T3 starves, and with twice as much
// fib slows down.
const (
	stealCredit   = 32
	creditPerFork = 128 // for each fork on offer beyond Keep

	// Those forks are at most so many for each possible thief, and in all.
	extraPerThief = 4
	maxExtra      = 64
)

// Offering decides, for one worker, whether a fork is offered or run in place.
// The zero value is ready.
type Offering struct {
	credit int
}

// Threshold is the length of its deque from which the worker runs forks in place.
func (o *Offering) Threshold() int { return Keep + o.credit/creditPerFork }

// Stole records that the worker took a fork from another, where the given number
// of workers can run at the same time. Threshold may have changed.
func (o *Offering) Stole(parallel int) {
	extra := min(extraPerThief*max(parallel-1, 1), maxExtra)
	o.credit = min(o.credit+stealCredit, extra*creditPerFork)
}

// Offered records an offered fork, and reports whether Threshold has changed.
func (o *Offering) Offered() bool {
	if o.credit == 0 {
		return false
	}
	o.credit--
	return o.credit%creditPerFork == creditPerFork-1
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
