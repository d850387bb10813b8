package graph_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/task"
)

var errBoom = errors.New("boom")

func succeed(*runtime.Worker) error { return nil }
func fail(*runtime.Worker) error    { return errBoom }

func node(name string, run func(*runtime.Worker) error, after ...string) graph.Node {
	return graph.Node{Name: name, After: after, Run: run}
}

func newGraph(t require.TestingT, nodes ...graph.Node) *graph.Graph {
	g, err := graph.New("g", nodes...)
	require.NoError(t, err)
	return g
}

func newRuntime(t *testing.T, workers int) *runtime.Runtime {
	rt, err := runtime.New(runtime.Config{Workers: workers, OnPanic: func(*task.PanicError) {}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rt.Close()) })
	return rt
}

// onRuntimes runs test on 1, 2 and 16 workers.
func onRuntimes(t *testing.T, test func(*testing.T, *runtime.Runtime)) {
	for _, workers := range []int{1, 2, 16} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) { test(t, newRuntime(t, workers)) })
	}
}

// run returns what Graph.Run did, or else the task's own error.
func run(ctx context.Context, rt *runtime.Runtime, g *graph.Graph, mode graph.Mode) (report *graph.Report, err error) {
	if panicked := rt.Run(ctx, func(w *runtime.Worker) error {
		report, err = g.Run(w, mode)
		return nil
	}); panicked != nil {
		return nil, panicked
	}
	return report, err
}

func outcomes(r *graph.Report) map[string]graph.Outcome {
	m := make(map[string]graph.Outcome)
	for res := range r.Results() {
		m[res.Name] = res.Outcome
	}
	return m
}
