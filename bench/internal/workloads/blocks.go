package workloads

import (
	"runtime"
	"slices"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// allocatedKiB is all that a round allocates, whether or not it is live at once.
const allocatedKiB harness.Metric = "KiB allocated"

// timeAndMemory are the columns of a workload that uses timeAllocating.
var timeAndMemory = []harness.Metric{harness.Time, harness.CPU, allocatedKiB, harness.Peak}

// timeAllocating is t.Time that also reports allocatedKiB.
func timeAllocating(t *harness.Trial, round func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	t.Time(round)
	runtime.ReadMemStats(&after)
	t.Report(allocatedKiB, float64(after.TotalAlloc-before.TotalAlloc)/1024)
}

// andATenth returns w, and w at a tenth of its size with no targets.
func andATenth(w *harness.Workload) []*harness.Workload {
	tenth := *w
	tenth.Name, tenth.Targets = w.Name+"-tenth", nil
	tenth.Sizes[harness.Full] /= 10
	tenth.Sizes[harness.Quick] /= 10
	return []*harness.Workload{w, &tenth}
}

// A method is one way to work out an answer from an input.
type method[I any] struct {
	name  string
	bar   float64 // the most that its time may be beside the serial one's; 0 for no target
	solve func(w *pilfer.Worker, input I) uint64
}

// againstSerial compares methods, each called in a task, with serial code.
func againstSerial[I any](name, title string, sizes harness.Sizes,
	input func(size int) I, serial func(I) uint64, methods ...method[I],
) *harness.Workload {
	w := &harness.Workload{
		Name: "loops/" + name, Title: title, Sizes: sizes, Columns: timeAndMemory, Rounds: harness.Many,
		Want: func(size int) uint64 { return serial(input(size)) },
	}
	play := func(t *harness.Trial, solve func(I) uint64) {
		for in := input(t.Size); t.Next(); {
			timeAllocating(t, func() { t.Answer(solve(in)) })
		}
	}
	for _, m := range methods {
		w.Contestants = append(w.Contestants, harness.Contestant{Name: m.name, Run: func(t *harness.Trial) {
			rt := newRuntime(t.Workers)
			defer rt.Close()
			play(t, func(in I) uint64 { return compute(rt, func(w *pilfer.Worker) uint64 { return m.solve(w, in) }) })
		}})
		if m.bar > 0 {
			w.Targets = append(w.Targets, harness.Ratio(harness.Time, m.name, bySerial).AtMost(m.bar))
		}
	}
	w.Contestants = append(w.Contestants, harness.Contestant{Name: bySerial, Run: func(t *harness.Trial) { play(t, serial) }})
	return w
}

func blockLoops() []*harness.Workload {
	return slices.Concat(
		andATenth(histogram()), andATenth(maximum()), andATenth(dotProduct()), andATenth(prefixSum()), andATenth(findLast()))
}

const (
	byReduceBlocks = "pilfer ReduceBlocks"
	byReduce       = "pilfer Reduce"

	// cheapBlock is the size that the manual suggests for cheap elements.
	cheapBlock = 8192
)

var millions = harness.Sizes{4e6, 1e6, 1e5}

func plus[N int64 | float64](a, b N) N { return a + b }

func randomInts(n int) []int64 {
	return tabulate(n, func(i uint64) int64 { return int64(mix(i) >> 32) })
}

func histogram() *harness.Workload {
	const bins = 1 << 20
	start := func() []uint32 { return make([]uint32, bins) }
	add := func(counts, keys []uint32) []uint32 {
		for _, k := range keys {
			counts[k]++
		}
		return counts
	}
	merge := func(a, b []uint32) []uint32 {
		for i, n := range b[:len(a)] {
			a[i] += n
		}
		return a
	}
	digest := func(counts []uint32) (sum uint64) {
		for i, n := range counts {
			sum += uint64(i) * uint64(n)
		}
		return sum
	}
	return againstSerial("histogram", "A histogram of %s keys in 2²⁰ bins", harness.Sizes{1 << 25, 1 << 23, 1e4},
		func(n int) []uint32 { return tabulate(n, func(i uint64) uint32 { return uint32(mix(i) % bins) }) },
		func(keys []uint32) uint64 { return digest(add(start(), keys)) },
		method[[]uint32]{"pilfer ForWith", 0.7, func(w *pilfer.Worker, keys []uint32) uint64 {
			all := parallel.ForWith(w, len(keys), start, func(_ *pilfer.Worker, counts []uint32, lo, hi int) { add(counts, keys[lo:hi]) })
			for _, counts := range all[1:] {
				merge(all[0], counts)
			}
			return digest(all[0])
		}},
		method[[]uint32]{"pilfer Fold", 1.1, func(w *pilfer.Worker, keys []uint32) uint64 {
			return digest(parallel.Fold(w, len(keys), start,
				func(_ *pilfer.Worker, counts []uint32, lo, hi int) []uint32 { return add(counts, keys[lo:hi]) }, merge))
		}})
}

func maximum() *harness.Workload {
	greater := func(a, b int64) int64 { return max(a, b) }
	return againstSerial("max", "The greatest of %s int64", millions, randomInts,
		func(s []int64) uint64 { return uint64(slices.Max(s)) },
		method[[]int64]{byReduceBlocks, 0.8, func(w *pilfer.Worker, s []int64) uint64 {
			return uint64(parallel.ReduceBlocks(w, len(s), cheapBlock,
				func(_ *pilfer.Worker, lo, hi int) int64 { return slices.Max(s[lo:hi]) }, greater))
		}},
		method[[]int64]{byReduce, 0, func(w *pilfer.Worker, s []int64) uint64 {
			return uint64(parallel.Reduce(w, len(s), func(_ *pilfer.Worker, i int) int64 { return s[i] }, greater))
		}})
}

func dotProduct() *harness.Workload {
	type vectors struct{ x, y []float64 }
	dot := func(x, y []float64) (sum float64) {
		for i, v := range y[:len(x)] {
			sum += x[i] * v
		}
		return sum
	}
	return againstSerial("dot", "The dot product of two vectors of %s float64", millions,
		func(n int) vectors { return vectors{smallNumbers[float64](n, 0), smallNumbers[float64](n, 1<<32)} },
		func(v vectors) uint64 { return uint64(dot(v.x, v.y)) },
		method[vectors]{byReduceBlocks, 0.8, func(w *pilfer.Worker, v vectors) uint64 {
			return uint64(parallel.ReduceBlocks(w, len(v.x), cheapBlock,
				func(_ *pilfer.Worker, lo, hi int) float64 { return dot(v.x[lo:hi], v.y[lo:hi]) }, plus))
		}})
}

// findLast has its only match at the end, so that every method reads everything.
func findLast() *harness.Workload {
	return againstSerial("find", "Find the last of %s int64", millions,
		func(n int) []int64 { return append(randomInts(n-1), -1) },
		func(s []int64) uint64 { return uint64(slices.Index(s, -1)) },
		method[[]int64]{"pilfer FindRange", 0.8, func(w *pilfer.Worker, s []int64) uint64 {
			return uint64(parallel.FindRange(w, len(s), func(_ *pilfer.Worker, lo, hi int) int {
				if i := slices.Index(s[lo:hi], -1); i >= 0 {
					return lo + i
				}
				return -1
			}))
		}},
		method[[]int64]{"pilfer Find", 0, func(w *pilfer.Worker, s []int64) uint64 {
			return uint64(parallel.Find(w, len(s), func(_ *pilfer.Worker, i int) bool { return s[i] == -1 }))
		}})
}

// prefixSum works in place, so each round starts from a fresh copy.
func prefixSum() *harness.Workload {
	const byPrefixSum = "pilfer PrefixSum"
	serial := func(s []int64) {
		var sum int64
		for i, x := range s {
			s[i] = sum
			sum += x
		}
	}
	play := func(t *harness.Trial, scan func([]int64)) {
		for input, s := randomInts(t.Size), make([]int64, t.Size); t.Next(); {
			copy(s, input)
			timeAllocating(t, func() { scan(s) })
			t.Answer(takeDigest(s))
		}
	}
	return &harness.Workload{
		Name: "loops/prefix", Title: "The exclusive prefix sums of %s int64, in place",
		Sizes: millions, Columns: timeAndMemory, Rounds: harness.Many,
		Want: func(n int) uint64 {
			s := randomInts(n)
			serial(s)
			return takeDigest(s)
		},
		Contestants: []harness.Contestant{
			{Name: byPrefixSum, Run: func(t *harness.Trial) {
				rt := newRuntime(t.Workers)
				defer rt.Close()
				play(t, func(s []int64) { within(rt, func(w *pilfer.Worker) { parallel.PrefixSum(w, s) }) })
			}},
			{Name: bySerial, Run: func(t *harness.Trial) { play(t, serial) }},
		},
		Targets: []harness.Target{harness.Ratio(harness.Time, byPrefixSum, bySerial).AtMost(1)},
	}
}
