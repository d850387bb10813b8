package parallel_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// sortsBy checks SortBy, with keys that are converted by to. Only one order is
// both sorted and stable, so that is package slices' too.
func sortsBy[K cmp.Ordered](to func(uint64) K) func(require.TestingT, pool, []uint64) {
	return func(t require.TestingT, p pool, raw []uint64) {
		s, keys := records(raw), convert(raw, to)
		p.do(t, func(w *runtime.Worker) { parallel.SortBy(w, s, func(r record) K { return keys[r.at] }) })
		requirePermutation(t, raw, s)
		require.True(t, slices.IsSortedFunc(s, func(a, b record) int {
			return cmp.Or(cmp.Compare(keys[a.at], keys[b.at]), a.at-b.at)
		}), "%T", keys)
	}
}

func as[K integer](k uint64) K { return K(k) }

// specialFloat makes one key in three a NaN, a zero or an infinity, of either sign.
func specialFloat(k uint64) float64 {
	special := []uint64{0, 0x7ff0 << 48, 0x7ff8<<48 | k&0xffff, 1}
	if k%3 == 0 {
		k = special[k/3%4] | k/12%2<<63
	}
	return math.Float64frombits(k)
}

// texts turn a number into a string, in ways that are hard on a sort by prefixes.
var texts = map[string]func(uint64) string{
	"short":  func(k uint64) string { return strconv.FormatUint(k, 36)[1:] },
	"binary": func(k uint64) string { return strconv.FormatUint(k, 2) },
	"padded": func(k uint64) string { return "a" + strings.Repeat("\x00", int(k%20)) },
	"high":   func(k uint64) string { return strings.Repeat("\xff", int(k%11)) + strconv.Itoa(int(k%7)) },
	"staircase": func(k uint64) string {
		return strings.Repeat("a", int(k%60)) + "b"
	},
	"paths": func(k uint64) string {
		return fmt.Sprintf("/usr/local/share/%d/applications/%d/%d", k%3, k%50, k%1009)
	},
}

var sortsByNumber = []func(require.TestingT, pool, []uint64){
	sortsBy(as[int]), sortsBy(as[int8]), sortsBy(as[int16]), sortsBy(as[namedInt]), sortsBy(as[int64]),
	sortsBy(as[uint8]), sortsBy(as[uint16]), sortsBy(as[uint32]), sortsBy(as[uint64]), sortsBy(as[uintptr]),
	sortsBy(func(k uint64) namedFloat { return namedFloat(specialFloat(k)) }),
	sortsBy(func(k uint64) float32 { return float32(specialFloat(k)) }),
	sortsBy(func(k uint64) float32 { return math.Float32frombits(uint32(k)) }),
}

func TestSortByIsAStableSortForEveryType(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		keys := drawKeys(t)
		if rapid.Bool().Draw(t, "few") {
			keys = keys[:len(keys)%20]
		}
		rapid.SampledFrom(sortsByNumber).Draw(t, "type")(t, p, keys)
		text := texts[drawName(t, "text", texts)]
		sortsBy(func(k uint64) namedString { return namedString(text(k)) })(t, p, keys)
	})
}

// sharedRound is long enough for SortBy to deal elements into buckets.
const sharedRound = 1<<15 + 77

func TestSortByOfLargeInputs(t *testing.T) {
	p, rng := newPool(t, 3), newRand(t)
	for _, shape := range someShapes(rng) {
		t.Run(shape, func(t *testing.T) {
			keys := generate(rng, shape, large)
			sortsBy(as[uint64])(t, p, keys)
			sortsByNumber[rng.IntN(len(sortsByNumber))](t, p, keys)
		})
	}
	t.Run("too many swaps for insertion", func(t *testing.T) {
		sortsBy(func(k uint64) uint64 { return k ^ 7 })(t, p, generate(rng, "sorted", large))
	})
	t.Run("strings that part ways a few at a time", func(t *testing.T) {
		sortsBy(func(k uint64) string {
			return strings.Repeat("1234567", int(min(k%100, 8))) + strconv.Itoa(int(k%1000))
		})(t, p, generate(rng, "uniform", large))
	})
	t.Run("one long string is heavy", func(t *testing.T) {
		sortsBy(func(k uint64) string { return []string{"heavy and long", "light"}[k%4/3] })(t, p, generate(rng, "uniform", large))
	})
	t.Run("greatest key is heavy", func(t *testing.T) {
		sortsBy(func(k uint64) uint64 { return math.MaxUint64 - k%2 })(t, p, generate(rng, "uniform", sharedRound))
	})
}

func TestSortsOfManyStrings(t *testing.T) {
	p, keys := newPool(t, 3), generate(newRand(t), "uniform", 2*sharedRound)
	for name, text := range texts {
		t.Run(name, func(t *testing.T) {
			if brief() && name != "paths" {
				t.Skip("one kind is enough for a brief run")
			}
			sortsBy(text)(t, p, keys)
			requireSorts(t, p, convert(keys, text))
		})
	}
}

func TestSortByLosesNoElementToItsKey(t *testing.T) {
	p, rng := newPool(t, 3), newRand(t)
	words := convert(generate(nil, "sorted", 60), texts["staircase"])
	for _, keys := range [][]uint64{
		generate(rng, "uniform", 7), generate(rng, "uniform", 500), generate(rng, "uniform", sharedRound),
		generate(rng, "swapped", large), generate(rng, "short second run", large),
	} {
		trySort := func(number func(record) uint64, text bool) error {
			s := records(keys)
			err := p.try(func(w *runtime.Worker) {
				if !text {
					parallel.SortBy(w, s, number)
				} else {
					parallel.SortBy(w, s, func(r record) string { return words[number(r)%uint64(len(words))] })
				}
			})
			requirePermutation(t, keys, s)
			return err
		}
		for _, text := range []bool{false, true} {
			if len(keys) == large && (text || brief()) { // as text they are in no order
				continue
			}
			var calls atomic.Int64
			failAt := func(call int64, fail func()) func(record) uint64 {
				calls.Store(0)
				return func(r record) uint64 {
					if calls.Add(1) == call {
						fail()
					}
					return r.key
				}
			}
			require.NoError(t, trySort(failAt(0, nil), text))
			total := calls.Load()
			for _, call := range []int64{1 + rng.Int64N(total/2), total * 3 / 4} {
				require.Equal(t, errBoom, panicValue(t, trySort(failAt(call, explode), text)))
			}
			require.Error(t, trySort(failAt(total*3/4, goruntime.Goexit), text))

			require.NoError(t, trySort(func(record) uint64 { return rand.Uint64() }, text))
			require.NoError(t, trySort(func(record) uint64 { return uint64(calls.Add(-1)) }, text))
		}
	}
}

func TestSortByEndsThoughItsKeysKeepGrowing(t *testing.T) {
	keys, calls := generate(nil, "equal", 100), 0
	s := records(keys)
	newPool(t, 1).do(t, func(w *runtime.Worker) {
		parallel.SortBy(w, s, func(record) string {
			if calls++; calls > 100*len(s) {
				explode()
			}
			return strings.Repeat("a", 10+calls)
		})
	})
	requirePermutation(t, keys, s)
}

func TestSortByCallsKeyAboutTwiceForAnyHeavyKeys(t *testing.T) {
	p, rng := newPool(t, 2), newRand(t)
	for _, shape := range []string{"uniform", "few", "any size", "mostly zero"} {
		s := records(generate(rng, shape, 2*sharedRound))
		var calls atomic.Int64
		p.do(t, func(w *runtime.Worker) {
			parallel.SortBy(w, s, func(r record) uint64 { calls.Add(1); return r.key })
		})
		require.Less(t, calls.Load(), int64(3*len(s)), shape)
	}
}
