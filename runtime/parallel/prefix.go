package parallel

import (
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// number is the types that PrefixSum adds.
type number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64
}

// prefixBlock is how many elements PrefixSum gives one offset: some 10 µs of
// work, within a second-level cache. The bits of float results depend on it.
const prefixBlock = 1 << 14

// PrefixSum replaces each s[i] with the sum of the elements before it, and
// returns the sum of all. So it turns counts into offsets. Integers wrap around
// as they do in a loop.
//
// The order of the additions depends only on len(s), so floats have the same
// bits on any number of workers. They may differ from those of a running sum,
// but like those never fall unless an element is negative.
func PrefixSum[S ~[]E, E number](w *runtime.Worker, s S) (total E) {
	defer measure.Enter().Leave()
	if len(s) <= 4*prefixBlock {
		return runningSum(s, 0)
	}
	// Blocks are taken in order, so that a block's offset is known about when its
	// own sum is. Its second pass then finds it in the cache, which takes half
	// the memory traffic of two passes over all of s.
	blocks := pieces(len(s), prefixBlock)
	o := &blockOffsets[E]{values: make([]E, blocks), summed: make([]bool, blocks)}
	block := func(b int) S {
		lo, hi := piece(len(s), prefixBlock, b)
		return s[lo:hi]
	}
	For(w, blocks, func(w *runtime.Worker, _ int) {
		b := int(o.taken.Add(1) - 1)
		lo, hi := o.add(b, runningSum(block(b), 0))
		For(w, hi-lo, func(_ *runtime.Worker, i int) { addTo(block(lo+i), o.values[lo+i]) })
	})
	return o.total
}

// blockOffsets turns the sums of blocks, which come in any order, into offsets.
// Nobody waits: whoever adds the sum that was missing finishes all the blocks
// that it held up.
type blockOffsets[E number] struct {
	taken atomic.Int64 // blocks whose first pass has begun; anyone adds

	mu     sync.Mutex // guards the rest, except that values[:known] is read-only
	values []E        // offsets below known, and sums from there on
	summed []bool
	known  int
	total  E // of the blocks below known
}

// add records the sum of block b, and returns the blocks [lo, hi) that have
// their offsets because of it.
func (o *blockOffsets[E]) add(b int, sum E) (lo, hi int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.values[b], o.summed[b] = sum, true
	lo = o.known
	for o.known < len(o.summed) && o.summed[o.known] {
		o.known++
	}
	o.total = runningSum(o.values[lo:o.known], o.total)
	return lo, o.known
}

// runningSum is the serial PrefixSum, starting from sum. It is unrolled, since
// the loop would cost as much as its body.
func runningSum[E number](s []E, sum E) E {
	for ; len(s) >= 4; s = s[4:] {
		s[0], sum = sum, sum+s[0]
		s[1], sum = sum, sum+s[1]
		s[2], sum = sum, sum+s[2]
		s[3], sum = sum, sum+s[3]
	}
	for i, x := range s {
		s[i], sum = sum, sum+x
	}
	return sum
}

// addTo adds x to each element, unrolled likewise.
func addTo[E number](s []E, x E) {
	for ; len(s) >= 4; s = s[4:] {
		s[0], s[1], s[2], s[3] = s[0]+x, s[1]+x, s[2]+x, s[3]+x
	}
	for i := range s {
		s[i] += x
	}
}
