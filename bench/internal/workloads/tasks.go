package workloads

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
)

// tasks returns the workloads that use tasks as Go programs do: with the
// default settings, beneath a context that can be canceled, and passing each
// task's own context on.
func tasks() []*harness.Workload {
	return []*harness.Workload{
		futureFib(), spawnTree(),
		roundTrips(15), roundTrips(80), requests(),
		secondCore(),
	}
}

// A host is what a program has at hand when it starts tasks.
type host struct {
	ctx context.Context
	rt  *pilfer.Runtime // nil for a peer
}

// cancelable returns a contestant that runs beneath a context that can be canceled.
func cancelable(run func(*harness.Trial, host)) func(*harness.Trial) {
	return func(t *harness.Trial) {
		ctx, cancel := context.WithCancel(background)
		defer cancel()
		run(t, host{ctx: ctx})
	}
}

// hosted is cancelable with a runtime.
func hosted(run func(*harness.Trial, host)) func(*harness.Trial) {
	return cancelable(func(t *harness.Trial, h host) {
		h.rt = newRuntime(t.Workers)
		defer h.rt.Close()
		run(t, h)
	})
}

// await runs fn as a task, and returns its result.
func await(ctx context.Context, to pilfer.Executor, fn func(context.Context) (uint64, error)) (uint64, error) {
	f, err := pilfer.Submit(ctx, to, fn)
	if err != nil {
		return 0, err
	}
	return f.Wait(ctx)
}

// A highWater is the greatest of the numbers that it has been shown.
type highWater struct{ atomic.Int64 }

func (h *highWater) raise(n int64) {
	for old := h.Load(); n > old && !h.CompareAndSwap(old, n); {
		old = h.Load()
	}
}

// A tree is a recursion of tasks, which calls leaf at each of its ends.
type tree struct {
	host
	leaf func()
}

// climbed times solve. The goroutines are counted in an untimed pass, at every
// leaf, because counting them reads every thread's state.
func climbed(solve func(tr *tree, size int) uint64) func(*harness.Trial, host) {
	return func(t *harness.Trial, h host) {
		var peak highWater
		solve(&tree{h, func() { peak.raise(int64(runtime.NumGoroutine())) }}, t.Size)
		for tr := (&tree{h, func() {}}); t.Next(); {
			t.Time(func() { t.Answer(solve(tr, t.Size)) })
			t.Report(harness.Goroutines, float64(peak.Load()))
		}
	}
}

var treeColumns = []harness.Metric{harness.Each, harness.Goroutines, harness.Peak}

func futureFib() *harness.Workload {
	return &harness.Workload{
		Name:    "tasks/futurefib",
		Title:   "fib(%s): submit n−1, compute n−2, wait",
		Sizes:   harness.Sizes{23, 23, 12},
		Item:    "task",
		Items:   fibForks,
		Want:    fibLoop,
		Columns: treeColumns,
		Contestants: []harness.Contestant{
			{Name: byPilfer, Run: hosted(climbed(func(tr *tree, n int) uint64 {
				return must(await(tr.ctx, tr.rt, func(ctx context.Context) (uint64, error) { return tr.futures(ctx, n) }))
			}))},
			{Name: byGoroutines, Run: cancelable(climbed((*tree).channels))},
		},
		Targets: aimed(harness.Ratio(harness.Each, byPilfer, byGoroutines), 1.3, 0.8),
	}
}

func (tr *tree) futures(ctx context.Context, n int) (uint64, error) {
	if n < 2 {
		tr.leaf()
		return uint64(n), nil
	}
	larger, err := pilfer.Submit(ctx, tr.rt, func(ctx context.Context) (uint64, error) { return tr.futures(ctx, n-1) })
	if err != nil {
		return 0, err
	}
	b, err := tr.futures(ctx, n-2)
	if err != nil {
		return 0, err
	}
	a, err := larger.Wait(ctx)
	return a + b, err
}

func (tr *tree) channels(n int) uint64 {
	if n < 2 {
		tr.leaf()
		return uint64(n)
	}
	larger := make(chan uint64, 1)
	go func() { larger <- tr.channels(n - 1) }()
	return tr.channels(n-2) + <-larger
}

func spawnTree() *harness.Workload {
	grown := climbed(func(tr *tree, depth int) uint64 {
		s := &spread{tree: tr, blocks: make([]paddedCount, 1<<depth/leavesInBlock)}
		s.unfinished.Add(len(s.blocks))
		s.start(0, 1<<depth)
		s.unfinished.Wait()
		var leaves uint64
		for i := range s.blocks {
			leaves += s.blocks[i].Load()
		}
		return leaves
	})
	return &harness.Workload{
		Name:        "tasks/gotree",
		Title:       "A tree of depth %s, in which each task starts two more and returns",
		Sizes:       harness.Sizes{18, 17, 10},
		Item:        "task",
		Items:       func(depth int) int { return 2<<depth - 1 },
		Want:        func(depth int) uint64 { return 1 << depth },
		Columns:     treeColumns,
		Contestants: []harness.Contestant{{Name: byPilfer, Run: hosted(grown)}, {Name: byGoroutines, Run: cancelable(grown)}},
		Targets:     aimed(harness.Ratio(harness.Each, byPilfer, byGoroutines), 0.3, 0.15),
	}
}

// A spread is a tree in which nobody waits. Its leaves are counted in blocks,
// since one counter that all of them shared would cost more than the tasks.
type spread struct {
	*tree
	blocks     []paddedCount
	unfinished sync.WaitGroup // blocks
}

const leavesInBlock = 256

// A paddedCount has a cache line to itself.
type paddedCount struct {
	atomic.Uint64
	_ [56]byte
}

// start starts the task that is above the n leaves from first on.
func (s *spread) start(first, n int) {
	if s.rt == nil {
		go s.node(first, n)
	} else {
		check(s.rt.Go(s.ctx, func() { s.node(first, n) }))
	}
}

func (s *spread) node(first, n int) {
	if n > 1 {
		s.start(first, n/2)
		s.start(first+n/2, n/2)
		return
	}
	s.leaf()
	if s.blocks[first/leavesInBlock].Add(1) == leavesInBlock {
		s.unfinished.Done()
	}
}

// A link runs a chain of so many more tasks, and returns how many ran.
type link func(ctx context.Context, rt *pilfer.Runtime, depth int) (uint64, error)

// chain shows whether a task's cost depends on the number of its ancestors.
func chain(name, means string, descend link) *harness.Workload {
	const byDeep, byShallow = "pilfer, ten times as deep", byPilfer
	run := hosted(func(t *harness.Trial, h host) {
		timed(func(p harness.Params) uint64 { return must(descend(h.ctx, h.rt, p.Size)) })(t)
	})
	return &harness.Workload{
		Name:        "unrelated/chain/" + name,
		Title:       "A chain of %s tasks, each of which waits for the next by " + means,
		Sizes:       harness.Sizes{1000, 1000, 20},
		Item:        "task",
		Want:        itself,
		Contestants: []harness.Contestant{{Name: byShallow, Run: run}, {Name: byDeep, Run: run, Times: 10}},
		Targets:     []harness.Target{harness.Ratio(harness.Each, byDeep, byShallow).AtMost(2)},
	}
}

func futureChain(ctx context.Context, rt *pilfer.Runtime, depth int) (uint64, error) {
	if depth == 0 {
		return 0, nil
	}
	n, err := await(ctx, rt, func(ctx context.Context) (uint64, error) { return futureChain(ctx, rt, depth-1) })
	return n + 1, err
}

func groupChain(ctx context.Context, rt *pilfer.Runtime, depth int) (n uint64, err error) {
	if depth == 0 {
		return 0, nil
	}
	g := rt.NewGroup(ctx)
	g.Go(func(ctx context.Context) (err error) {
		n, err = groupChain(ctx, rt, depth-1)
		return err
	})
	err = g.Wait()
	return n + 1, err
}

func runChain(ctx context.Context, rt *pilfer.Runtime, depth int) (n uint64, err error) {
	if depth == 0 {
		return 0, nil
	}
	err = rt.Run(ctx, func(w *pilfer.Worker) (err error) {
		n, err = runChain(w.Context(), rt, depth-1)
		return err
	})
	return n + 1, err
}
