package runtime_test

// No bound keeps out for ever the submission that would free it, and none gives way by much.

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A jam fills one bound of a queue of size 16 with tasks that wait for the first task.
type jam struct {
	first []task.Option
	fill  func(first job, wait func(context.Context) error) (func(context.Context) error, []task.Option)
	free  []task.Option // of the submission that is kept out
}

func waitingToo(opts ...task.Option) func(job, func(context.Context) error) (func(context.Context) error, []task.Option) {
	return func(_ job, wait func(context.Context) error) (func(context.Context) error, []task.Option) {
		return wait, opts
	}
}

func dependent(opts ...task.Option) func(job, func(context.Context) error) (func(context.Context) error, []task.Option) {
	return func(first job, _ func(context.Context) error) (func(context.Context) error, []task.Option) {
		return succeed, append(opts, task.After(first))
	}
}

var jams = map[string]jam{
	"the queue":                {fill: waitingToo()},
	"a tenant":                 {fill: waitingToo(asFlooder), free: []task.Option{asFlooder}},
	"MaxDeferred":              {fill: dependent(), free: []task.Option{task.WithDelay(1)}},
	"MaxDeferred, and a retry": {fill: dependent(), free: []task.Option{task.WithRetry(task.Retry{Attempts: 2})}},
	"a tenant's deferred":      {fill: dependent(asFlooder), free: []task.Option{asFlooder, task.WithDelay(1)}},
	"MaxDeferred, by a key":    {first: []task.Option{onKey}, fill: waitingToo(onKey), free: []task.Option{task.WithDelay(1)}},
}

func TestNoBoundKeepsOutTheSubmissionThatFreesIt(t *testing.T) {
	for bound, j := range jams {
		for who, limit := range map[string]time.Duration{"the task's context": time.Millisecond, "another context": 2 * time.Second} {
			inBubble(t, bound+"/"+who, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: 16, MaxDeferred: 16})
				freed, ctx := newGate(t), background
				wait := func(context.Context) error { runtime.Blocking(freed.wait); return nil }
				first := submit(t, rt, func(own context.Context) error {
					if who == "the task's context" {
						ctx = own
					}
					return wait(own)
				}, j.first...)
				inTask(t, rt, func(context.Context) {
					fn, opts := j.fill(first, wait)
					for range 40 {
						submit(t, rt, fn, opts...)
					}
				})
				synctest.Wait()
				_, err := trySubmit(background, rt, succeed, append(j.free, task.WithMaxWait(0))...)
				require.ErrorIs(t, err, runtime.ErrQueueFull)

				start := time.Now()
				submitIn(ctx, t, rt, func(context.Context) error { freed.open(); return nil }, j.free...)
				assert.NoError(t, errOf(first))
				assert.Less(t, time.Since(start), limit)
			})
		}
	}
}

func TestFullQueueLetsInAGoroutineThatItsOnlyRunningTaskWaitsFor(t *testing.T) {
	for name, limit := range map[string]int{"a cap on workers": 0, "a serial queue": 1} {
		inBubble(t, name, func(t *testing.T) {
			q := newQueue(t, newRuntime(t, runtime.Config{Workers: 1}), runtime.QueueConfig{Size: 4, MaxConcurrent: limit})
			full := newGate(t)
			first := submit(t, q, func(ctx context.Context) error {
				full.wait()
				return <-async(func() error { return q.Go(ctx, noop) })
			})
			synctest.Wait()
			require.Equal(t, 4, acceptedOf(t, 10, q, succeed, task.WithMaxWait(0)))
			full.open()
			assert.NoError(t, errOf(first))
		})
	}
}

func TestBackpressureHoldsAgainstASlowBackend(t *testing.T) {
	const size, workers, producers = 16, 2, 4
	for latency, doublings := range map[time.Duration]int{time.Second: 0, 10 * time.Second: 4, 10 * time.Minute: 10} {
		inBubble(t, latency.String(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: workers, QueueSize: size})
			var calls fjPeak
			var clients sync.WaitGroup
			for range producers {
				clients.Go(func() {
					for range 200 {
						assert.NoError(t, rt.Go(background, func() {
							calls.enter()
							defer calls.leave()
							runtime.Blocking(func() { time.Sleep(latency) })
						}))
					}
				})
			}
			clients.Wait()
			time.Sleep(2 * latency)
			_, most := calls.read()
			assert.LessOrEqual(t, most, size+2*workers+doublings*(producers+workers))

			rt.Pause()
			assert.Equal(t, size, acceptedOf(t, 10*size, rt, succeed, task.WithMaxWait(0)), "the added places have gone")
		})
	}
}

func TestOneTasksManyChildrenSlowProducersButDoNotLockThemOut(t *testing.T) {
	for _, overflow := range []runtime.Overflow{runtime.Wait, runtime.Refuse, runtime.DropOldest} {
		for name, option := range map[string]task.Option{"plain": {}, "one tenant": asModest} {
			inBubble(t, fmt.Sprint(overflow, ", ", name), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: 256, Overflow: overflow})
				queued := newGate(t)
				parent := submit(t, rt, func(ctx context.Context) error {
					g := rt.NewGroup(ctx)
					for range 10_000 {
						g.Go(sleeping(time.Millisecond))
					}
					queued.open()
					return g.Wait()
				}, option)
				queued.wait()
				for range 4 {
					start := time.Now()
					require.NoError(t, submitThenWait(rt, succeed, option))
					require.Less(t, time.Since(start), time.Second)
				}
				assert.Equal(t, task.Pending, parent.Outcome())
				assert.NoError(t, errOf(parent))
			})
		}
	}
}

// Each request first waits for its input, so that nothing shows at its start that it will fan out.
func TestRequestsThatFanOutDoNotPileUp(t *testing.T) {
	const size, children = 32, 100
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: size})
		var accepted, ran atomic.Int64
		request := func() {
			runtime.Blocking(func() { time.Sleep(time.Millisecond) })
			for range children {
				assert.NoError(t, rt.Go(background, func() { time.Sleep(time.Millisecond); ran.Add(1) }))
			}
		}
		for range 200 {
			require.NoError(t, rt.Go(background, request))
			require.Less(t, accepted.Add(1)-ran.Load()/children, int64(3*size))
		}
	})
}

func TestTasksThatCannotRunYetDoNotLockTheirTenantOut(t *testing.T) {
	const size, tenantSize = 64, 8
	for name, c := range map[string]struct {
		option task.Option
		fit    int
	}{
		"delayed until tomorrow": {task.WithDelay(24 * time.Hour), 16 * tenantSize},
		"behind a stuck key":     {onKey, size},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			q := newQueue(t, rt, runtime.QueueConfig{Size: size, Overflow: runtime.Refuse})
			defer q.Clear()
			submit(t, q, succeed, onKey, task.WithDelay(24*time.Hour))
			assert.Equal(t, c.fit, acceptedOf(t, 1000, q, succeed, asFlooder, c.option))
			assert.NoError(t, submitThenWait(q, succeed, asFlooder, task.WithKey("another")))
			assert.NoError(t, submitThenWait(q, succeed, asModest, task.WithDelay(1)))
		})
	}
}

func TestDropOldestSparesChildrenHoweverTheyWereQueued(t *testing.T) {
	for name, opts := range map[string][]task.Option{"plain": nil, "with a tenant": {asModest}} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			q := newQueue(t, rt, runtime.QueueConfig{Size: 8, TenantSize: 4, Overflow: runtime.DropOldest})
			q.Pause()
			var children []job
			inTask(t, rt, func(context.Context) {
				children = append(children, submit(t, q, succeed, opts...), submit(t, q, succeed, append(opts, task.WithDelay(1))...))
			})
			time.Sleep(time.Second)
			oldest := submit(t, q, succeed, opts...)
			for range 20 {
				submit(t, q, succeed, opts...)
			}
			q.Resume()
			assert.ErrorIs(t, errOf(oldest), task.ErrDropped)
			for _, f := range children {
				assert.NoError(t, errOf(f))
			}
		})
	}
}
