package workloads

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// unrelated returns workloads whose cost should not depend on what else a
// runtime holds or has been through.
func unrelated() []*harness.Workload {
	trips := func(t *harness.Trial, h host) { calledBy(16, 0, one)(t, h.ctx, servedBy(h.rt)) }
	tripsLike := func(name string) harness.Workload {
		return harness.Workload{
			Name:  "unrelated/" + name,
			Title: "%s empty tasks, each submitted and awaited by one of 16 goroutines",
			Sizes: harness.Sizes{40_000, 10_000, 160},
			Item:  "task",
			Want:  itself,
		}
	}
	clears := harness.Workload{
		Name:  "unrelated/clear",
		Title: "Clear of an empty queue, %s times",
		Sizes: harness.Sizes{2000, 200, 2},
		Item:  "call",
		Want:  func(int) uint64 { return 0 }, // tasks removed
	}
	return []*harness.Workload{
		despite(tripsLike("queues"), trips, "beside 1,023 idle queues", useQueues),
		despite(clears, clearEmptyQueue, "beside 100,000 delayed tasks", delayTasks),
		despite(tripsLike("resize"), trips, "after Resize(4096) and back", resizeAndBack),
		afterATenant(), refusals(), flushes(),
		busyQueues("fair", "Fair", pilfer.Fair), busyQueues("ageing", "Ageing", pilfer.Ageing),
		heldQueues("paused", "paused queues", pauseQueue), heldQueues("limited", "queues at their limit", occupyQueue),
		chain("future", "a future", futureChain), chain("group", "a group", groupChain), chain("run", "a nested Run", runChain),
	}
}

// despite has run compete with itself: on a new runtime, and on one that burden has prepared.
func despite(w harness.Workload, run func(*harness.Trial, host), state string, burden func(*harness.Trial, host)) *harness.Workload {
	byBurdened := "pilfer, " + state
	w.Rounds = harness.Many
	w.Contestants = []harness.Contestant{
		{Name: byPilfer, Run: hosted(run)},
		{Name: byBurdened, Run: hosted(func(t *harness.Trial, h host) {
			burden(t, h)
			run(t, h)
		})},
	}
	w.Targets = []harness.Target{harness.Ratio(harness.Each, byBurdened, byPilfer).AtMost(1.25)}
	return &w
}

func useQueues(_ *harness.Trial, h host) {
	for i := range 1023 {
		must(await(h.ctx, must(h.rt.NewQueue(pilfer.QueueConfig{Name: fmt.Sprint("idle", i)})), one))
	}
}

func delayTasks(_ *harness.Trial, h host) {
	for range 100_000 {
		must(pilfer.Submit(h.ctx, h.rt, one, task.WithDelay(time.Hour)))
	}
}

func resizeAndBack(t *harness.Trial, h host) {
	check(h.rt.Resize(4096))
	must(await(h.ctx, h.rt, one))
	check(h.rt.Resize(t.Workers))
}

func clearEmptyQueue(t *harness.Trial, h host) {
	q := must(h.rt.NewQueue(pilfer.QueueConfig{Name: "empty"}))
	timed(func(p harness.Params) (removed uint64) {
		for range p.Size {
			removed += uint64(q.Clear())
		}
		return removed
	})(t)
}

func afterATenant() *harness.Workload {
	return despite(
		harness.Workload{Name: "unrelated/tenant", Title: "%s short tasks given to Go", Sizes: harness.Sizes{2e5, 5e4, 500}, Item: "task", Want: itself},
		func(t *harness.Trial, h host) {
			marks := make([]paddedCount, mostMarks)
			tasks := tabulate(len(marks), func(i uint64) func() { return func() { marks[i].Add(1) } })
			q := must(h.rt.NewQueue(pilfer.QueueConfig{Name: "plain"}))
			timed(func(p harness.Params) (ran uint64) {
				for i := range p.Size {
					check(q.Go(background, tasks[i%mostMarks]))
				}
				check(q.Flush(h.ctx))
				for i := range marks {
					ran += marks[i].Swap(0)
				}
				return ran
			})(t)
		},
		"after one task with a tenant", func(_ *harness.Trial, h host) {
			must(must(pilfer.Submit(h.ctx, h.rt, one, task.WithTenant("once", 1))).Wait(h.ctx))
		})
}

// growing has run compete with itself, with n of something and with ten times as many.
func growing(w harness.Workload, n int, what string, run func(t *harness.Trial, h host, n int)) *harness.Workload {
	for _, n := range []int{n, 10 * n} {
		w.Contestants = append(w.Contestants, harness.Contestant{
			Name: fmt.Sprintf("pilfer, %s %s", harness.Number(float64(n)), what),
			Run:  cancelable(func(t *harness.Trial, h host) { run(t, h, n) }),
		})
	}
	w.Want = itself
	w.Targets = []harness.Target{harness.Ratio(harness.Each, w.Contestants[1].Name, w.Contestants[0].Name).AtMost(2)}
	return &w
}

func busyQueues(name, policyName string, policy pilfer.Policy) *harness.Workload {
	w := harness.Workload{
		Name: "unrelated/" + name, Title: "A backlog of %s empty tasks under " + policyName + ", spread evenly over the queues",
		Sizes: harness.Sizes{20_000, 10_000, 1000}, Item: "task",
	}
	return growing(w, 100, "queues", func(t *harness.Trial, h host, n int) {
		rt := must(pilfer.New(pilfer.Config{Policy: policy}))
		defer rt.Close()
		queues := tabulate(n, func(i uint64) *pilfer.Queue { return roomyQueue(rt, fmt.Sprint("queue", i), t.Size/n+1, 1) })
		var ran atomic.Uint64
		timed(func(p harness.Params) uint64 {
			rt.Pause()
			for i := range p.Size {
				check(queues[i%n].Go(h.ctx, func() { ran.Add(1) }))
			}
			rt.Resume()
			for _, q := range queues {
				check(q.Flush(h.ctx))
			}
			return ran.Swap(0)
		})(t)
	})
}

// heldQueues times a runtime's own queue beside others, each with a task that hold keeps from starting.
func heldQueues(name, what string, hold func(h host, q *pilfer.Queue, until <-chan struct{})) *harness.Workload {
	w := harness.Workload{
		Name: "unrelated/" + name, Title: "%s empty tasks given to Go, beside queues whose tasks cannot start",
		Sizes: harness.Sizes{200_000, 50_000, 500}, Item: "task",
	}
	return growing(w, 100, what, func(t *harness.Trial, h host, n int) {
		rt := newRuntime(t.Workers)
		defer rt.Close()
		over := make(chan struct{})
		defer close(over)
		for i := range n {
			q := must(rt.NewQueue(pilfer.QueueConfig{Name: fmt.Sprint("held", i), MaxConcurrent: 1}))
			hold(h, q, over)
			check(q.Go(h.ctx, func() {}))
		}
		var ran atomic.Uint64
		timed(func(p harness.Params) uint64 {
			done := make(chan struct{})
			count := func() {
				if ran.Add(1) == uint64(p.Size) {
					close(done)
				}
			}
			for range p.Size {
				check(rt.Go(h.ctx, count))
			}
			<-done
			return ran.Swap(0)
		})(t)
	})
}

func pauseQueue(_ host, q *pilfer.Queue, _ <-chan struct{}) { q.Pause() }

func occupyQueue(h host, q *pilfer.Queue, until <-chan struct{}) {
	started := make(chan struct{})
	check(q.Go(h.ctx, func() { pilfer.Blocking(func() { close(started); <-until }) }))
	<-started
}

func refusals() *harness.Workload {
	w := harness.Workload{
		Name: "unrelated/refusal", Title: "%s refusals by a queue that is full, with one task from each tenant",
		Sizes: harness.Sizes{5000, 1000, 10}, Item: "refusal",
	}
	return growing(w, 2000, "tenants", func(t *harness.Trial, h host, n int) {
		rt := newRuntime(t.Workers)
		defer rt.Close()
		q := must(rt.NewQueue(pilfer.QueueConfig{Name: "full", Size: n, Overflow: pilfer.Refuse}))
		rt.Pause()
		defer rt.Resume()
		for _, name := range clientNames(n) {
			must(pilfer.Submit(h.ctx, q, one, task.WithTenant(name, 1)))
		}
		timed(func(p harness.Params) (refused uint64) {
			for range p.Size {
				if _, err := pilfer.Submit(h.ctx, q, one, task.WithTenant("late", 1)); errors.Is(err, pilfer.ErrQueueFull) {
					refused++
				}
			}
			return refused
		})(t)
	})
}

func flushes() *harness.Workload {
	w := harness.Workload{
		Name: "unrelated/flush", Title: "%s times: submit an empty task, and Flush",
		Sizes: harness.Sizes{500, 100, 2}, Item: "call",
	}
	return growing(w, 4000, "periodic tasks", func(t *harness.Trial, h host, n int) {
		rt := newRuntime(t.Workers)
		defer rt.Close()
		q := roomyQueue(rt, "periodic", 2*n, 1)
		for range n {
			must(pilfer.Submit(h.ctx, q, one, task.WithPeriod(time.Hour)))
		}
		var ran atomic.Uint64
		timed(func(p harness.Params) uint64 {
			for range p.Size {
				check(q.Go(h.ctx, func() { ran.Add(1) }))
				check(q.Flush(h.ctx))
			}
			return ran.Swap(0)
		})(t)
	})
}
