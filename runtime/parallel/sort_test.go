package parallel_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

// large is long enough for every shared pass of every sort.
const large = 1<<16 + 77

// shapes give the key at position i of n.
var shapes = map[string]func(rng *rand.Rand, i, n int) uint64{
	"uniform":     func(rng *rand.Rand, _, _ int) uint64 { return rng.Uint64() },
	"any size":    func(rng *rand.Rand, _, _ int) uint64 { return rng.Uint64() >> rng.IntN(64) },
	"around zero": func(rng *rand.Rand, _, _ int) uint64 { return uint64(rng.Int64N(2001) - 1000) },
	"few":         func(rng *rand.Rand, _, _ int) uint64 { return rng.Uint64N(3) << 62 },
	"equal":       func(*rand.Rand, int, int) uint64 { return 7 },
	"sorted":      func(_ *rand.Rand, i, _ int) uint64 { return uint64(i) },
	"reversed":    func(_ *rand.Rand, i, n int) uint64 { return uint64(n-i) / 2 },
	"organ pipe":  func(_ *rand.Rand, i, n int) uint64 { return uint64(min(i, n-i)) },
	"sawtooth":    func(_ *rand.Rand, i, _ int) uint64 { return uint64(i % 97) },
	"last first":  func(_ *rand.Rand, i, n int) uint64 { return uint64((i + 1) % n) },
	"rotated":     func(_ *rand.Rand, i, n int) uint64 { return uint64((i + n/3) % n) },
	"swapped":     func(_ *rand.Rand, i, _ int) uint64 { return uint64(i^3) / 2 },
	"in turn":     func(_ *rand.Rand, i, _ int) uint64 { return uint64(i%5) << 40 },
	"plateaus":    func(_ *rand.Rand, i, n int) uint64 { return uint64(i * 16 / n * 7 % 16) },
	"mostly zero": func(rng *rand.Rand, _, _ int) uint64 { return rng.Uint64() * (rng.Uint64N(200) / 199) },
	"jitter": func(rng *rand.Rand, i, _ int) uint64 {
		return uint64(i/2 + rng.IntN(40)/39*rng.IntN(9))
	},
	"short second run": func(_ *rand.Rand, i, n int) uint64 {
		if first := n * 49 / 50; i >= first {
			return uint64(i-first) * 49
		}
		return uint64(i)
	},
	"strays": func(rng *rand.Rand, i, n int) uint64 {
		if rng.IntN(int(math.Sqrt(float64(n)))+1) == 0 {
			return rng.Uint64N(uint64(n))
		}
		return uint64(i)
	},
	"outliers": func(rng *rand.Rand, i, _ int) uint64 {
		if rng.IntN(100) == 0 {
			return rng.Uint64()
		}
		return uint64(i)
	},
}

func generate(rng *rand.Rand, shape string, n int) []uint64 {
	keys := make([]uint64, n)
	for i := range keys {
		keys[i] = shapes[shape](rng, i, n)
	}
	return keys
}

func drawName[V any](t *rapid.T, label string, from map[string]V) string {
	return rapid.SampledFrom(slices.Sorted(maps.Keys(from))).Draw(t, label)
}

func drawKeys(t *rapid.T) []uint64 {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	return generate(rng, drawName(t, "shape", shapes), rng.IntN(1500)+rapid.SampledFrom([]int{1000, 0}).Draw(t, "least"))
}

// someShapes returns the names of all shapes, or in a brief run of three.
func someShapes(rng *rand.Rand) []string {
	names := slices.Sorted(maps.Keys(shapes))
	if brief() {
		rng.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		return names[:3]
	}
	return names
}

func convert[E any](keys []uint64, to func(uint64) E) []E {
	s := make([]E, len(keys))
	for i, k := range keys {
		s[i] = to(k)
	}
	return s
}

func requireSorts[E cmp.Ordered](t require.TestingT, p pool, s []E) {
	want := slices.Clone(s)
	slices.Sort(want)
	p.do(t, func(w *runtime.Worker) { parallel.Sort(w, s) })
	require.Zero(t, slices.Compare(want, s), "%T", s)
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

func sortsAs[E integer](t require.TestingT, p pool, keys []uint64) {
	requireSorts(t, p, convert(keys, func(k uint64) E { return E(k) }))
}

type (
	namedInt    int32
	namedFloat  float64
	namedString string
)

var sortsByType = []func(require.TestingT, pool, []uint64){
	sortsAs[int], sortsAs[int8], sortsAs[int16], sortsAs[int32], sortsAs[int64], sortsAs[namedInt],
	sortsAs[uint], sortsAs[uint8], sortsAs[uint16], sortsAs[uint32], sortsAs[uint64], sortsAs[uintptr],
	func(t require.TestingT, p pool, keys []uint64) {
		requireSorts(t, p, convert(keys, func(k uint64) float32 { return math.Float32frombits(uint32(k)) }))
	},
	func(t require.TestingT, p pool, keys []uint64) {
		requireSorts(t, p, convert(keys, func(k uint64) namedFloat { return namedFloat(math.Float64frombits(k)) }))
	},
	func(t require.TestingT, p pool, keys []uint64) {
		requireSorts(t, p, convert(keys, func(k uint64) namedString { return namedString(strconv.FormatUint(k, 36)[1:]) }))
	},
}

func TestSortAgreesWithSlicesForEveryType(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		keys := drawKeys(t)
		for i := rapid.IntRange(0, 4).Draw(t, "first type"); i < len(sortsByType); i += 5 {
			sortsByType[i](t, p, keys)
		}
	})
}

// A record remembers where it started.
type record struct {
	key uint64
	at  int
}

func byKey(a, b record) int { return cmp.Compare(a.key, b.key) }

func records(keys []uint64) []record {
	s := make([]record, len(keys))
	for i, k := range keys {
		s[i] = record{k, i}
	}
	return s
}

// recordSorts reach each of the comparison sorts' paths.
var recordSorts = map[string]func(*runtime.Worker, []record, func(a, b record) int){
	"SortFunc":       parallel.SortFunc[[]record],
	"SortStableFunc": parallel.SortStableFunc[[]record],
	"SortFunc of strings": func(w *runtime.Worker, s []record, cmp func(a, b record) int) {
		originals, indices := slices.Clone(s), make([]string, len(s))
		for i := range s {
			indices[i] = string([]byte{byte(i), byte(i >> 8), byte(i >> 16)})
		}
		original := func(i string) record { return originals[int(i[0])|int(i[1])<<8|int(i[2])<<16] }
		defer func() {
			for at, i := range indices {
				s[at] = original(i)
			}
		}()
		parallel.SortFunc(w, indices, func(a, b string) int { return cmp(original(a), original(b)) })
	},
}

func requirePermutation(t require.TestingT, keys []uint64, s []record) {
	seen := make([]bool, len(keys))
	for _, r := range s {
		if seen[r.at] || r.key != keys[r.at] {
			require.Failf(t, "not a permutation", "%v is doubled or changed", r)
		}
		seen[r.at] = true
	}
}

func requireSortsRecords(t require.TestingT, p pool, name string, keys []uint64) {
	s := records(keys)
	p.do(t, func(w *runtime.Worker) { recordSorts[name](w, s, byKey) })
	requirePermutation(t, keys, s)
	order := byKey
	if name == "SortStableFunc" {
		order = func(a, b record) int { return cmp.Or(byKey(a, b), a.at-b.at) }
	}
	require.True(t, slices.IsSortedFunc(s, order), name)
}

func TestComparisonSortsSort(t *testing.T) {
	for name := range recordSorts {
		t.Run(name, func(t *testing.T) {
			checkOnPools(t, func(t *rapid.T, p pool) { requireSortsRecords(t, p, name, drawKeys(t)) })
		})
	}
}

func TestSortsOfLargeInputs(t *testing.T) {
	rng := newRand(t)
	for _, shape := range someShapes(rng) {
		t.Run(shape, func(t *testing.T) {
			p, keys := newPool(t, []int{1, 2, 16}[rng.IntN(3)]), generate(rng, shape, large)
			for _, name := range slices.Sorted(maps.Keys(recordSorts)) {
				requireSortsRecords(t, p, name, keys)
			}
			sortsAs[int64](t, p, keys)
			sortsByType[rng.IntN(len(sortsByType))](t, p, keys)
		})
	}
}

// Zeros and NaNs are equal to others of different bits, which counting must not merge.
func TestSortOfRepeatedFloatsKeepsEveryBit(t *testing.T) {
	rng, p := newRand(t), newPool(t, 2)
	for name, value := range map[string]func() float64{
		"mixed":        func() float64 { return specialFloat(rng.Uint64N(3000) / 30 * 3 * rng.Uint64N(4)) },
		"mostly NaN":   func() float64 { return math.Float64frombits(rng.Uint64() | min(rng.Uint64N(50), 1)*0x7ff8<<48) },
		"mostly zeros": func() float64 { return math.Float64frombits(rng.Uint64() &^ (min(rng.Uint64N(50), 1) * math.MaxInt64)) },
		"any bits":     func() float64 { return math.Float64frombits(rng.Uint64()) },
		"some NaN":     func() float64 { return specialFloat(rng.Uint64() >> 1 / 3 * 3 / (1 + rng.Uint64N(9))) },
	} {
		s := make([]float64, large)
		for i := range s {
			s[i] = value()
		}
		want := slices.Sorted(slices.Values(bitsOf(s)))
		requireSorts(t, p, convert(bitsOf(s), func(k uint64) float32 { return math.Float32frombits(uint32(k >> 32)) }))
		requireSorts(t, p, s)
		assert.True(t, slices.Equal(want, slices.Sorted(slices.Values(bitsOf(s)))), name)
	}
}

func bitsOf(s []float64) []uint64 {
	all := make([]uint64, len(s))
	for i, f := range s {
		all[i] = math.Float64bits(f)
	}
	return all
}

func TestSortSetsADominantStringAside(t *testing.T) {
	rng, s := newRand(t), make([]string, 3*large)
	for i := range s {
		s[i] = []string{"a", "m", "m", "m", "m", "m", "m", "x", "x", "y", "z"}[rng.IntN(11)]
	}
	requireSorts(t, newPool(t, 2), s)
}

func TestSortOfLongRunsOfEqualNumbers(t *testing.T) {
	s := make([]int32, large)
	for i := range s {
		s[i] = int32(i%2) << 20
	}
	requireSorts(t, newPool(t, 2), s)
}

func TestSortPutsNaNsFirstAndKeepsEveryBit(t *testing.T) {
	special := []uint64{
		0, 1 << 63, 1, 1<<63 | 1, // zeros and the least subnormals
		0x7ff0 << 48, 0xfff0 << 48, 0x7ff0<<48 - 1, 0xfff0<<48 - 1, // infinities and the greatest numbers
		0x7ff0<<48 | 1, 0xfff0<<48 | 1, 0x7ff8 << 48, math.MaxInt64, math.MaxUint64, // NaNs
	}
	rng, p := newRand(t), newPool(t, 2)
	for _, n := range []int{100, 2000, 70000} {
		want := make([]uint64, n)
		for i := range want {
			want[i] = special[rng.IntN(len(special))]
		}
		s := convert(want, math.Float64frombits)
		requireSorts(t, p, convert(want, func(k uint64) float32 { return float32(math.Float64frombits(k)) }))
		requireSorts(t, p, s)

		got := bitsOf(s)
		slices.Sort(want)
		slices.Sort(got)
		assert.True(t, slices.Equal(want, got))
	}
}

func TestPanickingComparatorLosesNoElement(t *testing.T) {
	for name, sort := range recordSorts {
		t.Run(name, func(t *testing.T) {
			onPools(t, func(t *testing.T, p pool) {
				rng := newRand(t)
				for round := range 12 {
					n, calls := 5000, 1+rng.Int64N(50000)
					if round > 2 && brief() {
						break
					} else if round == 0 {
						n = large
					}
					keys := generate(rng, "uniform", n)
					s := records(keys)
					var left atomic.Int64
					left.Store(calls)
					err := p.try(func(w *runtime.Worker) {
						sort(w, s, func(a, b record) int {
							if left.Add(-1) <= 0 {
								explode()
							}
							return byKey(a, b)
						})
					})
					require.Equal(t, errBoom, panicValue(t, err))
					requirePermutation(t, keys, s)
				}
			})
		})
	}
}

func TestInconsistentComparatorLosesNoElement(t *testing.T) {
	comparators := map[string]func(a, b record) int{
		"always less":    func(record, record) int { return -1 },
		"always greater": func(record, record) int { return 1 },
		"never equal":    func(a, b record) int { return byKey(a, b) | 1 },
		"cyclic":         func(a, b record) int { return int((a.key+3-b.key+1)%3) - 1 },
		"random":         func(record, record) int { return rand.IntN(3) - 1 },
		"rarely greater": func(record, record) int { return rand.IntN(50)/49*2 - 1 },
		"rarely less":    func(record, record) int { return 1 - rand.IntN(50)/49*2 },
	}
	onPools(t, func(t *testing.T, p pool) {
		for _, sort := range recordSorts {
			for _, cmp := range comparators {
				keys := generate(nil, "sawtooth", 3000)
				s := records(keys)
				p.do(t, func(w *runtime.Worker) { sort(w, s, cmp) })
				requirePermutation(t, keys, s)
			}
		}
	})
	t.Run("shared partition", func(t *testing.T) {
		p, keys := newPool(t, 2), generate(newRand(t), "sawtooth", large)
		for _, name := range []string{"random", "always less"} {
			s := records(keys)
			p.do(t, func(w *runtime.Worker) { parallel.SortFunc(w, s, comparators[name]) })
			requirePermutation(t, keys, s)
		}
	})
	t.Run("after a faithful sample", func(t *testing.T) {
		p, rng := newPool(t, 2), newRand(t)
		for _, shape := range someShapes(rng) {
			keys, lies := generate(rng, shape, large), comparators["random"]
			for _, name := range []string{"SortFunc", "SortStableFunc"} {
				s, from := records(keys), rng.Int64N(large+large/8)
				var calls atomic.Int64
				p.do(t, func(w *runtime.Worker) {
					recordSorts[name](w, s, func(a, b record) int {
						if n := calls.Add(1) - from; n > 0 && n < 500 {
							return lies(a, b)
						}
						return byKey(a, b)
					})
				})
				requirePermutation(t, keys, s)
			}
		}
	})
}

func TestCanceledSortFinishes(t *testing.T) {
	s := generate(newRand(t), "uniform", 70000)
	words := convert(s[:5000], func(k uint64) string { return fmt.Sprint(k) })
	require.NoError(t, newPool(t, 2).cancelable(func(w *runtime.Worker, cancel context.CancelCauseFunc) error {
		cancel(nil)
		parallel.Sort(w, s)
		parallel.Sort(w, words)
		return nil
	}))
	assert.True(t, slices.IsSorted(s))
	assert.True(t, slices.IsSorted(words))
}
