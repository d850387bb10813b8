package parallel

import (
	"slices"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// Scan replaces each s[i] with the combination of s[0], ..., s[i], in order.
//
// combine must be associative, and must not change what its arguments refer
// to. It is called fewer than 2*len(s) times, and len(s)-1 times if no other
// worker helps. To add up numbers, [PrefixSum] is several times faster.
func Scan[S ~[]E, E any](w *runtime.Worker, s S, combine func(E, E) E) {
	defer measure.Enter().Leave()
	// Each worker scans the run that it gets as if nothing came before it.
	starts := Fold(w, len(s), func() []int { return nil },
		func(_ *runtime.Worker, starts []int, lo, hi int) []int {
			if starts == nil {
				starts = []int{lo}
				lo++
			}
			for i := lo; i < hi; i++ {
				s[i] = combine(s[i-1], s[i])
			}
			return starts
		}, concat)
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
	ForRange(w, len(s)-starts[0], func(_ *runtime.Worker, lo, hi int) {
		lo, hi = starts[0]+lo, starts[0]+hi
		for next, _ := slices.BinarySearch(starts, lo+1); lo < hi; next++ {
			before, run := s[starts[next-1]-1], s[lo:min(hi, starts[next]-1)]
			for i := range run {
				run[i] = combine(before, run[i])
			}
			lo = starts[next]
		}
	})
}
