package workloads

import (
	"strings"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// curve returns one workload for each task size from about 10 ns to 1 ms. The
// serial contestant tells what the size really is on this machine.
func curve() (ws []*harness.Workload) {
	for _, steps := range []int{10, 30, 100, 300, 1e3, 3e3, 1e4, 1e5, 1e6} {
		// About 20 ms of work, but few enough tasks for the slowest pool and
		// enough to share out evenly.
		tasks := min(max(20e6/steps, 64), 100_000)
		nominal := time.Duration(steps).String()
		ws = append(ws, &harness.Workload{
			Name:  "curve/" + strings.Replace(nominal, "µ", "u", 1),
			Title: "%s independent tasks of about " + nominal,
			Sizes: harness.Sizes{tasks, tasks / 4, min(tasks/16, 500)},
			Item:  "task",
			Want:  func(n int) uint64 { return grind{0, n, steps}.serially() },
			Contestants: append([]harness.Contestant{
				{Name: bySerial, Run: timed(func(p harness.Params) uint64 { return grind{0, p.Size, steps}.serially() })},
				{Name: bySplit, Run: forked(func(w *pilfer.Worker, n int) uint64 { return grindSplit(w, grind{0, n, steps}) })},
				{Name: "pilfer Reduce", Run: forked(func(w *pilfer.Worker, n int) uint64 {
					return parallel.Reduce(w, n,
						func(_ *pilfer.Worker, i int) uint64 { return churn(uint64(i), steps) },
						func(a, b uint64) uint64 { return a + b })
				})},
			}, pooled(func(t *harness.Trial, open opener) { grindPooled(t, open, steps) }, byGo, byChannel, byGoroutines, byPond, byAnts)...),
		})
	}
	return ws
}

// A grind is the tasks [lo, hi), each of so many steps. Its result is their sum.
type grind struct{ lo, hi, steps int }

func (g grind) serially() (sum uint64) {
	for i := g.lo; i < g.hi; i++ {
		sum += churn(uint64(i), g.steps)
	}
	return sum
}

func grindSplit(w *pilfer.Worker, g grind) uint64 {
	if g.hi-g.lo == 1 {
		return churn(uint64(g.lo), g.steps)
	}
	mid := (g.lo + g.hi) / 2
	a, b := pilfer.Split(w, grindSplit, grind{g.lo, mid, g.steps}, grind{mid, g.hi, g.steps})
	return a + b
}

// grindPooled makes the closures beforehand, so that only the pool is timed.
func grindPooled(t *harness.Trial, open opener, steps int) {
	// Neighbouring tasks run on different workers, so each has a cache line.
	results := make([]struct {
		value uint64
		_     [56]byte
	}, t.Size)
	tasks := make([]func(), t.Size)
	for i := range tasks {
		tasks[i] = func() { results[i].value = churn(uint64(i), steps) }
	}
	for t.Next() {
		clear(results)
		p := open(t.Workers)
		t.Time(func() {
			for _, task := range tasks {
				p.submit(task)
			}
			p.drain()
		})
		var sum uint64
		for i := range results {
			sum += results[i].value
		}
		t.Answer(sum)
	}
}
