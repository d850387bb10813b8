package workloads

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func snapshots() *harness.Workload {
	const listed = 100 // the length of Snapshot.Running
	return &harness.Workload{
		Name:  "stats/snapshot",
		Title: "A snapshot beside %s suspended tasks",
		Note: `A round trip is that of a task that waits for a child, begun just as a snapshot is. A snapshot that held the workers
up would add its own time to that.`,
		Sizes:       harness.Sizes{100_000, 20_000, 200},
		Want:        func(int) uint64 { return listed },
		Columns:     []harness.Metric{harness.Time, harness.RoundTrip},
		Rounds:      harness.Many,
		Contestants: []harness.Contestant{{Name: byPilfer, Run: runSnapshots}},
		Targets: []harness.Target{
			harness.Value(harness.Time, byPilfer).Below(float64(10 * time.Millisecond)),
		},
	}
}

func runSnapshots(t *harness.Trial) {
	rt := must(pilfer.New(pilfer.Config{Workers: t.Workers, QueueSize: 2 * t.Size}))
	defer rt.Close()
	never := must(pilfer.Submit(background, rt, one, task.WithDelay(time.Hour)))
	defer never.Cancel()
	var started sync.WaitGroup
	started.Add(t.Size)
	for range t.Size {
		must(pilfer.Submit(background, rt, func(ctx context.Context) (uint64, error) {
			started.Done()
			return never.Wait(ctx)
		}))
	}
	started.Wait()

	for t.Next() {
		t.Time(func() { t.Answer(uint64(len(rt.Stats().Running))) })

		var (
			begun    atomic.Bool
			snapshot sync.WaitGroup
		)
		snapshot.Go(func() {
			begun.Store(true)
			rt.Stats()
		})
		spinUntil(begun.Load)
		start := time.Now()
		must(futureChain(background, rt, 2))
		t.Report(harness.RoundTrip, float64(time.Since(start)))
		snapshot.Wait()
	}
}
