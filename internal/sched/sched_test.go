//go:build !pilfer_explore

package sched

import (
	"context"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/clock"
	"github.com/pilfer/pilfer/internal/policy"
	"github.com/pilfer/pilfer/internal/timeline"
)

// A bench is a Scheduler fed from a channel. It is also its tasks' Task.
type bench struct {
	*Scheduler
	tasks chan func(*Worker)
}

func newBench(t *testing.T, cfg Config) *bench {
	b := &bench{tasks: make(chan func(*Worker), 100)}
	cfg.Source, cfg.Clock = b, clock.New()
	b.Scheduler = New(cfg)
	t.Cleanup(func() {
		b.Close()
		<-b.Done()
	})
	return b
}

func (b *bench) NewFeed(int) Feed         { return b }
func (b *bench) Pending() bool            { return len(b.tasks) > 0 }
func (b *bench) Share(int) float64        { return float64(min(len(b.tasks), 1)) }
func (b *bench) Drained() bool            { return !b.Pending() }
func (b *bench) Context() context.Context { return context.Background() }
func (b *bench) Labels() context.Context  { return context.Background() }
func (b *bench) Rank() int                { return 0 }
func (b *bench) Suspended(int)            {}
func (b *bench) Span() timeline.Span      { return timeline.Span{} }

func (b *bench) RunNext(w *Worker) bool {
	select {
	case task := <-b.tasks:
		w.Begin(b)
		task(w)
		return true
	default:
		return false
	}
}

func (b *bench) start(task func(*Worker)) {
	b.tasks <- task
	b.Notify()
}

// A census is what a Scheduler has going.
type census struct {
	live, sleepers, free int
	ticking              bool
}

func (b *bench) census() census {
	b.mu.Lock()
	defer b.unlock()
	return census{b.live, len(b.sleepers), len(b.free), b.overdraft.set || b.nudge.set || b.elastic.alarm.set}
}

func TestNothingStartsBeforeThereIsWork(t *testing.T) {
	assert.Equal(t, census{free: 4}, newBench(t, Config{Slots: 4, MaxSlots: 8}).census())
}

func TestNoAlarmOutlastsItsReason(t *testing.T) {
	t.Run("grace", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, Config{Slots: 1})
			b.start(func(w *Worker) { w.Lend(func() { time.Sleep(time.Millisecond) }) })
			b.start(func(*Worker) { time.Sleep(time.Second) })
			time.Sleep(grace)
			require.True(t, b.census().ticking)
			time.Sleep(3 * grace)
			assert.False(t, b.census().ticking, "the resumer has overdrawn and ended")
			time.Sleep(time.Second)
		})
	})
	t.Run("growth", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, Config{Slots: 1, MaxSlots: 4, ShrinkAfter: time.Minute})
			for range 4 {
				b.start(func(*Worker) { time.Sleep(time.Second) })
			}
			time.Sleep(2 * time.Second)
			require.Equal(t, census{live: 4, sleepers: 4, free: 4, ticking: true}, b.census())
			time.Sleep(2 * time.Minute)
			assert.Equal(t, census{live: 1, sleepers: 1, free: 1}, b.census())
		})
	})
	t.Run("nudge", func(t *testing.T) {
		b, done := newBench(t, Config{Slots: 1}), make(chan struct{})
		b.start(func(w *Worker) {
			defer close(done)
			for !b.census().ticking {
				w.Poll()
			}
		})
		<-done
		assert.Eventually(t, func() bool { return b.census() == census{live: 1, sleepers: 1, free: 1} },
			time.Minute, time.Millisecond)
	})
}

func TestFewWorkersOutliveAPeakOfWaitingTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{Slots: 2})
		for range 100 {
			b.start(func(w *Worker) { w.Lend(func() { time.Sleep(time.Second) }) })
		}
		synctest.Wait()
		require.GreaterOrEqual(t, b.census().live, 100)
		time.Sleep(time.Minute)
		assert.Equal(t, census{live: 2 + spareSleepers, sleepers: 2 + spareSleepers, free: 2}, b.census())
	})
}

func TestLingeringWorkerIsReusedOrExits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{Slots: 1, Linger: time.Second})
		ran := make(chan *Worker)
		runAfter := func(d time.Duration) *Worker {
			time.Sleep(d)
			b.start(func(w *Worker) { ran <- w })
			return <-ran
		}
		first := runAfter(0)
		assert.Same(t, first, runAfter(time.Second-1))
		assert.NotSame(t, first, runAfter(time.Second+1))
		for range 200 { // the task and the end of the lingering come at the same instant
			runAfter(time.Second)
		}
		time.Sleep(2 * time.Second)
		assert.Equal(t, census{free: 1}, b.census())
	})
}

func TestResumersAndNewTasksTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Config{Slots: 1})
		var order []string // the slot is its lock
		wake := []chan struct{}{make(chan struct{}), make(chan struct{})}
		for i, name := range []string{"resumer 1", "resumer 2"} {
			b.start(func(w *Worker) {
				w.Lend(func() { <-wake[i] })
				order = append(order, name)
			})
		}
		var all sync.WaitGroup
		all.Add(2)
		b.start(func(*Worker) {
			for _, c := range wake {
				close(c)
				time.Sleep(time.Microsecond) // it joins the queue
			}
			for _, name := range []string{"task 1", "task 2"} {
				b.start(func(*Worker) { order = append(order, name); all.Done() })
			}
		})
		all.Wait()
		assert.Equal(t, []string{"resumer 1", "task 1", "resumer 2", "task 2"}, order)
	})
}

func TestLendTakesASlotBackAfterAPanic(t *testing.T) {
	newBench(t, Config{Slots: 1}).start(func(w *Worker) {
		assert.Panics(t, func() {
			w.Lend(func() {
				assert.Nil(t, w.slot)
				w.Lend(func() { panic("boom") })
			})
		})
		assert.NotNil(t, w.slot)
	})
}

func TestForksRunInPlaceOnlyBehindEnoughOffers(t *testing.T) {
	w := newBench(t, Config{Slots: 1}).newWorker()
	w.countdown = math.MaxInt
	for range policy.Keep {
		assert.False(t, w.InPlace())
		w.forks.Push(new(Frame))
	}
	assert.True(t, w.InPlace())

	w.forks.Thief().Steal()
	assert.False(t, w.InPlace(), "after a thief has come")
	w.forks.Push(new(Frame))

	w.threshold.Store(nudged)
	assert.False(t, w.InPlace(), "after a nudge")
	w.applyOffering()

	w.countdown = 1
	assert.True(t, w.InPlace())
	assert.False(t, w.InPlace(), "when a checkpoint is due")
}

func TestStrideShrinksAtOnceAndGrowsGradually(t *testing.T) {
	for name, tc := range map[string]struct {
		steps   int
		elapsed time.Duration
		want    int
	}{
		"on time":     {1000, checkpointPeriod, 1000},
		"slow":        {1000, 100 * checkpointPeriod, 10},
		"very slow":   {1000, time.Hour, 0},
		"fast":        {1000, checkpointPeriod / 100, 4000},
		"no time":     {1, 0, 4},
		"at the most": {maxStride, checkpointPeriod / 2, maxStride},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBench(t, Config{Slots: 1})
				b.fake = false // pace by the bubble's clock, which the test moves
				w := b.newWorker()
				w.pacing.stride, w.pacing.nextBreath = tc.steps, math.MaxInt64
				time.Sleep(tc.elapsed)
				w.checkpoint()
				assert.Equal(t, tc.want, w.countdown)
				assert.Equal(t, tc.want > firstStride, b.census().ticking, "a long count is backed by the timer")
			})
		})
	}
}
