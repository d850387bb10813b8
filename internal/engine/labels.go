package engine

import (
	"context"
	"runtime/pprof"

	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// The pprof labels of a running task.
const (
	labelRuntime = "pilfer.runtime"
	labelQueue   = "pilfer.queue"
	labelTask    = "pilfer.task"
	labelTenant  = "pilfer.tenant"
)

func queueLabels(runtime, queue string) taskctx.Labels {
	return taskctx.Labels{Context: pprof.WithLabels(context.Background(), pprof.Labels(labelRuntime, runtime, labelQueue, queue))}
}

// ParentFor returns the arguments of [taskctx.Context.Init] for tasks that w, which
// may be nil, submits to q with ctx and opts.
func (q *Queue) ParentFor(ctx context.Context, w *sched.Worker, opts *spec.Spec) (taskctx.Parent, *taskctx.Labels) {
	name, labels := "", &q.labels
	if opts != nil {
		name = opts.Name
	}
	if tenant, _ := q.engine.tenantFor(w, opts); tenant != "" {
		labels = withLabels(labels, labelTenant, tenant)
	}
	return taskctx.ParentOf(ctx), addLabels(ctx, labels, name)
}

// labelsFor returns the labels of a task. t may be nil.
func (q *Queue) labelsFor(parent context.Context, name string, t *tenant) *taskctx.Labels {
	if t != nil {
		return addLabels(parent, t.Labels, name)
	}
	return addLabels(parent, &q.labels, name)
}

// addLabels returns base with the task's name and the submitter's own labels, if there are any.
func addLabels(parent context.Context, base *taskctx.Labels, name string) *taskctx.Labels {
	var pairs []string
	if t, ok := parent.(*taskctx.Context); !ok || t.Labels() != base {
		pprof.ForLabels(parent, func(key, value string) bool {
			if key != labelRuntime && key != labelQueue && key != labelTask && key != labelTenant {
				pairs = append(pairs, key, value)
			}
			return true
		})
	}
	if name != "" {
		pairs = append(pairs, labelTask, name)
	}
	if pairs == nil {
		return base
	}
	return withLabels(base, pairs...)
}

func withLabels(base *taskctx.Labels, pairs ...string) *taskctx.Labels {
	return &taskctx.Labels{Context: pprof.WithLabels(base.Context, pprof.Labels(pairs...))}
}

// callersLabels returns ctx if it comes from the task that w runs, so that it has
// that task's labels and any that were added since, and else the task's own.
func callersLabels(ctx context.Context, w *sched.Worker) context.Context {
	if _, ofTask := pprof.Label(ctx, labelRuntime); ofTask {
		return ctx
	}
	return w.Labels()
}

// onlyLabels returns a context that is good for [pprof.SetGoroutineLabels] alone. It
// answers as labels does without comparing keys, which halves the cost of that call.
func onlyLabels(labels context.Context) context.Context {
	c := &cachedLabels{Context: labels}
	pprof.ForLabels(c, func(string, string) bool { return false })
	return c
}

type cachedLabels struct {
	context.Context
	value any // set by the first call of Value, before it is shared
}

func (c *cachedLabels) Value(key any) any {
	if c.value == nil {
		c.value = c.Context.Value(key)
	}
	return c.value
}
