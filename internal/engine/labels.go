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
	name, labels := "", &q.Labels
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
	return addLabels(parent, &q.Labels, name)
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
