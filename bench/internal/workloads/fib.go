package workloads

import (
	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
)

func fib() *harness.Workload {
	const byJoin, byOne, byClosures = "pilfer Join", "pilfer Split, 1 worker", "serial, with Join's closures"
	return &harness.Workload{
		Name:  "fib",
		Title: "fib(%s), forking at every call",
		Sizes: harness.Sizes{35, 30, 15},
		Item:  "fork",
		Items: fibForks,
		Want:  fibLoop,
		Contestants: append([]harness.Contestant{
			{Name: bySplit, Run: forked(fibSplit)},
			{Name: byOne, Run: forked(fibSplit), Workers: 1},
			{Name: byJoin, Run: forked(fibJoin)},
			{Name: bySerial, Run: timed(func(p harness.Params) uint64 { return fibSerial(p.Size) })},
			{Name: byClosures, Run: timed(func(p harness.Params) uint64 { return fibClosures(p.Size) })},
			{
				Name: byCutoff, Tune: []int{2, 4, 6, 8, 10, 12},
				Run: timed(func(p harness.Params) uint64 { return fibGo(p.Size, p.Setting) }),
			},
		}, foreign()...),
		Targets: append(
			aimed(harness.Ratio(harness.Each, bySplit, byRayon), 0.4, 0.33),
			aimed(harness.Ratio(harness.Each, byJoin, byClosures), 0.9, 0.7)...),
	}
}

// fibForks returns the number of calls in fib(n) that make two more.
func fibForks(n int) int { return int(fibLoop(n+1)) - 1 }

func fibLoop(n int) uint64 {
	a, b := uint64(0), uint64(1)
	for range n {
		a, b = b, a+b
	}
	return a
}

func fibSerial(n int) uint64 {
	if n < 2 {
		return uint64(n)
	}
	return fibSerial(n-1) + fibSerial(n-2)
}

func fibSplit(w *pilfer.Worker, n int) uint64 {
	if n < 2 {
		return uint64(n)
	}
	a, b := pilfer.Split(w, fibSplit, n-1, n-2)
	return a + b
}

func fibJoin(w *pilfer.Worker, n int) uint64 {
	if n < 2 {
		return uint64(n)
	}
	a, b := pilfer.Join(w,
		func(w *pilfer.Worker) uint64 { return fibJoin(w, n-1) },
		func(w *pilfer.Worker) uint64 { return fibJoin(w, n-2) })
	return a + b
}

// fibClosures is fibJoin without a scheduler: the least that a Join can cost in Go.
func fibClosures(n int) uint64 {
	if n < 2 {
		return uint64(n)
	}
	return callBoth(func() uint64 { return fibClosures(n - 1) }, func() uint64 { return fibClosures(n - 2) })
}

// thieves stays nil. That b might be sent there moves its closure to the heap.
var thieves chan func() uint64

//go:noinline
func callBoth(a, b func() uint64) uint64 {
	if thieves != nil {
		thieves <- b
	}
	return a() + b()
}

// fibGo forks goroutines for the given number of levels.
func fibGo(n, levels int) uint64 {
	if n < 2 || levels == 0 {
		return fibSerial(n)
	}
	larger := make(chan uint64, 1)
	go func() { larger <- fibGo(n-1, levels-1) }()
	return fibGo(n-2, levels-1) + <-larger
}
