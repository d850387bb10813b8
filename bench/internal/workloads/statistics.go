package workloads

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/prom"
)

// statistics measures what it costs to keep statistics, and to read them.
func statistics() []*harness.Workload {
	tasks := emptyTasks(1)
	tasks.Sizes = harness.Sizes{3e6, 1e6, 1e4} // long enough for many scrapes
	return []*harness.Workload{
		statisticsCost("go", tasks, func(t *harness.Trial, watch func(*pilfer.Runtime)) {
			runEmpty(t, func(workers int) pool {
				rt := newRuntime(workers)
				watch(rt)
				return poolOf(rt)
			}, 1)
		}),
		statisticsCost("fib", fib(), func(t *harness.Trial, watch func(*pilfer.Runtime)) {
			rt := newRuntime(t.Workers)
			defer rt.Close()
			watch(rt)
			timed(func(p harness.Params) uint64 {
				return compute(rt, func(w *pilfer.Worker) uint64 { return fibSplit(w, p.Size) })
			})(t)
		}),
		snapshots(),
	}
}

// statisticsCost gives w new contestants, all made of run, which passes each
// runtime that it makes to watch.
func statisticsCost(name string, w *harness.Workload, run func(t *harness.Trial, watch func(*pilfer.Runtime))) *harness.Workload {
	const byNoStats, byScraped = "pilfer, built without statistics", "pilfer, scraped"
	unwatched := func(t *harness.Trial) { run(t, func(*pilfer.Runtime) {}) }
	w.Name, w.Rounds = "stats/"+name, harness.Many
	w.Columns = []harness.Metric{harness.Each, harness.Scrapes}
	w.Contestants = []harness.Contestant{
		{Name: byPilfer, Run: unwatched},
		{Name: byNoStats, Run: unwatched, Program: goNoStats},
		{Name: byScraped, Run: func(t *harness.Trial) {
			run(t, func(rt *pilfer.Runtime) {
				registry := prometheus.NewRegistry()
				registry.MustRegister(must(prom.NewCollector(prom.Config{}, rt)))
				t.Around = func(timed func()) { t.Report(harness.Scrapes, scrapeDuring(registry, timed)) }
			})
		}},
	}
	w.Targets = []harness.Target{harness.Ratio(harness.Each, byPilfer, byNoStats).AtMost(1.05)}
	return w
}

// scrapeDuring gathers from the registry every 10 ms while work runs, and
// returns the number of times a second that it managed to.
func scrapeDuring(registry prometheus.Gatherer, work func()) float64 {
	var (
		scrapes atomic.Int64
		wg      sync.WaitGroup
	)
	start, ticker, done := time.Now(), time.NewTicker(10*time.Millisecond), make(chan struct{})
	defer ticker.Stop()
	wg.Go(func() {
		for {
			must(registry.Gather())
			scrapes.Add(1)
			select {
			case <-ticker.C:
			case <-done:
				return
			}
		}
	})
	work()
	rate := float64(scrapes.Load()) / time.Since(start).Seconds()
	close(done)
	wg.Wait()
	return rate
}
