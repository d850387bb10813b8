package parallel

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// rangeSizes returns the sizes of the ranges that one worker makes of [0, n), if each takes what cost says.
func rangeSizes(n int, cost func(lo, hi int) time.Duration) []int {
	return sizesBy(grain{size: 1}, n, cost)
}

func sizesBy(g grain, n int, cost func(lo, hi int) time.Duration) (sizes []int) {
	for lo := 0; lo < n; {
		size := g.next(n - lo)
		if size == g.size {
			g.record(cost(lo, lo+size))
		}
		sizes, lo = append(sizes, size), lo+size
	}
	return sizes
}

// noisy returns the cost of ranges on a busy machine: each varies by a tenth, and
// one in twenty is interrupted for a while.
func noisy(seed uint64, setup, item time.Duration) func(lo, hi int) time.Duration {
	r := rand.New(rand.NewPCG(seed, 0))
	return func(lo, hi int) time.Duration {
		took := time.Duration(float64(setup+time.Duration(hi-lo)*item) * (0.95 + r.Float64()/10))
		if r.IntN(20) == 0 {
			took += 200 * time.Microsecond
		}
		return took
	}
}

func TestGrainSpreadsAnySetUp(t *testing.T) {
	const n = 20_000
	for setup := time.Microsecond; setup < time.Minute; setup += setup / 7 {
		for _, item := range []time.Duration{0, 1, 100, setup / 100, setup / 4} {
			for seed := range uint64(5) {
				wasted := time.Duration(len(rangeSizes(n, noisy(seed, setup, item)))) * setup
				assert.Less(t, wasted, 80*setup+n*item/4, "set-up %v, item %v, seed %d", setup, item, seed)
			}
		}
	}
}

func TestGrainKeepsCostlyItemsApart(t *testing.T) {
	for _, item := range []time.Duration{rangeTime, time.Millisecond, time.Hour} {
		sizes := rangeSizes(1000, func(lo, hi int) time.Duration { return time.Duration(hi-lo) * item })
		assert.Equal(t, 2, slices.Max(sizes), item)
		assert.Greater(t, len(sizes), 850, item)
	}
	for seed := range uint64(20) {
		assert.Greater(t, len(rangeSizes(1000, noisy(seed, 0, time.Millisecond))), 500, "seed %d", seed)
	}
}

func TestGrainForgetsASlowStart(t *testing.T) {
	sizes := rangeSizes(1000, func(lo, hi int) time.Duration {
		if lo == 0 {
			return time.Second
		}
		return time.Duration(hi-lo) * time.Millisecond
	})
	assert.LessOrEqual(t, slices.Max(sizes[3:]), 2)
}

func TestGrainFollowsAChangeOfCost(t *testing.T) {
	const n, half = 2_000_000, 1_000_000
	sizes := rangeSizes(n, func(lo, hi int) time.Duration {
		return time.Duration(hi-lo)*10 + time.Duration(max(hi, half)-max(lo, half))*990
	})
	assert.InDelta(t, int(rangeTime/10), sizes[100], float64(rangeTime/10))
	assert.InDelta(t, int(rangeTime/1000), sizes[len(sizes)/2], float64(rangeTime/1000))
}

func TestGrainDoesNotOverflow(t *testing.T) {
	g := grain{size: 1}
	for range 100 {
		g.record(0)
	}
	assert.Equal(t, maxRange, g.size)
}

func TestTinyLoopTakesFewRangesUnlessItsItemsAreCostly(t *testing.T) {
	sizesOf := func(item time.Duration) []int {
		return sizesBy(grain{size: 1, tiny: true}, 1000, func(lo, hi int) time.Duration { return time.Duration(hi-lo) * item })
	}
	assert.LessOrEqual(t, len(sizesOf(1)), 10)
	assert.Equal(t, 2, slices.Max(sizesOf(time.Millisecond)))
}
