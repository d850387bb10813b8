package workloads

import (
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

const (
	byFor      = "pilfer For"
	byForRange = "pilfer ForRange"
	byChunks   = "goroutines on hand-cut chunks"
)

func loops() []*harness.Workload {
	return slices.Concat([]*harness.Workload{
		rangeLoop("saxpy", "saxpy over %s float32, 50 times", harness.Sizes{4e6, 1e6, 1e3}, saxpy),
		rangeLoop("matmul", "Multiply two float64 matrices of %s rows and columns", harness.Sizes{512, 256, 24}, matmul),
		skewed(), smallLoop(), doLoop(),
	}, blockLoops(), searches(), libraryCalls(), gzipWriters())
}

// A kernel is a loop over [0, n), to be run so many times. take returns a
// digest of the result, and clears it.
type kernel struct {
	n, passes int
	body      func(lo, hi int)
	take      func() uint64
}

func (k kernel) run(loop func(n int, body func(lo, hi int))) {
	for range k.passes {
		loop(k.n, k.body)
	}
}

func (k kernel) play(t *harness.Trial, round func()) {
	for t.Next() {
		t.Time(round)
		t.Answer(k.take())
	}
}

func whole(n int, body func(lo, hi int)) { body(0, n) }

func rangeLoop(name, title string, sizes harness.Sizes, build func(size int) kernel) *harness.Workload {
	return &harness.Workload{
		Name:  "loops/" + name,
		Title: title,
		Sizes: sizes,
		Want: func(size int) uint64 {
			k := build(size)
			k.run(whole)
			return k.take()
		},
		Columns: []harness.Metric{harness.Time, harness.CPU, harness.Peak},
		Rounds:  harness.Many,
		Contestants: []harness.Contestant{
			{Name: byForRange, Run: func(t *harness.Trial) {
				k, rt := build(t.Size), newRuntime(t.Workers)
				defer rt.Close()
				k.play(t, func() {
					within(rt, func(w *pilfer.Worker) {
						k.run(func(n int, body func(lo, hi int)) {
							parallel.ForRange(w, n, func(_ *pilfer.Worker, lo, hi int) { body(lo, hi) })
						})
					})
				})
			}},
			{Name: byChunks, Run: func(t *harness.Trial) {
				k := build(t.Size)
				k.play(t, func() { k.run(func(n int, body func(lo, hi int)) { chunks(t.Workers, n, body) }) })
			}},
			{Name: bySerial, Run: func(t *harness.Trial) {
				k := build(t.Size)
				k.play(t, func() { k.run(whole) })
			}},
		},
		Targets: []harness.Target{harness.Ratio(harness.Time, byForRange, byChunks).AtMost(1.05)},
	}
}

type float interface{ float32 | float64 }

// smallNumbers are whole, so that all arithmetic on them is exact.
func smallNumbers[F float](n int, seed uint64) []F {
	return tabulate(n, func(i uint64) F { return F(mix(i+seed) % 16) })
}

func takeDigest[N float | int64 | uint64](s []N) (h uint64) {
	for _, v := range s {
		h = h*131 + uint64(v)
	}
	clear(s)
	return h
}

func axpy[F float](a F, x, y []F) {
	y = y[:len(x)]
	for i, v := range x {
		y[i] += a * v
	}
}

func saxpy(n int) kernel {
	x, y := smallNumbers[float32](n, 0), make([]float32, n)
	return kernel{
		n: n, passes: 50,
		body: func(lo, hi int) { axpy(3, x[lo:hi], y[lo:hi]) },
		take: func() uint64 { return takeDigest(y) },
	}
}

func matmul(n int) kernel {
	a, b, c := smallNumbers[float64](n*n, 0), smallNumbers[float64](n*n, 1<<32), make([]float64, n*n)
	return kernel{
		n: n, passes: 1,
		body: func(lo, hi int) {
			for i := lo; i < hi; i++ {
				for k := range n {
					axpy(a[i*n+k], b[k*n:][:n], c[i*n:][:n])
				}
			}
		},
		take: func() uint64 { return takeDigest(c) },
	}
}

func skewed() *harness.Workload {
	item := func(out []uint64, i int) {
		if i >= len(out)-len(out)/100 {
			out[i] = churn(uint64(i), 100_000)
		}
	}
	span := func(out []uint64, lo, hi int) {
		for i := lo; i < hi; i++ {
			item(out, i)
		}
	}
	filling := func(t *harness.Trial, fill func(out []uint64)) {
		out := make([]uint64, t.Size)
		for t.Next() {
			t.Time(func() { fill(out) })
			t.Answer(takeDigest(out))
		}
	}
	return &harness.Workload{
		Name:  "loops/skewed",
		Title: "%s items, with all the cost in the last 1%",
		Sizes: harness.Sizes{100_000, 30_000, 1000},
		Want: func(n int) uint64 {
			out := make([]uint64, n)
			span(out, 0, n)
			return takeDigest(out)
		},
		Columns: []harness.Metric{harness.Time, harness.CPU, harness.Peak},
		Contestants: []harness.Contestant{
			{Name: byFor, Run: func(t *harness.Trial) {
				rt := newRuntime(t.Workers)
				defer rt.Close()
				filling(t, func(out []uint64) {
					within(rt, func(w *pilfer.Worker) {
						parallel.For(w, len(out), func(_ *pilfer.Worker, i int) { item(out, i) })
					})
				})
			}},
			{Name: bySerial, Run: func(t *harness.Trial) {
				filling(t, func(out []uint64) { span(out, 0, len(out)) })
			}},
			{Name: byChunks, Run: func(t *harness.Trial) {
				filling(t, func(out []uint64) { chunks(t.Workers, len(out), func(lo, hi int) { span(out, lo, hi) }) })
			}},
			{Name: "conc iter", Run: func(t *harness.Trial) {
				filling(t, func(out []uint64) {
					iter.Iterator[uint64]{MaxGoroutines: t.Workers}.ForEachIdx(out, func(i int, _ *uint64) { item(out, i) })
				})
			}},
		},
		Targets: []harness.Target{harness.Ratio(harness.Time, byFor, bySerial).AtMost(0.6)},
	}
}

// countUp calls loop so many times over the given number of items, and returns their sum.
func countUp(times, items int, loop func(counts []uint64)) (sum uint64) {
	counts := make([]uint64, items)
	for range times {
		loop(counts)
	}
	for _, c := range counts {
		sum += c
	}
	return sum
}

// addIndices is the cheap body of countUp's loops.
func addIndices(counts []uint64, lo, hi int) {
	for i := lo; i < hi; i++ {
		counts[i] += uint64(i)
	}
}

// shortLoop shows the price of going parallel where it cannot pay. Each of ours
// may take bar longer than serial code.
func shortLoop(name, title string, items int, bar time.Duration, ours ...harness.Contestant) *harness.Workload {
	w := &harness.Workload{
		Name:  "loops/" + name,
		Title: title,
		Sizes: harness.Sizes{50_000, 10_000, 100},
		Item:  "loop",
		Want:  func(times int) uint64 { return uint64(times) * sumBelow(items) },
		Contestants: append(ours,
			harness.Contestant{Name: bySerial, Run: timed(func(p harness.Params) uint64 {
				return countUp(p.Size, items, func(counts []uint64) { addIndices(counts, 0, items) })
			})},
			harness.Contestant{Name: byChunks, Run: timed(func(p harness.Params) uint64 {
				return countUp(p.Size, items, func(counts []uint64) {
					chunks(p.Workers, items, func(lo, hi int) { addIndices(counts, lo, hi) })
				})
			})}),
	}
	for _, c := range ours {
		w.Targets = append(w.Targets, harness.Excess(harness.Each, c.Name, bySerial).AtMost(float64(bar)))
	}
	return w
}

func addIndicesInRanges(w *pilfer.Worker, counts []uint64) {
	parallel.ForRange(w, len(counts), func(_ *pilfer.Worker, lo, hi int) { addIndices(counts, lo, hi) })
}

func smallLoop() *harness.Workload {
	const items = 100
	return shortLoop("small", "A loop over 100 cheap items, %s times, inside a task", items, time.Microsecond,
		harness.Contestant{Name: byFor, Run: forked(func(w *pilfer.Worker, times int) uint64 {
			return countUp(times, items, func(counts []uint64) {
				parallel.For(w, items, func(_ *pilfer.Worker, i int) { counts[i] += uint64(i) })
			})
		})},
		harness.Contestant{Name: byForRange, Run: forked(func(w *pilfer.Worker, times int) uint64 {
			return countUp(times, items, func(counts []uint64) { addIndicesInRanges(w, counts) })
		})})
}

func doLoop() *harness.Workload {
	const items = 1000
	return shortLoop("do", "A loop over 1,000 cheap items, %s times, each under a Do of its own", items, 500*time.Nanosecond,
		harness.Contestant{Name: "pilfer Do and ForRange", Run: timed(func(p harness.Params) uint64 {
			return countUp(p.Size, items, func(counts []uint64) {
				pilfer.Do(func(w *pilfer.Worker) { addIndicesInRanges(w, counts) })
			})
		})})
}
