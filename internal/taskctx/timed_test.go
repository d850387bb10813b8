package taskctx_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/taskctx"
)

func TestDeadlineOutlastsTheAttemptOnlyForADerivedContext(t *testing.T) {
	limit := func(ctx context.Context) (context.Context, func()) { return context.WithTimeout(ctx, time.Hour) }
	for name, c := range map[string]struct {
		use  func(context.Context) (context.Context, func())
		kept bool
	}{
		"read":              {use: func(ctx context.Context) (context.Context, func()) { ctx.Deadline(); return ctx, func() {} }},
		"derived, not read": {use: func(ctx context.Context) (context.Context, func()) { return context.WithCancel(ctx) }},
		"derived and canceled": {use: func(ctx context.Context) (context.Context, func()) {
			_, cancel := limit(ctx)
			cancel()
			return ctx, cancel
		}},
		"derived":                   {limit, true},
		"derived through a wrapper": {func(ctx context.Context) (context.Context, func()) { return limit(plain{ctx}) }, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			timed := taskctx.NewTimed(childOf(t.Context()), time.Now().Add(time.Minute))
			ctx, release := c.use(timed)
			defer release()
			children := []context.Context{childOf(timed), childOf(plain{timed})}
			assert.False(t, timed.Finish(), name)
			timed.Expire()

			time.Sleep(time.Minute - 1)
			assert.NoError(t, ctx.Err(), name)
			time.Sleep(time.Nanosecond)
			synctest.Wait()
			_, hasDeadline := ctx.Deadline()
			assert.Equal(t, c.kept, hasDeadline, name)
			assert.Equal(t, c.kept, ctx.Err() != nil, name)
			for _, child := range children {
				assert.NoError(t, child.Err(), name)
			}
		})
	}
}

func TestExpiredContextKeepsItsDeadline(t *testing.T) {
	parent, deadline := childOf(background), time.Now()
	timed := taskctx.NewTimed(parent, deadline)
	child := childOf(timed)
	timed.Expire()
	assert.True(t, timed.Finish())
	got, _ := timed.Deadline()
	assert.Equal(t, deadline, got)
	assert.Equal(t, context.DeadlineExceeded, timed.Err())
	assert.Equal(t, context.DeadlineExceeded, child.Err())
	assert.NoError(t, parent.Err(), "the next attempt needs it")
}

func TestEndFromAboveGoesBeforeALaterExpiry(t *testing.T) {
	root, cancel := context.WithCancelCause(background)
	timed := taskctx.NewTimed(childOf(root), time.Now())
	cancel(io.EOF)
	timed.Expire()
	assert.Equal(t, io.EOF, context.Cause(timed))
}
