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

// inPieces keeps the CPU for d in all, and asks every 50 µs whether to go on.
func inPieces(d time.Duration, goOn func() bool) {
	const piece = 50 * time.Microsecond
	for left := d; left > 0 && goOn(); left -= piece {
		busy(piece)
	}
}

func urgent() *harness.Workload {
	return &harness.Workload{
		Name:    "service/urgent",
		Title:   "From submission to end: %s High tasks of 100 µs, 5 ms apart, beside a backlog of Low ones of 200 ms that call Yield",
		Note:    "The policy is Fair, and a High task that has not ended in 100 ms is unserved.",
		Sizes:   harness.Sizes{200, 60, 4},
		Want:    itself,
		Columns: []harness.Metric{harness.P50, harness.P99, harness.Unserved},
		Rounds:  harness.Few,
		Contestants: []harness.Contestant{{Name: byPilfer, Run: cancelable(func(t *harness.Trial, h host) {
			for t.Next() {
				runUrgent(h.ctx, t)
			}
		})}},
		Targets: []harness.Target{harness.Value(harness.P99, byPilfer).Below(float64(5 * time.Millisecond))},
	}
}

func runUrgent(ctx context.Context, t *harness.Trial) {
	const gap, long = 5 * time.Millisecond, 200 * time.Millisecond
	var (
		over          atomic.Bool
		ran, unserved atomic.Uint64
	)
	rt := must(pilfer.New(pilfer.Config{Workers: t.Workers, Policy: pilfer.Fair}))
	defer rt.Close()
	defer over.Store(true)
	for range t.Workers * (4 + t.Size*int(gap)/int(long)) {
		must(pilfer.Submit(ctx, rt, func(context.Context) (struct{}, error) {
			inPieces(long, func() bool { pilfer.Yield(); return !over.Load() })
			return struct{}{}, nil
		}, task.WithPriority(task.Low)))
	}
	latencies := make([]float64, t.Size)
	t.Time(func() {
		atIntervals(gap, t.Size, func(i int, _ time.Time) {
			submitted := time.Now()
			took := must(must(pilfer.Submit(ctx, rt, func(context.Context) (time.Duration, error) {
				busy(taskLength)
				ran.Add(1)
				return time.Since(submitted), nil
			}, task.WithPriority(task.High))).Wait(ctx))
			if latencies[i] = float64(took); took > requestDeadline {
				unserved.Add(1)
			}
		})
	})
	t.ReportLatencies(latencies)
	t.Report(harness.Unserved, float64(unserved.Load()))
	t.Answer(ran.Load())
}

func idleYield() *harness.Workload {
	return &harness.Workload{
		Name:  "service/yield",
		Title: "%s calls of Yield by a task, while nothing waits",
		Sizes: harness.Sizes{3e6, 1e6, 1000},
		Item:  "call",
		Want:  itself,
		Contestants: []harness.Contestant{{Name: byPilfer, Run: forked(func(_ *pilfer.Worker, n int) (calls uint64) {
			for range n {
				pilfer.Yield()
				calls++
			}
			return calls
		})}},
		Targets: []harness.Target{harness.Value(harness.Each, byPilfer).Below(15)},
	}
}

// slicing shows whether checkpoints start a whole backlog, which would hold
// every task's memory and finish all of them late.
func slicing() *harness.Workload {
	const bySliced, byWhole = "pilfer, with checkpoints", "pilfer, without"
	backlog := func(between func(*pilfer.Worker)) func(*harness.Trial) {
		return hosted(func(t *harness.Trial, h host) {
			for t.Next() {
				var (
					started, ended atomic.Int64
					peak           highWater
					wg             sync.WaitGroup
				)
				completions := make([]float64, t.Size)
				t.Time(func() {
					wg.Add(t.Size)
					for i, begun := 0, time.Now(); i < t.Size; i++ {
						must(pilfer.Compute(h.ctx, h.rt, func(w *pilfer.Worker) (struct{}, error) {
							defer wg.Done()
							peak.raise(started.Add(1))
							inPieces(20*time.Millisecond, func() bool { between(w); return true })
							started.Add(-1)
							ended.Add(1)
							completions[i] = float64(time.Since(begun))
							return struct{}{}, nil
						}))
					}
					wg.Wait()
				})
				t.ReportLatencies(completions)
				t.Report(harness.Started, float64(peak.Load()))
				t.Answer(uint64(ended.Load()))
			}
		})
	}
	return &harness.Workload{
		Name:    "service/slicing",
		Title:   "Time to completion of %s tasks of 20 ms that are queued together",
		Sizes:   harness.Sizes{200, 50, 4},
		Want:    itself,
		Columns: []harness.Metric{harness.P50, harness.Time, harness.Started},
		Rounds:  harness.Once,
		Contestants: []harness.Contestant{
			{Name: bySliced, Run: backlog((*pilfer.Worker).Checkpoint)},
			{Name: byWhole, Run: backlog(func(*pilfer.Worker) {})},
		},
		Targets: []harness.Target{
			harness.Value(harness.Started, bySliced).AtMost(12),
			harness.Ratio(harness.P50, bySliced, byWhole).AtMost(1.15),
		},
	}
}
