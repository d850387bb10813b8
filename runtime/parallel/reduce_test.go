package parallel_test

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// An interval is the set of indices [lo, hi). Joining them is associative, not
// commutative, and panics unless they are neighbours in order.
type interval struct{ lo, hi int }

func join(a, b interval) interval {
	if a.hi != b.lo {
		panic([]interval{a, b})
	}
	return interval{a.lo, b.hi}
}

func TestReduceCombinesInIndexOrder(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		n := counts.Draw(t, "n")
		var got interval
		p.do(t, func(w *runtime.Worker) {
			got = parallel.Reduce(w, n, func(_ *runtime.Worker, i int) interval { return interval{i, i + 1} }, join)
		})
		require.Equal(t, interval{0, n}, got)
	})
}

func TestReduceKeepsOrderAcrossManySteals(t *testing.T) {
	const n = 200
	p := newPool(t, 2)
	for index := range n {
		s := newStraggler(n, index)
		var got []int
		p.do(t, func(w *runtime.Worker) {
			got = parallel.Reduce(w, n,
				func(_ *runtime.Worker, i int) []int { s.visit(i); return []int{i} },
				func(a, b []int) []int { return append(a, b...) })
		})
		require.Equal(t, upTo(n), got)
	}
}

func TestCombineNeverSeesTheGapsThatAPanicLeaves(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		var calls atomic.Int64
		var gap atomic.Bool
		err := p.try(func(w *runtime.Worker) {
			parallel.Reduce(w, endless, func(_ *runtime.Worker, i int) interval {
				if calls.Add(1) == 200000 {
					explode()
				}
				return interval{i, i + 1}
			}, func(a, b interval) interval {
				if a.hi != b.lo {
					gap.Store(true)
				}
				return interval{a.lo, b.hi}
			})
		})
		assert.ErrorIs(t, err, errBoom)
		assert.False(t, gap.Load())
	})
}

func TestFoldKeepsOrderAndSharesNoAccumulator(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		want := upTo(counts.Draw(t, "n"))
		var got *[]int
		p.do(t, func(w *runtime.Worker) {
			got = parallel.Fold(w, len(want),
				func() *[]int { return &[]int{} },
				func(_ *runtime.Worker, acc *[]int, lo, hi int) *[]int {
					*acc = append(*acc, want[lo:hi]...)
					return acc
				},
				func(a, b *[]int) *[]int {
					*a = append(*a, *b...)
					return a
				})
		})
		require.Equal(t, want, *got)
	})
}

func unitIntervals(n int) (units, prefixes []interval) {
	for i := range n {
		units, prefixes = append(units, interval{i, i + 1}), append(prefixes, interval{0, i + 1})
	}
	return units, prefixes
}

func TestScanGivesEveryPrefix(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		got, want := unitIntervals(counts.Draw(t, "n"))
		p.do(t, func(w *runtime.Worker) { parallel.Scan(w, got, join) })
		require.True(t, slices.Equal(want, got))
	})
}

func TestScanJoinsTheRunsOfSeveralWorkers(t *testing.T) {
	const n = 1000
	got, want := unitIntervals(n)
	var calls atomic.Int64
	helped := make(chan struct{})
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		parallel.Scan(w, got, func(a, b interval) interval {
			if calls.Add(1) == n*9/10 {
				close(helped)
			}
			if a == (interval{0, 1}) {
				<-helped
			}
			return join(a, b)
		})
	})
	assert.Equal(t, want, got)
	assert.Less(t, calls.Load(), int64(2*n))
}

func TestSumHasTheSameBitsOnAnyNumberOfWorkers(t *testing.T) {
	rng := newRand(t)
	pools := []pool{newPool(t, 1), newPool(t, 2), newPool(t, 16)}
	for _, n := range []int{0, 1, 5, 257, 1<<14 + 1, 100003} {
		s := make([]float64, n)
		exact, magnitude := new(big.Float).SetPrec(256), 0.0
		for i := range s {
			s[i] = math.Ldexp(rng.NormFloat64(), rng.IntN(40))
			exact.Add(exact, big.NewFloat(s[i]))
			magnitude += math.Abs(s[i])
		}
		var sums []uint64
		for _, p := range pools {
			p.do(t, func(w *runtime.Worker) { sums = append(sums, math.Float64bits(parallel.Sum(w, s))) })
		}
		assert.Len(t, slices.Compact(sums), 1)
		want, _ := exact.Float64()
		assert.InDelta(t, want, math.Float64frombits(sums[0]), magnitude*1e-14)
	}
}

func TestSumDoesNotStallAsARunningSumDoes(t *testing.T) {
	type meters float32
	s := slices.Repeat([]meters{0.1}, 1<<20)
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		assert.InEpsilon(t, 0.1*(1<<20), float64(parallel.Sum(w, s)), 1e-5) // a running sum is off by 1%
	})
}

func TestFindReturnsTheLowestMatch(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		s := make([]bool, counts.Draw(t, "n"))
		if len(s) > 0 {
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(s)-1), 0, 4).Draw(t, "matches") {
				s[len(s)-1-i] = true
			}
		}
		var got, byRange int
		p.do(t, func(w *runtime.Worker) {
			got = parallel.Find(w, len(s), func(_ *runtime.Worker, i int) bool { return s[i] })
			byRange = parallel.FindRange(w, len(s), func(_ *runtime.Worker, lo, hi int) int {
				if i := slices.Index(s[lo:hi], true); i >= 0 {
					return lo + i
				}
				return -1
			})
		})
		require.Equal(t, slices.Index(s, true), got)
		require.Equal(t, got, byRange)
	})
}

func TestFindRangeRefusesAResultOutsideItsRange(t *testing.T) {
	for _, wrong := range []int{-2, 1} {
		err := newPool(t, 1).try(func(w *runtime.Worker) {
			parallel.FindRange(w, 1, func(*runtime.Worker, int, int) int { return wrong })
		})
		assert.ErrorContains(t, err, "parallel: FindRange: search of [0, 1) returned "+strconv.Itoa(wrong))
	}
}

func TestFindWaitsForALowerMatchThatIsSlow(t *testing.T) {
	higher := make(chan struct{})
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		assert.Equal(t, 3, parallel.Find(w, 100, func(_ *runtime.Worker, i int) bool {
			switch i {
			case 3:
				<-higher
			case 90:
				close(higher)
			}
			return i == 3 || i == 90
		}))
	})
}

func TestFindLooksLittleBeyondTheMatch(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		for _, want := range []int{0, 255, 256, 40000} {
			p.do(t, func(w *runtime.Worker) {
				assert.Equal(t, want, parallel.Find(w, endless, func(_ *runtime.Worker, i int) bool {
					if i >= 2*want+256 {
						panic(i)
					}
					return i >= want
				}))
			})
		}
	})
}

func TestMapAndFilterMatchTheirSerialTwins(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		s, modulus := upTo(counts.Draw(t, "n")), rapid.IntRange(1, 5000).Draw(t, "modulus")
		invert := rapid.Bool().Draw(t, "invert")
		keep := func(i int) bool { return (i%modulus == 0) != invert }
		wantMapped, wantKept := []string{}, []int{}
		for _, i := range s {
			wantMapped = append(wantMapped, strconv.Itoa(i))
			if keep(i) {
				wantKept = append(wantKept, i)
			}
		}
		var (
			mapped, tried []string
			kept          []int
			err           error
		)
		p.do(t, func(w *runtime.Worker) {
			mapped = parallel.Map(w, s, func(_ *runtime.Worker, i int) string { return strconv.Itoa(i) })
			tried, err = parallel.MapErr(w, s, func(_ *runtime.Worker, i int) (string, error) { return strconv.Itoa(i), nil })
			kept = parallel.Filter(w, s, func(_ *runtime.Worker, i int) bool { return keep(i) })
		})
		require.NoError(t, err)
		require.Equal(t, wantMapped, mapped)
		require.Equal(t, wantMapped, tried)
		require.Equal(t, wantKept, kept)
	})
}

func TestMapErrReturnsNoPartialResult(t *testing.T) {
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		got, err := parallel.MapErr(w, []string{"1", "x", "3"},
			func(_ *runtime.Worker, s string) (int, error) { return strconv.Atoi(s) })
		assert.ErrorIs(t, err, strconv.ErrSyntax)
		assert.Nil(t, got)
	})
}
