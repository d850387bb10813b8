package runtime_test

import (
	"context"
	"fmt"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

type attemptFunc = func(context.Context) error

// markingHook gives each attempt a context whose value is its submitter's, and then its own name.
func markingHook(ctx context.Context, e task.Event, run attemptFunc) error {
	return run(context.WithValue(ctx, contextKey{}, fmt.Sprint(ctx.Value(contextKey{}), "/", e.Name)))
}

func TestAroundWrapsEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen journal[string]
		rt := newRuntime(t, runtime.Config{Workers: 1, Around: func(ctx context.Context, e task.Event, run attemptFunc) error {
			_, limited := ctx.Deadline()
			err := run(ctx)
			seen.add(fmt.Sprintln(e.Kind, e.Name, e.Queue, e.Tenant, e.Priority, e.Attempt, e.Wait, limited, err))
			return fmt.Errorf("attempt %d: %w", e.Attempt, err)
		}})
		q := newQueue(t, rt, runtime.QueueConfig{})
		q.Pause()
		time.AfterFunc(time.Second, q.Resume)
		err := submitThenWait(q, failBoom, task.WithName("invoice"), asModest, task.WithTimeout(time.Minute),
			task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second, Demote: true}))
		assert.EqualError(t, err, "attempt 2: boom")
		assert.Equal(t, []string{"started invoice q modest normal 1 1s true boom\n", "started invoice q modest low 2 0s true boom\n"}, seen.all())
	})
}

func TestAroundSeesTheSubmittersValuesAtEveryEntrance(t *testing.T) {
	for name, enter := range entrances {
		inBubble(t, name, func(t *testing.T) {
			var seen journal[any]
			rt := newRuntime(t, runtime.Config{Around: func(ctx context.Context, _ task.Event, run attemptFunc) error {
				seen.add(ctx.Value(contextKey{}))
				return run(ctx)
			}})
			var want any = "request"
			if name == "TryGo" { // which takes no context
				want = nil
			}
			require.NoError(t, enter(context.WithValue(background, contextKey{}, want), rt, func() { seen.add("ran") }))
			synctest.Wait()
			assert.Equal(t, []any{want, "ran"}, seen.all())
		})
	}
}

func TestTaskAndItsForksSeeTheContextGivenToRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2, Around: markingHook})
		var seen journal[any]
		note := func(ctx context.Context) error { seen.add(ctx.Value(contextKey{})); return nil }
		require.NoError(t, rt.Run(context.WithValue(background, contextKey{}, "request"), func(w *runtime.Worker) error {
			stolen := make(chan struct{})
			runtime.JoinVoid(w, func(*runtime.Worker) { <-stolen }, func(w *runtime.Worker) { _ = note(w.Context()); close(stolen) })
			assert.NoError(t, errOf(submitIn(w.Context(), t, rt, note, task.WithName("child"))))
			assert.NoError(t, rt.Run(w.Context(), func(w *runtime.Worker) error { return note(w.Context()) }, task.WithName("in place")))
			return note(w.Context())
		}, task.WithName("parent")))
		assert.Equal(t, []any{"request/parent", "request/parent/child", "request/parent/in place", "request/parent"}, seen.all())
	})
}

func TestCancellationAndTimeoutsPassThroughAround(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2, Around: markingHook})
		canceled, late := submit(t, rt, untilCanceled), submit(t, rt, untilCanceled, task.WithTimeout(time.Second))
		assert.ErrorIs(t, errOf(late), context.DeadlineExceeded)
		canceled.Cancel()
		assert.ErrorIs(t, errOf(canceled), context.Canceled)
		assert.Equal(t, task.Canceled, canceled.Outcome())
		assert.Equal(t, task.TimedOut, late.Outcome())
	})
}

func TestFaultyHookHasADefinedResultAndCostsNoWorker(t *testing.T) {
	panics := func(context.Context) error { panic("in the task") }
	for name, c := range map[string]struct {
		hook func(context.Context, attemptFunc) error
		fn   attemptFunc
		runs int
		want string // in the task's error; "" for none
	}{
		"panics before": {hook: func(context.Context, attemptFunc) error { panic("in the hook") }, want: "in the hook"},
		"panics after":  {hook: func(ctx context.Context, run attemptFunc) error { _ = run(ctx); panic("in the hook") }, runs: 1, want: "in the hook"},
		"Goexit before": {hook: func(context.Context, attemptFunc) error { goruntime.Goexit(); return nil }, want: "Goexit"},
		"Goexit after": {
			hook: func(ctx context.Context, run attemptFunc) error { defer goruntime.Goexit(); return run(ctx) }, runs: 1, want: "Goexit",
		},
		"never runs":  {hook: func(context.Context, attemptFunc) error { return nil }, want: "Config.Around returned nil"},
		"refuses":     {hook: func(context.Context, attemptFunc) error { return errBoom }, want: "boom"},
		"runs twice":  {hook: func(ctx context.Context, run attemptFunc) error { _ = run(ctx); return run(ctx) }, runs: 1, want: "twice"},
		"nil context": {hook: func(_ context.Context, run attemptFunc) error { return run(nil) }, want: "nil context"},
		"runs elsewhere": {
			hook: func(ctx context.Context, run attemptFunc) error { return <-async(func() error { return run(ctx) }) }, want: "another goroutine",
		},
		"hides an error": {hook: func(ctx context.Context, run attemptFunc) error { _ = run(ctx); return nil }, fn: failBoom, runs: 1},
		"lets a panic by": {
			hook: func(ctx context.Context, run attemptFunc) error { return run(ctx) }, fn: panics, runs: 1, want: "in the task",
		},
		"hides a panic": {
			hook: func(ctx context.Context, run attemptFunc) error { defer func() { _ = recover() }(); return run(ctx) },
			fn:   panics, runs: 1, want: "Config.Around returned nil",
		},
		"turns a panic into an error": {
			hook: func(ctx context.Context, run attemptFunc) (err error) {
				defer func() { err = fmt.Errorf("recovered %v", recover()) }()
				return run(ctx)
			}, fn: panics, runs: 1, want: "recovered in the task",
		},
		"suspends": {hook: func(ctx context.Context, run attemptFunc) error { _ = lending(time.Second)(ctx); return run(ctx) }, runs: 1},
	} {
		for _, forking := range []bool{false, true} {
			inBubble(t, fmt.Sprint(name, ", forking ", forking), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1, Around: func(ctx context.Context, e task.Event, run attemptFunc) error {
					if e.Name == "" {
						return run(ctx)
					}
					return c.hook(ctx, run)
				}})
				runs := 0
				fn := func(ctx context.Context) error {
					if runs++; c.fn != nil {
						return c.fn(ctx)
					}
					return nil
				}
				var err error
				if opts := []task.Option{task.WithName("hooked"), onKey, asModest}; forking {
					err = rt.Run(background, func(w *runtime.Worker) error {
						return runtime.JoinErr(w, func(w *runtime.Worker) error { return fn(w.Context()) }, func(*runtime.Worker) error { return nil })
					}, opts...)
				} else {
					err = submitThenWait(rt, fn, opts...)
				}
				if c.want == "" {
					assert.NoError(t, err)
				} else {
					assert.ErrorContains(t, err, c.want)
				}
				assert.Equal(t, c.runs, runs)
				assert.NoError(t, submitThenWait(rt, succeed, onKey))
			})
		}
	}
}

func TestRunThatOutlivesItsHookCallsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kept attemptFunc
		rt := newRuntime(t, runtime.Config{Workers: 1, Around: func(ctx context.Context, _ task.Event, run attemptFunc) error {
			if kept == nil {
				kept = run
				return errBoom
			}
			return kept(ctx)
		}})
		require.ErrorIs(t, submitThenWait(rt, mustNotRun(t)), errBoom)
		assert.ErrorContains(t, kept(background), "Config.Around called run")
		assert.ErrorContains(t, submitThenWait(rt, mustNotRun(t)), "Config.Around called run")
	})
}

func TestAroundIsNotCalledForATaskThatNeverStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{
			MaxDelay: runtime.Duration(time.Second),
			Around:   func(ctx context.Context, _ task.Event, _ attemptFunc) error { return mustNotRun(t)(ctx) },
		})
		rt.Pause()
		require.ErrorIs(t, submitThenWait(rt, succeed), task.ErrShed)
		ctx, cancel := context.WithCancel(background)
		submitIn(ctx, t, rt, succeed)
		cancel()
		rt.Resume()
	})
}
