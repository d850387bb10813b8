package runtime_test

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// inTurn returns a task whose attempts return the results in turn, and then nil.
func inTurn(results ...error) func(context.Context) error {
	return func(context.Context) (err error) {
		if len(results) > 0 {
			err, results = results[0], results[1:]
		}
		return err
	}
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	for name, c := range map[string]struct {
		retry task.Retry
		want  []time.Duration
	}{
		"one attempt": {task.Retry{Attempts: 1, Backoff: time.Second}, seconds(0)},
		"no backoff":  {task.Retry{Attempts: 3}, seconds(0, 0, 0)},
		"doubling":    {task.Retry{Attempts: 5, Backoff: time.Second}, seconds(0, 1, 3, 7, 15)},
		"capped":      {task.Retry{Attempts: 5, Backoff: time.Second, MaxBackoff: 3 * time.Second}, seconds(0, 1, 3, 6, 9)},
		"default cap": {task.Retry{Attempts: 4, Backoff: 40 * time.Second}, seconds(0, 40, 100, 160)},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt, watch := newRuntime(t, runtime.Config{}), newStopwatch()
			f := submit(t, rt, watch.timing(failBoom), task.WithRetry(c.retry))
			assert.Equal(t, errBoom, errOf(f))
			assert.Equal(t, c.want, watch.all())
			s := rt.Stats()
			assert.EqualValues(t, len(c.want)-1, s.Retried)
			assert.EqualValues(t, 1, s.Failed)
		})
	}
}

func TestJitterSpreadsRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, watch := newRuntime(t, runtime.Config{}), newStopwatch()
		const tasks = 100
		for range tasks {
			submit(t, rt, watch.timing(failBoom), task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Minute, Jitter: 0.5}))
		}
		time.Sleep(time.Hour)
		retries := watch.all()[tasks:]
		require.Len(t, retries, tasks)
		assert.GreaterOrEqual(t, slices.Min(retries), 30*time.Second)
		assert.LessOrEqual(t, slices.Max(retries), time.Minute)
		assert.Greater(t, slices.Max(retries)-slices.Min(retries), 15*time.Second)
	})
}

func TestWhatIsRetried(t *testing.T) {
	errFatal := errors.New("fatal")
	for name, c := range map[string]struct {
		fn       func(context.Context) error
		attempts int
		outcome  task.Outcome
	}{
		"success":         {succeed, 1, task.Completed},
		"late success":    {inTurn(errBoom, errBoom), 3, task.Completed},
		"error":           {failBoom, 4, task.Failed},
		"timeout":         {untilCanceled, 4, task.TimedOut},
		"error If denies": {inTurn(errBoom, errFatal), 2, task.Failed},
		"cancellation":    {inTurn(fmt.Errorf("reading: %w", context.Canceled)), 1, task.Failed},
		"panic":           {func(context.Context) error { panic(errBoom) }, 1, task.Failed},
		"Goexit":          {func(context.Context) error { goruntime.Goexit(); return nil }, 1, task.Failed},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt, watch := newRuntime(t, runtime.Config{}), newStopwatch()
			var failures []error // without a lock: OnFailure comes before the future resolves
			f := submit(t, rt, watch.timing(c.fn), task.WithTimeout(time.Minute), task.WithRetry(task.Retry{
				Attempts:  4,
				If:        func(err error) bool { return !errors.Is(err, errFatal) },
				OnFailure: func(err error) { failures = append(failures, err) },
			}))
			if err := errOf(f); err == nil {
				assert.Empty(t, failures)
			} else {
				assert.Equal(t, []error{err}, failures)
			}
			assert.Len(t, watch.all(), c.attempts)
			assert.Equal(t, c.outcome, f.Outcome())
		})
	}
}

func TestAttemptsNeverOverlapAndEachHasItsOwnTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, watch := newRuntime(t, runtime.Config{Workers: 4}), newStopwatch()
		f := submit(t, rt, watch.timing(func(ctx context.Context) error {
			assert.NoError(t, ctx.Err())
			time.Sleep(10 * time.Second)
			return ctx.Err()
		}), task.WithTimeout(time.Second), task.WithRetry(task.Retry{Attempts: 3}))
		assert.ErrorIs(t, errOf(f), context.DeadlineExceeded)
		assert.Equal(t, seconds(0, 10, 20), watch.all())
	})
}

func TestBackoffHoldsNoWorkerAndCanBeCanceled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, watch := newRuntime(t, runtime.Config{Workers: 1}), newStopwatch()
		q := newQueue(t, rt, runtime.QueueConfig{MaxConcurrent: 1})
		f := submit(t, q, watch.timing(failBoom), task.WithRetry(task.Retry{
			Attempts: 2, Backoff: time.Hour, OnFailure: func(error) { t.Error("a cancellation is no failure") },
		}))
		require.NoError(t, errOf(submit(t, q, watch.timing(succeed))))
		assert.Zero(t, rt.Stats().SuspendedWorkers)

		assert.False(t, f.Cancel(), "it has started")
		assert.Equal(t, task.Canceled, f.Outcome())
		assert.ErrorIs(t, errOf(f), context.Canceled)
		assert.ErrorIs(t, errOf(f), errBoom)
		time.Sleep(2 * time.Hour)
		assert.Equal(t, seconds(0, 0), watch.all())
	})
}

func TestTaskCanceledWhileRunningIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, watch := newRuntime(t, runtime.Config{}), newStopwatch()
		f := submit(t, rt, watch.timing(func(ctx context.Context) error { <-ctx.Done(); return errBoom }),
			task.WithRetry(task.Retry{Attempts: 5}))
		synctest.Wait()
		f.Cancel()
		assert.Equal(t, errBoom, errOf(f))
		assert.Len(t, watch.all(), 1)
	})
}

func TestDemotedRetryIsOnePriorityLower(t *testing.T) {
	for demote, want := range map[bool]string{false: "RRRHNL", true: "RHNRRL"} {
		synctest.Test(t, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
			hold := occupy(t, rt, 1)
			var ran journal[rune]
			first := task.Immediate
			if demote {
				first = task.High
			}
			submit(t, rt, func(context.Context) error { ran.add('R'); return errBoom },
				task.WithPriority(first), task.WithRetry(task.Retry{Attempts: 3, Demote: demote}))
			for _, letter := range "HNL" {
				submit(t, rt, ran.task(letter), task.WithPriority(priorityOf[letter]))
			}
			hold.open()
			synctest.Wait()
			assert.Equal(t, want, string(ran.all()))
		})
	}
}

func TestDemotingLowLeavesItLow(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	assert.NoError(t, errOf(submit(t, rt, inTurn(errBoom),
		task.WithPriority(task.Low), task.WithRetry(task.Retry{Attempts: 2, Demote: true}))))
}

func TestEachRunOfAPeriodHasItsOwnAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, watch := newRuntime(t, runtime.Config{}), newStopwatch()
		f := submit(t, rt, watch.timing(inTurn(errBoom, nil, errBoom, nil, errBoom, errBoom)),
			task.WithPeriod(10*time.Second), task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second}))
		assert.Equal(t, errBoom, errOf(f))
		assert.Equal(t, seconds(0, 1, 10, 11, 20, 21), watch.all())
	})
}
