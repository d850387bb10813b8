package parallel_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// accumulators counts those that Fold has made and not yet combined.
type accumulators struct {
	mu               sync.Mutex
	made, live, peak int
}

func (a *accumulators) add(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.made += max(n, 0)
	a.live += n
	a.peak = max(a.peak, a.live)
}

// fold folds [0, n) into intervals, and calls start for each new one.
func (a *accumulators) fold(t *testing.T, p pool, n int, start func(), visit func(i int)) {
	p.do(t, func(w *runtime.Worker) {
		assert.Equal(t, &interval{0, n}, parallel.Fold(w, n,
			func() *interval { a.add(1); start(); return nil },
			func(_ *runtime.Worker, acc *interval, lo, hi int) *interval {
				visitRange(lo, hi, visit)
				if acc == nil {
					return &interval{lo, hi}
				}
				return new(join(*acc, interval{lo, hi}))
			},
			func(x, y *interval) *interval { a.add(-1); return new(join(*x, *y)) }))
	})
}

// While one worker is held, the other steals from it again and again.
func TestFoldKeepsFewAccumulatorsAcrossManySteals(t *testing.T) {
	const n = 1 << 14
	var a accumulators
	a.fold(t, newPool(t, 2), n, func() {}, newStraggler(n, 0).visit)
	assert.Greater(t, a.made, 10)
	assert.LessOrEqual(t, a.peak, 3)
}

func TestFoldKeepsAboutThreeAccumulatorsForEachWorker(t *testing.T) {
	for _, workers := range []int{2, 4} {
		p := newPool(t, workers)
		for range 10 {
			var a accumulators
			a.fold(t, p, 1<<17, func() {}, func(int) {})
			assert.LessOrEqual(t, a.peak, 3*workers+1)
		}
	}
}

func TestFoldSharesOnlyWorkThatRepaysAnAccumulator(t *testing.T) {
	const start, item = 100 * time.Millisecond, time.Millisecond
	for n, want := range map[int]int{20: 1, 500: 1, 4000: 2} {
		synctest.Test(t, func(t *testing.T) {
			var a accumulators
			began, serial := time.Now(), start+time.Duration(n)*item
			a.fold(t, newPool(t, 2), n, func() { time.Sleep(start) }, func(int) { time.Sleep(item) })
			assert.Equal(t, want, a.made, "%d items", n)
			assert.Less(t, time.Since(began), serial/time.Duration(want)+3*start, "%d items", n)
		})
	}
}

func TestFoldTakesWorkFromAStuckWorkerHoweverCostlyItsAccumulator(t *testing.T) {
	for _, start := range []time.Duration{100 * time.Microsecond, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			new(accumulators).fold(t, newPool(t, 2), 8, func() { time.Sleep(start) }, newStraggler(8, 0).visit)
		})
	}
}
