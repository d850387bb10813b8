package parallel

import (
	"slices"
	"sync"

	"github.com/pilfer/pilfer/runtime"
)

// repeatBits sizes the table of a sample's values, so that of 256 about one in
// thirty loses its slot to another, and is not counted.
const repeatBits = 12

// repeats sorts the numbers that a sample holds by counting. Numbers with the same
// bits need not be moved, only written again.
type repeats[E any] struct {
	values []E                    // the sample's distinct numbers, ascending
	bits   [maxSample]uint64      // of values
	slots  [1 << repeatBits]uint8 // indices of values, by the hash of their bits

	mu     sync.Mutex
	counts [maxSample]int // guarded by mu while blocks are counted
}

// newRepeats takes a sorted sample of numbers. It returns nil if counting them
// would take care of less than a third of the input.
func newRepeats[E any](sample []E) *repeats[E] {
	// What a sample has seen only once is an estimate of what it has missed.
	seen := make(map[uint64]int, len(sample))
	var values []E
	once := 0
	for _, e := range sample {
		switch seen[bitsOf(e)]++; seen[bitsOf(e)] {
		case 1:
			values, once = append(values, e), once+1
		case 2:
			once--
		}
	}
	if 3*once > 2*len(sample) {
		return nil
	}
	r := &repeats[E]{values: values}
	for i, e := range values {
		r.bits[i] = bitsOf(e)
		r.slots[repeatSlot(r.bits[i])] = uint8(i)
	}
	return r
}

func repeatSlot(bits uint64) uint64 { return bits * golden >> (64 - repeatBits) }

// count counts the elements of block that it finds in r, moves the others to the
// front, and returns their number.
func (r *repeats[E]) count(block []E) (others int) {
	// Neighbours are often equal. With a counter each they need not wait in turn.
	var counts [4][maxSample]int
	for i, e := range block {
		bits := bitsOf(e)
		if at := r.slots[repeatSlot(bits)]; r.bits[at] == bits {
			counts[i&3][at]++
		} else {
			block[others] = e
			others++
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for at := range r.values {
		r.counts[at] += counts[0][at] + counts[1][at] + counts[2][at] + counts[3][at]
	}
	return others
}

// restore spreads the sorted s[:others] over s, and fills the gaps with what was counted.
func (r *repeats[E]) restore(w *runtime.Worker, s []E, others int, cmp func(a, b E) int) {
	gaps, end := make([][]E, len(r.values)), len(s)
	for i, value := range slices.Backward(r.values) {
		below, _ := slices.BinarySearchFunc(s[:others], value, cmp)
		end -= copy(s[end-(others-below):], s[below:others])
		gaps[i] = s[end-r.counts[i] : end]
		others, end = below, end-r.counts[i]
	}
	For(w, len(gaps), func(w *runtime.Worker, i int) {
		forRangeIfLong(w, len(gaps[i]), func(_ *runtime.Worker, lo, hi int) { fill(gaps[i][lo:hi], r.values[i]) })
	})
}

// fill sets every element of s to e, by copies that double up to a size that
// stays in the first-level cache.
func fill[E any](s []E, e E) {
	for n := copy(s, []E{e}); n < len(s); {
		n += copy(s[n:], s[:min(n, 1024)])
	}
}
