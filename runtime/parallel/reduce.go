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

// Scan replaces each s[i] with the combination of s[0], ..., s[i], in order.
//
// combine must be associative, and must not change what its arguments refer
// to. It is called fewer than 2*len(s) times, and len(s)-1 times if no other
// worker helps. To add up numbers, [PrefixSum] is several times faster.
func Scan[S ~[]E, E any](w *runtime.Worker, s S, combine func(E, E) E) {
	// Each worker scans the run that it gets as if nothing came before it.
	starts := gather(w, len(s), func(w *runtime.Worker, sp *span) (p partial[[]int]) {
		for lo, hi := range sp.chunks(w) {
			if !p.ok {
				p = partial[[]int]{[]int{lo}, true}
				lo++
			}
			for i := lo; i < hi; i++ {
				s[i] = combine(s[i-1], s[i])
			}
		}
		return p
	}, concat).value
	if len(starts) < 2 {
		return
	}

	// The last element of each run is completed first, since the next run
	// needs it. The rest are then independent.
	starts = append(starts[1:], len(s))
	for r, start := range starts[:len(starts)-1] {
		last := starts[r+1] - 1
		s[last] = combine(s[start-1], s[last])
	}
	For(w, len(starts)-1, func(w *runtime.Worker, r int) {
		before, run := s[starts[r]-1], s[starts[r]:starts[r+1]-1]
		ForRange(w, len(run), func(_ *runtime.Worker, lo, hi int) {
			for i := lo; i < hi; i++ {
				run[i] = combine(before, run[i])
			}
		})
	})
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
