package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// An algorithm is a function of package parallel, with an input.
type algorithm struct {
	name, input string

	// prepare makes an input of n items. The function that it returns restores that
	// input, and returns the call to be measured.
	prepare func(n int) func() func(*runtime.Worker)
}

// A distribution gives item i of n.
type distribution[E any] func(rng *rand.Rand, i, n int) E

// on returns the algorithm that calls fn with a fresh copy of some items.
func on[E any](name, input string, item distribution[E], fn func(*runtime.Worker, []E)) algorithm {
	return algorithm{name, input, func(n int) func() func(*runtime.Worker) {
		rng, items, s := rand.New(rand.NewPCG(1, 2)), make([]E, n), make([]E, n)
		for i := range items {
			items[i] = item(rng, i, n)
		}
		return func() func(*runtime.Worker) {
			copy(s, items)
			return func(w *runtime.Worker) { fn(w, s) }
		}
	}}
}

type pair struct{ key, index uint64 }

func keyOf(p pair) uint64 { return p.key }
func byKey(a, b pair) int { return cmp.Compare(a.key, b.key) }

func random(rng *rand.Rand, _, _ int) uint64    { return rng.Uint64() }
func fraction(rng *rand.Rand, _, _ int) float64 { return rng.Float64() }

// repeats draws the k'th most common value with a probability of about 1/k.
func repeats(rng *rand.Rand, _, n int) uint64 {
	return scramble(uint64(math.Pow(float64(n), rng.Float64())))
}

// almostSorted has about 2√n numbers far from their places.
func almostSorted(rng *rand.Rand, i, n int) uint64 {
	if rng.Float64()*math.Sqrt(float64(n)) < 2 {
		return rng.Uint64N(uint64(n))
	}
	return uint64(i)
}

func url(rng *rand.Rand, _, _ int) string {
	return fmt.Sprintf("https://example.com/users/%d/posts/%d", rng.IntN(1+rng.IntN(1000)), rng.Uint32())
}

// pairs draws keys from the given number of values.
func pairs(distinct func(n int) int) distribution[pair] {
	return func(rng *rand.Rand, i, n int) pair {
		return pair{scramble(rng.Uint64N(uint64(distinct(n)))), uint64(i)}
	}
}

// scramble is a few nanoseconds of work, and maps no two numbers to the same.
func scramble(x uint64) uint64 {
	x = (x ^ x>>31) * 0x9e3779b97f4a7c15
	return x ^ x>>29
}

// churn is about a microsecond of work.
func churn(x uint64) uint64 {
	for range 512 {
		x = scramble(x)
	}
	return x
}

func add(a, b uint64) uint64 { return a + b }

func algorithms() []algorithm { return slices.Concat(sorts(), scans(), keyed(), loops(), streams()) }

func sorts() []algorithm {
	anyKey := pairs(func(int) int { return math.MaxInt })
	return []algorithm{
		on("Sort", "random numbers", random, parallel.Sort[[]uint64]),
		on("Sort", "random floats", fraction, parallel.Sort[[]float64]),
		on("Sort", "many repeats", repeats, parallel.Sort[[]uint64]),
		on("Sort", "almost sorted", almostSorted, parallel.Sort[[]uint64]),
		on("Sort", "URLs", url, parallel.Sort[[]string]),
		on("SortBy", "random pairs", anyKey, func(w *runtime.Worker, s []pair) { parallel.SortBy(w, s, keyOf) }),
		on("SortFunc", "random pairs", anyKey, func(w *runtime.Worker, s []pair) { parallel.SortFunc(w, s, byKey) }),
		on("SortStableFunc", "random pairs", anyKey, func(w *runtime.Worker, s []pair) { parallel.SortStableFunc(w, s, byKey) }),
	}
}

func scans() []algorithm {
	return []algorithm{
		on("Scan", "a sum", random, func(w *runtime.Worker, s []uint64) { parallel.Scan(w, s, add) }),
		on("PrefixSum", "", random, func(w *runtime.Worker, s []uint64) { parallel.PrefixSum(w, s) }),
	}
}

func keyed() (all []algorithm) {
	for _, keys := range []struct {
		input string
		item  distribution[pair]
	}{
		{"ten keys", pairs(func(int) int { return 10 })},
		{"a key for every ten", pairs(func(n int) int { return n/10 + 1 })},
		{"all keys distinct", pairs(func(int) int { return math.MaxInt })},
	} {
		all = append(all,
			on("CountBy", keys.input, keys.item, func(w *runtime.Worker, s []pair) { parallel.CountBy(w, s, keyOf) }),
			on("ReduceBy", keys.input, keys.item, func(w *runtime.Worker, s []pair) {
				parallel.ReduceBy(w, s, func(p pair) (uint64, uint64) { return p.key, p.index }, add)
			}),
			on("GroupBy", keys.input, keys.item, func(w *runtime.Worker, s []pair) { parallel.GroupBy(w, s, keyOf) }))
	}
	slices.SortStableFunc(all, func(a, b algorithm) int { return cmp.Compare(a.name, b.name) })
	return all
}

// loops have bodies of a few nanoseconds, beside which any serial step shows most.
// The functions that differ from one of these only by an error result are left out.
func loops() []algorithm {
	type worker = *runtime.Worker
	loop := func(name, input string, fn func(worker, []uint64)) algorithm { return on(name, input, random, fn) }
	scrambleAll := func(s []uint64) {
		for i, x := range s {
			s[i] = scramble(x)
		}
	}
	sum := func(s []uint64) (total uint64) {
		for _, x := range s {
			total += x
		}
		return total
	}
	type histogram [256]int
	tally := func(h *histogram, s []uint64) *histogram {
		for _, x := range s {
			h[byte(x)]++
		}
		return h
	}
	merge := func(a, b *histogram) *histogram {
		for i, n := range b {
			a[i] += n
		}
		return a
	}
	empty := func() *histogram { return new(histogram) }
	return []algorithm{
		loop("For", "", func(w worker, s []uint64) { parallel.For(w, len(s), func(_ worker, i int) { s[i] = scramble(s[i]) }) }),
		loop("ForRange", "", func(w worker, s []uint64) {
			parallel.ForRange(w, len(s), func(_ worker, lo, hi int) { scrambleAll(s[lo:hi]) })
		}),
		loop("ForBlocks", "", func(w worker, s []uint64) {
			parallel.ForBlocks(w, len(s), 8192, func(_ worker, lo, hi int) { scrambleAll(s[lo:hi]) })
		}),
		loop("ForTiles", "", func(w worker, s []uint64) {
			side := int(math.Sqrt(float64(len(s))))
			parallel.ForTiles(w, side, side, func(_ worker, t parallel.Tile) {
				for row := t.RowLo; row < t.RowHi; row++ {
					scrambleAll(s[row*side:][t.ColLo:t.ColHi])
				}
			})
		}),
		loop("ForWith", "a histogram", func(w worker, s []uint64) {
			total := empty()
			for _, h := range parallel.ForWith(w, len(s), empty, func(_ worker, h *histogram, lo, hi int) { tally(h, s[lo:hi]) }) {
				merge(total, h)
			}
		}),
		loop("Fold", "a histogram", func(w worker, s []uint64) {
			parallel.Fold(w, len(s), empty, func(_ worker, h *histogram, lo, hi int) *histogram { return tally(h, s[lo:hi]) }, merge)
		}),
		loop("Reduce", "a sum", func(w worker, s []uint64) {
			parallel.Reduce(w, len(s), func(_ worker, i int) uint64 { return s[i] }, add)
		}),
		loop("ReduceBlocks", "a sum", func(w worker, s []uint64) {
			parallel.ReduceBlocks(w, len(s), 8192, func(_ worker, lo, hi int) uint64 { return sum(s[lo:hi]) }, add)
		}),
		on("Sum", "", fraction, func(w worker, s []float64) { parallel.Sum(w, s) }),
		loop("Map", "", func(w worker, s []uint64) { parallel.Map(w, s, func(_ worker, x uint64) uint64 { return scramble(x) }) }),
		loop("Filter", "half are kept", func(w worker, s []uint64) { parallel.Filter(w, s, func(_ worker, x uint64) bool { return x%2 == 0 }) }),
		loop("FlatMap", "one result each", func(w worker, s []uint64) {
			parallel.FlatMap(w, s, func(_ worker, out []uint64, x uint64) []uint64 { return append(out, x) })
		}),
		loop("Find", "no match", func(w worker, s []uint64) { parallel.Find(w, len(s), func(_ worker, i int) bool { return s[i] == 0 }) }),
		loop("FindRange", "no match", func(w worker, s []uint64) {
			parallel.FindRange(w, len(s), func(_ worker, lo, hi int) int {
				if i := slices.Index(s[lo:hi], 0); i >= 0 {
					return lo + i
				}
				return -1
			})
		}),
		loop("FindAny", "no match", func(w worker, s []uint64) {
			parallel.FindAny(w, len(s), func(_ worker, i int) (int, bool) { return i, s[i] == 0 })
		}),
	}
}

// streams take their items in batches, as their documentation advises.
func streams() []algorithm {
	const batch = 8192
	hash := func(s []uint64) (h uint64) {
		for _, x := range s {
			h = scramble(h ^ x)
		}
		return h
	}
	return []algorithm{
		on("ForSeq", "batches of 8,192", random, func(w *runtime.Worker, s []uint64) {
			parallel.ForSeq(w, slices.Chunk(s, batch), func(_ *runtime.Worker, s []uint64) { s[0] = hash(s) })
		}),
		on("Pipeline", "batches of 8,192, limit 256", random, func(w *runtime.Worker, s []uint64) {
			var total uint64
			check(parallel.Pipeline(w, slices.Chunk(s, batch), 256,
				func(_ *runtime.Worker, s []uint64) (uint64, error) { return hash(s), nil },
				func(_ *runtime.Worker, h uint64) error { total += h; return nil }))
		}),
	}
}

// check is for errors that only a fault of this program could cause.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
