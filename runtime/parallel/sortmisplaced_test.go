package parallel_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// The input is long enough for several workers to move a part of it each. Their parts
// shift one way if the strays all belong at one end, and either way if they do not.
func TestAlmostSortedInputIsMergedInSections(t *testing.T) {
	const n = 200_000
	p, rng := newPool(t, 3), newRand(t)
	for name, stray := range map[string]func() uint64{
		"least":    func() uint64 { return 0 },
		"greatest": func() uint64 { return n },
		"anywhere": func() uint64 { return rng.Uint64N(n / 3) },
	} {
		for _, strays := range []int{1, 500} {
			keys := make([]uint64, n)
			for i := range keys {
				keys[i] = uint64(i / 3)
			}
			for range strays {
				keys[rng.IntN(n)] = stray()
			}
			s := records(keys)
			p.do(t, func(w *runtime.Worker) { parallel.SortStableFunc(w, s, byKey) })
			requirePermutation(t, keys, s)
			require.True(t, slices.IsSortedFunc(s, func(a, b record) int {
				if a.key == b.key {
					return a.at - b.at
				}
				return byKey(a, b)
			}), name)

			// A comparator that lies only about distant elements passes the scan for descents.
			s = records(keys)
			p.do(t, func(w *runtime.Worker) {
				parallel.SortStableFunc(w, s, func(a, b record) int {
					if keys[a.at] != uint64(a.at/3) && max(a.at-b.at, b.at-a.at) > 2 {
						return rand.IntN(3) - 1
					}
					return byKey(a, b)
				})
			})
			requirePermutation(t, keys, s)
		}
	}
}
