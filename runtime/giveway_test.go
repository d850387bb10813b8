package runtime_test

// What a bound grants when it gives way does not last, and goes only to those it is meant for.

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func TestBurstDoesNotBecomeTheBound(t *testing.T) {
	const size, workers, burst = 8, 2, 100
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: workers, QueueSize: size})
		var inFlight atomic.Int64
		call := func(latency time.Duration, i int) func() {
			return func() {
				inFlight.Add(1)
				defer inFlight.Add(-1)
				runtime.Blocking(func() { time.Sleep(latency + time.Duration(i%burst)*time.Millisecond) })
			}
		}
		inTask(t, rt, func(context.Context) {
			for i := range burst {
				assert.NoError(t, rt.Go(background, call(1500*time.Millisecond, i)))
			}
		})
		synctest.Wait()
		for i, start := 0, time.Now(); time.Since(start) < 6*time.Second; i++ {
			require.NoError(t, rt.Go(background, call(500*time.Millisecond, i)))
		}
		assert.LessOrEqual(t, int(inFlight.Load()), size+2*workers+1)
	})
}

func TestProducerGetsManySubmissionsPastABurstThatWaitsForThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: 8})
		freed := newGate(t)
		defer freed.open()
		inTask(t, rt, func(context.Context) {
			for range 100 {
				assert.NoError(t, rt.Go(background, func() { runtime.Blocking(freed.wait) }))
			}
		})
		synctest.Wait()
		ctx, cancel := context.WithTimeout(background, time.Minute)
		defer cancel()
		for range 100 {
			require.NoError(t, rt.Go(ctx, func() { runtime.Blocking(func() { time.Sleep(100 * time.Millisecond) }) }))
		}
	})
}

func TestGroupHasAnAllowanceOnlyWhileAMemberRuns(t *testing.T) {
	const size, groups = 4, 5
	// Each case returns a group's context. Its tasks and members run in another runtime.
	type setting struct {
		rt   *runtime.Runtime
		task context.Context // of a running task
		wait func(context.Context) error
	}
	with := func(g *runtime.Group, member func(context.Context) error) context.Context {
		ctx := g.Context()
		g.Go(member)
		return ctx
	}
	for name, c := range map[string]struct {
		allowances int
		context    func(setting) context.Context
	}{
		"no member":       {0, func(s setting) context.Context { return s.rt.NewGroup(background).Context() }},
		"an ended member": {0, func(s setting) context.Context { return with(s.rt.NewGroup(background), succeed) }},
		"an ended member, under a limit": {0, func(s setting) context.Context {
			g := s.rt.NewGroup(background)
			g.SetLimit(1)
			return with(g, succeed)
		}},
		"an unstarted member": {0, func(s setting) context.Context {
			s.rt.Pause()
			return with(s.rt.NewGroup(background), succeed)
		}},
		"a running member": {groups, func(s setting) context.Context { return with(s.rt.NewGroup(background), s.wait) }},
		"a running member with options": {groups, func(s setting) context.Context {
			return with(s.rt.NewGroup(background, task.WithName("named")), s.wait)
		}},
		"in a task": {1, func(s setting) context.Context { return s.rt.NewGroup(s.task).Context() }},
		"in a task, through a group and a wrapper": {1, func(s setting) context.Context {
			return s.rt.NewGroup(context.WithoutCancel(s.rt.NewGroup(s.task).Context())).Context()
		}},
	} {
		inBubble(t, name, func(t *testing.T) {
			full := newRuntime(t, runtime.Config{Workers: 1, QueueSize: size, Overflow: runtime.Refuse})
			s := setting{rt: newRuntime(t, runtime.Config{Workers: 1})}
			defer s.rt.Resume()
			freed := newGate(t)
			s.wait = func(context.Context) error { runtime.Blocking(freed.wait); return nil }
			submit(t, s.rt, func(ctx context.Context) error { s.task = ctx; return s.wait(ctx) })
			fill := func(ctx context.Context) (accepted int) {
				for synctest.Wait(); full.Go(ctx, func() { runtime.Blocking(freed.wait) }) == nil; synctest.Wait() {
					accepted++
				}
				return accepted
			}
			fill(background)
			accepted := 0
			for range groups {
				accepted += fill(c.context(s))
			}
			assert.Equal(t, c.allowances*size, accepted)
		})
	}
}
