package metrics

// Recording durations into the buckets of a [stats.Histogram].

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/stats"
)

// Buckets come in rows of equal width. Row 0 ends at 4 ns and each further row
// ends at twice the previous one, so that 62 rows hold every Duration. Four
// columns are the most that keep a Recorder within 2 KB.
const (
	columnBits = 2
	columns    = 1 << columnBits
	rows       = 64 - columnBits
)

// A Recorder collects durations without locks. Anyone may call its methods. The
// zero Recorder is ready for use.
type Recorder struct {
	// used has a bit for each row that holds a count, so that Sum reads only
	// those. Record sets the bit before it counts; nobody clears one.
	used atomic.Uint64
	// sum is the bits of a float64: the weighted total in nanoseconds.
	sum    atomic.Uint64
	counts [rows * columns]atomic.Uint64
}

// Record counts d as weight observations. A negative d counts as 0.
func (r *Recorder) Record(d time.Duration, weight uint64) {
	d = max(d, 0)
	i := index(d)
	if row := uint64(1) << (i / columns); r.used.Load()&row == 0 {
		r.used.Or(row)
	}
	r.counts[i].Add(weight)

	r.addToSum(float64(d) * float64(weight))
}

// Absorb adds all that other holds to r.
func (r *Recorder) Absorb(other *Recorder) {
	r.used.Or(other.used.Load())
	for i := range r.counts {
		r.counts[i].Add(other.counts[i].Load())
	}
	r.addToSum(math.Float64frombits(other.sum.Load()))
}

func (r *Recorder) addToSum(ns float64) {
	for {
		old := r.sum.Load()
		if r.sum.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+ns)) {
			return
		}
	}
}

// Sum returns all that the recorders hold. It allocates once, and not at all if
// they are empty. A concurrent Record may show in the buckets and not in the
// total, or the reverse.
func Sum(rs ...*Recorder) stats.Histogram {
	var (
		h      stats.Histogram
		counts [rows * columns]uint64
		used   uint64
	)
	for _, r := range rs {
		rest := r.used.Load()
		used |= rest
		for ; rest != 0; rest &= rest - 1 {
			first := bits.TrailingZeros64(rest) * columns
			for i := first; i < first+columns; i++ {
				counts[i] += r.counts[i].Load()
			}
		}
		h.Sum += math.Float64frombits(r.sum.Load())
	}
	h.Sum /= float64(time.Second)
	if used == 0 {
		return h
	}

	h.Buckets = make([]stats.Bucket, 0, bits.OnesCount64(used)*columns)
	for i := bits.TrailingZeros64(used) * columns; i < bits.Len64(used)*columns; i++ {
		if n := counts[i]; n != 0 {
			h.Count += n
			h.Buckets = append(h.Buckets, stats.Bucket{Min: longest(i-1) + 1, Max: longest(i), Count: n})
		}
	}
	return h
}

// index returns the bucket of d, which is not negative. A power of two is the
// last duration of its bucket, not the first, as Prometheus's bounds require.
func index(d time.Duration) int {
	v := uint64(max(d-1, 0))
	shift := max(bits.Len64(v)-columnBits-1, 0)
	return shift*columns + int(v>>shift)
}

// longest returns the last duration of bucket i, or -1 before the first bucket.
func longest(i int) time.Duration {
	if i < 0 {
		return -1
	}
	shift := max(i/columns-1, 0)
	return time.Duration(min(uint64(i-shift*columns+1)<<shift, math.MaxInt64))
}
