package workloads

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/deque"
)

func rings() []*harness.Workload { return []*harness.Workload{ring(1), ring(8)} }

// ring passes numbers one at a time, to as many consumers as there are
// workers. Where a queue cannot wait, a miss yields the CPU and tries again.
func ring(producers int) *harness.Workload {
	const byRing, byUnbounded, byChan, byXsync = "pilfer Ring", "pilfer Queue, unbounded", "channel", "xsync MPMCQueue"
	through := func(open func() (push func(int), pop func() int)) func(*harness.Trial) {
		return func(t *harness.Trial) {
			push, pop := open()
			timed(func(p harness.Params) uint64 { return pass(p, producers, push, pop) })(t)
		}
	}
	return &harness.Workload{
		Name:  fmt.Sprint("ring/", producers),
		Title: "%s numbers through a queue of 4,096, from " + count(producers, "producer"),
		Sizes: harness.Sizes{2e6, 4e5, 1e4},
		Item:  "number",
		Want:  sumBelow,
		Contestants: []harness.Contestant{
			{Name: byRing, Run: through(openRing)},
			{Name: byUnbounded, Run: through(openUnbounded)},
			{Name: byChan, Run: through(openChan)},
			{Name: byXsync, Run: through(openXsync)},
		},
	}
}

func pass(p harness.Params, producers int, push func(int), pop func() int) uint64 {
	var (
		total atomic.Uint64
		wg    sync.WaitGroup
	)
	wg.Go(func() {
		chunks(producers, p.Size, func(lo, hi int) {
			for i := lo; i < hi; i++ {
				push(i)
			}
		})
	})
	chunks(p.Workers, p.Size, func(lo, hi int) {
		var sum uint64
		for range hi - lo {
			sum += uint64(pop())
		}
		total.Add(sum)
	})
	wg.Wait()
	return total.Load()
}

func openChan() (push func(int), pop func() int) {
	c := make(chan int, queueSize)
	return func(v int) { c <- v }, func() int { return <-c }
}

func openRing() (push func(int), pop func() int) {
	r := must(deque.NewRing[int](queueSize))
	return retrying(r.TryPush, r.TryPop)
}

func openUnbounded() (push func(int), pop func() int) {
	q := deque.NewUnboundedQueue[int]()
	return func(v int) { check(q.Push(background, v)) }, func() int { return must(q.Pop(background)) }
}

func openXsync() (push func(int), pop func() int) {
	q := xsync.NewMPMCQueue[int](queueSize)
	return retrying(q.TryEnqueue, q.TryDequeue)
}

func retrying(tryPush func(int) bool, tryPop func() (int, bool)) (push func(int), pop func() int) {
	push = func(v int) {
		for !tryPush(v) {
			runtime.Gosched()
		}
	}
	pop = func() int {
		for {
			if v, ok := tryPop(); ok {
				return v
			}
			runtime.Gosched()
		}
	}
	return push, pop
}
