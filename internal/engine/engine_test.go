package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
)

// withQueue runs test with an engine of one worker, and a named queue that refuses what it has no room for.
func withQueue(t *testing.T, test func(*testing.T, *engine.Engine, *engine.Queue)) {
	synctest.Test(t, func(t *testing.T) {
		cfg := engine.QueueConfig{Name: "main", Size: 2, TenantSize: 1, Weight: 1, Overflow: engine.Refuse}
		e, err := engine.New(engine.Config{Sched: sched.Config{Slots: 1}, MaxDeferred: 3, Main: cfg})
		require.NoError(t, err)
		cfg.Name = "named"
		q, err := e.NewQueue(cfg)
		require.NoError(t, err)
		test(t, e, q)
		require.NoError(t, e.Close())
		s := e.Stats()
		assert.Zero(t, s.Depth+s.Deferred)
	})
}

type idleBody struct {
	job.Job
	ctx taskctx.Context
}

func (*idleBody) Call(*sched.Worker) error { return nil }
func (*idleBody) Ended(*sched.Worker, task.Outcome, error) future.Listeners {
	return future.Listeners{}
}

func submit(t *testing.T, q *engine.Queue, opts ...task.Option) error {
	spec, err := job.Options(opts)
	require.NoError(t, err)
	b, p := new(idleBody), &engine.Producer{Ctx: t.Context()}
	require.NoError(t, q.Prepare(p.Ctx, p, &b.Job, b, spec, &b.ctx))
	return q.Submit(p, &b.Job)
}

// A submission passes up to four bounds. One that a later bound refuses must give back what
// it has taken from the earlier ones, or the second round would accept fewer.
func TestRefusalGivesBackWhatItHasTaken(t *testing.T) {
	key, tenant, later := task.WithKey("k"), task.WithTenant("t", 1), task.WithDelay(time.Second)
	for name, c := range map[string]struct {
		opts     []task.Option
		accepted int
	}{
		"the lane":            {nil, 2},
		"a key's line":        {[]task.Option{key}, 3},
		"MaxDeferred":         {[]task.Option{later}, 3},
		"a tenant's part":     {[]task.Option{tenant}, 1},
		"a tenant with a key": {[]task.Option{tenant, key}, 2},
		"all of them":         {[]task.Option{tenant, key, later}, 1},
	} {
		withQueue(t, func(t *testing.T, e *engine.Engine, q *engine.Queue) {
			for round := range 2 {
				q.SetPaused(true)
				accepted := 0
				for range 10 {
					if err := submit(t, q, c.opts...); !errors.Is(err, admit.ErrFull) && assert.NoError(t, err) {
						accepted++
					}
				}
				assert.Equal(t, c.accepted, accepted, "%s, round %d", name, round)
				q.SetPaused(false)
				require.NoError(t, q.Flush(t.Context()))
			}
			assert.EqualValues(t, 2*(10-c.accepted), e.Stats().Rejected, name)
		})
	}
}

func TestBatchThatIsCutShortLeavesFlushOnlyWhatWasAccepted(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *engine.Engine, q *engine.Queue) {
		var ran atomic.Int32
		fn := func() { ran.Add(1) }
		require.NoError(t, q.Go(t.Context(), fn, false)) // which opens the ring to batches
		require.NoError(t, q.Flush(t.Context()))
		q.SetPaused(true)
		n, err := q.GoBatch(t.Context(), []func(){fn, fn, fn, fn})
		require.ErrorIs(t, err, admit.ErrFull)
		q.SetPaused(false)
		require.NoError(t, q.Flush(t.Context()))
		assert.Equal(t, []int{2, 3}, []int{n, int(ran.Load())})
	})
}

func TestQueueIsPausedWhileItOrItsEngineIs(t *testing.T) {
	withQueue(t, func(t *testing.T, e *engine.Engine, q *engine.Queue) {
		for _, c := range [][2]bool{{true, false}, {true, true}, {false, true}, {false, false}, {true, true}} {
			e.SetPaused(c[0])
			q.SetPaused(c[1])
			assert.Equal(t, c[0] || c[1], q.Paused.Load(), c)
		}
		require.NoError(t, submit(t, q))
		q.Close()
		assert.True(t, q.Paused.Load(), "Close lifts only the queue's own pause")
		e.SetPaused(false)
		require.NoError(t, q.Flush(t.Context()))
		assert.Len(t, e.Stats().Queues, 1)
	})
}

func TestShutdownThatGivesUpEndsTasksWhereverTheyWait(t *testing.T) {
	withQueue(t, func(t *testing.T, e *engine.Engine, q *engine.Queue) {
		require.NoError(t, q.Go(t.Context(), func() { time.Sleep(time.Minute) }, false))
		synctest.Wait()
		require.NoError(t, errors.Join(
			q.Go(t.Context(), func() { t.Error("it ran") }, false),
			submit(t, q, task.WithKey("k")), submit(t, q, task.WithKey("k")), submit(t, q, task.WithDelay(time.Hour)),
		))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, e.Shutdown(ctx), context.DeadlineExceeded)
		assert.EqualValues(t, 4, e.Stats().Canceled)
		require.NoError(t, e.Shutdown(t.Context()))
	})
}
