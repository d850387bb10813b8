package runtime_test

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

// contextLeftBy returns the context of a task that has returned.
func contextLeftBy(t *testing.T, rt *runtime.Runtime, opts ...task.Option) (kept context.Context) {
	require.NoError(t, errOf(submit(t, rt, func(ctx context.Context) error { kept = ctx; return nil }, opts...)))
	return kept
}

func TestContextKeepsItsDeadlineAfterTheTaskHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, want := newRuntime(t, runtime.Config{}), time.Now().Add(time.Minute)
		kept := contextLeftBy(t, rt, task.WithTimeout(time.Minute))
		require.NoError(t, rt.Close())
		assert.NoError(t, kept.Err())
		<-kept.Done()
		deadline, _ := kept.Deadline()
		assert.Equal(t, want, deadline)
		assert.Equal(t, want, time.Now())
		assert.Equal(t, context.DeadlineExceeded, kept.Err())
	})
}

// A lateAnswer lets something happen between Deadline's answer and its caller's next step.
type lateAnswer struct {
	context.Context
	meanwhile func()
}

func (c lateAnswer) Deadline() (time.Time, bool) {
	defer c.meanwhile()
	return c.Context.Deadline()
}

// Package context sets no timer if the parent's deadline is the earlier.
func TestTimeoutDerivedAsTheTaskReturnsFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, answered, ended := newRuntime(t, runtime.Config{}), newGate(t), make(chan error)
		submit(t, rt, func(ctx context.Context) error {
			go func() {
				ctx, cancel := context.WithTimeout(lateAnswer{ctx, func() { answered.open(); time.Sleep(time.Second) }}, time.Hour)
				defer cancel()
				ended <- untilCanceled(ctx)
			}()
			answered.wait()
			return nil
		}, task.WithTimeout(time.Minute))
		assert.Equal(t, context.DeadlineExceeded, <-ended)
	})
}

func TestContextFromOutsideABubbleMayBeCanceledAfterIt(t *testing.T) {
	outer, cancel := context.WithCancel(background)
	outer.Done()
	ask := func(ctx context.Context) error { ctx.Done(); return nil }
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		g := rt.NewGroup(outer)
		g.Go(ask)
		assert.NoError(t, g.Wait())
		assert.NoError(t, errOf(submitIn(outer, t, rt, ask)))
		assert.NoError(t, errOf(submitIn(outer, t, rt, ask, task.WithTimeout(time.Hour))))
		rt.NewGroup(outer).Context().Done()
	})
	told := make(chan struct{})
	context.AfterFunc(outer, func() { close(told) })
	cancel()
	<-told // and TestMain waits for the goroutines that cancel has started
}
