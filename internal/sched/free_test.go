//go:build !pilfer_explore

package sched_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/sched/schedtest"
)

func TestSchedulerShrinksBesideAWithheldSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 2})
		for _, run := range []func(*sched.Worker){
			func(w *sched.Worker) { sleep(w, 10*time.Millisecond) }, // stalls, and ends in position 0, which is then withheld
			func(*sched.Worker) { time.Sleep(time.Hour) },           // is replaced there
			func(*sched.Worker) { time.Sleep(time.Second) },         // leaves position 1 free
		} {
			b.Start(run)
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Minute)
		require.Equal(t, 1, b.Census().Free)
		require.Equal(t, 1, b.Census().Replaced)
		b.Resize(1)
		time.Sleep(time.Hour)
		assert.Equal(t, 1, b.Census().Free)
	})
}

func TestManyWorkersLastForTheIdleTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 64, Transient: true, IdleTimeout: 20 * time.Millisecond})
		b.Start(func(*sched.Worker) {})
		time.Sleep(18 * time.Millisecond)
		for range 64 {
			b.Start(func(*sched.Worker) { time.Sleep(time.Millisecond) })
		}
		time.Sleep(3 * time.Millisecond)
		assert.Equal(t, 64, b.Census().Live, "they have been idle for 2 ms")
	})
}

func TestSparesOfFreeSlotsLeavePinnedThreadsForTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slots = 32
		b := schedtest.New(t, sched.Config{Slots: slots, Pinning: sched.PretendToPin()})
		var nest func(w *sched.Worker, depth int)
		nest = func(w *sched.Worker, depth int) {
			if depth > 0 {
				registered := make(chan struct{})
				b.Enqueue(func(child *sched.Worker) { nest(child, depth-1); <-registered; w.Ready(child) })
				w.Wait(func() bool { close(registered); return true })
			}
		}
		var held sync.WaitGroup
		held.Add(1)
		for range 24 { // each in turn waits three deep
			b.Start(func(w *sched.Worker) { nest(w, 3); held.Wait() })
			synctest.Wait()
		}
		held.Done()
		for round := range 3 {
			time.Sleep(time.Hour)
			var unpinned atomic.Int32
			for range slots {
				b.Start(func(w *sched.Worker) {
					if !w.IsPinned() {
						unpinned.Add(1)
					}
					time.Sleep(time.Second)
				})
			}
			time.Sleep(time.Minute)
			assert.Zero(t, unpinned.Load(), "round %d", round)
		}
	})
}

func TestOnlyASlotThatIsMostlyBusyButOftenIdlePutsOffItsYields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 1})
		spell := func(rest, work time.Duration) bool {
			time.Sleep(rest)
			putOff := make(chan bool)
			b.Start(func(w *sched.Worker) { time.Sleep(work); putOff <- w.PutsOffYields() })
			return <-putOff
		}
		const short = 100 * time.Microsecond
		assert.False(t, spell(short, time.Millisecond), "at first")
		assert.True(t, spell(short, time.Millisecond), "at 90% load")
		assert.False(t, spell(time.Second, short), "after a long rest")
		assert.False(t, spell(time.Millisecond, time.Second), "at 10% load")
		assert.False(t, spell(short, short), "after a long spell")
	})
}
