package runtime_test

import (
	"context"
	"errors"
	goruntime "runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// allocsOfBatch is testing.AllocsPerRun for each of the n operations in a batch.
func allocsOfBatch(t *testing.T, n int, batch func()) float64 {
	if prim.Race {
		t.Skip("the race detector allocates")
	}
	return testing.AllocsPerRun(20, batch) / float64(n)
}

func TestGoAllocatesNothing(t *testing.T) {
	const n = 1000
	var wg sync.WaitGroup
	done := wg.Done
	fns := make([]func(), n)
	for i := range fns {
		fns[i] = done
	}
	for name, size := range map[string]int{"with room": n, "waiting for room": 8} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: size})
			for _, to := range []executor{rt, newQueue(t, rt, runtime.QueueConfig{})} {
				allocs := allocsOfBatch(t, 2*n, func() {
					wg.Add(2 * n)
					for range n {
						_ = to.Go(background, done)
					}
					_, _ = to.GoBatch(background, fns)
					wg.Wait()
				})
				assert.Less(t, allocs, 0.01) // a worker may have set a timer
			}
		})
	}
}

func TestSubmitThenWaitAllocatesOnce(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	answer := func(context.Context) (int, error) { return 42, nil }
	for _, inFlight := range []int{1, 1000} {
		futures := make([]*task.Future[int], inFlight)
		allocs := allocsOfBatch(t, 1000, func() {
			for range 1000 / inFlight {
				for i := range futures {
					futures[i], _ = runtime.Submit(background, rt, answer)
				}
				for _, f := range futures {
					_, _ = f.Wait(background)
				}
			}
		})
		assert.InDelta(t, 1, allocs, 0.02, "%d in flight", inFlight)
	}
}

// afterCollections requires that cond holds after some collections. A worker may take
// a moment to leave the frames of its last task.
func afterCollections(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience / 4); ; {
		if goruntime.GC(); cond() {
			return
		}
		require.True(t, time.Now().Before(deadline), what)
	}
}

// capturing returns a task whose closure alone keeps an object alive.
func capturing() (func(context.Context) error, weak.Pointer[[64]byte]) {
	object := new([64]byte)
	return func(context.Context) error { object[0]++; return nil }, weak.Make(object)
}

func TestEndedTaskKeepsNoClosureAlive(t *testing.T) {
	type fn = func(context.Context) error
	canceled := func(opt func(*runtime.Runtime) task.Option) func(*testing.T, *runtime.Runtime, fn) any {
		return func(t *testing.T, rt *runtime.Runtime, fn fn) any {
			rt.Pause()
			f := submit(t, rt, fn, opt(rt))
			f.Cancel()
			return f
		}
	}
	for name, end := range map[string]func(*testing.T, *runtime.Runtime, fn) (kept any){
		"Go": func(_ *testing.T, rt *runtime.Runtime, fn fn) any {
			return rt.Go(background, func() { _ = fn(background) })
		},
		"Submit": func(t *testing.T, rt *runtime.Runtime, fn fn) any { return submit(t, rt, fn) },
		"Group": func(_ *testing.T, rt *runtime.Runtime, fn fn) any {
			g := rt.NewGroup(background)
			g.Go(fn)
			return g
		},
		"Retry's callback": func(t *testing.T, rt *runtime.Runtime, fn fn) any {
			return submit(t, rt, failBoom, task.WithRetry(task.Retry{Attempts: 2, If: func(error) bool { return fn(background) == nil }}))
		},
		"refused after waiting": func(t *testing.T, rt *runtime.Runtime, fn fn) any {
			rt.Pause()
			submit(t, rt, succeed)
			_, err := trySubmit(background, rt, fn, task.WithMaxWait(time.Millisecond))
			return err
		},
		"canceled in the queue": canceled(func(*runtime.Runtime) task.Option { return task.Option{} }),
		"canceled delay":        canceled(func(*runtime.Runtime) task.Option { return task.WithDelay(time.Hour) }),
		"canceled dependent": canceled(func(rt *runtime.Runtime) task.Option {
			return task.After(submit(t, rt, succeed, task.WithDelay(time.Hour)))
		}),
	} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{QueueSize: 1})
			fn, object := capturing()
			kept := end(t, rt, fn)
			afterCollections(t, "the closure is still reachable", func() bool { return object.Value() == nil })
			goruntime.KeepAlive(kept)
		})
	}
}

// assertFlat has work run n tasks and then call check, which requires the heap to
// come back to about where it was. A task takes several hundred bytes; the
// allowance is for its place in a parent's map, since a map does not shrink.
func assertFlat(t *testing.T, work func(n int, check func())) {
	const n, allowance = 5000, 100
	work(n/10, noop)
	before := liveHeap()
	work(n, func() {
		afterCollections(t, "the heap has grown", func() bool { return liveHeap() < before+n*allowance })
	})
}

func TestTasksLeaveNothingInALongLivedContext(t *testing.T) {
	root, cancel := context.WithCancel(background)
	defer cancel()
	asksDone := func(ctx context.Context) error { _ = ctx.Done(); return nil }
	var reused *runtime.Group
	for name, one := range map[string]func(*runtime.Runtime) error{
		"asks for Done": func(rt *runtime.Runtime) error { return errOf(submitIn(root, t, rt, asksDone)) },
		"timed": func(rt *runtime.Runtime) error {
			return errOf(submitIn(root, t, rt, asksDone, task.WithTimeout(time.Hour)))
		},
		"canceled delay": func(rt *runtime.Runtime) error {
			submitIn(root, t, rt, asksDone, task.WithDelay(time.Hour)).Cancel()
			return nil
		},
		"group": func(rt *runtime.Runtime) error {
			g := rt.NewGroup(root)
			g.Go(asksDone)
			return g.Wait()
		},
		"context of a group that nobody waits for": func(rt *runtime.Runtime) error {
			return asksDone(rt.NewGroup(root).Context())
		},
		"context of a group that is used again": func(rt *runtime.Runtime) error {
			if reused == nil {
				reused = rt.NewGroup(root)
			}
			return errors.Join(asksDone(reused.Context()), reused.Wait())
		},
	} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			assertFlat(t, func(n int, check func()) {
				for range n {
					require.NoError(t, one(rt))
				}
				check()
			})
		})
	}
}

func TestKeptFutureKeepsNothingThatCameLater(t *testing.T) {
	t.Run("flushes", func(t *testing.T) {
		q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{})
		kept := submit(t, q, succeed)
		assertFlat(t, func(n int, check func()) {
			for range n {
				require.NoError(t, q.Flush(background))
			}
			check()
		})
		goruntime.KeepAlive(kept)
	})
	t.Run("a task with its key", func(t *testing.T) {
		rt, key := newRuntime(t, runtime.Config{}), task.WithKey("k")
		rt.Pause()
		submit(t, rt, succeed, key)
		kept := submit(t, rt, succeed, key)
		later := weak.Make(submit(t, rt, succeed, key))
		rt.Resume()
		afterCollections(t, "the later task is still reachable", func() bool { return later.Value() == nil })
		goruntime.KeepAlive(kept)
	})
}

func TestGroupThatNobodyWaitsForIsCollected(t *testing.T) {
	type request struct{ group *runtime.Group }
	type key struct{}
	rt := newRuntime(t, runtime.Config{})
	r := new(request)
	ctx, cancel := context.WithCancel(context.WithValue(background, key{}, r))
	r.group = rt.NewGroup(ctx) // whose context leads back to it
	_ = r.group.Context().Done()
	cancel()
	gone := weak.Make(r)
	afterCollections(t, "the group is still reachable", func() bool { return gone.Value() == nil })
}
