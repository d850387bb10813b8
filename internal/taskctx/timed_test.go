package taskctx_test

import (
	"context"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/taskctx"
)

// Each of these returns a way to ask whether ctx has ended.
var observers = map[string]func(*testing.T, context.Context) func() bool{
	"Err":  func(_ *testing.T, ctx context.Context) func() bool { return func() bool { return ctx.Err() != nil } },
	"Done": func(_ *testing.T, ctx context.Context) func() bool { return closing(ctx) },
	"WithTimeout": func(t *testing.T, ctx context.Context) func() bool {
		derived, cancel := context.WithTimeout(ctx, time.Hour)
		t.Cleanup(cancel)
		return closing(derived)
	},
	"WithTimeout of a wrapper": func(t *testing.T, ctx context.Context) func() bool {
		derived, cancel := context.WithTimeout(plain{ctx}, time.Hour)
		t.Cleanup(cancel)
		return closing(derived)
	},
	"a wait": func(t *testing.T, ctx context.Context) func() bool {
		var told atomic.Bool
		l := &taskctx.Listener{Notifier: notifier(func() { told.Store(true) })}
		var waiter sync.WaitGroup // the attempt's own goroutine could not wait and return too
		waiter.Go(func() { assert.True(t, taskctx.Until(plain{ctx}).Listen(l)) })
		waiter.Wait()
		return told.Load
	},
}

func closing(ctx context.Context) func() bool {
	done := ctx.Done()
	return func() bool { return isClosed(done) }
}

func TestDeadlineOutlastsTheAttemptForAllButTasks(t *testing.T) {
	for name, observe := range observers {
		for _, when := range []string{"during", "after"} {
			t.Run(name+"/"+when, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					deadline := time.Now().Add(time.Minute)
					timed := taskctx.NewTimed(childOf(t.Context()), deadline)
					children := []context.Context{childOf(timed)}
					var ended func() bool
					if when == "during" {
						ended = observe(t, timed)
					}
					assert.False(t, timed.Finish())
					if ended == nil {
						ended = observe(t, timed)
						children = append(children, childOf(timed), childOf(plain{timed}))
					}
					timed.Expire()

					time.Sleep(time.Minute - 1)
					synctest.Wait()
					assert.False(t, ended())
					time.Sleep(time.Nanosecond)
					synctest.Wait()
					assert.True(t, ended())
					assert.Equal(t, context.DeadlineExceeded, context.Cause(timed))
					assert.True(t, isClosed(timed.Done()))
					got, _ := timed.Deadline()
					assert.Equal(t, deadline, got)
					for _, child := range children {
						assert.NoError(t, child.Err())
					}
				})
			})
		}
	}
}

func TestReturnedAttemptReportsTheEndThatCameFirst(t *testing.T) {
	for cancelAfter, want := range map[time.Duration]error{time.Second: io.EOF, time.Hour: context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			root, cancel := context.WithCancelCause(background)
			timed := taskctx.NewTimed(childOf(root), time.Now().Add(time.Minute))
			timed.Done()
			timed.Finish()
			time.Sleep(cancelAfter)
			cancel(io.EOF)
			time.Sleep(time.Hour)
			assert.Equal(t, want, context.Cause(timed))
		})
	}
}

// leaveTimed returns the channel of an attempt that has returned.
func leaveTimed(deadline time.Time) <-chan struct{} {
	timed := taskctx.NewTimed(childOf(background), deadline)
	defer timed.Finish()
	return timed.Done()
}

func TestAlarmsAreNeverEarlyAndSurviveCollections(t *testing.T) {
	leaveTimed(time.Now().Add(time.Hour)) // which the others must overtake
	var woken sync.WaitGroup
	for i := range 4 * many {
		deadline := time.Now().Add(time.Duration(20+i*7%50) * time.Millisecond)
		if done := leaveTimed(deadline); i%4 == 0 {
			woken.Go(func() {
				<-done
				assert.LessOrEqual(t, time.Until(deadline), time.Duration(0))
			})
		}
		if i%many == 0 {
			runtime.GC()
		}
	}
	woken.Wait()
}

func TestAlarmsThatNobodyWaitsForAreDropped(t *testing.T) {
	const attempts = 50_000
	taskctx.ForgetLeakProfile()
	before := liveHeap()
	for i := range attempts {
		if leaveTimed(time.Now().Add(time.Hour)); i%1000 == 0 {
			runtime.GC()
		}
	}
	assert.Less(t, liveHeap()-before, int64(16*attempts))
}

// A context may be canceled from outside a bubble in which tasks have used it.
func TestChannelsOfABubbleAreLeftAloneFromOutside(t *testing.T) {
	root, cancel := context.WithCancel(background)
	for _, outer := range []context.Context{root, childOf(root)} {
		outer.Done()
		synctest.Test(t, func(*testing.T) {
			leaveDone(outer)
			childOf(outer).Done() // as of a group for which nobody waits
		})
	}
	ours := leaveDone(root)
	cancel()
	<-ours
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
