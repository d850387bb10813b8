package parallel

import (
	"github.com/pilfer/pilfer/runtime"
)

// Reduce combines item(0), ..., item(n-1) in index order. It returns the zero R
// if n is 0, and panics if n is negative.
//
// combine must be associative, but need not be commutative or have an identity.
// Each value reaches it once, so it may reuse the storage of its arguments.
// The grouping differs from run to run. For floats that repeat, or items of a
// few nanoseconds, use [ReduceBlocks].
func Reduce[R any](w *runtime.Worker, n int, item func(w *runtime.Worker, i int) R, combine func(R, R) R) R {
	mustCount("Reduce", n)
	return gather(w, n, func(w *runtime.Worker, s *span) (p partial[R]) {
		for i := range s.batched(w) {
			if v := item(w, i); p.ok {
				p.value = combine(p.value, v)
			} else {
				p = partial[R]{v, true}
			}
		}
		return p
	}, combine).value
}

// The shape of Sum's tree. Changing sumLeaf changes the bits of its results.
const (
	sumLeaf = 256     // terms that are added in four running sums
	sumFork = 1 << 14 // terms worth a fork: a few microseconds
)

// Sum adds the elements of s pairwise, in an order that depends only on len(s).
// The result has the same bits on any number of workers, and its rounding error
// grows with the logarithm of the length.
func Sum[S ~[]E, E ~float32 | ~float64](w *runtime.Worker, s S) E {
	if len(s) > sumFork {
		a, b := runtime.Split(w, Sum[S], s[:len(s)/2], s[len(s)/2:])
		return a + b
	}
	if len(s) > sumLeaf {
		return Sum(w, s[:len(s)/2]) + Sum(w, s[len(s)/2:])
	}
	return addUp(s)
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
