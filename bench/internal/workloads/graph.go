package workloads

import (
	"context"
	"strconv"
	"sync"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/task"
)

func graphs() []*harness.Workload {
	const byGraph, byGraph10, byChannels = "pilfer graph", "pilfer graph, 10 × as many", "a goroutine and a channel for each"
	return append([]*harness.Workload{{
		Name:  "graph",
		Title: "A random graph of %s nodes of about 1 µs, each after three earlier ones",
		Sizes: harness.Sizes{100_000, 20_000, 500},
		Item:  "node",
		Want:  func(n int) uint64 { return newDAG(n).answer() },
		Contestants: []harness.Contestant{
			{Name: byGraph, Run: runGraph},
			{Name: byGraph10, Run: runGraph, Times: 10},
			{Name: "pilfer AfterAll", Run: runAfterAll},
			{Name: bySerial, Run: func(t *harness.Trial) { d := newDAG(t.Size); d.play(t, d.serially) }},
			{Name: byChannels, Run: func(t *harness.Trial) { d := newDAG(t.Size); d.play(t, d.overChannels) }},
		},
		Targets: []harness.Target{
			harness.Ratio(harness.Each, byGraph, byChannels).AtMost(0.33),
			harness.Ratio(harness.Each, byGraph10, byGraph).AtMost(2),
		},
	}}, andATenth(wavefront())...)
}

// nodeSteps take 1 µs on the machine of the published report. The serial
// contestant shows what they take on another.
const nodeSteps = 720

// In a dag, each node's value is worked out from those that it comes after, so
// a node that runs too soon spoils the answer.
type dag struct {
	after  [][]int
	values []uint64
}

func newDAG(n int) dag {
	return dag{values: make([]uint64, n), after: tabulate(n, func(i uint64) []int {
		return tabulate(min(3, int(i)), func(edge uint64) int { return int(mix(3*i+edge) % i) })
	})}
}

func (d dag) evaluate(node int) {
	x := uint64(node)
	for _, earlier := range d.after[node] {
		x += d.values[earlier]
	}
	d.values[node] = churn(x, nodeSteps)
}

func (d dag) play(t *harness.Trial, round func()) {
	for t.Next() {
		timeAllocating(t, round)
		t.Answer(takeDigest(d.values))
	}
}

func (d dag) serially() {
	for node := range d.values {
		d.evaluate(node)
	}
}

func (d dag) answer() uint64 {
	d.serially()
	return takeDigest(d.values)
}

func (d dag) overChannels() {
	var wg sync.WaitGroup
	done := make([]chan struct{}, len(d.values))
	for node := range done {
		done[node] = make(chan struct{})
		wg.Go(func() {
			for _, earlier := range d.after[node] {
				<-done[earlier]
			}
			d.evaluate(node)
			close(done[node])
		})
	}
	wg.Wait()
}

func (d dag) named() (*graph.Graph, error) {
	nodes := make([]graph.Node, len(d.values))
	for i := range nodes {
		nodes[i] = graph.Node{Name: strconv.Itoa(i), Run: func(*pilfer.Worker) error { d.evaluate(i); return nil }}
		for _, earlier := range d.after[i] {
			nodes[i].After = append(nodes[i].After, nodes[earlier].Name)
		}
	}
	return graph.New("named", nodes...)
}

func runOnce(rt *pilfer.Runtime, g *graph.Graph) {
	within(rt, func(w *pilfer.Worker) { must(g.Run(w, graph.StopAtFirstError)) })
}

// runGraph builds the graph once, outside the timing.
func runGraph(t *harness.Trial) {
	d, rt := newDAG(t.Size), newRuntime(t.Workers)
	defer rt.Close()
	g := must(d.named())
	d.play(t, func() { runOnce(rt, g) })
}

// runAfterAll builds the graph out of futures as it goes, inside the timing.
func runAfterAll(t *harness.Trial) {
	d, rt := newDAG(t.Size), newRuntime(t.Workers)
	defer rt.Close()
	d.play(t, func() {
		futures := make([]*task.Future[struct{}], t.Size)
		for node := range futures {
			needs := tabulate(len(d.after[node]), func(i uint64) *task.Future[struct{}] { return futures[d.after[node][i]] })
			futures[node] = must(pilfer.Submit(background, rt, func(context.Context) (struct{}, error) {
				d.evaluate(node)
				return struct{}{}, nil
			}, task.AfterAll(needs)))
		}
		for _, f := range futures {
			must(f.Wait(background))
		}
	})
}

// wavefrontWidth makes the full size a square.
const wavefrontWidth = 128

// leftAndAbove appends the cells that cell i of a wavefront comes after.
func leftAndAbove(deps []int, i int) []int {
	if i >= wavefrontWidth {
		deps = append(deps, i-wavefrontWidth)
	}
	if i%wavefrontWidth > 0 {
		deps = append(deps, i-1)
	}
	return deps
}

func wavefront() *harness.Workload {
	const byIndices = "pilfer NewIndexed"
	grid := func(n int) dag {
		return dag{values: make([]uint64, n), after: tabulate(n, func(i uint64) []int { return leftAndAbove(nil, int(i)) })}
	}
	building := func(build func(dag) (*graph.Graph, error)) func(*harness.Trial) {
		return func(t *harness.Trial) {
			d, rt := grid(t.Size), newRuntime(t.Workers)
			defer rt.Close()
			d.play(t, func() { runOnce(rt, must(build(d))) })
		}
	}
	return &harness.Workload{
		Name:    "graph/wavefront",
		Title:   "Build and run a grid of %s nodes of about 1 µs, each after the one above and the one to its left",
		Note:    "A wavefront's graph is built inside the timing.",
		Sizes:   harness.Sizes{wavefrontWidth * wavefrontWidth, 8192, 500},
		Columns: timeAndMemory,
		Rounds:  harness.Many,
		Want:    func(n int) uint64 { return grid(n).answer() },
		Contestants: []harness.Contestant{
			{Name: byIndices, Run: building(func(d dag) (*graph.Graph, error) {
				return graph.NewIndexed("grid", len(d.values), leftAndAbove,
					func(_ *pilfer.Worker, i int) error { d.evaluate(i); return nil })
			})},
			{Name: "pilfer New, with names", Run: building(dag.named)},
			{Name: bySerial, Run: func(t *harness.Trial) { d := grid(t.Size); d.play(t, d.serially) }},
		},
		Targets: []harness.Target{harness.Ratio(harness.Time, byIndices, bySerial).Below(1)},
	}
}
