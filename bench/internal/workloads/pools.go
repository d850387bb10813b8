package workloads

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/bytedance/gopkg/util/gopool"
	"github.com/panjf2000/ants/v2"
	conc "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
)

// A pool is what all executors have in common.
type pool struct {
	submit func(task func()) // waits for room; safe for concurrent use
	drain  func()            // returns when all tasks have run, and ends the pool
}

// An opener makes a pool.
type opener func(workers int) pool

const (
	byGo     = "pilfer Go"
	byPond   = "pond"
	byAnts   = "ants"
	byGopool = "gopool"
)

// pooled returns a contestant for each of the named executors, or for all of
// them if none is named.
func pooled(run func(*harness.Trial, opener), names ...string) (cs []harness.Contestant) {
	for _, e := range []struct {
		name string
		open opener
	}{
		{byGo, openPilfer},
		{byChannel, openChannel},
		{byGoroutines, openGoroutines},
		{byPond, openPond},
		{byAnts, openAnts},
		{"conc", openConc},
		{byErrgroup, openErrgroup},
		{byGopool, openGopool},
	} {
		if len(names) == 0 || slices.Contains(names, e.name) {
			cs = append(cs, harness.Contestant{Name: e.name, Run: func(t *harness.Trial) { run(t, e.open) }})
		}
	}
	return cs
}

func openPilfer(workers int) pool { return poolOf(newRuntime(workers)) }

func poolOf(rt *pilfer.Runtime) pool {
	return pool{
		submit: func(task func()) { check(rt.Go(background, task)) },
		drain:  func() { check(rt.Close()) },
	}
}

func openChannel(workers int) pool {
	tasks := make(chan func(), queueSize)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for task := range tasks {
				task()
			}
		})
	}
	return pool{
		submit: func(task func()) { tasks <- task },
		drain:  func() { close(tasks); wg.Wait() },
	}
}

func openGoroutines(int) pool {
	var wg sync.WaitGroup
	return pool{submit: wg.Go, drain: wg.Wait}
}

func openPond(workers int) pool {
	p := pond.NewPool(workers, pond.WithQueueSize(queueSize))
	return pool{submit: func(task func()) { check(p.Go(task)) }, drain: p.StopAndWait}
}

func openAnts(workers int) pool {
	p := must(ants.NewPool(workers, ants.WithPreAlloc(true)))
	return pool{
		submit: func(task func()) { check(p.Submit(task)) },
		drain:  func() { check(p.ReleaseTimeout(time.Minute)) },
	}
}

func openConc(workers int) pool {
	p := conc.New().WithMaxGoroutines(workers)
	return pool{submit: p.Go, drain: p.Wait}
}

func openErrgroup(workers int) pool {
	var g errgroup.Group
	g.SetLimit(workers)
	return pool{
		submit: func(task func()) { g.Go(func() error { task(); return nil }) },
		drain:  func() { check(g.Wait()) },
	}
}

func openGopool(workers int) pool {
	p := gopool.NewPool("bench", int32(workers), gopool.NewConfig())
	return pool{submit: p.Go, drain: func() {
		// There is nothing to wait on, but a worker leaves only when the queue
		// is empty. Sleeping would add up to a millisecond to a short round.
		for p.WorkerCount() > 0 {
			runtime.Gosched()
		}
	}}
}
