package runtime_test

// A tree of waits costs goroutines and memory by its depth, not by its size.

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A branching runs child twice as a task, and waits for both.
type branching func(ctx context.Context, to executor, child func(context.Context) error, opts []task.Option) error

var branchings = map[string]branching{
	"futures": func(ctx context.Context, to executor, child func(context.Context) error, opts []task.Option) error {
		left, errLeft := trySubmit(ctx, to, child, opts...)
		right, errRight := trySubmit(ctx, to, child, opts...)
		if err := errors.Join(errLeft, errRight); err != nil {
			return err
		}
		return errors.Join(errOf(left), errOf(right))
	},
	"group":         groupOfTwo(-1),
	"limited group": groupOfTwo(1),
}

func groupOfTwo(limit int) branching {
	return func(ctx context.Context, to executor, child func(context.Context) error, opts []task.Option) error {
		g := to.NewGroup(ctx, opts...)
		g.SetLimit(limit)
		g.Go(child)
		g.Go(child)
		return g.Wait()
	}
}

// A treeShape is where the nodes of a tree run, and with which options.
type treeShape struct {
	cfg    runtime.Config
	queues int                           // named ones, among which the levels take turns
	limit  int                           // their MaxConcurrent
	opts   func(depth int) []task.Option // or nil
}

func everywhere(opts ...task.Option) func(int) []task.Option {
	return func(int) []task.Option { return opts }
}

func mixedPriorities(depth int) []task.Option {
	return []task.Option{task.WithPriority([]task.Priority{task.Low, task.High, task.Normal}[depth%3])}
}

var treeShapes = map[string]treeShape{
	"plain":                     {},
	"named":                     {opts: everywhere(task.WithName("node"))},
	"Low":                       {opts: everywhere(task.WithPriority(task.Low))},
	"High":                      {opts: everywhere(task.WithPriority(task.High))},
	"mixed priorities":          {opts: mixedPriorities},
	"mixed, Strict":             {opts: mixedPriorities, cfg: runtime.Config{Policy: runtime.Strict}},
	"timed":                     {opts: everywhere(task.WithTimeout(time.Hour))},
	"retried":                   {opts: everywhere(task.WithRetry(task.Retry{Attempts: 2}))},
	"tenant":                    {opts: everywhere(task.WithTenant("acme", 1))},
	"named queue":               {queues: 1},
	"two queues":                {queues: 2},
	"three queues":              {queues: 3},
	"Fair":                      {cfg: runtime.Config{Policy: runtime.Fair}},
	"observed":                  {cfg: runtime.Config{Observer: func(task.Event) {}}},
	"Ageing":                    {cfg: runtime.Config{Policy: runtime.Ageing}},
	"mixed, Ageing":             {opts: mixedPriorities, cfg: runtime.Config{Policy: runtime.Ageing}},
	"tenant, Ageing":            {opts: everywhere(task.WithTenant("acme", 1)), cfg: runtime.Config{Policy: runtime.Ageing}},
	"DropOldest":                {cfg: runtime.Config{Overflow: runtime.DropOldest, QueueSize: 4}},
	"tenant, DropOldest":        {opts: everywhere(task.WithTenant("acme", 1)), cfg: runtime.Config{Overflow: runtime.DropOldest, QueueSize: 32}},
	"MaxConcurrent":             {queues: 1, limit: 500},
	"two queues, MaxConcurrent": {queues: 2, limit: 250},
	"tenant, MaxConcurrent":     {queues: 1, limit: 500, opts: everywhere(task.WithTenant("acme", 1))},
	"Fair, MaxConcurrent":       {queues: 1, limit: 500, cfg: runtime.Config{Policy: runtime.Fair}},
	"MaxDelay":                  {cfg: runtime.Config{MaxDelay: runtime.Duration(time.Hour)}},
}

// mostStarted runs a binary tree, and returns how many of its nodes were started and unfinished at once.
func (s treeShape) mostStarted(t *testing.T, branch branching, workers, depth int) int {
	s.cfg.Workers = workers
	rt := newRuntime(t, s.cfg)
	targets := []executor{rt}
	for i := range s.queues {
		targets = append(targets[:i], newQueue(t, rt, runtime.QueueConfig{Name: fmt.Sprint("q", i), MaxConcurrent: s.limit}))
	}
	var started fjPeak
	var visit func(ctx context.Context, depth int) error
	visit = func(ctx context.Context, depth int) error {
		started.enter()
		defer started.leave()
		if depth == 0 {
			return nil
		}
		var opts []task.Option
		if s.opts != nil {
			opts = s.opts(depth)
		}
		return branch(ctx, targets[depth%len(targets)], func(ctx context.Context) error { return visit(ctx, depth-1) }, opts)
	}
	// From outside, the second child could find the queue full of the first one's descendants.
	require.NoError(t, errOf(submit(t, rt, func(ctx context.Context) error { return visit(ctx, depth) })))
	_, most := started.read()
	return most
}

// Breadth first, half of a tree's nodes would wait at once: 4,096, or 1,024 in the smaller tree.
func TestTreeStartsTasksByItsDepthNotItsSize(t *testing.T) {
	for name, shape := range treeShapes {
		for kind, branch := range branchings {
			t.Run(name+"/"+kind, func(t *testing.T) {
				assert.LessOrEqual(t, shape.mostStarted(t, branch, 2, fjScale(12, 10)), 300)
			})
		}
	}
}

func TestTreeHoldsGoroutinesAndMemoryByItsDepth(t *testing.T) {
	for kind, branch := range branchings {
		t.Run(kind, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1}) // a second would make garbage while the heap is measured
			goroutines, heap := goroutineCount(), liveHeap()
			depth := fjScale(14, 12)
			var leaves atomic.Int32
			var visit func(ctx context.Context, below int) error
			visit = func(ctx context.Context, below int) error {
				if below > 0 {
					return branch(ctx, rt, func(ctx context.Context) error { return visit(ctx, below-1) }, nil)
				}
				if leaves.Add(1)%(1<<depth/4) == 1 {
					assert.Less(t, goroutineCount()-goroutines, 300)
					assert.Less(t, liveHeap()-heap, int64(1<<20))
				}
				return nil
			}
			require.NoError(t, visit(background, depth))
		})
	}
}
