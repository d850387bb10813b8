package parallel_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// blockSizes draws sizes from 1 to more than any count.
var blockSizes = rapid.OneOf(rapid.IntRange(1, 700), rapid.Just(math.MaxInt))

func TestBlocksBeginAtMultiplesOfTheirSize(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		n, size := counts.Draw(t, "n"), blockSizes.Draw(t, "size")
		want := []interval{}
		for lo := 0; lo < n; lo += size {
			want = append(want, interval{lo, lo + min(size, n-lo)})
		}
		visited, reduced := make([]interval, len(want)), []interval{}
		p.do(t, func(w *runtime.Worker) {
			parallel.ForBlocks(w, n, size, func(_ *runtime.Worker, lo, hi int) { visited[lo/size] = interval{lo, hi} })
			reduced = append(reduced, parallel.ReduceBlocks(w, n, size,
				func(_ *runtime.Worker, lo, hi int) []interval { return []interval{{lo, hi}} },
				func(a, b []interval) []interval { return append(a, b...) })...)
		})
		require.Equal(t, want, visited)
		require.Equal(t, want, reduced)
	})
}

func TestLastBlockOfTheLargestCountDoesNotOverflow(t *testing.T) {
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		assert.Equal(t, interval{0, math.MaxInt}, parallel.ReduceBlocks(w, math.MaxInt, math.MaxInt/3+1,
			func(_ *runtime.Worker, lo, hi int) interval { return interval{lo, hi} }, join))
	})
}

func TestReduceBlocksHasTheSameTreeOnAnyNumberOfWorkers(t *testing.T) {
	var pairwise func(lo, hi int) string
	pairwise = func(lo, hi int) string {
		if hi-lo == 1 {
			return fmt.Sprint(lo)
		}
		return "(" + pairwise(lo, (lo+hi)/2) + " " + pairwise((lo+hi)/2, hi) + ")"
	}
	checkOnPools(t, func(t *rapid.T, p pool) {
		blocks, size := rapid.IntRange(1, 500).Draw(t, "blocks"), rapid.IntRange(1, 9).Draw(t, "size")
		var got string
		p.do(t, func(w *runtime.Worker) {
			got = parallel.ReduceBlocks(w, blocks*size, size,
				func(_ *runtime.Worker, lo, _ int) string { return fmt.Sprint(lo / size) },
				func(a, b string) string { return "(" + a + " " + b + ")" })
		})
		require.Equal(t, pairwise(0, blocks), got)
	})
}

func TestBlockSizeBelowOneIsReportedWithItsValue(t *testing.T) {
	p := newPool(t, 1)
	for want, call := range map[string]func(*runtime.Worker){
		"ForBlocks: block size 0":     func(w *runtime.Worker) { parallel.ForBlocks(w, 0, 0, nil) },
		"ForTilesOf: block size -1":   func(w *runtime.Worker) { parallel.ForTilesOf(w, 0, 0, 1, -1, nil) },
		"ReduceBlocks: block size -3": func(w *runtime.Worker) { parallel.ReduceBlocks[int](w, 9, -3, nil, nil) },
	} {
		assert.Equal(t, "parallel: "+want+" is less than 1", fmt.Sprint(panicValue(t, p.try(call))))
	}
}

func TestTilesHaveTheCallersSize(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		sides, sizes := rapid.IntRange(0, 130), rapid.IntRange(1, 140)
		rows, cols, height, width := sides.Draw(t, "rows"), sides.Draw(t, "cols"), sizes.Draw(t, "height"), sizes.Draw(t, "width")
		want := []parallel.Tile{}
		for r := 0; r < rows; r += height {
			for c := 0; c < cols; c += width {
				want = append(want, parallel.Tile{RowLo: r, RowHi: min(r+height, rows), ColLo: c, ColHi: min(c+width, cols)})
			}
		}
		got, across := make([]parallel.Tile, len(want)), (cols+width-1)/width
		p.do(t, func(w *runtime.Worker) {
			parallel.ForTilesOf(w, rows, cols, height, width, func(_ *runtime.Worker, tile parallel.Tile) {
				got[tile.RowLo/height*across+tile.ColLo/width] = tile
			})
		})
		require.True(t, slices.Equal(want, got))
	})
}

func TestPrefixSumMatchesARunningSum(t *testing.T) {
	type offset uint16 // which wraps around
	checkOnPools(t, func(t *rapid.T, p pool) {
		n := rapid.IntRange(0, 9).Draw(t, "blocks")<<14 + rapid.IntRange(0, 9).Draw(t, "rest")
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		got, want := make([]offset, n), make([]offset, n+1)
		for i := range got {
			got[i] = offset(rng.Uint32())
			want[i+1] = want[i] + got[i]
		}
		p.do(t, func(w *runtime.Worker) { got = append(got, parallel.PrefixSum(w, got)) })
		require.True(t, slices.Equal(want, got))
	})
}

func TestPrefixSumHasTheSameBitsOnAnyNumberOfWorkers(t *testing.T) {
	rng, terms := newRand(t), make([]float64, 200_003)
	for i := range terms {
		terms[i] = rng.NormFloat64()
	}
	var first []float64
	onPools(t, func(t *testing.T, p pool) {
		s := slices.Clone(terms)
		p.do(t, func(w *runtime.Worker) { assert.InDelta(t, parallel.Sum(w, terms), parallel.PrefixSum(w, s), 1e-8) })
		if first == nil {
			first = s
		}
		assert.True(t, slices.Equal(first, s))
	})
}

func TestPrefixSumOfWeightsNeverFalls(t *testing.T) {
	rng, weights := newRand(t), make([]float32, 1<<19)
	for i := range weights {
		weights[i] = max(rng.Float32()-0.5, 0)
	}
	newPool(t, 2).do(t, func(w *runtime.Worker) { weights = append(weights, parallel.PrefixSum(w, weights)) })
	assert.True(t, slices.IsSorted(weights))
}

func TestForWithSharesNoStateAndReturnsThemAll(t *testing.T) {
	type state struct {
		inUse atomic.Bool
		seen  []interval
	}
	checkOnPools(t, func(t *rapid.T, p pool) {
		seen := make(visits, counts.Draw(t, "n"))
		var started atomic.Int32
		var states []*state
		p.do(t, func(w *runtime.Worker) {
			states = parallel.ForWith(w, len(seen), func() *state { started.Add(1); return new(state) },
				func(_ *runtime.Worker, s *state, lo, hi int) {
					if s.inUse.Swap(true) {
						panic("the state is shared")
					}
					s.seen = append(s.seen, interval{lo, hi})
					s.inUse.Store(false)
				})
		})
		require.Len(t, states, int(started.Load()))
		for _, s := range states {
			require.NotEmpty(t, s.seen)
			for _, r := range s.seen {
				seen.add(r.lo, r.hi)
			}
		}
		seen.requireOnce(t)
	})
}

// While one worker is held, the other steals from it again and again.
func TestForWithKeepsAStateAcrossSteals(t *testing.T) {
	const n = 5000
	s := newStraggler(n, 0)
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		states := parallel.ForWith(w, n, func() int { return 0 },
			func(_ *runtime.Worker, _, lo, hi int) { visitRange(lo, hi, s.visit) })
		assert.LessOrEqual(t, len(states), 2) // a quick thief may take all
	})
}
