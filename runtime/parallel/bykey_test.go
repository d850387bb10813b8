package parallel_test

import (
	"cmp"
	"math"
	"math/rand/v2"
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

// requireAgreesWithMap checks CountBy, GroupBy and ReduceBy on elements that are
// the indices of keys.
func requireAgreesWithMap[K comparable](t require.TestingT, p pool, keys []K) {
	want := make(map[K][]int)
	for i, k := range keys {
		want[k] = append(want[k], i)
	}
	check := func(name string, got []K, results int, agrees func(i int, want []int) bool) {
		require.Equal(t, len(want), len(got), name)
		require.Equal(t, len(want), results, name)
		seen := make([]bool, len(keys))
		for i, k := range got {
			group := want[k]
			if group == nil || seen[group[0]] || !agrees(i, group) {
				require.Failf(t, "wrong result", "%s, for key %v", name, k)
			}
			seen[group[0]] = true
		}
	}

	s, calls := upTo(len(keys)), make(visits, 3*len(keys))
	key := func(call int) func(int) K {
		return func(i int) K { calls[3*i+call].Add(1); return keys[i] }
	}
	var (
		counted, grouped, reduced []K
		counts                    []int
		groups, lists             [][]int
	)
	p.do(t, func(w *runtime.Worker) {
		counted, counts = parallel.CountBy(w, s, key(0))
		grouped, groups = parallel.GroupBy(w, s, key(1))
		reduced, lists = parallel.ReduceBy(w, s, func(i int) (K, []int) { return key(2)(i), []int{i} },
			func(a, b []int) []int { return append(a, b...) })
	})
	check("CountBy", counted, len(counts), func(i int, want []int) bool { return counts[i] == len(want) })
	check("GroupBy", grouped, len(groups), func(i int, want []int) bool {
		return slices.Equal(want, groups[i]) && cap(groups[i]) == len(want)
	})
	check("ReduceBy", reduced, len(lists), func(i int, want []int) bool { return slices.Equal(want, lists[i]) })
	calls.requireOnce(t)
	require.True(t, slices.IsSorted(s), "the input has changed")
}

func agreesAs[K comparable](to func(uint64) K) func(require.TestingT, pool, []uint64) {
	return func(t require.TestingT, p pool, keys []uint64) { requireAgreesWithMap(t, p, convert(keys, to)) }
}

func TestByKeyAgreesWithAMapForEveryType(t *testing.T) {
	type padded struct {
		small uint8
		text  string
	}
	var targets [5]int
	types := []func(require.TestingT, pool, []uint64){
		agreesAs(as[int8]), agreesAs(as[uint16]), agreesAs(as[namedInt]), agreesAs(as[uint64]),
		agreesAs(texts["short"]),
		agreesAs(func(k uint64) float64 { return math.Copysign(float64(k%9), float64(k%2)-0.5) }),
		agreesAs(func(k uint64) padded { return padded{uint8(k), strconv.Itoa(int(k % 3))} }),
		agreesAs(func(k uint64) *int { return &targets[k%5] }),
		agreesAs(func(uint64) struct{} { return struct{}{} }),
		agreesAs(func(k uint64) any { return []any{nil, k % 7, int(k % 7), texts["high"](k)}[k%4] }),
	}
	checkOnPools(t, func(t *rapid.T, p pool) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		keys := generate(rng, drawName(t, "shape", shapes), counts.Draw(t, "n"))
		rapid.SampledFrom(types).Draw(t, "type")(t, p, keys)
	})
}

// These fill a worker's table, so that it stops combining, and give it reason to
// start again.
func TestByKeyAgreesWithAMapOnManyKeys(t *testing.T) {
	const n = 150_000
	rng := newRand(t)
	for name, tc := range map[string]struct {
		workers int
		key     func(i int) uint64
	}{
		"each twice":     {1, func(i int) uint64 { return uint64(i % (n / 2)) }},
		"late heavy key": {1, func(i int) uint64 { return rng.Uint64N(n) * uint64(min(i%2+max(n/2-i, 0), 1)) }},
		"shared":         {2, func(int) uint64 { return rng.Uint64N(n) }},
	} {
		t.Run(name, func(t *testing.T) {
			if brief() && tc.workers == 1 {
				t.Skip("one case is enough for a brief run")
			}
			keys := make([]uint64, n)
			for i := range keys {
				keys[i] = tc.key(i)
			}
			requireAgreesWithMap(t, newPool(t, tc.workers), keys)
		})
	}
}

// Whatever is combined after the last element has been read is in the last
// batch, or the work of one worker for each key. A heavy key must leave little
// of that.
func TestReduceByCombinesAHeavyKeyAsItReads(t *testing.T) {
	const n, heavy = 300_000, -1
	var read, late atomic.Int64
	newPool(t, 1).do(t, func(w *runtime.Worker) {
		parallel.ReduceBy(w, upTo(n),
			func(i int) (int, int) {
				if read.Add(1); i > n/3 && i%10 == 0 { // it first shows when combining has proved futile
					i = heavy
				}
				return i, i
			},
			func(a, _ int) int {
				if read.Load() == n {
					late.Add(1)
				}
				return a
			})
	})
	assert.Less(t, late.Load(), int64(n/100), "of its %d elements", n/15)
}

func TestEveryNaNIsAKeyOfItsOwn(t *testing.T) {
	s := slices.Repeat([]float64{math.NaN(), 1, math.NaN()}, 20_000)
	itself := func(f float64) float64 { return f }
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		keys, counts := parallel.CountBy(w, s, itself)
		assert.Len(t, keys, 40_001)
		assert.Equal(t, 20_000, counts[slices.Index(keys, 1)])
		assert.Equal(t, 1, slices.Min(counts))

		keys, groups := parallel.GroupBy(w, s, itself)
		assert.Len(t, keys, 40_001)
		assert.True(t, slices.EqualFunc(keys, groups, func(k float64, group []float64) bool {
			return cmp.Compare(k, group[0]) == 0 && (k == 1 || len(group) == 1)
		}))
	})
}

func TestByKeyRepeatsAPanic(t *testing.T) {
	p, s := newPool(t, 2), upTo(20_000)
	key := func(i int) int {
		if i == 15_000 {
			explode()
		}
		return i % 10
	}
	for name, call := range map[string]func(*runtime.Worker){
		"CountBy": func(w *runtime.Worker) { parallel.CountBy(w, s, key) },
		"GroupBy": func(w *runtime.Worker) { parallel.GroupBy(w, s, key) },
		"ReduceBy": func(w *runtime.Worker) {
			parallel.ReduceBy(w, s, func(i int) (int, int) { return i % 10, i }, func(int, int) int { return key(15_000) })
		},
		"FlatMap": func(w *runtime.Worker) {
			parallel.FlatMap(w, s, func(_ *runtime.Worker, out []int, i int) []int { return append(out, key(i)) })
		},
	} {
		assert.Equal(t, errBoom, panicValue(t, p.try(call)), name)
	}
	assert.Equal(t, upTo(len(s)), s)

	err := p.try(func(w *runtime.Worker) { parallel.CountBy(w, s, func(int) any { return s }) })
	assert.ErrorContains(t, err, "unhashable type")
}

func TestGroupByLosesNoElementToAChangingKey(t *testing.T) {
	s := upTo(20_000)
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		_, groups := parallel.GroupBy(w, s, func(int) int { return rand.IntN(100) })
		assert.Equal(t, s, slices.Sorted(slices.Values(slices.Concat(groups...))))
	})
}

func TestFlatMapAgreesWithALoop(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		s, most := upTo(counts.Draw(t, "n")), rapid.SampledFrom([]int{1, 2, 30}).Draw(t, "most")
		add := func(_ *runtime.Worker, out []int, i int) []int {
			for j := range i * i % most {
				out = append(out, i*most+j)
			}
			return out
		}
		var want, got []int
		for _, i := range s {
			want = add(nil, want, i)
		}
		p.do(t, func(w *runtime.Worker) { got = parallel.FlatMap(w, s, add) })
		require.True(t, slices.Equal(want, got))
	})
}
