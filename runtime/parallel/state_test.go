package parallel_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// waits are the ways in which a body can wait for a millisecond.
var waits = map[string]func(*testing.T, *runtime.Runtime){
	"Sleep":    func(*testing.T, *runtime.Runtime) { time.Sleep(time.Millisecond) },
	"Blocking": func(*testing.T, *runtime.Runtime) { runtime.Blocking(func() { time.Sleep(time.Millisecond) }) },
	"Wait": func(t *testing.T, rt *runtime.Runtime) {
		f, err := runtime.Compute(t.Context(), rt, func(w *runtime.Worker) (int, error) { return sleeping(w, 0) })
		if assert.NoError(t, err) {
			_, err = f.Wait(t.Context())
			assert.NoError(t, err)
		}
	},
}

// stateful return the most states that a loop over n items has had at once.
var stateful = map[string]func(w *runtime.Worker, n int, visit func(int)) int{
	"ForWith": func(w *runtime.Worker, n int, visit func(int)) int {
		return len(parallel.ForWith(w, n, func() int { return 0 }, func(_ *runtime.Worker, _, lo, hi int) { visitRange(lo, hi, visit) }))
	},
	"Fold": func(w *runtime.Worker, n int, visit func(int)) int {
		var a accumulators
		parallel.Fold(w, n, func() int { a.add(1); return 0 },
			func(_ *runtime.Worker, _, lo, hi int) int { visitRange(lo, hi, visit); return 0 },
			func(int, int) int { a.add(-1); return 0 })
		return a.peak
	},
}

func TestStatesStayFewWhileTheBodyWaits(t *testing.T) {
	const workers = 2
	for name, loop := range stateful {
		for how, wait := range waits {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, workers)
				p.do(t, func(w *runtime.Worker) {
					assert.LessOrEqual(t, loop(w, 500, func(int) { wait(t, p.Runtime) }), 3*workers, "%s with %s", name, how)
				})
			})
		}
	}
}

func TestLimitSetsTheNumberOfStates(t *testing.T) {
	for host := range hosts {
		for _, limit := range []int{1, 16} {
			underLimit(t, host, limit, func(w *runtime.Worker) {
				assert.Equal(t, limit, stateful["ForWith"](w, 500, func(int) { waits["Blocking"](t, nil) }), host)
			})
		}
	}
}

func TestLoopsWithoutStateOverlapTheirWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bodies overlap
		newPool(t, 2).do(t, func(w *runtime.Worker) {
			parallel.FlatMap(w, upTo(50), func(_ *runtime.Worker, out []int, _ int) []int { bodies.nap(time.Second); return out })
		})
		assert.Equal(t, 50, bodies.most)
	})
}
