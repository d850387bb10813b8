package runtime_test

// Suspended tasks count against their queue's bound, yet never keep out the
// goroutines that they wait for.

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/task"
)

// onGoroutine calls fn on a new goroutine, and waits for it.
func onGoroutine(fn func()) {
	var wg sync.WaitGroup
	wg.Go(fn)
	wg.Wait()
}

// detours are ways for a task to have fn called off its own goroutine, and to wait without its worker.
var detours = map[string]func(fn func()){
	"its goroutine": func(fn func()) { runtime.Blocking(func() { onGoroutine(fn) }) },
	"its goroutine's goroutine": func(fn func()) {
		runtime.Blocking(func() { onGoroutine(func() { onGoroutine(fn) }) })
	},
	"a half's goroutine": func(fn func()) {
		_ = runtime.DoContext(background, func(w *runtime.Worker) error {
			runtime.JoinVoid(w, fjNothing, func(*runtime.Worker) { runtime.Blocking(func() { onGoroutine(fn) }) })
			return nil
		})
	},
	"a stream's sequence": func(fn func()) {
		_ = runtime.DoContext(background, func(w *runtime.Worker) error {
			parallel.ForSeq(w, func(yield func(int) bool) { fn(); yield(1) }, func(*runtime.Worker, int) {})
			return nil
		})
	},
}

func TestSuspendedTasksDoNotKeepOutWhatTheyWaitFor(t *testing.T) {
	const tasks = 40
	submissions := map[string]func(*runtime.Runtime, func()) error{
		"Go": func(rt *runtime.Runtime, fn func()) error { return rt.Go(background, fn) },
		"GoBatch": func(rt *runtime.Runtime, fn func()) error {
			_, err := rt.GoBatch(background, []func(){noop, fn})
			return err
		},
		"Run": func(rt *runtime.Runtime, fn func()) error { return fjTry(rt, func(*runtime.Worker) { fn() }) },
		"Submit with a key": func(rt *runtime.Runtime, fn func()) error {
			return submitAndWait(task.WithKey("k"))(rt, func() error { fn(); return nil })
		},
		"Group": func(rt *runtime.Runtime, fn func()) error {
			return nestedWaits["Group"](rt, func() error { fn(); return nil })
		},
	}
	for where, detour := range detours {
		for how, enter := range submissions {
			inBubble(t, where+"/"+how, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: 16})
				var ran atomic.Int32
				for range tasks {
					go func() {
						assert.NoError(t, rt.Go(background, func() {
							detour(func() {
								time.Sleep(time.Second) // until the queue is full of suspended tasks
								assert.NoError(t, enter(rt, func() { ran.Add(1) }))
							})
						}))
					}()
					synctest.Wait()
				}
				time.Sleep(time.Hour)
				assert.EqualValues(t, tasks, ran.Load())
			})
		}
	}
}

func TestSuspendedTasksDoNotKeepOutTheirGoroutinesAtAnyDepth(t *testing.T) {
	for name, opt := range map[string]task.Option{"plain": {}, "High": task.WithPriority(task.High), "tenant": task.WithTenant("acme", 1)} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t, newRuntime(t, runtime.Config{Workers: 2}), runtime.QueueConfig{Size: 2})
			ctx, cancel := context.WithTimeout(background, patience)
			defer cancel()
			var descend func(ctx context.Context, depth int) error
			descend = func(ctx context.Context, depth int) error {
				if depth == 0 {
					return errBoom
				}
				f, err := trySubmit(ctx, q, func(ctx context.Context) (err error) {
					detours["its goroutine"](func() { err = descend(ctx, depth-1) })
					return err
				}, opt)
				if err != nil {
					return err
				}
				return errOf(f)
			}
			assert.Equal(t, errBoom, descend(ctx, 30))
		})
	}
}

// fillWithSuspended submits tasks that stay suspended until the gate opens, while there is room.
// The first of them calls first.
func fillWithSuspended(t *testing.T, rt *runtime.Runtime, first func(context.Context)) {
	hold := newGate(t)
	submit(t, rt, func(ctx context.Context) error { first(ctx); runtime.Blocking(hold.wait); return nil })
	for synctest.Wait(); rt.TryGo(func() { runtime.Blocking(hold.wait) }) == nil; {
		synctest.Wait()
	}
}

func TestSuspendedTasksDoNotHaveTheirGoroutinesRefused(t *testing.T) {
	for _, overflow := range []runtime.Overflow{runtime.Refuse, runtime.DropOldest} {
		inBubble(t, overflow.String(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 4, Overflow: overflow})
			var ofTask context.Context
			fillWithSuspended(t, rt, func(ctx context.Context) { ofTask = ctx })
			assert.ErrorIs(t, rt.Go(background, noop), runtime.ErrQueueFull)
			for range 100 { // more than its allowance, which each gives back
				require.NoError(t, rt.Go(context.WithoutCancel(ofTask), noop))
				synctest.Wait()
			}
		})
	}
}

func TestProducersStayBoundedBesideSuspendedTasks(t *testing.T) {
	const size, doublingsInAnHour = 8, 11
	for name, c := range map[string]struct {
		fill   func(*testing.T, *runtime.Runtime) context.Context
		atOnce int32
	}{
		"from outside": {func(t *testing.T, rt *runtime.Runtime) context.Context {
			fillWithSuspended(t, rt, func(context.Context) {})
			return background
		}, 0},
		"with the context of a task that has ended": {func(t *testing.T, rt *runtime.Runtime) (ended context.Context) {
			inTask(t, rt, func(ctx context.Context) { ended = ctx })
			fillWithSuspended(t, rt, func(context.Context) {})
			return ended
		}, 0},
		"with that of a suspended task": {func(t *testing.T, rt *runtime.Runtime) (suspended context.Context) {
			fillWithSuspended(t, rt, func(ctx context.Context) { suspended = ctx })
			return suspended
		}, size},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: size})
			ctx, cancel := context.WithTimeout(c.fill(t, rt), time.Hour)
			defer cancel()
			hold := newGate(t)
			var accepted atomic.Int32
			go func() {
				for accepted.Load() < 100*size && rt.Go(ctx, func() { runtime.Blocking(hold.wait) }) == nil {
					accepted.Add(1)
				}
			}()
			synctest.Wait()
			assert.InDelta(t, c.atOnce, accepted.Load(), float64(min(c.atOnce, 1)), "a running task takes no room")
			<-ctx.Done()
			assert.InDelta(t, c.atOnce+3*doublingsInAnHour/2, accepted.Load(), doublingsInAnHour/2+2)
		})
	}
}

func TestHalvesOfAnOutsideDoAreOutside(t *testing.T) {
	const size = 16
	for name, do := range map[string]fjHost{"Do": runtime.Do, "DoContext": doContext} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: size, Overflow: runtime.Refuse})
			rt.Pause()
			flood := func(*runtime.Worker) { assert.LessOrEqual(t, acceptedOf(t, 10*size, rt, succeed), size) }
			do(func(w *runtime.Worker) { fjSteal(w, flood, flood) })
			require.Equal(t, size, rt.Stats().Depth)
		})
	}
}
