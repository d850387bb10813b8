package runtime_test

import (
	"context"
	goruntime "runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

type contextKey struct{}

func TestTaskInheritsValuesDeadlineAndCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		deadline := time.Now().Add(time.Hour)
		parent, cancel := context.WithDeadlineCause(context.WithValue(background, contextKey{}, "value"), deadline, errBoom)
		defer cancel()
		f := submitIn(parent, t, rt, func(ctx context.Context) error {
			return rt.Run(ctx, func(w *runtime.Worker) error {
				ctx := w.Context()
				got, _ := ctx.Deadline()
				assert.Equal(t, deadline, got)
				<-ctx.Done()
				assert.Equal(t, "value", ctx.Value(contextKey{}))
				assert.Equal(t, errBoom, context.Cause(ctx))
				return ctx.Err()
			}, task.WithTimeout(2*time.Hour))
		})
		assert.Equal(t, context.DeadlineExceeded, errOf(f))
		assert.Equal(t, task.Canceled, f.Outcome(), "the deadline was not the task's own timeout")
	})
}

func TestSubmitWithAnEndedContextIsRefused(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	ctx, cancel := context.WithCancel(background)
	cancel()
	_, err := trySubmit(ctx, rt, mustNotRun(t))
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, rt.Run(ctx, func(*runtime.Worker) error { return errBoom }), context.Canceled)
	assert.EqualValues(t, 2, rt.Stats().Rejected)
}

func TestCancelingAContextResolvesEachUnstartedFuture(t *testing.T) {
	for name, wait := range map[string]func(job){
		"Wait": func(f job) { _ = errOf(f) },
		"Done": func(f job) { <-f.Done() },
	} {
		for when, delay := range map[string]time.Duration{"before": 0, "during": time.Second} {
			inBubble(t, when+" "+name, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1})
				occupy(t, rt, 1)
				ctx, cancel := context.WithCancelCause(background)
				defer cancel(nil)
				var jobs []job
				for _, opt := range []task.Option{
					{}, task.WithPriority(task.High), task.WithDelay(time.Hour), task.After(submit(t, rt, succeed)),
				} {
					jobs = append(jobs, submitIn(ctx, t, rt, mustNotRun(t), opt))
				}
				time.AfterFunc(delay, func() { cancel(errBoom) })
				synctest.Wait()

				for _, f := range jobs {
					wait(f)
					assert.Equal(t, task.Canceled, f.Outcome())
					assert.ErrorIs(t, errOf(f), context.Canceled)
					assert.ErrorIs(t, errOf(f), errBoom)
				}
			})
		}
	}
}

func TestTaskThatNobodyWaitsForIsSkippedOnceCanceled(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	rt.Pause()
	ctx, cancel := context.WithCancel(background)
	submitIn(ctx, t, rt, mustNotRun(t))
	cancel()
	require.NoError(t, rt.Close())
	assert.EqualValues(t, 1, rt.Stats().Canceled)
}

func TestCancelingManyDelayedTasksTakesFewGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hold := newGate(t)
		rt := newRuntime(t, runtime.Config{Observer: func(e task.Event) {
			if e.Kind == task.Ended {
				hold.wait()
			}
		}})
		ctx, cancel := context.WithCancel(background)
		for range 5000 {
			submitIn(ctx, t, rt, mustNotRun(t), task.WithDelay(time.Hour))
		}
		before := goroutineCount()
		cancel()
		synctest.Wait()
		assert.Less(t, goroutineCount()-before, 10)
		hold.open()
		synctest.Wait()
		assert.EqualValues(t, 5000, rt.Stats().Canceled)
	})
}

// derivations are the ways in which a task passes its context on.
var derivations = map[string]func(context.Context) (context.Context, context.CancelFunc){
	"as it is":   func(ctx context.Context) (context.Context, context.CancelFunc) { return ctx, noop },
	"WithCancel": context.WithCancel,
	"WithValue": func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithValue(ctx, contextKey{}, 1), noop
	},
	"WithValue, WithCancel": func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithCancel(context.WithValue(ctx, contextKey{}, 1))
	},
}

func TestChildOutlivesItsParentTaskButNotTheirContext(t *testing.T) {
	for name, derive := range derivations {
		for result, parentErr := range map[string]error{"completed": nil, "failed": errBoom} {
			inBubble(t, name+"/"+result, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{})
				root, cancel := context.WithCancelCause(background)
				defer cancel(nil)
				var child job
				var release context.CancelFunc
				parent := submitIn(root, t, rt, func(ctx context.Context) error {
					ctx, release = derive(ctx)
					child, _ = trySubmit(ctx, rt, func(ctx context.Context) error {
						runtime.Blocking(func() { <-ctx.Done() })
						return context.Cause(ctx)
					})
					runtime.Blocking(func() { time.Sleep(time.Second) })
					return parentErr
				}, task.WithTimeout(time.Minute))
				require.Equal(t, parentErr, errOf(parent))
				defer release()

				parent.Cancel()
				time.Sleep(time.Second)
				assert.Equal(t, task.Pending, child.Outcome(), "after the parent's return and late Cancel")
				time.Sleep(time.Hour)
				if strings.Contains(name, "WithCancel") { // a context of the user's, which has the parent's deadline
					assert.Equal(t, context.DeadlineExceeded, errOf(child))
					return
				}
				assert.Equal(t, task.Pending, child.Outcome(), "after the parent's timeout")
				cancel(errBoom)
				assert.Equal(t, errBoom, errOf(child))
				assert.Equal(t, task.Canceled, child.Outcome())
			})
		}
	}
}

func TestCancelingARunningTaskReachesItsDescendants(t *testing.T) {
	for name, derive := range derivations {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 3})
			var running, delayed job
			top := submit(t, rt, func(ctx context.Context) error {
				passed, release := derive(ctx)
				t.Cleanup(release)
				_, _ = trySubmit(passed, rt, func(ctx context.Context) error { // returns at once
					running, _ = trySubmit(ctx, rt, untilCanceled)
					delayed, _ = trySubmit(ctx, rt, mustNotRun(t), task.WithDelay(time.Hour))
					return nil
				})
				return untilCanceled(ctx)
			})
			synctest.Wait()
			top.Cancel()
			for _, f := range []job{top, running, delayed} {
				assert.ErrorIs(t, errOf(f), context.Canceled)
			}
		})
	}
}

func TestTimeoutDerivedFromATimedTaskFiresAfterThatHasReturned(t *testing.T) {
	for name, derive := range derivations {
		for _, by := range []string{"parent", "child"} {
			inBubble(t, name+"/by the "+by, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 2})
				limit := func(ctx context.Context, who string) context.Context {
					if who != by {
						return ctx
					}
					ctx, release := derive(ctx)
					ctx, cancel := context.WithTimeout(ctx, time.Hour)
					t.Cleanup(func() { cancel(); release() })
					return ctx
				}
				var child job
				require.NoError(t, errOf(submit(t, rt, func(ctx context.Context) (err error) {
					child, err = trySubmit(limit(ctx, "parent"), rt, func(ctx context.Context) error {
						return untilCanceled(limit(ctx, "child"))
					})
					time.Sleep(time.Second)
					return err
				}, task.WithTimeout(time.Minute))))

				time.Sleep(time.Hour)
				assert.NotEqual(t, task.Pending, child.Outcome())
				child.Cancel()
			})
		}
	}
}

func TestTimeoutSparesTheChildrenOfATaskThatHasReturned(t *testing.T) {
	for name, use := range map[string]func(context.Context){
		"it was only read": func(ctx context.Context) { ctx.Deadline() },
		"a derived context was canceled": func(ctx context.Context) {
			_, cancel := context.WithTimeout(ctx, time.Hour)
			cancel()
		},
	} {
		for _, passed := range []string{"as it is", "WithValue"} {
			inBubble(t, name+"/"+passed, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{})
				var child job
				require.NoError(t, errOf(submit(t, rt, func(ctx context.Context) (err error) {
					use(ctx)
					ctx, _ = derivations[passed](ctx)
					child, err = trySubmit(ctx, rt, succeed, task.WithDelay(time.Hour))
					return err
				}, task.WithTimeout(time.Minute))))
				assert.NoError(t, errOf(child))
			})
		}
	}
}

func TestDoneOfAReturnedTaskSurvivesCollections(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	root, cancel := context.WithCancel(background)
	var done <-chan struct{}
	require.NoError(t, errOf(submitIn(root, t, rt, func(ctx context.Context) error { done = ctx.Done(); return nil })))
	require.NoError(t, rt.Close())
	goruntime.GC()
	goruntime.GC()
	assert.False(t, isDone(done))
	cancel()
	select {
	case <-done:
	case <-time.After(patience):
		t.Error("the channel was not closed")
	}
}
