package timeline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"math"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type trace struct {
	OtherData   struct{ Spans, Dropped int }
	TraceEvents []event
}

func written(t *testing.T, r *Recorder) (text string, parsed trace) {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, r.WriteJSON(&b))
	require.NoError(t, json.Unmarshal(b.Bytes(), &parsed))
	return b.String(), parsed
}

func TestTraceShowsTasksStealsAndParks(t *testing.T) {
	r := New("api", 10)
	r.Record(Span{Kind: Park, Track: 1, Start: 0, End: 1500})
	r.Record(Span{Kind: Half, Track: 1, From: 0, Name: "sort", Queue: "bulk", ID: 7, Start: 2000, End: 5000})
	r.Record(Span{Kind: Suspend, Track: 0, Name: "sort", Start: 1000, End: 1001})
	r.Record(Span{Kind: Task, Track: 0, Name: "sort", Queue: "bulk", ID: 7, Start: 1000, End: 6000})
	r.Record(Span{Kind: Task, Track: 0, Start: 7000, End: 7000})

	text, _ := written(t, r)
	assert.JSONEq(t, `{"displayTimeUnit": "ns", "otherData": {"spans": 5, "dropped": 0}, "traceEvents": [
		{"ph":"M", "pid":1, "tid":0, "ts":0,     "dur":0,     "name":"process_name", "args":{"name":"api"}},
		{"ph":"X", "pid":1, "tid":3, "ts":0.001, "dur":1.5,   "name":"parked", "cat":"park"},
		{"ph":"X", "pid":1, "tid":2, "ts":1.001, "dur":5,     "name":"sort", "cat":"task", "args":{"queue":"bulk", "task":7}},
		{"ph":"X", "pid":1, "tid":2, "ts":1.001, "dur":0.001, "name":"suspended", "cat":"suspend"},
		{"ph":"X", "pid":1, "tid":2, "ts":2,     "dur":0,     "name":"stolen", "cat":"steal", "bind_id":4, "flow_out":true,
			"args":{"thief":"worker 1"}},
		{"ph":"X", "pid":1, "tid":3, "ts":2.001, "dur":3,     "name":"sort", "cat":"half", "bind_id":4, "flow_in":true,
			"args":{"queue":"bulk", "task":7, "victim":"worker 0"}},
		{"ph":"X", "pid":1, "tid":2, "ts":7.001, "dur":0,     "name":"task", "cat":"task"},
		{"ph":"M", "pid":1, "tid":2, "ts":0,     "dur":0,     "name":"thread_name", "args":{"name":"worker 0"}},
		{"ph":"M", "pid":1, "tid":3, "ts":0,     "dur":0,     "name":"thread_name", "args":{"name":"worker 1"}}
	]}`, text)
}

// arrowsInPerfetto returns the victim's and thief's tids of the arrows that
// Perfetto's importer keeps. It rounds times to nanoseconds, drops negative ones,
// sorts by time and then by falling duration, and needs an arrow's start first.
func arrowsInPerfetto(events []event) (arrows [][2]int) {
	nanos := func(micros float64) int64 { return int64(math.Round(micros * 1000)) }
	slices.SortStableFunc(events, func(a, b event) int {
		return cmp.Or(cmp.Compare(nanos(a.Start), nanos(b.Start)), cmp.Compare(nanos(b.Duration), nanos(a.Duration)))
	})
	starts := map[int]int{}
	for _, e := range events {
		switch from, started := starts[e.Flow]; {
		case e.Start < 0:
		case e.FlowOut:
			starts[e.Flow] = e.Thread
		case e.FlowIn && started:
			arrows = append(arrows, [2]int{from, e.Thread})
		}
	}
	return arrows
}

func TestPerfettoKeepsEveryArrow(t *testing.T) {
	for _, uptime := range []time.Duration{0, time.Second, 5 * 365 * 24 * time.Hour} {
		const steals = 100
		r := New("api", steals)
		var want [][2]int
		for i := range steals {
			start := uptime + time.Duration(i/2) // two at a time, and some of no length
			r.Record(Span{Kind: Half, Track: i + 1, From: i, Start: start, End: start + time.Duration(i%3*1000)})
			want = append(want, [2]int{tid(i), tid(i + 1)})
		}
		_, got := written(t, r)
		assert.ElementsMatch(t, want, arrowsInPerfetto(got.TraceEvents), "after %v", uptime)
	}
}

func TestFullRecorderCountsWhatItDrops(t *testing.T) {
	r := New("api", 100)
	var wg sync.WaitGroup
	for track := range 4 {
		wg.Go(func() {
			for range 250 {
				r.Record(Span{Track: track})
			}
		})
	}
	written(t, r) // Writing while others record is allowed.
	wg.Wait()

	_, got := written(t, r)
	assert.Equal(t, 100, got.OtherData.Spans)
	assert.Equal(t, 900, got.OtherData.Dropped)
	assert.Equal(t, "api (full: 900 later spans dropped)", got.TraceEvents[0].Args.Name)
}

func TestStoppedRecorderIgnoresSpans(t *testing.T) {
	r := New("api", 1)
	r.Stop()
	r.Record(Span{})
	r.Record(Span{})
	_, got := written(t, r)
	assert.Zero(t, got.OtherData)
}

func TestNamesStayText(t *testing.T) {
	const name = "\"}]\n</script>\\"
	r := New(name, 1)
	r.Record(Span{Name: name, Queue: "\xff"})
	_, got := written(t, r)
	assert.Equal(t, name, got.TraceEvents[0].Args.Name)
	assert.Equal(t, name, got.TraceEvents[1].Name)
	assert.Equal(t, "\ufffd", got.TraceEvents[1].Args.Queue)
}

func TestWriteErrorIsReturned(t *testing.T) {
	_, closed := io.Pipe()
	closed.Close()
	for _, spans := range []int{1, 1000} { // within the buffer and beyond it
		r := New("api", spans)
		for range spans {
			r.Record(Span{Kind: Half})
		}
		assert.ErrorIs(t, r.WriteJSON(closed), io.ErrClosedPipe)
	}
}

func TestRecordingStaysWithinItsMemory(t *testing.T) {
	r := New("api", 5)
	assert.Zero(t, testing.AllocsPerRun(10, func() { r.Record(Span{Name: "a"}) }))
	assert.Less(t, int(unsafe.Sizeof(cell{})), 100)
}
