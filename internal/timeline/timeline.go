// Package timeline records what each worker did and when, within a fixed amount
// of memory, and writes it in the Chrome trace format that Perfetto opens.
package timeline

import (
	"sync/atomic"
	"time"
)

// MaxEvents is the most spans that a Recorder can hold. At under 100 bytes a
// span, it keeps a Recorder below 400 MiB.
const MaxEvents = 1 << 22

// A Kind says what a worker did during a Span.
type Kind uint8

// The kinds of Span.
const (
	Task    Kind = iota // ran one attempt of a task
	Half                // ran a half that it stole
	Park                // slept for want of work
	Suspend             // waited, with its slot lent
)

// A Span is one stretch of one worker's time. Spans of a track may nest but do
// not otherwise overlap.
type Span struct {
	Kind        Kind
	Track       int    // the worker goroutine's number
	Name, Queue string // of the task
	ID          uint64 // of the task; 0 if it has none
	From        int    // for a Half, the victim's track

	Start, End time.Duration // since the runtime started
}

// A Recorder keeps the first spans that it is given and counts the rest. Anyone
// may call its methods.
type Recorder struct {
	process string
	cells   []cell
	stopped atomic.Bool
	// offered counts the spans given to Record. Raising it to n+1 claims cell n,
	// and whatever exceeds len(cells) was dropped.
	offered atomic.Uint64
}

// A cell's span is written once, by the goroutine that claimed the cell, which
// then sets full. Readers skip a cell that is not full, so nobody ever waits.
type cell struct {
	span Span
	full atomic.Bool
}

// New returns a Recorder with room for maxEvents spans, from 1 to [MaxEvents].
// The trace shows process as its title.
func New(process string, maxEvents int) *Recorder {
	return &Recorder{process: process, cells: make([]cell, maxEvents)}
}

// Record keeps s if there is room. It neither blocks nor allocates.
func (r *Recorder) Record(s Span) {
	if r.stopped.Load() {
		return
	}
	if n := r.offered.Add(1) - 1; n < uint64(len(r.cells)) {
		c := &r.cells[n]
		c.span = s
		c.full.Store(true)
	}
}

// Stop makes later calls of Record do nothing.
func (r *Recorder) Stop() { r.stopped.Store(true) }

// recorded returns the spans kept so far and the number dropped.
func (r *Recorder) recorded() (spans []*Span, dropped uint64) {
	offered := r.offered.Load()
	claimed := min(offered, uint64(len(r.cells)))
	spans = make([]*Span, 0, claimed)
	for i := range claimed {
		if c := &r.cells[i]; c.full.Load() {
			spans = append(spans, &c.span)
		}
	}
	return spans, offered - claimed
}
