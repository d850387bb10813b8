package runtime

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/pprof"

	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/timeline"
)

// The pprof labels of a running task.
const (
	labelRuntime = "pilfer.runtime"
	labelQueue   = "pilfer.queue"
	labelTask    = "pilfer.task"
)

// sharedFor returns q's labels, with the task's name and the submitter's own
// labels if there are any.
func (q *Queue) sharedFor(parent context.Context, name string) *taskctx.Shared {
	if t, ok := parent.(*taskctx.Context); ok {
		parent = t.Base()
	}
	var pairs []string
	pprof.ForLabels(parent, func(key, value string) bool {
		if key != labelRuntime && key != labelQueue && key != labelTask {
			pairs = append(pairs, key, value)
		}
		return true
	})
	if name != "" {
		pairs = append(pairs, labelTask, name)
	}
	if pairs == nil {
		return &q.shared
	}
	return &taskctx.Shared{Abort: q.shared.Abort, Labels: pprof.WithLabels(q.shared.Labels, pprof.Labels(pairs...))}
}

// regionName is what a task is called in an execution trace.
func regionName(taskName string) string {
	if taskName == "" {
		return "pilfer.task"
	}
	return taskName
}

// A Timeline records who ran what and when: tasks, stolen halves, waits and sleep.
type Timeline struct {
	rt       *Runtime
	recorder *timeline.Recorder
}

// StartTimeline starts to record up to maxEvents events, at most 4,194,304;
// further ones are counted and dropped. A runtime records one Timeline at a time.
func (rt *Runtime) StartTimeline(maxEvents int) (*Timeline, error) {
	if maxEvents < 1 || maxEvents > timeline.MaxEvents {
		return nil, fmt.Errorf("pilfer: StartTimeline: %d events is outside the range 1 to %d", maxEvents, timeline.MaxEvents)
	}
	t := &Timeline{rt, timeline.New(rt.cfg.Name, maxEvents)}
	if !rt.sched.Timeline().CompareAndSwap(nil, t.recorder) {
		return nil, errors.New("pilfer: StartTimeline: a timeline is being recorded already")
	}
	return t, nil
}

// Stop ends the recording. What is still running is left out.
func (t *Timeline) Stop() {
	t.rt.sched.Timeline().CompareAndSwap(t.recorder, nil)
	t.recorder.Stop()
}

// WriteJSON stops the recording and writes it in Chrome's trace format, which
// ui.perfetto.dev opens.
func (t *Timeline) WriteJSON(w io.Writer) error {
	t.Stop()
	return t.recorder.WriteJSON(w)
}
