package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	goruntime "runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

var onKey = task.WithKey("account")

// A keyRig is a queue on two workers, and what its tasks did.
type keyRig struct {
	rt  *runtime.Runtime
	q   *runtime.Queue
	ran journal[string]
}

func withKeyRig(t *testing.T, name string, cfg runtime.QueueConfig, test func(*testing.T, *keyRig)) {
	t.Helper()
	inBubble(t, name, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		test(t, &keyRig{rt: rt, q: newQueue(t, rt, cfg)})
	})
}

// add submits a task with the key that notes its name.
func (r *keyRig) add(t *testing.T, name string, opts ...task.Option) job {
	t.Helper()
	return submit(t, r.q, r.ran.task(name), append(opts, onKey)...)
}

// hold gives the key to a running task, until the gate is opened.
func (r *keyRig) hold(t *testing.T) gate {
	g := newGate(t)
	submit(t, r.q, g.task, onKey)
	synctest.Wait()
	return g
}

func (r *keyRig) assertRan(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	assert.Equal(t, fmt.Sprint(want), fmt.Sprint(r.ran.all()))
}

func TestKeyThatWaitsHoldsUpNoOtherKeyAndNoWorker(t *testing.T) {
	withKeyRig(t, "others pass", runtime.QueueConfig{Size: 3, Overflow: runtime.Refuse}, func(t *testing.T, r *keyRig) {
		held := r.hold(t)
		for _, name := range []string{"a", "b", "c"} {
			r.add(t, name)
		}
		_, err := trySubmit(background, r.q, mustNotRun(t), onKey)
		assert.ErrorIs(t, err, runtime.ErrQueueFull, "a key's line is as long as the queue's Size")
		require.NoError(t, submitThenWait(r.q, r.ran.task("other key"), task.WithKey("other")))
		require.NoError(t, submitThenWait(r.q, r.ran.task("no key")))
		require.NoError(t, submitThenWait(r.rt, r.ran.task("other queue"), onKey))
		assert.Equal(t, 3, r.rt.Stats().Deferred)
		held.open()
		r.assertRan(t, "other key", "no key", "other queue", "a", "b", "c")
	})
}

func TestKeyGoesOnAfterEveryKindOfFailure(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"error":   failBoom,
		"timeout": untilCanceled,
		"panic":   func(context.Context) error { panic("boom") },
		"Goexit":  func(context.Context) error { goruntime.Goexit(); return nil },
	} {
		withKeyRig(t, name, runtime.QueueConfig{}, func(t *testing.T, r *keyRig) {
			held := r.hold(t)
			failed, next := submit(t, r.q, fail, onKey, task.WithTimeout(time.Second)), r.add(t, "next")
			held.open()
			assert.NoError(t, errOf(next))
			assert.NotEqual(t, task.Pending, failed.Outcome())
			assert.Error(t, errOf(failed))
		})
	}
}

func TestKeyKeepsItsOrderWhateverItsTasksWaitFor(t *testing.T) {
	none := runtime.QueueConfig{}
	withKeyRig(t, "a retry", none, func(t *testing.T, r *keyRig) {
		submit(t, r.q, func(context.Context) error { r.ran.add("try"); return errBoom },
			onKey, task.WithRetry(task.Retry{Attempts: 3, Backoff: time.Second, Demote: true}))
		require.NoError(t, errOf(r.add(t, "next")))
		r.assertRan(t, "try", "try", "try", "next")
	})
	withKeyRig(t, "a priority", none, func(t *testing.T, r *keyRig) {
		r.q.Pause()
		r.add(t, "low", task.WithPriority(task.Low))
		r.add(t, "immediate", task.WithPriority(task.Immediate))
		r.q.Resume()
		r.assertRan(t, "low", "immediate")
	})
	withKeyRig(t, "delays, which run side by side", none, func(t *testing.T, r *keyRig) {
		start := time.Now()
		r.add(t, "a", task.WithDelay(2*time.Second))
		r.add(t, "b", task.WithDelay(time.Second))
		require.NoError(t, errOf(r.add(t, "c", task.WithDelay(3*time.Second))))
		r.assertRan(t, "a", "b", "c")
		assert.InDelta(t, 3, time.Since(start).Seconds(), 0.01)
	})
	withKeyRig(t, "dependencies", none, func(t *testing.T, r *keyRig) {
		held := newGate(t)
		a := r.add(t, "a", task.After(submit(t, r.rt, held.task)))
		r.add(t, "b", task.After(a))
		doomed := r.add(t, "doomed", task.After(submit(t, r.rt, failBoom)))
		r.add(t, "c")
		assert.ErrorIs(t, errOf(doomed), task.ErrDependency)
		r.assertRan(t)
		held.open()
		r.assertRan(t, "a", "b", "c")
	})
	withKeyRig(t, "a suspended task, and the children that it submits", none, func(t *testing.T, r *keyRig) {
		held := newGate(t)
		submit(t, r.q, func(context.Context) error {
			runtime.Blocking(held.wait)
			r.add(t, "child")
			return submitThenWait(r.q, r.ran.task("child without the key"))
		}, onKey)
		r.add(t, "next")
		r.assertRan(t)
		held.open()
		r.assertRan(t, "child without the key", "next", "child")
	})
	withKeyRig(t, "room in the queue", runtime.QueueConfig{Size: 1}, func(t *testing.T, r *keyRig) {
		r.q.Pause()
		submit(t, r.q, succeed)
		for _, name := range []string{"a", "b", "c", "d"} {
			go r.add(t, name)
			synctest.Wait()
		}
		r.q.Resume()
		r.assertRan(t, "a", "b", "c", "d")
	})
	withKeyRig(t, "Run in a task", none, func(t *testing.T, r *keyRig) {
		submit(t, r.rt, r.ran.task("first"), onKey, task.WithDelay(time.Second))
		require.NoError(t, submitThenWait(r.q, func(ctx context.Context) error {
			return r.rt.Run(ctx, func(*runtime.Worker) error { r.ran.add("run"); return nil }, onKey)
		}))
		r.assertRan(t, "first", "run")
	})
}

func TestCanceledTaskLeavesItsKeysLine(t *testing.T) {
	none := runtime.QueueConfig{}
	withKeyRig(t, "in line", none, func(t *testing.T, r *keyRig) {
		held := r.hold(t)
		ctx, cancel := context.WithCancel(background)
		byCancel, byContext := r.add(t, "canceled"), submitIn(ctx, t, r.q, mustNotRun(t), onKey)
		r.add(t, "next")
		assert.True(t, byCancel.Cancel())
		cancel()
		assert.ErrorIs(t, errOf(byContext), context.Canceled)
		r.assertRan(t)
		held.open()
		r.assertRan(t, "next")
	})
	withKeyRig(t, "running, it keeps the key until it returns", none, func(t *testing.T, r *keyRig) {
		held := newGate(t)
		first := submit(t, r.q, held.task, onKey)
		r.add(t, "next")
		synctest.Wait()
		assert.False(t, first.Cancel())
		r.assertRan(t)
		held.open()
		r.assertRan(t, "next")
	})
	withKeyRig(t, "dropped", runtime.QueueConfig{Size: 1, Overflow: runtime.DropOldest}, func(t *testing.T, r *keyRig) {
		r.q.Pause()
		first, behind := r.add(t, "dropped"), r.add(t, "behind")
		_, err := trySubmit(background, r.q, mustNotRun(t), onKey)
		assert.ErrorIs(t, err, runtime.ErrQueueFull, "a full line drops nothing")
		submit(t, r.q, succeed)
		assert.ErrorIs(t, errOf(first), task.ErrDropped)
		assert.ErrorIs(t, errOf(behind), task.ErrDropped)
		r.q.Resume()
		synctest.Wait()
		r.add(t, "next")
		r.assertRan(t, "next")
	})
	withKeyRig(t, "Clear", none, func(t *testing.T, r *keyRig) {
		held := r.hold(t)
		r.add(t, "a")
		r.add(t, "b", task.WithDelay(time.Hour))
		r.q.Pause()
		for range 3 {
			submit(t, r.q, mustNotRun(t), task.WithKey("other"))
		}
		assert.Equal(t, 5, r.q.Clear())
		r.q.Resume()
		r.add(t, "next")
		r.assertRan(t)
		held.open()
		r.assertRan(t, "next")
	})
	withKeyRig(t, "a long line", runtime.QueueConfig{Overflow: runtime.Unbounded}, func(t *testing.T, r *keyRig) {
		ctx, cancel := context.WithCancel(background)
		r.q.Pause()
		for range scaled(20_000) {
			_, _ = trySubmit(ctx, r.q, r.ran.task("canceled"), onKey)
		}
		cancel()
		r.q.Resume()
		require.NoError(t, errOf(r.add(t, "next")))
		r.assertRan(t, "next")
	})
}

func TestShutdownDrainsAKeyInOrder(t *testing.T) {
	withKeyRig(t, "gracefully", runtime.QueueConfig{Size: 4}, func(t *testing.T, r *keyRig) {
		held := r.hold(t)
		r.add(t, "a")
		r.add(t, "b")
		notDue, behind := r.add(t, "not due", task.WithDelay(time.Hour)), r.add(t, "behind")
		producer := async(func() error { return submitThenWait(r.q, mustNotRun(t), onKey) })
		require.True(t, isStuck(producer))
		closed := async(r.rt.Close)
		assert.ErrorIs(t, <-producer, runtime.ErrClosed)
		assert.ErrorIs(t, errOf(notDue), runtime.ErrClosed)
		assert.ErrorIs(t, errOf(behind), runtime.ErrClosed)
		held.open()
		require.NoError(t, <-closed)
		r.assertRan(t, "a", "b")
	})
	withKeyRig(t, "past its deadline", runtime.QueueConfig{}, func(t *testing.T, r *keyRig) {
		held := r.hold(t)
		next := r.add(t, "next")
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		assert.ErrorIs(t, r.rt.Shutdown(ctx), context.DeadlineExceeded)
		assert.ErrorIs(t, errOf(next), runtime.ErrClosed)
		held.open()
		r.assertRan(t)
	})
}

func TestTaskThatWaitsForAKeyedTaskWaitsForThoseBeforeIt(t *testing.T) {
	for _, limit := range []int{0, 1} {
		withKeyRig(t, fmt.Sprint("no pause holds them up, limit ", limit), runtime.QueueConfig{MaxConcurrent: limit}, func(t *testing.T, r *keyRig) {
			r.q.Pause()
			r.add(t, "a")
			r.add(t, "b")
			awaited, last := r.add(t, "c"), r.add(t, "d")
			require.NoError(t, submitThenWait(r.rt, func(context.Context) error { return errOf(awaited) }))
			if limit == 0 {
				r.assertRan(t, "a", "b", "c")
			}
			r.q.Resume()
			require.NoError(t, errOf(last))
			r.assertRan(t, "a", "b", "c", "d")
		})
	}
	inBubble(t, "they get its priority", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
		var ran journal[string]
		held, low := occupy(t, rt, 1), task.WithPriority(task.Low)
		submit(t, rt, ran.task("a"), onKey, low)
		awaited := submit(t, rt, ran.task("b"), onKey, low)
		last := submit(t, rt, ran.task("c"), onKey, low)
		submit(t, rt, ran.task("normal"))
		submit(t, rt, func(context.Context) error { return errOf(awaited) }, task.WithPriority(task.High))
		held.open()
		require.NoError(t, errOf(last))
		assert.Equal(t, []string{"a", "b", "normal", "c"}, ran.all())
	})
}

func TestGroupWithAKeyRunsItsMembersInOrder(t *testing.T) {
	for _, limit := range []int{-1, 1, 2} {
		for _, inside := range []bool{false, true} {
			withKeyRig(t, fmt.Sprint("limit ", limit, ", inside ", inside), runtime.QueueConfig{}, func(t *testing.T, r *keyRig) {
				feed := func(ctx context.Context) error {
					g := r.q.NewGroup(ctx, onKey, task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second}))
					g.SetLimit(limit)
					for _, name := range []string{"a", "b", "c"} {
						err := errBoom
						g.Go(func(context.Context) (first error) {
							r.ran.add(name)
							first, err = err, nil
							return first
						})
					}
					return g.Wait()
				}
				ctx, cancel := context.WithTimeout(background, time.Minute)
				defer cancel()
				if inside {
					require.NoError(t, errOf(submitIn(ctx, t, r.rt, feed)))
				} else {
					require.NoError(t, feed(ctx))
				}
				r.assertRan(t, "a", "a", "b", "b", "c", "c")
			})
		}
	}
}

// Each key's attempts, with their starts and ends, must be those of a serial program.
// The tasks write their key's record without a lock, so -race checks the hand-over too.
func TestKeysAgreeWithASerialModel(t *testing.T) {
	for seed := range uint64(scaled(200)) {
		inBubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 14))
			pause := func() time.Duration { return time.Duration(rng.IntN(3)) * time.Millisecond }
			rt := newRuntime(t, runtime.Config{
				Workers: 1 + rng.IntN(4), Policy: everyPolicy[rng.IntN(len(everyPolicy))], MaxDeferred: 1 + rng.IntN(100),
			})
			q := newQueue(t, rt, runtime.QueueConfig{Size: 1 + rng.IntN(16), MaxConcurrent: rng.IntN(3)})

			const keys = 4
			var got, steps [keys][]string
			var futures []job
			var owners [keys][]int // of each step
			canceled := map[int]bool{}
			for id := range 60 {
				key, failures, lent, held := rng.IntN(keys), rng.IntN(4), pause(), pause()
				opts := []task.Option{
					task.WithKey(strconv.Itoa(key)), task.WithPriority(task.Low + task.Priority(rng.IntN(4))), task.WithDelay(pause()),
					task.WithRetry(task.Retry{Attempts: 3, Backoff: pause(), Demote: rng.IntN(2) == 0}),
				}
				if tenant := rng.IntN(3); tenant > 0 {
					opts = append(opts, task.WithTenant(strconv.Itoa(tenant), tenant))
				}
				if id > 0 && rng.IntN(8) == 0 {
					opts = append(opts, task.After(futures[rng.IntN(id)]))
				}
				for range min(failures+1, 3) {
					steps[key] = append(steps[key], fmt.Sprint("start ", id), fmt.Sprint("end ", id))
					owners[key] = append(owners[key], id, id)
				}
				futures = append(futures, submit(t, q, func(context.Context) error {
					got[key] = append(got[key], fmt.Sprint("start ", id))
					time.Sleep(held)
					runtime.Blocking(func() { time.Sleep(lent) })
					got[key] = append(got[key], fmt.Sprint("end ", id))
					if failures--; failures >= 0 {
						return errBoom
					}
					return nil
				}, opts...))

				switch victim := rng.IntN(id + 1); rng.IntN(10) {
				case 0:
					time.Sleep(5 * pause())
				case 1:
					q.Pause()
					time.Sleep(pause())
					q.Resume()
				case 2:
					awaited := futures[victim]
					submit(t, rt, func(context.Context) error { return errOf(awaited) }, task.WithPriority(task.High))
				case 3:
					if extra := submit(t, q, mustNotRun(t), opts[0], task.WithDelay(time.Hour)); !extra.Cancel() {
						t.Error("a delayed task could not be canceled")
					}
				}
			}
			for id, f := range futures {
				canceled[id] = errors.Is(errOf(f), task.ErrDependency)
			}
			for key := range keys {
				var want []string
				for i, step := range steps[key] {
					if !canceled[owners[key][i]] {
						want = append(want, step)
					}
				}
				assert.Equal(t, want, got[key], "key %d", key)
			}
		})
	}
}
