package runtime_test

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// In a bubble the clock stands still, and the runtime counts 32 checkpoints as 100 µs.
const checkpointsInAMillisecond = 320

// useOneThread makes counts of checkpoints exact. On several threads, one task goes on
// counting while the system keeps another's thread waiting.
func useOneThread(t *testing.T) {
	before := goruntime.GOMAXPROCS(1)
	t.Cleanup(func() { goruntime.GOMAXPROCS(before) })
}

// A slicedBacklog is long tasks that reach checkpoints.
type slicedBacklog struct {
	started, ended atomic.Int32
	most           journal[int32] // how many had started and not ended, at each start
}

var checkpointKinds = map[string]func(*runtime.Worker){
	"Checkpoint": (*runtime.Worker).Checkpoint,
	"Yield":      func(*runtime.Worker) { runtime.Yield() },
	"forks":      func(w *runtime.Worker) { runtime.JoinVoid(w, func(*runtime.Worker) {}, func(*runtime.Worker) {}) },
}

// run queues n tasks of 20 ms, and waits for them. Task i calls step at each checkpoint.
func (b *slicedBacklog) run(t *testing.T, rt *runtime.Runtime, n int, step func(w *runtime.Worker, i int), option func(i int) task.Option) {
	rt.Pause()
	futures := make([]job, n)
	for i := range futures {
		var err error
		futures[i], err = runtime.Compute(background, rt, func(w *runtime.Worker) (struct{}, error) {
			b.most.add(b.started.Add(1) - b.ended.Load())
			defer b.ended.Add(1)
			for range 20 * checkpointsInAMillisecond {
				step(w, i)
			}
			return struct{}{}, nil
		}, option(i))
		require.NoError(t, err)
	}
	rt.Resume()
	for _, f := range futures {
		require.NoError(t, errOf(f))
	}
}

func TestTimeSlicingStartsFewOfABacklog(t *testing.T) {
	useOneThread(t)
	for name, option := range map[string]func(int) task.Option{
		"plain":         func(int) task.Option { return task.Option{} },
		"one tenant":    func(int) task.Option { return asFlooder },
		"two tenants":   func(i int) task.Option { return task.WithTenant(fmt.Sprint(i%2), 1) },
		"a tenant each": func(i int) task.Option { return task.WithTenant(fmt.Sprint(i), 1) },
		"a key each":    func(i int) task.Option { return task.WithKey(fmt.Sprint(i)) },
	} {
		for kind, checkpoint := range checkpointKinds {
			for _, policy := range []runtime.Policy{runtime.Weighted, runtime.Fair} {
				if name != "plain" && (kind != "Checkpoint" || policy != runtime.Fair) {
					continue
				}
				inBubble(t, fmt.Sprint(name, ", ", kind, ", ", policy), func(t *testing.T) {
					var b slicedBacklog
					rt := newRuntime(t, runtime.Config{Workers: 2, Policy: policy})
					b.run(t, rt, max(scaled(200), 24), func(w *runtime.Worker, _ int) { checkpoint(w) }, option)
					limit := 12
					if name == "two tenants" { // each has a budget of its own, which comes to 7 or 8
						limit = 20
					}
					assert.LessOrEqual(t, int(slices.Max(b.most.all())), limit)
				})
			}
		}
	}
}

// Every 35 ms of the backlog's work a probe is sent from outside. It must start within 5 ms.
func TestSmallAndUrgentTasksGetThroughASlicedBacklog(t *testing.T) {
	useOneThread(t)
	backlog := max(scaled(20), 6)
	for name, probe := range map[string]struct {
		named  bool
		option task.Option
	}{
		"a higher priority": {option: task.WithPriority(task.High)},
		"a lower priority":  {option: task.WithPriority(task.Low)},
		"another tenant":    {option: asModest},
		"another queue":     {named: true},
	} {
		for _, policy := range []runtime.Policy{runtime.Weighted, runtime.Fair} {
			inBubble(t, fmt.Sprint(name, ", ", policy), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1, Policy: policy})
				var to runtime.Executor = rt
				if probe.named {
					to = newQueue(t, rt, runtime.QueueConfig{})
				}
				var steps atomic.Int64
				var waits journal[int64]
				new(slicedBacklog).run(t, rt, backlog, func(w *runtime.Worker, _ int) {
					if sent := steps.Add(1); sent%(35*checkpointsInAMillisecond) == 0 {
						assert.NoError(t, <-async(func() error {
							_, err := trySubmit(background, to, func(context.Context) error { waits.add(steps.Load() - sent); return nil }, probe.option)
							return err
						}))
					}
					w.Checkpoint()
				}, func(int) task.Option { return asFlooder })
				synctest.Wait()
				require.Len(t, waits.all(), backlog*20/35)
				assert.LessOrEqual(t, slices.Max(waits.all()), int64(5*checkpointsInAMillisecond), "checkpoints that each waited: %v", waits.all())
			})
		}
	}
}

func TestSmallTasksPassALongOneOfTheirOwnClass(t *testing.T) {
	useOneThread(t)
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		var served atomic.Int32
		rt.Pause()
		long := submit(t, rt, func(context.Context) error {
			for range 200 * checkpointsInAMillisecond {
				runtime.Yield()
			}
			assert.EqualValues(t, 100, served.Load())
			return nil
		})
		for range 100 {
			require.NoError(t, rt.Go(background, func() { served.Add(1) }))
		}
		rt.Resume()
		assert.NoError(t, errOf(long))
	})
}
