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
				time.Sleep(time.Minute)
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
			var descend func(depth int) error
			descend = func(depth int) error {
				if depth == 0 {
					return errBoom
				}
				f, err := trySubmit(ctx, q, func(context.Context) (err error) {
					detours["its goroutine"](func() { err = descend(depth - 1) })
					return err
				}, opt)
				if err != nil {
					return err
				}
				return errOf(f)
			}
			assert.Equal(t, errBoom, descend(30))
		})
	}
}

// fillWithSuspended submits tasks that stay suspended until the gate opens, while there is room.
func fillWithSuspended(t *testing.T, rt *runtime.Runtime, first func()) gate {
	hold := newGate(t)
	for fn := first; rt.TryGo(func() { fn(); runtime.Blocking(hold.wait) }) == nil; fn = noop {
		synctest.Wait()
	}
	return hold
}

func TestSuspendedTasksDoNotHaveTheirGoroutinesRefused(t *testing.T) {
	for _, overflow := range []runtime.Overflow{runtime.Refuse, runtime.DropOldest} {
		inBubble(t, overflow.String(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 4, Overflow: overflow})
			full := newGate(t)
			var result <-chan error
			fillWithSuspended(t, rt, func() { result = async(func() error { full.wait(); return rt.Go(background, noop) }) })
			assert.ErrorIs(t, rt.Go(background, noop), runtime.ErrQueueFull)
			full.open()
			assert.NoError(t, <-result)
		})
	}
}

func TestProducersStayBoundedBesideSuspendedTasks(t *testing.T) {
	const size = 8
	for name, c := range map[string]struct {
		start func(t *testing.T, rt *runtime.Runtime, produce func()) gate
		most  int32
	}{
		"from outside": {func(t *testing.T, rt *runtime.Runtime, produce func()) gate {
			go produce()
			return fillWithSuspended(t, rt, noop)
		}, 0},
		"started by a task that has ended": {func(t *testing.T, rt *runtime.Runtime, produce func()) gate {
			inTask(t, rt, func(context.Context) { go produce() })
			return fillWithSuspended(t, rt, noop)
		}, size},
		"started by a suspended task": {func(t *testing.T, rt *runtime.Runtime, produce func()) gate {
			return fillWithSuspended(t, rt, func() { go produce() })
		}, size},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: size})
			ctx, cancel := context.WithTimeout(background, time.Hour)
			defer cancel()
			full, hold := newGate(t), newGate(t)
			var accepted atomic.Int32
			c.start(t, rt, func() {
				full.wait()
				for accepted.Load() < 100*size && rt.Go(ctx, func() { runtime.Blocking(hold.wait) }) == nil {
					accepted.Add(1)
				}
			})
			full.open()
			<-ctx.Done()
			assert.LessOrEqual(t, accepted.Load(), c.most)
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
