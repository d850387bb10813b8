package workloads

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// taskLength is the length of a task wherever a workload needs a load.
const taskLength = 100 * time.Microsecond

// latencies returns the workloads that run by the clock, not flat out.
func latencies() []*harness.Workload {
	return []*harness.Workload{
		fromIdle(1), fromIdle(8), underLoad(50, 1), underLoad(50, 8), underLoad(90, 1),
		underLoad(90, 8, aimed(harness.Ratio(harness.P50, byGo, byChannel), 2, 1)...),
		trickle(1), trickle(8), idle(), flood(1), flood(8),
	}
}

// inTurn calls step(0), step(1), ... step(n-1), one after another, from the
// given number of goroutines by turns.
func inTurn(goroutines, n int, step func(i int)) {
	turns := make([]chan struct{}, goroutines)
	for g := range turns {
		turns[g] = make(chan struct{}, 1)
	}
	turns[0] <- struct{}{}
	chunks(goroutines, goroutines, func(g, _ int) {
		for i := g; i < n; i += goroutines {
			<-turns[g]
			step(i)
			turns[(g+1)%goroutines] <- struct{}{}
		}
	})
}

func fromIdle(producers int) *harness.Workload {
	return &harness.Workload{
		Name:    fmt.Sprint("latency/idle/", producers),
		Title:   "From submission to start on an idle pool: %s tasks a millisecond apart, from " + count(producers, "producer"),
		Sizes:   harness.Sizes{200, 50, 8},
		Want:    itself,
		Columns: []harness.Metric{harness.P50, harness.P99, harness.Reply},
		Rounds:  harness.Few,
		Contestants: pooled(func(t *harness.Trial, open opener) {
			p := open(t.Workers)
			defer p.drain()
			started := make(chan time.Time)
			stamp := func() { started <- time.Now() }
			for t.Next() {
				waits, replies := make([]float64, 0, t.Size), make([]float64, 0, t.Size)
				t.Time(func() {
					inTurn(producers, t.Size, func(int) {
						time.Sleep(time.Millisecond)
						submitted := time.Now()
						p.submit(stamp)
						start := <-started
						replies = append(replies, float64(time.Since(submitted)))
						waits = append(waits, float64(start.Sub(submitted)))
					})
				})
				t.ReportLatencies(waits)
				t.Report(harness.Reply, harness.Quantile(replies, 0.5))
				t.Answer(uint64(len(waits)))
			}
		}, byGo, byChannel, byGoroutines, byPond),
		Targets: append(
			aimed(harness.Ratio(harness.P50, byGo, byChannel), 2.2, 1.4),
			aimed(harness.Ratio(harness.Reply, byGo, byChannel), 2.5, 1.4)...),
	}
}

// underLoad sends tasks on a Poisson schedule that does not wait for the pool.
// A producer that gets no CPU, or is held up by a full pool, submits late and
// so hides the delay, which is why the wait is also counted from the due time.
func underLoad(percent, producers int, targets ...harness.Target) *harness.Workload {
	return &harness.Workload{
		Name: fmt.Sprintf("latency/load%d/%d", percent, producers),
		Title: fmt.Sprintf("From submission to start at %d%% load: %%s tasks of %v at random times, from %s",
			percent, taskLength, count(producers, "producer")),
		Sizes:   harness.Sizes{3000, 800, 40},
		Want:    itself,
		Columns: []harness.Metric{harness.P50, harness.P99, harness.P50FromDue, harness.P99FromDue},
		Contestants: pooled(func(t *harness.Trial, open opener) {
			gap := float64(taskLength) * 100 / float64(percent) * float64(producers) / float64(t.Workers)
			waits, sinceDue := make([]float64, t.Size), make([]float64, t.Size)
			for round := uint64(0); t.Next(); round++ {
				var ran atomic.Uint64
				p := open(t.Workers)
				t.Time(func() {
					chunks(producers, t.Size, func(lo, hi int) {
						random, next := rand.New(rand.NewPCG(round, uint64(lo))), time.Now()
						for i := lo; i < hi; i++ {
							next = next.Add(time.Duration(random.ExpFloat64() * gap))
							time.Sleep(time.Until(next))
							due, submitted := next, time.Now()
							p.submit(func() {
								waits[i], sinceDue[i] = float64(time.Since(submitted)), float64(time.Since(due))
								busy(taskLength)
								ran.Add(1)
							})
						}
					})
					p.drain()
				})
				t.ReportLatencies(waits)
				t.Report(harness.P50FromDue, harness.Quantile(sinceDue, 0.5))
				t.Report(harness.P99FromDue, harness.Quantile(sinceDue, 0.99))
				t.Answer(ran.Load())
			}
		}, byGo, byChannel, byPond),
		Targets: targets,
	}
}

func trickle(producers int) *harness.Workload {
	return &harness.Workload{
		Name:    fmt.Sprint("quiet/trickle/", producers),
		Title:   "One empty task a millisecond, %s in all, from " + count(producers, "producer"),
		Sizes:   harness.Sizes{200, 80, 8},
		Item:    "task",
		Want:    itself,
		Columns: []harness.Metric{harness.CPUEach},
		Rounds:  harness.Few,
		Contestants: pooled(func(t *harness.Trial, open opener) {
			var ran atomic.Uint64
			task := func() { ran.Add(1) }
			for t.Next() {
				p := open(t.Workers)
				t.Time(func() {
					inTurn(producers, t.Size, func(int) {
						time.Sleep(time.Millisecond)
						p.submit(task)
					})
				})
				p.drain()
				t.Answer(ran.Swap(0))
			}
		}, byGo, byChannel, byPond),
	}
}

func idle() *harness.Workload {
	const tasks = 1000
	return &harness.Workload{
		Name:    "quiet/idle",
		Title:   "No tasks for %s ms, after a burst",
		Sizes:   harness.Sizes{250, 100, 1},
		Want:    func(int) uint64 { return tasks },
		Columns: []harness.Metric{harness.CPU},
		Rounds:  harness.Few,
		Contestants: pooled(func(t *harness.Trial, open opener) {
			for t.Next() {
				var ran atomic.Uint64
				p := open(t.Workers)
				for range tasks {
					p.submit(func() { ran.Add(1) })
				}
				debug.FreeOSMemory() // or Go's scavenger does it while we measure
				quiet := time.Duration(t.Size) * time.Millisecond
				time.Sleep(quiet / 10)
				t.Time(func() { time.Sleep(quiet) })
				p.drain()
				t.Answer(ran.Load())
			}
		}, byGo, byChannel),
		// Waking from the sleep costs the process something, pool or no pool.
		Targets: []harness.Target{harness.Excess(harness.CPU, byGo, byChannel).AtMost(float64(200 * time.Microsecond))},
	}
}

func flood(producers int) *harness.Workload {
	contestants := pooled(func(t *harness.Trial, open opener) { runFlood(t, open, producers) }, byGo, byGopool)
	if producers > 1 {
		contestants = contestants[:1] // once is enough to show what an unbounded queue does
	}
	return &harness.Workload{
		Name:        fmt.Sprint("flood/", producers),
		Title:       "Ten times the tasks that the workers can run, for %s ms, from " + count(producers, "producer"),
		Sizes:       harness.Sizes{2000, 1000, 20},
		Want:        func(int) uint64 { return 0 }, // tasks lost
		Columns:     []harness.Metric{harness.Heap, harness.Growth},
		Rounds:      harness.Once,
		Contestants: contestants,
		Targets:     []harness.Target{harness.Value(harness.Growth, byGo).AtMost(256 << 10)},
	}
}

// runFlood compares the heap after a fifth of the time with that at the end.
func runFlood(t *harness.Trial, open opener, producers int) {
	length := time.Duration(t.Size) * time.Millisecond
	gap := taskLength / 10 * time.Duration(producers) / time.Duration(t.Workers)
	for t.Next() {
		var (
			owed atomic.Int64 // accepted and not yet run
			over atomic.Bool  // the backlog need not take its time
		)
		p := open(t.Workers)
		produce := func(_, _ int) {
			for due := time.Now(); !over.Load(); due = due.Add(gap) {
				time.Sleep(time.Until(due))
				payload := [8]int64{1}
				owed.Add(1)
				p.submit(func() {
					if !over.Load() {
						busy(taskLength)
					}
					owed.Add(-payload[0])
				})
			}
		}
		measure := func() {
			time.Sleep(length / 5)
			early := liveHeap()
			time.Sleep(length - length/5)
			late := liveHeap()
			over.Store(true)
			t.Report(harness.Heap, late)
			t.Report(harness.Growth, late-early)
		}
		t.Time(func() {
			var wg sync.WaitGroup
			wg.Go(measure)
			chunks(producers, producers, produce)
			wg.Wait()
			p.drain()
		})
		t.Answer(uint64(owed.Load()))
	}
}
