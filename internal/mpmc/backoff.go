package mpmc

import "github.com/pilfer/pilfer/internal/prim"

// The figures are from two EPYC cores, where a value takes 14 to 17 ns at best.
const (
	// rivalPause is the first pause after a lost race, in cycles. It is long
	// beside a cache miss, so that the winner does many operations while its
	// lines stay put. A quarter of it cost about 3 ns a value.
	rivalPause = 4096

	// maxRounds is how often that pause doubles, and how many rounds an operation
	// spins for a stamp before it yields the processor.
	maxRounds = 2

	// The other end streams if it does streamOps operations in streamPause cycles,
	// which is one in 170 ns. It is then left alone for up to streamDoublings
	// pauses of doubling length, some 20 µs in all.
	streamPause     = 2048
	streamOps       = 4
	streamDoublings = 5
)

// A backoff paces the retries of one operation.
type backoff struct{ rounds uint }

// lostRace pauses after a rival took the cell. Two goroutines that take turns
// at one end pay a cache miss for each operation; one alone pays none.
func (b *backoff) lostRace() {
	prim.Spin(rivalPause << min(b.rounds, maxRounds))
	b.rounds++
}

// unstamped waits for a goroutine at the other end, which has claimed a cell, to
// stamp it. That takes nanoseconds, unless the goroutine has lost its processor.
//
// The caller has caught up with the other end. If it stayed on its heels, each
// would take the lines that the other is about to write, and both would slow to
// a third of their speed. So while the other end streams, it gets a lead.
func (b *backoff) unstamped(other *prim.Uint64) {
	if prim.Exploring || b.rounds > maxRounds {
		prim.Yield()
		return
	}
	b.rounds++
	before := other.Load()
	for i := range streamDoublings {
		prim.Spin(streamPause << i)
		after := other.Load()
		if after-before < streamOps<<i {
			return
		}
		before = after
	}
}
