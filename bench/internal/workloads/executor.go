package workloads

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/alitto/pond/v2"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func executor() []*harness.Workload {
	return []*harness.Workload{emptyTasks(1), emptyTasks(8), futures(1), futures(8)}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// fastestGo is an earlier release whose speed Go must keep.
const fastestGo = "9f23899"

var atFastestGo = harness.AtCommit(fastestGo)

func emptyTasks(producers int) *harness.Workload {
	const byEarlier = byGo + ", at " + fastestGo
	return &harness.Workload{
		Name:  fmt.Sprint("go/", producers),
		Title: "%s empty tasks from " + count(producers, "producer"),
		Sizes: harness.Sizes{500_000, 100_000, 10_000},
		Item:  "task",
		Want:  itself,
		Contestants: slices.Insert(pooled(func(t *harness.Trial, open opener) { runEmpty(t, open, producers) }),
			1, harness.Contestant{Name: byEarlier, Program: atFastestGo, As: byGo}),
		Targets: aimed(harness.Ratio(harness.Each, byGo, byEarlier), 1.05, 0.9),
	}
}

// runEmpty times empty tasks, from the first submission to the end of the
// drain. An empty task leaves no trace and a shared counter would cost more
// than the pool, so the answer comes from an untimed pass that counts.
func runEmpty(t *harness.Trial, open opener, producers int) {
	feed := func(p pool, task func()) {
		chunks(producers, t.Size, func(lo, hi int) {
			for range hi - lo {
				p.submit(task)
			}
		})
		p.drain()
	}
	var ran atomic.Uint64
	feed(open(t.Workers), func() { ran.Add(1) })
	for t.Next() {
		p := open(t.Workers)
		t.Time(func() { feed(p, func() {}) })
		t.Answer(ran.Load())
	}
}

func futures(producers int) *harness.Workload {
	const bySubmit = "pilfer Submit"
	return &harness.Workload{
		Name:  fmt.Sprint("submit/", producers),
		Title: "%s tasks with a result, submitted and then awaited in batches of 1,000, by " + count(producers, "producer"),
		Sizes: harness.Sizes{400_000, 80_000, 8_000},
		Item:  "task",
		Want:  itself,
		Contestants: []harness.Contestant{
			{Name: bySubmit, Run: func(t *harness.Trial) {
				rt := newRuntime(t.Workers)
				defer rt.Close()
				runBatches(t, producers,
					func() *task.Future[uint64] { return must(pilfer.Submit(background, rt, one)) },
					func(f *task.Future[uint64]) uint64 { return must(f.Wait(background)) })
			}},
			{Name: byPond, Run: func(t *harness.Trial) {
				p := pond.NewResultPool[uint64](t.Workers, pond.WithQueueSize(queueSize))
				defer p.StopAndWait()
				runBatches(t, producers,
					func() pond.ResultTask[uint64] { return p.Submit(func() uint64 { return 1 }) },
					func(f pond.ResultTask[uint64]) uint64 { return must(f.Wait()) })
			}},
			{Name: byChannel, Run: func(t *harness.Trial) { runChannelBatches(t, producers, openChannel) }},
			{Name: byGoroutines, Run: func(t *harness.Trial) { runChannelBatches(t, producers, openGoroutines) }},
		},
		Targets: aimed(harness.Ratio(harness.Each, bySubmit, byChannel), 1.2, 0.9),
	}
}

// runChannelBatches makes a future of a channel.
func runChannelBatches(t *harness.Trial, producers int, open opener) {
	p := open(t.Workers)
	defer p.drain()
	runBatches(t, producers,
		func() chan uint64 {
			result := make(chan uint64, 1)
			p.submit(func() { result <- 1 })
			return result
		},
		func(result chan uint64) uint64 { return <-result })
}

func runBatches[F any](t *harness.Trial, producers int, submit func() F, wait func(F) uint64) {
	const batchSize = 1000
	timed(func(p harness.Params) uint64 {
		var total atomic.Uint64
		chunks(producers, p.Size/batchSize, func(lo, hi int) {
			var sum uint64
			batch := make([]F, batchSize)
			for range hi - lo {
				for i := range batch {
					batch[i] = submit()
				}
				for _, f := range batch {
					sum += wait(f)
				}
			}
			total.Add(sum)
		})
		return total.Load()
	})(t)
}
