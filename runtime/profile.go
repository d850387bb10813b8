package runtime

import (
	"errors"
	"fmt"
	"io"

	"github.com/pilfer/pilfer/internal/timeline"
)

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
	t := &Timeline{rt, timeline.New(rt.name, maxEvents)}
	if !rt.engine.Sched.Timeline().CompareAndSwap(nil, t.recorder) {
		return nil, errors.New("pilfer: StartTimeline: a timeline is being recorded already")
	}
	return t, nil
}

// Stop ends the recording. What is still running is left out.
func (t *Timeline) Stop() {
	t.rt.engine.Sched.Timeline().CompareAndSwap(t.recorder, nil)
	t.recorder.Stop()
}

// WriteJSON stops the recording and writes it in Chrome's trace format, which
// ui.perfetto.dev opens.
func (t *Timeline) WriteJSON(w io.Writer) error {
	t.Stop()
	return t.recorder.WriteJSON(w)
}
