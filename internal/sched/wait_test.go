//go:build !pilfer_explore

package sched_test

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/sched/schedtest"
)

func TestResumersGoByRankButNoneStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 1})
		var order strings.Builder // the slot is its lock
		for i, name := range "abABCDEFG" {
			b.StartAt(min(i/2, 1), func(w *sched.Worker) {
				sleep(w, time.Duration(1+i)*time.Microsecond)
				order.WriteRune(name)
			})
		}
		b.Start(func(*sched.Worker) { time.Sleep(grace / 2) })
		time.Sleep(time.Second)
		b.Locked(func() { assert.Equal(t, "ABCaDEFbG", order.String(), "at odds of %d", schedtest.Odds) })
	})
}

// call runs child as a task and waits for it. The child's end readies the waiter.
func call(b *schedtest.Bench, w *sched.Worker, child func(*sched.Worker)) {
	registered := make(chan struct{})
	b.Start(func(by *sched.Worker) {
		child(by)
		<-registered
		w.Ready(by)
	})
	w.Wait(func() bool { close(registered); return true })
}

// run runs task and returns when it has.
func run(b *schedtest.Bench, task func(*sched.Worker)) {
	done := make(chan struct{})
	b.Start(func(w *sched.Worker) { defer close(done); task(w) })
	<-done
}

func TestTreeOfWaitsNeedsAWorkerForEachLevelAndNoSharedLock(t *testing.T) {
	const depth = 8
	synctest.Test(t, func(t *testing.T) {
		b, leaves := schedtest.New(t, sched.Config{Slots: 1}), 0
		var tree func(w *sched.Worker, depth int)
		tree = func(w *sched.Worker, depth int) {
			if depth == 0 {
				leaves++
				return
			}
			for range 2 {
				call(b, w, func(w *sched.Worker) { tree(w, depth-1) })
			}
		}
		run(b, func(w *sched.Worker) {
			tree(w, depth)
			assert.Equal(t, depth, w.Spares())
			b.Locked(func() { tree(w, depth) }) // taking it would hang
		})
		assert.Equal(t, 2<<depth, leaves)
		synctest.Wait()
		assert.Equal(t, sched.Census{Live: depth + 1, Sleepers: depth + 1, Free: 1}, b.Census())
		assert.Zero(t, b.Suspended.Load())
	})
}

func TestFewSparesOutliveADeepChain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 1})
		var chain func(w *sched.Worker, left int)
		chain = func(w *sched.Worker, left int) {
			if left > 0 {
				call(b, w, func(w *sched.Worker) { chain(w, left-1) })
			}
		}
		run(b, func(w *sched.Worker) {
			chain(w, 500)
			assert.Equal(t, sched.MaxSpares, w.Spares())
		})
		synctest.Wait()
		assert.Equal(t, 1+sched.ExtraSleepers, b.Census().Live)
	})
}

func TestWaitThatIsOverBeforeItBeginsGoesOn(t *testing.T) {
	run(schedtest.New(t, sched.Config{Slots: 1}), func(w *sched.Worker) {
		w.Wait(func() bool { return false })
		assert.True(t, w.HasSlot())
	})
}

func TestWaiterIsResumedAlthoughItsChildCallsGoexit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 1})
		run(b, func(w *sched.Worker) {
			w.Wait(func() bool {
				b.Start(func(by *sched.Worker) { w.Ready(by); runtime.Goexit() })
				return true
			})
			assert.True(t, w.HasSlot())
		})
	})
}

func TestBlockThatDoesNotBlockStartsNoWorker(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // an idle P would run the watcher at once
	b, kept := schedtest.New(t, sched.Config{Slots: 1}), 0
	const rounds = 20
	for range rounds {
		var otherRan atomic.Bool
		run(b, func(w *sched.Worker) {
			b.Start(func(*sched.Worker) { otherRan.Store(true) })
			before := b.Census().Live
			for range 100 {
				w.Block(func() {})
			}
			if !otherRan.Load() && b.Census().Live == before {
				kept++
			}
		})
	}
	assert.Greater(t, kept, rounds/2, "Go may preempt a few calls")
}

func TestBlockThatBlocksLetsOthersRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := schedtest.New(t, sched.Config{Slots: 1})
		run(b, func(w *sched.Worker) {
			for range 100 {
				ran := make(chan struct{})
				b.Start(func(*sched.Worker) { close(ran) })
				w.Block(func() {})
				w.Block(func() { <-ran })
				assert.True(t, w.HasSlot())
			}
		})
		assert.Zero(t, b.Suspended.Load())
	})
}

func TestStallGoesToTheNewestAndOldestResumerByTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, order, release := schedtest.New(t, sched.Config{Slots: 1}), make(chan int), make(chan struct{})
		for i := range 4 {
			b.Start(func(w *sched.Worker) {
				sleep(w, time.Duration(1+i)*time.Microsecond)
				order <- i
				<-release
			})
		}
		b.Start(func(*sched.Worker) { <-release })
		assert.Equal(t, []int{3, 0, 1, 2}, []int{<-order, <-order, <-order, <-order})
		assert.Equal(t, 4, b.Census().Replaced)
		close(release)
	})
}

// The bound holds however slow the machine is, since a grace is never cut short.
func TestGraceDoublesWhileHoldersCompute(t *testing.T) {
	// Go counts goroutines without stopping them. On several Ps it misses those that are
	// between two queues, and the Scheduler would rightly take them for blocked.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const resumers, awaited = 20, 7
	b, wake := schedtest.New(t, sched.Config{Slots: 1}), make(chan struct{})
	var computing atomic.Int32
	var ended sync.WaitGroup
	var took atomic.Int64
	start := time.Now()
	compute := func() {
		defer ended.Done()
		if computing.Add(1) == 1+awaited {
			took.Store(int64(time.Since(start)))
		}
		for took.Load() == 0 {
			runtime.Gosched()
		}
	}
	ended.Add(resumers + 1)
	for range resumers {
		b.Start(func(w *sched.Worker) { await(w, wake); compute() })
	}
	b.Start(func(*sched.Worker) { start = time.Now(); close(wake); compute() })
	ended.Wait()
	// It takes 127 graces, and would take 7 without the doubling. A stray goroutine can make a round
	// look blocked, and the next is then of two resumers. If all single rounds do, it is 1+1+2+2+4.
	assert.GreaterOrEqual(t, time.Duration(took.Load()), 10*grace)
}
