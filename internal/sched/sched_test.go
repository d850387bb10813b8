//go:build !pilfer_explore

package sched_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/sched/schedtest"
)

const grace = sched.Grace

// await suspends w's task until c is closed.
func await(w *sched.Worker, c <-chan struct{}) {
	w.Wait(func() bool {
		go func() { <-c; w.Ready(nil) }()
		return true
	})
}

// sleep suspends w's task for d.
func sleep(w *sched.Worker, d time.Duration) {
	w.Wait(func() bool {
		time.AfterFunc(d, func() { w.Ready(nil) })
		return true
	})
}

func TestNothingStartsBeforeThereIsWork(t *testing.T) {
	assert.Equal(t, sched.Census{Free: 4}, schedtest.New(t, sched.Config{Slots: 4, MaxSlots: 8}).Census())
}

func TestNoAlarmOutlastsItsReason(t *testing.T) {
	t.Run("grace", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := schedtest.New(t, sched.Config{Slots: 1})
			b.Start(func(w *sched.Worker) { sleep(w, time.Millisecond) })
			b.Start(func(*sched.Worker) { time.Sleep(time.Second) })
			time.Sleep(grace)
			require.True(t, b.Census().Ticking)
			time.Sleep(3 * grace)
			assert.False(t, b.Census().Ticking, "the resumer has had its slot and ended")
			time.Sleep(time.Second)
		})
	})
	t.Run("replacement", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := schedtest.New(t, sched.Config{Slots: 1, MaxSlots: 40, IdleTimeout: time.Minute})
			for range 40 {
				b.Start(func(*sched.Worker) { time.Sleep(time.Second) })
			}
			time.Sleep(2 * time.Second)
			require.Greater(t, b.Census().Sleepers, 2+sched.ExtraSleepers)
			require.True(t, b.Census().Ticking)
			time.Sleep(2 * time.Minute)
			assert.Equal(t, sched.Census{Live: 2 + sched.ExtraSleepers, Sleepers: 2 + sched.ExtraSleepers, Free: 1}, b.Census(), "one is the slot's spare")
		})
	})
	t.Run("reminder", func(t *testing.T) {
		b, done := schedtest.New(t, sched.Config{Slots: 1}), make(chan struct{})
		b.Start(func(w *sched.Worker) {
			defer close(done)
			for !b.Census().Ticking {
				w.Poll()
			}
		})
		<-done
		assert.Eventually(t, func() bool { return b.Census() == sched.Census{Live: 1, Sleepers: 1, Free: 1} },
			time.Minute, time.Millisecond)
	})
}

func TestFewWorkersOutliveAPeakOfWaitingTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 2})
		for range 100 {
			b.Start(func(w *sched.Worker) { sleep(w, time.Second) })
		}
		synctest.Wait()
		require.GreaterOrEqual(t, b.Census().Live, 100)
		time.Sleep(time.Minute)
		left := b.Census()
		assert.Equal(t, sched.Census{Live: left.Live, Sleepers: left.Live, Free: 2}, left)
		assert.GreaterOrEqual(t, left.Live, 2+sched.ExtraSleepers)
		assert.LessOrEqual(t, left.Live, 2+sched.ExtraSleepers+2*sched.RestingSpares)
	})
}

func TestLingeringWorkerIsReusedOrExits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 1, Transient: true, IdleTimeout: time.Second})
		ran := make(chan *sched.Worker)
		runAfter := func(d time.Duration) *sched.Worker {
			time.Sleep(d)
			b.Start(func(w *sched.Worker) { ran <- w })
			return <-ran
		}
		first := runAfter(0)
		assert.Same(t, first, runAfter(time.Second-1))
		assert.NotSame(t, first, runAfter(time.Second+1))
		for range 200 { // the task and the end of the lingering come at the same instant
			runAfter(time.Second)
		}
		time.Sleep(2 * time.Second)
		assert.Equal(t, sched.Census{Free: 1}, b.Census())
	})
}

func TestResumersAndNewTasksTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 1})
		var order []string // the slot is its lock
		wake := []chan struct{}{make(chan struct{}), make(chan struct{})}
		for i, name := range []string{"resumer 1", "resumer 2"} {
			b.Start(func(w *sched.Worker) {
				await(w, wake[i])
				order = append(order, name)
			})
		}
		var all sync.WaitGroup
		all.Add(2)
		b.Start(func(*sched.Worker) {
			for _, c := range wake {
				close(c)
				time.Sleep(time.Microsecond) // it joins the queue
			}
			for _, name := range []string{"task 1", "task 2"} {
				b.Start(func(*sched.Worker) { order = append(order, name); all.Done() })
			}
		})
		all.Wait()
		assert.Equal(t, []string{"resumer 1", "task 1", "resumer 2", "task 2"}, order)
	})
}

func TestBlockTakesASlotBackAfterAPanic(t *testing.T) {
	schedtest.New(t, sched.Config{Slots: 1}).Start(func(w *sched.Worker) {
		assert.Panics(t, func() {
			w.Block(func() {
				assert.False(t, w.HasSlot())
				w.Block(func() { panic("boom") })
			})
		})
		assert.True(t, w.HasSlot())
	})
}
