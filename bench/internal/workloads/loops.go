package workloads

import (
	"slices"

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
		skewed(),
	}, smallInputs(), blockLoops(), searches(), libraryCalls(), gzipWriters())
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
