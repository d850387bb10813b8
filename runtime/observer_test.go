package runtime_test

import (
	"context"
	"fmt"
	goruntime "runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// livesOf returns each task's events in short, as "submitted started:1 completed:1".
func livesOf(events []task.Event) map[task.ID]string {
	lives := map[task.ID]string{}
	for _, e := range events {
		step := fmt.Sprintf("%v:%d", e.Kind, e.Attempt)
		switch e.Kind {
		case task.Submitted:
			step = e.Kind.String()
		case task.Ended:
			step = fmt.Sprintf("%v:%d", e.Outcome, e.Attempt)
		}
		lives[e.ID] = strings.TrimSpace(lives[e.ID] + " " + step)
	}
	return lives
}

func TestObserverSeesEachStepOfEachLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events journal[task.Event]
		rt := newRuntime(t, runtime.Config{Workers: 2, Observer: events.add})
		retry := task.WithRetry(task.Retry{Attempts: 2})
		failed := submit(t, rt, failBoom, retry)
		want := map[task.ID]string{failed.ID(): "submitted started:1 retried:1 started:2 failed:2"}
		expect := func(f job, life string) { want[f.ID()] = life }
		expect(submit(t, rt, succeed), "submitted started:1 completed:1")
		expect(submit(t, rt, succeed, task.WithDelay(time.Second)), "submitted started:1 completed:1")
		expect(submit(t, rt, func(context.Context) error { panic("boom") }, retry), "submitted started:1 failed:1")
		expect(submit(t, rt, untilCanceled, task.WithTimeout(time.Second)), "submitted started:1 timed out:1")
		expect(submit(t, rt, inTurn(nil, errBoom), task.WithPeriod(time.Second)), "submitted started:1 started:2 failed:2")
		expect(submit(t, rt, mustNotRun(t), task.After(failed)), "submitted canceled:0")
		expect(submit(t, rt, mustNotRun(t), task.WithDelay(time.Hour)), "submitted canceled:0")
		time.Sleep(time.Minute)
		require.NoError(t, rt.Close())

		require.Error(t, rt.Go(background, noop), "a refused task has no events")
		assert.Equal(t, want, livesOf(events.all()))
	})
}

func TestObserverSeesTasksOfEveryEntranceInOrder(t *testing.T) {
	var events journal[task.Event]
	rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: 4, Observer: events.add})
	rounds := scaled(500)
	for range rounds {
		for _, enter := range entrances {
			require.NoError(t, enter(background, rt, noop))
		}
		require.NoError(t, nestedWaits["Group"](rt, func() error {
			return rt.Run(background, func(*runtime.Worker) error { return nil })
		}))
	}
	require.NoError(t, rt.Close())
	lives := livesOf(events.all())
	assert.Len(t, lives, rounds*(len(entrances)+3))
	for _, life := range lives {
		require.Equal(t, "submitted started:1 completed:1", life)
	}
}

func TestEventsDescribeTheTaskAndComeBeforeItsFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []task.Event // without a lock: one task's events are ordered
		rt := newRuntime(t, runtime.Config{Observer: func(e task.Event) { events = append(events, e) }})
		f := submit(t, newQueue(t, rt, runtime.QueueConfig{Name: "mail"}), failBoom,
			task.WithName("send"), task.WithPriority(task.High), task.WithDelay(time.Second),
			task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second, Demote: true}))
		<-f.Done()

		want := []task.Event{
			{Kind: task.Submitted, Priority: task.High},
			{Kind: task.Started, Priority: task.High, Attempt: 1, Age: time.Second},
			{Kind: task.Retried, Priority: task.High, Attempt: 1, Age: time.Second, Err: errBoom},
			{Kind: task.Started, Priority: task.Normal, Attempt: 2, Age: 2 * time.Second},
			{Kind: task.Ended, Priority: task.Normal, Attempt: 2, Age: 2 * time.Second, Err: errBoom, Outcome: task.Failed},
		}
		for i := range want {
			want[i].ID, want[i].Name, want[i].Queue = f.ID(), "send", "mail"
		}
		assert.Equal(t, want, events)
	})
}

func TestObserverThatPanicsOnSubmissionLosesNoTask(t *testing.T) {
	logged := defaultLog(t)
	rt := newRuntime(t, runtime.Config{Observer: func(e task.Event) {
		if e.Kind == task.Submitted {
			explode()
		}
	}})
	assert.NoError(t, errOf(submit(t, rt, succeed)))
	assert.Contains(t, logged.String(), "Config.Observer panicked")
}

func TestObserversGoexitDuringASubmissionLosesNoTask(t *testing.T) {
	// exitAt returns an observer that calls Goexit at the first such event once armed is set.
	exitAt := func(kind task.EventKind, armed *atomic.Bool) func(task.Event) {
		return func(e task.Event) {
			if e.Kind == kind && armed.CompareAndSwap(true, false) {
				goruntime.Goexit()
			}
		}
	}
	inBubble(t, "a member at its group's limit", func(t *testing.T) {
		var armed, ran atomic.Bool
		rt := newRuntime(t, runtime.Config{Observer: exitAt(task.Submitted, &armed)})
		g := rt.NewGroup(background)
		g.SetLimit(1)
		g.KeepGoing()
		g.Go(func(context.Context) error {
			armed.Store(true)
			g.Go(func(context.Context) error { ran.Store(true); return nil })
			return nil
		})
		require.ErrorIs(t, g.Wait(), task.ErrGoexit)
		assert.True(t, ran.Load())
	})
	inBubble(t, "a task that drops the oldest", func(t *testing.T) {
		var armed atomic.Bool
		rt := newRuntime(t, runtime.Config{QueueSize: 1, Overflow: runtime.DropOldest, Observer: exitAt(task.Ended, &armed)})
		rt.Pause()
		submit(t, rt, mustNotRun(t))
		armed.Store(true)
		go func() { _, _ = trySubmit(background, rt, succeed) }()
		synctest.Wait()
		require.NoError(t, rt.Close())
		assert.EqualValues(t, 1, rt.Stats().Completed)
		assert.EqualValues(t, 1, rt.Stats().Dropped)
	})
}
