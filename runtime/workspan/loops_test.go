package workspan_test

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/runtime/workspan"
)

func item(*runtime.Worker, int)           { time.Sleep(ms) }
func items(_ *runtime.Worker, lo, hi int) { time.Sleep(time.Duration(hi-lo) * ms) }
func slowAdd(a, b int) int                { time.Sleep(ms); return a + b }

// source yields n numbers, and takes the given time before each.
func source(n int, each time.Duration) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if time.Sleep(each); !yield(i) {
				return
			}
		}
	}
}

func pipeline(n, limit int, read, work, deliver time.Duration) func(*runtime.Worker) {
	return func(w *runtime.Worker) {
		_ = parallel.Pipeline(w, source(n, read), limit,
			func(_ *runtime.Worker, i int) (int, error) { time.Sleep(work); return i, nil },
			func(*runtime.Worker, int) error { time.Sleep(deliver); return nil })
	}
}

func TestWorkAndSpanOfLoopsAndStreams(t *testing.T) {
	checkShapes(t, 8, []shape{
		{"no iterations", 0, 0, func(w *runtime.Worker) { parallel.For(w, 0, item); parallel.ForRange(w, 0, items) }},
		{"For", 1000 * ms, ms, func(w *runtime.Worker) { parallel.For(w, 1000, item) }},
		{"a skewed For", 5050 * ms, 100 * ms, func(w *runtime.Worker) {
			parallel.For(w, 100, func(_ *runtime.Worker, i int) { time.Sleep(time.Duration(i+1) * ms) })
		}},
		{"nested loops", 110 * ms, 2 * ms, func(w *runtime.Worker) {
			parallel.For(w, 10, func(w *runtime.Worker, _ int) { time.Sleep(ms); parallel.For(w, 10, item) })
		}},
		{"ForRange", 40 * ms, ms, func(w *runtime.Worker) { parallel.ForRange(w, 40, items) }},
		{"ForBlocks", 100 * ms, 7 * ms, func(w *runtime.Worker) { parallel.ForBlocks(w, 100, 7, items) }},
		{"Reduce combines in a tree", 7 * ms, 3 * ms, func(w *runtime.Worker) {
			parallel.Reduce(w, 8, func(*runtime.Worker, int) int { return 1 }, slowAdd)
		}},
		{"ForWith makes a state for each worker", 56 * ms, 3 * ms, func(w *runtime.Worker) {
			parallel.ForWith(w, 40, func() int { time.Sleep(2 * ms); return 0 },
				func(w *runtime.Worker, _, lo, hi int) { items(w, lo, hi) })
		}},
		{"Fold combines an accumulator for each worker", 47 * ms, 4 * ms, func(w *runtime.Worker) {
			parallel.Fold(w, 40, func() int { return 0 },
				func(w *runtime.Worker, _, lo, hi int) int { items(w, lo, hi); return 0 }, slowAdd)
		}},
		{"Fold makes no accumulator that would not pay", 140 * ms, 108 * ms, func(w *runtime.Worker) {
			parallel.Fold(w, 40, func() int { time.Sleep(100 * ms); return 0 },
				func(w *runtime.Worker, _, lo, hi int) int { items(w, lo, hi); return 0 }, slowAdd)
		}},
		{"a limit", 40 * ms, 10 * ms, func(w *runtime.Worker) {
			runtime.WithLimit(w, 4, func(w *runtime.Worker) { parallel.For(w, 40, item) })
		}},
		{"ForErr stops", 4 * ms, ms, func(w *runtime.Worker) {
			_ = parallel.ForErr(w, 100, func(_ *runtime.Worker, i int) error {
				if time.Sleep(ms); i == 3 {
					return errors.New("failure")
				}
				return nil
			})
		}},
		{"ForSeq follows its source", 60 * ms, 15 * ms, func(w *runtime.Worker) {
			parallel.ForSeq(w, source(10, ms), func(*runtime.Worker, int) { time.Sleep(5 * ms) })
		}},
		{"Pipeline delivers one at a time", 60 * ms, 15 * ms, pipeline(10, 100, 0, 5*ms, ms)},
		{"Pipeline keeps to its limit", 60 * ms, 15 * ms, pipeline(12, 4, 0, 5*ms, 0)},
	})
}

func TestSitesKeepAFunctionApartFromItsCaller(t *testing.T) {
	var scan, loop int
	r := exactly(t, 4, func(w *runtime.Worker) {
		time.Sleep(30 * ms)
		scan = nextLine()
		parallel.Scan(w, make([]int, 8), slowAdd)
		for range 2 {
			time.Sleep(10 * ms)
			loop = nextLine()
			parallel.For(w, 100, item)
		}
		time.Sleep(8 * ms)
	})
	assert.Equal(t, []string{
		fmt.Sprint("30ms before parallel.Scan loops_test.go:", scan),
		fmt.Sprint("20ms before parallel.For loops_test.go:", loop),
		fmt.Sprint("8ms after parallel.For loops_test.go:", loop),
		fmt.Sprint("5ms in parallel.Scan loops_test.go:", scan),
		fmt.Sprint("2ms in parallel.For loops_test.go:", loop),
	}, describe(r))
}

func TestSitesNameTheStepsOfAStream(t *testing.T) {
	var seq, pipe int
	r := exactly(t, 4, func(w *runtime.Worker) {
		seq = nextLine()
		parallel.ForSeq(w, source(3, 20*ms), func(*runtime.Worker, int) { time.Sleep(50 * ms) })
		fn := func(*runtime.Worker, int) (int, error) { time.Sleep(40 * ms); return 0, nil }
		pipe = nextLine()
		_ = parallel.Pipeline(w, source(3, 0), 8, fn, func(*runtime.Worker, int) error { time.Sleep(10 * ms); return nil })
		time.Sleep(5 * ms)
	})
	assert.Equal(t, []string{
		fmt.Sprint("60ms in parallel.ForSeq, the source loops_test.go:", seq),
		fmt.Sprint("50ms in parallel.ForSeq, an item loops_test.go:", seq),
		fmt.Sprint("40ms in parallel.Pipeline, an item loops_test.go:", pipe),
		fmt.Sprint("30ms in parallel.Pipeline, deliver loops_test.go:", pipe),
		fmt.Sprint("5ms after parallel.Pipeline loops_test.go:", pipe),
	}, describe(r))
}

func TestAlgorithmsGiveTheirResultsWhileMeasured(t *testing.T) {
	const n = 70_000
	s := rand.New(rand.NewPCG(1, 2)).Perm(n)
	for _, workers := range []int{1, 3, 64} {
		workspan.Measure(workers, func(w *runtime.Worker) {
			for _, sort := range []func([]int){
				func(s []int) { parallel.Sort(w, s) },
				func(s []int) { parallel.SortBy(w, s, func(e int) int { return e }) },
				func(s []int) { parallel.SortFunc(w, s, cmp.Compare) },
			} {
				sorted := slices.Clone(s)
				sort(sorted)
				require.True(t, slices.Equal(slices.Collect(source(n, 0)), sorted))
			}

			ones := slices.Repeat([]int{1}, n)
			parallel.Scan(w, ones, func(a, b int) int { return a + b })
			require.True(t, slices.Equal(slices.Collect(source(n+1, 0))[1:], ones))
			require.True(t, slices.Equal(s, parallel.FlatMap(w, s, func(_ *runtime.Worker, out []int, e int) []int { return append(out, e) })))
			require.True(t, slices.Equal(s, parallel.Reduce(w, n,
				func(_ *runtime.Worker, i int) []int { return []int{s[i]} }, func(a, b []int) []int { return append(a, b...) })))
			_, counts := parallel.CountBy(w, s, func(e int) int { return e % 7 })
			require.Equal(t, slices.Repeat([]int{n / 7}, 7), counts)
			require.Equal(t, 5000, parallel.Find(w, n, func(_ *runtime.Worker, i int) bool { return i >= 5000 }))
			hit, _ := parallel.FindAny(w, n, func(_ *runtime.Worker, i int) (int, bool) { return i, i == 777 })
			require.Equal(t, 777, hit)
		})
	}
}

func TestAMeasuredPipelineStopsAtAFailure(t *testing.T) {
	failure := errors.New("failure")
	var delivered []int
	workspan.Measure(4, func(w *runtime.Worker) {
		assert.Equal(t, failure, parallel.Pipeline(w, source(10, 0), 2,
			func(_ *runtime.Worker, i int) (int, error) {
				if i == 3 {
					return 0, failure
				}
				return i, nil
			},
			func(_ *runtime.Worker, i int) error { delivered = append(delivered, i); return nil }))
	})
	assert.Equal(t, []int{0, 1, 2}, delivered)
}
