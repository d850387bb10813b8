// Package workloads defines every workload, its contestants and its targets.
package workloads

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
)

// All returns the workloads in the order of the report.
func All() []*harness.Workload {
	all := slices.Concat(
		groups(), tasks(), realPackages(),
		[]*harness.Workload{fib(), skynet(), queens(), utsT1(), utsT3(), treehash()},
		executor(), unrelated(), services(), latencies(), rings(),
		timers(), graphs(),
		sorts(), loops(),
		curve(), neighbours(), oversubscribed(), simulations(), statistics(),
	)
	for _, w := range all {
		w.Note = cmp.Or(w.Note, notes[w.Group()])
		w.Detail = details.MatchString(w.Name)
	}
	return all
}

// Published returns the workloads of the report.
func Published() []*harness.Workload {
	return slices.DeleteFunc(All(), func(w *harness.Workload) bool { return w.Detail })
}

// The Go builds that hold the contestants.
var (
	Go        = harness.GoProgram("go", harness.ContestantPackage)
	goNoStats = harness.GoProgram("go-nostats", harness.ContestantPackage, "-tags=pilfer_nostats")
)

const (
	// queueSize is the bound of every queue that can be given one.
	queueSize = 4096
	// microsecond is the steps of churn that take about so long on the machine of the published report.
	microsecond = 720
)

// Names that several workloads use.
const (
	byPilfer     = "pilfer"
	bySplit      = "pilfer Split"
	bySerial     = "serial"
	byGoroutines = "goroutines"
	byChannel    = "channel pool"
	byErrgroup   = "errgroup"
	bySemaphore  = "semaphore"
	byRayon      = "Rayon"
	byTBB        = "oneTBB"
	byForkJoin   = "ForkJoinPool"
)

// background is the context of work that nothing cancels: a run ends with its process.
var background = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// newRuntime leaves Workers at its default wherever that is the number wanted. Users do, and only such a runtime
// pays for replacing the workers that block.
func newRuntime(workers int) *pilfer.Runtime {
	if workers == runtime.GOMAXPROCS(0) {
		workers = 0
	}
	return must(pilfer.New(pilfer.Config{Workers: workers, QueueSize: queueSize}))
}

// within runs fn as a task of rt.
func within(rt *pilfer.Runtime, fn func(*pilfer.Worker)) {
	check(rt.Run(background, func(w *pilfer.Worker) error {
		fn(w)
		return nil
	}))
}

// compute returns the result of fn as a task of rt.
func compute[R any](rt *pilfer.Runtime, fn func(*pilfer.Worker) R) (r R) {
	within(rt, func(w *pilfer.Worker) { r = fn(w) })
	return r
}

// timed returns a contestant whose round is one call of solve.
func timed(solve func(harness.Params) uint64) func(*harness.Trial) {
	return func(t *harness.Trial) {
		for t.Next() {
			t.Time(func() { t.Answer(solve(t.Params)) })
		}
	}
}

// forked returns a contestant whose round is one call of solve, as a task.
func forked(solve func(w *pilfer.Worker, size int) uint64) func(*harness.Trial) {
	return func(t *harness.Trial) {
		rt := newRuntime(t.Workers)
		defer rt.Close()
		timed(func(p harness.Params) uint64 {
			return compute(rt, func(w *pilfer.Worker) uint64 { return solve(w, p.Size) })
		})(t)
	}
}

// both runs b on a new goroutine and a on this one, and returns their results.
func both[R any](a, b func() R) (R, R) {
	var second struct {
		sync.WaitGroup
		result R
	}
	second.Add(1)
	go func() {
		second.result = b()
		second.Done()
	}()
	first := a()
	second.Wait()
	return first, second.result
}

// chunks cuts [0, n) into equal parts and runs each on its own goroutine.
func chunks(parts, n int, body func(lo, hi int)) {
	var wg sync.WaitGroup
	for p := range parts {
		wg.Go(func() { body(p*n/parts, (p+1)*n/parts) })
	}
	wg.Wait()
}

// aimed returns the required target q ≤ bar, and the stretch q ≤ stretch.
func aimed(q harness.Quantity, bar, stretch float64) []harness.Target {
	return []harness.Target{q.AtMost(bar), q.AtMost(stretch).AsStretch()}
}

// itself is the Want of a workload whose answer is a count of its items.
func itself(size int) uint64 { return uint64(size) }

// sumBelow returns 0 + 1 + ... + n-1.
func sumBelow(n int) uint64 { return uint64(n) * uint64(n-1) / 2 }

// mix is SplitMix64's output function: random numbers that are the same in
// every contestant and every language.
func mix(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// fraction is mix scaled to [0, 1).
func fraction(x uint64) float64 { return float64(mix(x)>>11) / (1 << 53) }

// churn is a fixed amount of work that touches no memory. Each step is a
// multiplication and an addition that wait for the last: four cycles on most
// CPUs, or about a nanosecond.
//
//go:noinline
func churn(x uint64, steps int) uint64 {
	for range steps {
		x = x*6364136223846793005 + 1442695040888963407
	}
	return x
}

// spend is churn for a caller that wants only the work.
func spend(steps int) { runtime.KeepAlive(churn(1, steps)) }

// busy keeps the CPU for d by the clock.
func busy(d time.Duration) {
	for x, start := uint64(0), time.Now(); time.Since(start) < d; {
		x = churn(x, 100)
	}
}

// liveHeap returns the bytes of heap and stacks that survive a collection.
func liveHeap() float64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}
