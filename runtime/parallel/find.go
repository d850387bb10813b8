package parallel

import (
	"fmt"

	"github.com/pilfer/pilfer/runtime"
)

// Find returns the lowest i in [0, n) that match accepts, or -1 if there is
// none. It panics if n is negative.
//
// It searches windows that double in size, and skips whatever lies above a
// known match, so match sees no index from 2*i+256 on. For a match of a few
// nanoseconds prefer [FindRange], and if any match will do, [FindAny].
func Find(w *runtime.Worker, n int, match func(w *runtime.Worker, i int) bool) int {
	mustCount("Find", n)
	return findLowest(w, n, func(w *runtime.Worker, base int, s *span) int {
		for i := range s.batched(w) {
			if match(w, base+i) {
				return base + i
			}
		}
		return -1
	})
}

// FindRange is [Find] with the inner loop left to the caller. search gets
// ranges as in [ForRange], and returns the lowest match in [lo, hi), or -1.
// FindRange panics at any other result.
func FindRange(w *runtime.Worker, n int, search func(w *runtime.Worker, lo, hi int) int) int {
	mustCount("FindRange", n)
	return findLowest(w, n, func(w *runtime.Worker, base int, s *span) int {
		for lo, hi := range s.chunks(w) {
			switch i := search(w, base+lo, base+hi); {
			case base+lo <= i && i < base+hi:
				return i
			case i != -1:
				panic(fmt.Errorf("parallel: FindRange: search of [%d, %d) returned %d", base+lo, base+hi, i))
			}
		}
		return -1
	})
}

// firstWindow is how many indices a search looks at first: enough to repay the
// start of a loop.
const firstWindow = 256

// findLowest searches [0, n) window by window. scan returns the lowest match
// among the owner's indices of a span, which count from base, or -1.
func findLowest(w *runtime.Worker, n int, scan func(w *runtime.Worker, base int, s *span) int) int {
	base := 0
	drain := func(w *runtime.Worker, s *span) partial[int] {
		i := scan(w, base, s)
		if i >= 0 {
			s.limit.lower(i - base + 1)
		}
		return partial[int]{i, i >= 0}
	}
	for base < n {
		size := min(n-base, max(base, firstWindow))
		if first := gather(w, size, drain, func(lower, _ int) int { return lower }); first.ok {
			return first.value
		}
		base += size
	}
	return -1
}
