package parallel_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// brief cuts the tests down where each step is slow, or time is short.
func brief() bool { return prim.Race || testing.Short() }

func TestMain(m *testing.M) {
	// Each property is checked on three runtimes. -rapid.checks asks for more.
	checks := "60"
	if prim.Race {
		checks = "15"
	}
	if err := flag.Set("rapid.checks", checks); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// A pool runs test code inside a task.
type pool struct{ *runtime.Runtime }

func newPool(t *testing.T, workers int) pool {
	rt, err := runtime.New(runtime.Config{Workers: workers, OnPanic: func(*task.PanicError) {}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rt.Close()) })
	return pool{rt}
}

// onPools runs test on 1, 2 and 16 workers.
func onPools(t *testing.T, test func(*testing.T, pool)) {
	for _, workers := range []int{1, 2, 16} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) { test(t, newPool(t, workers)) })
	}
}

// checkOnPools checks a property on 1, 2 and 16 workers.
func checkOnPools(t *testing.T, property func(*rapid.T, pool)) {
	onPools(t, func(t *testing.T, p pool) {
		rapid.Check(t, func(t *rapid.T) { property(t, p) })
	})
}

func (p pool) do(t require.TestingT, fn func(*runtime.Worker)) {
	require.NoError(t, p.try(fn))
}

// try returns the panic or Goexit of fn as an error.
func (p pool) try(fn func(*runtime.Worker)) error {
	return p.Run(context.Background(), func(w *runtime.Worker) error {
		fn(w)
		return nil
	})
}

// cancelable runs fn in a task that it can cancel, and returns its own result.
func (p pool) cancelable(fn func(*runtime.Worker, context.CancelCauseFunc) error) (err error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	if panicked := p.Run(ctx, func(w *runtime.Worker) error {
		ended := w.Context().Done()
		err = fn(w, func(why error) {
			cancel(why)
			<-ended
		})
		return nil
	}); panicked != nil {
		return panicked
	}
	return err
}

// panicValue returns the value of the panic that err reports.
func panicValue(t *testing.T, err error) any {
	t.Helper()
	var p *task.PanicError
	require.ErrorAs(t, err, &p)
	return p.Value
}

func newRand(t *testing.T) *rand.Rand {
	seed := rand.Uint64()
	t.Log("seed", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// counts draws lengths that are mostly short, and sometimes long enough for batches.
var counts = rapid.Custom(func(t *rapid.T) int {
	if rapid.IntRange(0, 15).Draw(t, "long") == 7 {
		return rapid.IntRange(8000, 12000).Draw(t, "n")
	}
	return rapid.IntRange(0, 600).Draw(t, "n")
})

func upTo(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}

// visits counts how often each index was seen.
type visits []atomic.Int32

func (v visits) add(lo, hi int) {
	for i := lo; i < hi; i++ {
		v[i].Add(1)
	}
}

func (v visits) requireOnce(t require.TestingT) {
	for i := range v {
		if n := v[i].Load(); n != 1 {
			require.Failf(t, "not visited once", "index %d of %d: %d visits", i, len(v), n)
		}
	}
}

// A straggler is an iteration that blocks, holding its worker, until all the
// others have run.
type straggler struct {
	index int
	left  atomic.Int64
	free  chan struct{}
}

func newStraggler(n, index int) *straggler {
	s := &straggler{index: index, free: make(chan struct{})}
	s.left.Store(int64(n - 1))
	return s
}

func (s *straggler) visit(i int) {
	if i == s.index {
		<-s.free
	} else if s.left.Add(-1) == 0 {
		close(s.free)
	}
}
