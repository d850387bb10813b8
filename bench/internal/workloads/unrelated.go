package workloads

import (
	"fmt"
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
