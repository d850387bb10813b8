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
	return []*harness.Workload{{
		Name:  "graph",
		Title: "A random graph of %s nodes of about 1 µs, each after three earlier ones",
		Sizes: harness.Sizes{100_000, 20_000, 500},
		Item:  "node",
		Want: func(n int) uint64 {
			d := newDAG(n)
			d.serially()
			return takeDigest(d.values)
		},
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
	}}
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
		t.Time(round)
		t.Answer(takeDigest(d.values))
	}
}

func (d dag) serially() {
	for node := range d.values {
		d.evaluate(node)
	}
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

// runGraph builds the graph once, outside the timing.
func runGraph(t *harness.Trial) {
	d, rt := newDAG(t.Size), newRuntime(t.Workers)
	defer rt.Close()
	nodes := make([]graph.Node, t.Size)
	for i := range nodes {
		nodes[i] = graph.Node{Name: strconv.Itoa(i), Run: func(*pilfer.Worker) error { d.evaluate(i); return nil }}
		for _, earlier := range d.after[i] {
			nodes[i].After = append(nodes[i].After, nodes[earlier].Name)
		}
	}
	g := must(graph.New("random", nodes...))
	d.play(t, func() { within(rt, func(w *pilfer.Worker) { must(g.Run(w, graph.StopAtFirstError)) }) })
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
