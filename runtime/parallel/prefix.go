package parallel

import "github.com/pilfer/pilfer/runtime"

// number is the types that PrefixSum adds.
type number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64
}

// prefixBlock is how many elements PrefixSum gives one offset: some 10 µs of
// work. Changing it changes the bits of float results.
const prefixBlock = 1 << 14

// PrefixSum replaces each s[i] with the sum of the elements before it, and
// returns the sum of all. So it turns counts into offsets. Integers wrap around
// as they do in a loop.
//
// The order of the additions depends only on len(s), so floats have the same
// bits on any number of workers. They may differ from those of a running sum.
func PrefixSum[S ~[]E, E number](w *runtime.Worker, s S) (total E) {
	if len(s) <= 4*prefixBlock {
		return runningSum(s, 0)
	}
	offsets := make([]E, pieces(len(s), prefixBlock))
	ForBlocks(w, len(s), prefixBlock, func(_ *runtime.Worker, lo, hi int) { offsets[lo/prefixBlock] = addUp(s[lo:hi]) })
	total = runningSum(offsets, 0)
	ForBlocks(w, len(s), prefixBlock, func(_ *runtime.Worker, lo, hi int) { runningSum(s[lo:hi], offsets[lo/prefixBlock]) })
	return total
}

// runningSum is the serial PrefixSum, starting from sum.
func runningSum[E number](s []E, sum E) E {
	for i, x := range s {
		s[i] = sum
		sum += x
	}
	return sum
}

// addUp keeps four sums, so that an addition need not wait for the last.
func addUp[E number](s []E) E {
	var a, b, c, d E
	for ; len(s) >= 4; s = s[4:] {
		a, b, c, d = a+s[0], b+s[1], c+s[2], d+s[3]
	}
	for _, x := range s {
		a += x
	}
	return (a + b) + (c + d)
}
