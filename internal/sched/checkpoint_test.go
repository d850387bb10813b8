//go:build !pilfer_explore

package sched

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/prim"
)

// noTasks is a Source that never has any.
type noTasks struct{ Source }

func (noTasks) NewFeed(int) Feed { return nil }
func (noTasks) Pending() bool    { return false }
func (noTasks) Drained() bool    { return true }

func idleScheduler(t *testing.T) *Scheduler {
	s := New(Config{Slots: 1, Source: noTasks{}, Clock: prim.NewClock()})
	t.Cleanup(s.Close)
	return s
}

func TestForksRunInPlaceOnlyBehindEnoughOffers(t *testing.T) {
	w := idleScheduler(t).newWorker()
	w.countdown = math.MaxInt
	for range Keep {
		assert.False(t, w.InPlace())
		w.forks.Push(new(Frame))
	}
	assert.True(t, w.InPlace())

	w.forks.Thief().Steal()
	assert.False(t, w.InPlace(), "after a thief has come")
	w.forks.Push(new(Frame))

	w.threshold.Store(checkpointNow)
	assert.False(t, w.InPlace(), "after the alarm")
	w.threshold.Store(Keep)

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
				s := idleScheduler(t)
				s.fakeClock = false // pace by the bubble's clock, which the test moves
				w := s.newWorker()
				w.stride, w.nextYield = tc.steps, math.MaxInt64
				time.Sleep(tc.elapsed)
				w.checkpointInTask()
				assert.Equal(t, tc.want, w.countdown)
				assert.Equal(t, tc.want > firstStride, s.Census().Ticking, "a long count is backed by the timer")
			})
		})
	}
}
