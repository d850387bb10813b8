package timeline

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
)

// An event is one entry of a Chrome trace. Times are in microseconds.
type event struct {
	Phase    string  `json:"ph"` // X for a slice of time, M for metadata
	Name     string  `json:"name"`
	Category string  `json:"cat,omitempty"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	Start    float64 `json:"ts"`
	Duration float64 `json:"dur"`
	Args     args    `json:"args,omitzero"`

	// An arrow leads from the slice with FlowOut to the one with FlowIn and the
	// same Flow.
	Flow    int  `json:"bind_id,omitempty"`
	FlowOut bool `json:"flow_out,omitempty"`
	FlowIn  bool `json:"flow_in,omitempty"`
}

// args are the details that a viewer shows for a selected event.
type args struct {
	Name   string `json:"name,omitempty"` // of a process or thread
	Queue  string `json:"queue,omitempty"`
	Task   uint64 `json:"task,omitempty"`
	Victim string `json:"victim,omitempty"`
	Thief  string `json:"thief,omitempty"`
}

const (
	// pid numbers the trace's only process.
	pid = 1

	// markLead is how long a steal's mark comes before its half. Perfetto orders
	// slices of one timestamp by falling duration, whatever their order in the
	// file, and discards an arrow whose end it meets before its start.
	markLead = time.Nanosecond
)

// WriteJSON writes the spans recorded so far as a Chrome trace, with a track for
// each worker and an arrow from victim to thief for each steal.
func (r *Recorder) WriteJSON(w io.Writer) error {
	spans, dropped := r.recorded()
	// Spans are recorded as they end, but viewers want a parent before its children.
	slices.SortStableFunc(spans, func(a, b *Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	title := r.process
	if dropped > 0 {
		title = fmt.Sprintf("%s (full: %d later spans dropped)", title, dropped)
	}

	// A bufio.Writer repeats its first error, so Flush reports them all. Every event can be encoded.
	out := bufio.NewWriter(w)
	enc := json.NewEncoder(out)
	fmt.Fprintf(out, `{"displayTimeUnit":"ns","otherData":{"spans":%d,"dropped":%d},"traceEvents":`, len(spans), dropped)
	separator := "[\n"
	writeEvents(title, spans, func(e event) {
		if _, err := out.WriteString(separator); err == nil {
			e.Process, separator = pid, ","
			_ = enc.Encode(e)
		}
	})
	fmt.Fprintln(out, "]}")
	if err := out.Flush(); err != nil {
		return fmt.Errorf("timeline: %w", err)
	}
	return nil
}

// writeEvents writes the process's name, the spans and then the tracks' names.
func writeEvents(title string, spans []*Span, write func(event)) {
	write(event{Phase: "M", Name: "process_name", Args: args{Name: title}})
	tracks := map[int]bool{}
	for i, s := range spans {
		tracks[s.Track] = true
		// Time counts from the first possible mark. So none is negative, which
		// Perfetto drops, and a float64 holds each nanosecond at any uptime.
		start := s.Start - spans[0].Start + markLead
		e := s.slice(start)
		if s.Kind == Half {
			tracks[s.From] = true
			e.Flow, e.FlowIn, e.Args.Victim = i+1, true, trackName(s.From)
			write(s.theft(start-markLead, e.Flow))
		}
		write(e)
	}
	for _, track := range slices.Sorted(maps.Keys(tracks)) {
		write(event{Phase: "M", Name: "thread_name", Thread: tid(track), Args: args{Name: trackName(track)}})
	}
}

// kinds has each Kind's category, and its name for a span that has none.
var kinds = [...]struct{ category, name string }{
	Task:    {"task", "task"},
	Half:    {"half", "half"},
	Park:    {"park", "parked"},
	Suspend: {"suspend", "suspended"},
}

// slice returns the event that draws s.
func (s *Span) slice(start time.Duration) event {
	e := event{
		Phase: "X", Name: kinds[s.Kind].name, Category: kinds[s.Kind].category,
		Thread: tid(s.Track), Start: micros(start), Duration: micros(s.End - s.Start),
		Args: args{Queue: s.Queue, Task: s.ID},
	}
	if s.Kind == Task || s.Kind == Half {
		e.Name = cmp.Or(s.Name, e.Name)
	}
	return e
}

// theft returns the mark on the victim's track at which the arrow to the Half s
// starts. The victim's own span will not do, since it may never be recorded.
func (s *Span) theft(start time.Duration, flow int) event {
	return event{
		Phase: "X", Name: "stolen", Category: "steal", Thread: tid(s.From), Start: micros(start),
		Args: args{Thief: trackName(s.Track)}, Flow: flow, FlowOut: true,
	}
}

// tid keeps tracks clear of 0 and of pid, which viewers take for the kernel's
// idle thread and the main thread.
func tid(track int) int { return track + pid + 1 }

func trackName(track int) string { return fmt.Sprint("worker ", track) }

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
