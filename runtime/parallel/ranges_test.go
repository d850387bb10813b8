package parallel_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// rangeLoops are the functions that choose the ranges for their callback.
var rangeLoops = map[string]func(w *runtime.Worker, n int, visit func(lo, hi int)){
	"ForRange": func(w *runtime.Worker, n int, visit func(lo, hi int)) {
		parallel.ForRange(w, n, func(_ *runtime.Worker, lo, hi int) { visit(lo, hi) })
	},
	"ForWith": func(w *runtime.Worker, n int, visit func(lo, hi int)) {
		parallel.ForWith(w, n, func() int { return 0 }, func(_ *runtime.Worker, _, lo, hi int) { visit(lo, hi) })
	},
	"Fold": func(w *runtime.Worker, n int, visit func(lo, hi int)) {
		parallel.Fold(w, n, func() int { return 0 }, func(_ *runtime.Worker, _, lo, hi int) int { visit(lo, hi); return 0 }, add)
	},
	"FindRange": func(w *runtime.Worker, n int, visit func(lo, hi int)) {
		parallel.FindRange(w, n, func(_ *runtime.Worker, lo, hi int) int { visit(lo, hi); return -1 })
	},
}

// timeRanges returns the fake time that a loop takes, and the number of its ranges.
func timeRanges(t *testing.T, name string, workers, n int, cost func(lo, hi int) time.Duration) (took time.Duration, ranges int) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		seen, began := make(visits, n), time.Now()
		newPool(t, workers).do(t, func(w *runtime.Worker) {
			rangeLoops[name](w, n, func(lo, hi int) {
				calls.Add(1)
				seen.add(lo, hi)
				time.Sleep(cost(lo, hi))
			})
		})
		seen.requireOnce(t)
		took, ranges = time.Since(began), int(calls.Load())
	})
	return took, ranges
}

func TestRangesSpreadTheirSetUp(t *testing.T) {
	const n = 20_000
	for name := range rangeLoops {
		for _, setup := range []time.Duration{5 * time.Microsecond, 13 * time.Microsecond, 25 * time.Microsecond, time.Second} {
			_, ranges := timeRanges(t, name, 2, n, func(lo, hi int) time.Duration { return setup + time.Duration(hi-lo) })
			assert.Less(t, ranges, n/50, "%s with a set-up of %v", name, setup)
		}
	}
}

func TestRangesBalanceSkewedWork(t *testing.T) {
	const n, costly, item = 20_000, 200, 10 * time.Millisecond
	for name := range rangeLoops {
		for _, setup := range []time.Duration{0, 30 * time.Microsecond} {
			for _, from := range []int{0, n - costly} {
				took, _ := timeRanges(t, name, 2, n, func(lo, hi int) time.Duration {
					return setup + time.Duration(hi-lo) + time.Duration(max(0, min(hi, from+costly)-max(lo, from)))*item
				})
				assert.Less(t, took, costly*item*6/10, "%s with a set-up of %v and the cost from %d", name, setup, from)
			}
		}
	}
}
