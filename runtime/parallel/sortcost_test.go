package parallel_test

import (
	"cmp"
	"math"
	"math/bits"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// The adversary is McIlroy's: it fixes an element's value only when it must,
// and so that the likely pivot is as small as can be.
func TestSortFuncIsLinearithmicAgainstAnAdversary(t *testing.T) {
	sortAgainstAdversary(t, 10000)
	if !brief() {
		sortAgainstAdversary(t, 2*large)
	}
}

func sortAgainstAdversary(t *testing.T, n int) {
	const unfixed = math.MaxInt
	var (
		mu                      sync.Mutex
		fixed, candidate, calls int
		values                  = slices.Repeat([]int{unfixed}, n)
		s                       = upTo(n)
	)
	for fixed = range n / 10 { // some disorder, or the first pass would find s sorted
		values[n-1-10*fixed] = fixed
	}
	newPool(t, 1).do(t, func(w *runtime.Worker) {
		parallel.SortFunc(w, s, func(a, b int) int {
			mu.Lock()
			defer mu.Unlock()
			calls++
			if values[a] == unfixed && values[b] == unfixed {
				fixed++
				if a == candidate {
					values[a] = fixed
				} else {
					values[b] = fixed
				}
			}
			if values[a] == unfixed {
				candidate = a
			} else if values[b] == unfixed {
				candidate = b
			}
			return cmp.Compare(values[a], values[b])
		})
	})
	assert.True(t, slices.IsSortedFunc(s, func(a, b int) int { return cmp.Compare(values[a], values[b]) }))
	assert.Less(t, calls, 8*n*bits.Len(uint(n)))
}

func TestSortedInputCostsOnePass(t *testing.T) {
	p := newPool(t, 2)
	for name, sort := range recordSorts {
		for _, shape := range []string{"sorted", "equal"} {
			s := records(generate(nil, shape, 50000))
			var calls atomic.Int64
			p.do(t, func(w *runtime.Worker) {
				sort(w, s, func(a, b record) int { calls.Add(1); return byKey(a, b) })
			})
			assert.Less(t, calls.Load(), int64(len(s)+500), "%s, %s", name, shape)
		}
	}
}

func TestAlmostSortedInputCostsAboutOnePass(t *testing.T) {
	keys := generate(newRand(t), "strays", 100000)
	s := records(keys)
	var calls, left atomic.Int64
	sort := func(w *runtime.Worker) {
		parallel.SortFunc(w, s, func(a, b record) int {
			if calls.Add(1) == left.Load() {
				explode()
			}
			return byKey(a, b)
		})
	}
	p := newPool(t, 2)
	p.do(t, sort)
	assert.Less(t, calls.Load(), int64(len(s)*5/4))

	// Nothing has moved even at the last comparison.
	s = records(keys)
	left.Store(calls.Swap(0))
	require.ErrorIs(t, p.try(sort), errBoom)
	assert.True(t, slices.Equal(records(keys), s))
}

// copiesAllocated returns what fn allocates, as a multiple of the size of keys.
func copiesAllocated(t *testing.T, keys []uint64, fn func(*runtime.Worker, []uint64)) float64 {
	if prim.Race {
		t.Skip("the race detector allocates for its own checks")
	}
	p, s := newPool(t, 2), slices.Clone(keys)
	p.do(t, func(*runtime.Worker) {}) // the first task makes the queue
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	p.do(t, func(w *runtime.Worker) { fn(w, s) })
	goruntime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / float64(8*len(s))
}

func sortFunc(w *runtime.Worker, s []uint64)       { parallel.SortFunc(w, s, cmp.Compare) }
func sortStableFunc(w *runtime.Worker, s []uint64) { parallel.SortStableFunc(w, s, cmp.Compare) }
func sortBy(w *runtime.Worker, s []uint64)         { parallel.SortBy(w, s, as[uint64]) }

func TestSortsKeepToTheirExtraMemory(t *testing.T) {
	keys := generate(newRand(t), "uniform", 1<<17)
	assert.Less(t, copiesAllocated(t, keys, parallel.Sort), 1.25)
	assert.Less(t, copiesAllocated(t, keys, sortFunc), 0.25)
	assert.Less(t, copiesAllocated(t, keys, sortStableFunc), 1.25)
	assert.Less(t, copiesAllocated(t, slices.Repeat(keys, 16), sortBy), 1.5)
}

// Package slices sorts these in less time than it takes to fill a buffer and
// sort by radix, so a buffer is the sign of a sort that loses to it.
func TestEasyInputNeedsNoBuffer(t *testing.T) {
	const n = 1 << 18
	rng := newRand(t)
	for _, shape := range []string{"mostly zero", "few", "in turn", "plateaus", "reversed", "rotated", "last first"} {
		assert.Less(t, copiesAllocated(t, generate(rng, shape, n), parallel.Sort), 0.5, shape)
	}
	for _, shape := range []string{"plateaus", "rotated", "last first", "swapped", "short second run"} {
		assert.Less(t, copiesAllocated(t, generate(rng, shape, n), sortStableFunc), 0.5, shape)
		assert.Less(t, copiesAllocated(t, generate(rng, shape, n), sortBy), 0.5, shape)
	}
}

func TestFewRunsCostAboutOnePass(t *testing.T) {
	if brief() {
		t.Skip("counts the comparisons of long sorts")
	}
	p := newPool(t, 2)
	for name, sort := range recordSorts {
		for _, shape := range []string{"rotated", "plateaus", "short second run"} {
			s := records(generate(nil, shape, 2*large))
			var calls atomic.Int64
			p.do(t, func(w *runtime.Worker) {
				sort(w, s, func(a, b record) int { calls.Add(1); return byKey(a, b) })
			})
			assert.Less(t, calls.Load(), int64(2*len(s)), "%s, %s", name, shape)
		}
	}
}
