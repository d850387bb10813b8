//go:build !pilfer_explore

package sched

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/prim"
)

// A diary drives a Worker's record of its jobs by hand.
type diary struct{ *Worker }

// run has jobs of the given length follow each other for a while, with a checkpoint in each.
func (d diary) run(each, total time.Duration) {
	for ; total > 0; total -= each {
		if d.BeginFork() {
			d.BeginFork() // only the outermost counts
			d.now += each
			d.reviewJobs()
			d.EndJob()
		}
	}
}

// withDiary calls test in a bubble, where a period lasts until the test sleeps.
func withDiary(t *testing.T, test func(*testing.T, diary)) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{Source: noTasks{}, Clock: prim.NewClock(), Slots: 1})
		defer s.Close()
		test(t, diary{s.newWorker()})
	})
}

func TestOnlyARunOfTinyJobsMakesAWorkerQuiet(t *testing.T) {
	withDiary(t, func(t *testing.T, d diary) {
		d.run(2*tinyJob, time.Second)
		assert.False(t, d.Quiet(), "after longer jobs")
		for range 100 {
			d.run(time.Microsecond, quietPeriod/2)
			assert.False(t, d.Quiet(), "between long jobs")
			d.run(quietPeriod, quietPeriod)
		}
		d.run(time.Microsecond, 2*quietPeriod)
		assert.True(t, d.Quiet())
		assert.EqualValues(t, 1, d.threshold.Load())
	})
}

func TestLongJobEndsTheQuietAndALongRunResumesIt(t *testing.T) {
	withDiary(t, func(t *testing.T, d diary) {
		d.run(time.Microsecond, 10*quietPeriod)
		d.run(time.Second, time.Second)
		assert.False(t, d.Quiet())
		assert.EqualValues(t, d.offering.Threshold(), d.threshold.Load())
		d.run(time.Microsecond, 2*tinyWindow)
		assert.True(t, d.Quiet())
	})
}

func TestQuietEndsWithItsPeriod(t *testing.T) {
	withDiary(t, func(t *testing.T, d diary) {
		d.run(time.Microsecond, 10*quietPeriod)
		time.Sleep(quietPeriod + 1)
		assert.False(t, d.Quiet())
		d.freshSlice()
		assert.EqualValues(t, d.offering.Threshold(), d.threshold.Load())
	})
}

func TestWorkerWithASpawnedChildIsNeverQuiet(t *testing.T) {
	withDiary(t, func(t *testing.T, d diary) {
		d.spawns.frames = []*Frame{{}}
		d.run(time.Microsecond, 10*quietPeriod)
		assert.False(t, d.Quiet())
	})
}
