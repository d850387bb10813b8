package runtime_test

// A wait for what cannot happen ends at once, with the cause.

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func TestRetryThatCannotMeetTheDeadlineFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		ctx, cancel := context.WithTimeout(background, 20*time.Second)
		defer cancel()
		var told journal[error]
		retry := task.WithRetry(task.Retry{Attempts: 5, Backoff: 8 * time.Second, OnFailure: told.add})
		began, f := time.Now(), submitIn(ctx, t, rt, failBoom, retry)
		assert.Equal(t, errBoom, errOf(f))
		assert.Equal(t, task.Failed, f.Outcome())
		g := rt.NewGroup(ctx, retry)
		g.Go(failBoom)
		assert.Equal(t, errBoom, g.Wait())
		assert.Equal(t, 16*time.Second, time.Since(began), "each makes the one retry that fits")
		assert.Equal(t, []error{errBoom, errBoom}, told.all())
	})
}

func TestFlushKnowsItsOwnTaskBeneathAnyCall(t *testing.T) {
	stolen := func(fn func()) func(*runtime.Worker) {
		return func(w *runtime.Worker) { fjSteal(w, fjNothing, func(*runtime.Worker) { fn() }) }
	}
	for name, beneath := range map[string]func(rt, other *runtime.Runtime, fn func()){
		"Run":                     func(rt, _ *runtime.Runtime, fn func()) { _ = fjTry(rt, func(*runtime.Worker) { fn() }) },
		"Blocking":                func(_, _ *runtime.Runtime, fn func()) { runtime.Blocking(fn) },
		"a half of Run":           func(rt, _ *runtime.Runtime, fn func()) { _ = fjTry(rt, stolen(fn)) },
		"a half of another's Run": func(_, other *runtime.Runtime, fn func()) { _ = fjTry(other, stolen(fn)) },
		"a half of Do":            func(_, _ *runtime.Runtime, fn func()) { runtime.Do(stolen(fn)) },
		"a half of DoContext":     func(_, _ *runtime.Runtime, fn func()) { doContext(stolen(fn)) },
	} {
		inBubble(t, name, func(t *testing.T) {
			rt, other := newRuntime(t, runtime.Config{Workers: 2}), newRuntime(t, runtime.Config{Workers: 2})
			q := newQueue(t, rt, runtime.QueueConfig{})
			ctx, cancel := context.WithTimeout(background, time.Hour)
			defer cancel()
			var errs journal[error]
			flush := func() { beneath(rt, other, func() { errs.add(q.Flush(ctx)) }) }
			inTask(t, q, func(context.Context) { flush() })
			require.NoError(t, q.Go(background, flush))
			require.NoError(t, q.Flush(background))
			assert.Equal(t, []error{runtime.ErrInsideTask, runtime.ErrInsideTask}, errs.all())
		})
	}
}

func TestCloseEndsMembersUnderALimitOfZero(t *testing.T) {
	for name, add := range map[string]func(*testing.T, *runtime.Runtime, *runtime.Group, func()){
		"a task waits in Go": func(t *testing.T, rt *runtime.Runtime, _ *runtime.Group, shutAndAdd func()) {
			require.NoError(t, rt.Go(background, shutAndAdd))
		},
		"a member has put one in line": func(_ *testing.T, _ *runtime.Runtime, g *runtime.Group, shutAndAdd func()) {
			g.Go(func(context.Context) error { shutAndAdd(); return nil })
		},
	} {
		for _, late := range []bool{false, true} {
			inBubble(t, name, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1})
				g := rt.NewGroup(background)
				add(t, rt, g, func() {
					if late { // during the drain
						time.Sleep(time.Second)
					}
					g.SetLimit(0)
					g.Go(mustNotRun(t))
				})
				synctest.Wait()
				assert.NoError(t, rt.Close())
				assert.ErrorIs(t, g.Wait(), runtime.ErrClosed)
			})
		}
	}
}
