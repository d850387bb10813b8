package future_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// manyWaits is well over the number from which a context counts as shared.
const manyWaits = 200

// waitOften waits under ctx for one future after another, each of which resolves meanwhile.
func waitOften(ctx context.Context, t *testing.T, task *fakeTask) {
	for i := range manyWaits {
		f := newFuture(task)
		go resolve(f, i, nil)
		got, err := f.Wait(ctx)
		assert.NoError(t, err)
		assert.Equal(t, i, got)
	}
}

func TestContextThatManyWaitsShareStillEndsEach(t *testing.T) {
	task := new(fakeTask)
	ctx, cancel := context.WithCancel(t.Context())
	var warm, ended sync.WaitGroup
	for range 4 {
		warm.Add(1)
		ended.Go(func() {
			waitOften(ctx, t, task)
			warm.Done()
			_, err := newFuture(task).Wait(ctx)
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
	warm.Wait()
	runtime.Gosched()
	cancel()
	ended.Wait()
}

func TestSharedContextThatEndsAsTheCellResolvesLeavesNoSignal(t *testing.T) {
	task := new(fakeTask)
	for range 50 {
		ctx, cancel := context.WithCancel(t.Context())
		waitOften(ctx, t, task) // a signal left over from the last round would end one of these early
		f := newFuture(task)
		go cancel()
		go resolve(f, 1, nil)
		if got, err := f.Wait(ctx); err == nil {
			require.Equal(t, 1, got)
		} else {
			require.ErrorIs(t, err, context.Canceled)
		}
	}
}

func TestSharedContextFromOutsideABubbleEndsAWaitInIt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ctx.Done() // makes its channel outside the bubble
	warm := make(chan struct{})
	go func() { <-warm; cancel() }()
	synctest.Test(t, func(t *testing.T) {
		task := new(fakeTask)
		waitOften(ctx, t, task)
		close(warm)
		_, err := newFuture(task).Wait(ctx)
		assert.ErrorIs(t, err, context.Canceled)
	})
}

// An ownContext ends by a channel of its own, and counts the calls of Done.
type ownContext struct {
	context.Context
	done  chan struct{}
	calls int // with no lock, since its owner may reuse it once a wait has returned
}

func (c *ownContext) Done() <-chan struct{} { c.calls++; return c.done }

func TestSharedContextOfAnotherKindIsOnlyUsedByItsWaiter(t *testing.T) {
	ctx := &ownContext{Context: context.Background(), done: make(chan struct{})}
	waitOften(ctx, t, new(fakeTask))
	assert.LessOrEqual(t, ctx.calls, manyWaits)
}
