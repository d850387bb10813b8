package workspan_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/runtime/workspan"
)

// compute keeps the thread on a core for d, however long it has to wait for one.
func compute(d time.Duration) {
	used := func() time.Duration {
		var t unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t); err != nil {
			panic(err)
		}
		return time.Duration(t.Nano())
	}
	for end := used() + d; used() < end; { //nolint:revive // The loop is the work.
	}
}

// Other processes are left out of the figures, but a virtual machine's host is not. So
// one undisturbed run in many is enough.
func TestRealPartsOfAMillisecondAreMeasuredWithinAFifth(t *testing.T) {
	near := func(got, want time.Duration) bool { return math.Abs(float64(got-want)) <= 0.2*float64(want) }
	var r workspan.Report
	for range 50 {
		r = workspan.Measure(64, func(w *runtime.Worker) {
			compute(6 * ms)
			parallel.For(w, 8, func(w *runtime.Worker, _ int) {
				runtime.JoinVoid(w, func(*runtime.Worker) { compute(ms) }, func(*runtime.Worker) { compute(2 * ms) })
			})
		})
		require.Greater(t, r.Span, 7*ms, "no disturbance makes a part shorter")
		if near(r.Work, 30*ms) && near(r.Span, 8*ms) {
			return
		}
	}
	t.Errorf("want a work of 30ms and a span of 8ms, got:\n%v", r)
}
