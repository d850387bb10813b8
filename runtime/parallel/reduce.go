package parallel

import (
	"github.com/pilfer/pilfer/runtime"
)

// Reduce combines item(0), ..., item(n-1) in index order. It returns the zero R
// if n is 0, and panics if n is negative.
//
// combine must be associative, but need not be commutative or have an identity.
// Each value reaches it once, so it may reuse the storage of its arguments.
// The grouping differs from run to run: to add floats reproducibly, use [Sum].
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

// Fold accumulates [0, n) range by range. It returns start() if n is 0, and
// panics if n is negative.
//
// Each worker that takes part gets an accumulator from start, and passes it
// through fold for consecutive ranges, sized as in [ForRange]. Accumulators are
// then combined in index order, as in [Reduce]. No accumulator is shared, so
// fold and combine may change theirs in place.
func Fold[A any](w *runtime.Worker, n int, start func() A,
	fold func(w *runtime.Worker, acc A, lo, hi int) A, combine func(A, A) A,
) A {
	mustCount("Fold", n)
	if n == 0 {
		return start()
	}
	return gather(w, n, func(w *runtime.Worker, s *span) (p partial[A]) {
		for lo, hi := range s.chunks(w) {
			if !p.ok {
				p = partial[A]{start(), true}
			}
			p.value = fold(w, p.value, lo, hi)
		}
		return p
	}, combine).value
}

// Scan replaces each s[i] with the combination of s[0], ..., s[i], in order.
//
// combine must be associative, and must not change what its arguments refer
// to. It is called fewer than 2*len(s) times, and len(s)-1 times if no other
// worker helps.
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
	var a, b, c, d E
	for ; len(s) >= 4; s = s[4:] {
		a, b, c, d = a+s[0], b+s[1], c+s[2], d+s[3]
	}
	for _, x := range s {
		a += x
	}
	return (a + b) + (c + d)
}

// firstWindow is how many indices Find looks at first: enough to repay the
// start of a loop.
const firstWindow = 256

// Find returns the lowest i in [0, n) that match accepts, or -1 if there is
// none. It panics if n is negative.
//
// It searches windows that double in size, and skips whatever lies above a
// known match, so match sees no index from 2*i+256 on.
func Find(w *runtime.Worker, n int, match func(w *runtime.Worker, i int) bool) int {
	mustCount("Find", n)
	for base := 0; base < n; {
		size := min(n-base, max(base, firstWindow))
		if i := findIn(w, base, size, match); i >= 0 {
			return i
		}
		base += size
	}
	return -1
}

// findIn is Find for the window [base, base+size).
func findIn(w *runtime.Worker, base, size int, match func(*runtime.Worker, int) bool) int {
	first := gather(w, size, func(w *runtime.Worker, s *span) partial[int] {
		for i := range s.batched(w) {
			if match(w, base+i) {
				s.limit.lower(i + 1)
				return partial[int]{base + i, true}
			}
		}
		return partial[int]{}
	}, func(lower, _ int) int { return lower })
	if !first.ok {
		return -1
	}
	return first.value
}
