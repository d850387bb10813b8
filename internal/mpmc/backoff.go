package mpmc

import "github.com/pilfer/pilfer/internal/prim"

const (
	// firstSpin is the first pause, in cycles. It is long beside a cache miss,
	// so that the other goroutine does many operations while its lines stay put.
	// On two EPYC cores a pause of 1,024 often left a consumer on its producer's
	// heels, at 60 ns a value or more; 4,096 gave 10 to 14 ns, and four times
	// that gained about 1 ns.
	firstSpin = 4096

	// doublings bounds the pause at a few microseconds.
	doublings = 2
)

// A backoff paces the retries of one operation.
type backoff struct{ rounds uint }

// lostRace pauses after a rival took the cell. Two goroutines that take turns
// at one end pay a cache miss for each operation; one alone pays none.
func (b *backoff) lostRace() {
	prim.Spin(firstSpin << min(b.rounds, doublings))
	b.rounds++
}

// unstamped waits for the goroutine that has claimed a cell to stamp it. That
// takes nanoseconds, unless the goroutine has lost its processor.
func (b *backoff) unstamped() {
	if prim.Exploring || b.rounds > doublings {
		prim.Yield()
		return
	}
	b.lostRace()
}
