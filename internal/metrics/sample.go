package metrics

// Timing a task takes three readings of the clock, several times the cost of an
// empty task. So a queue times every task while they come slowly, and one in up
// to 2^maxSampleShift while they come fast. A sample counts for the tasks that
// it stands for, so that busy periods keep their weight in the quantiles.

import (
	"cmp"
	"context"
	"math/bits"
	"runtime/trace"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/timeline"
)

const (
	// sampleEvery is the time aimed at between samples. One costs about 200 ns,
	// so they take 1% at most.
	sampleEvery = 20 * time.Microsecond

	// overdue is twice the longest gap that a steady stream leaves between samples.
	overdue = 4 * sampleEvery

	// countEvery keeps the reading of 64 slots' deques, some 5 µs, under 1% of one worker.
	countEvery = time.Millisecond

	// maxSampleShift is where tasks of 20 ns reach sampleEvery.
	maxSampleShift = 10

	// sampling is off under the explorer, whose runs must not depend on the clock.
	sampling = prim.KeepsStats && !prim.Exploring
)

// A Stamp is zero for a task whose time of queueing is not needed. Otherwise it is
// that time, above four bits that are 0 unless the task is a sample, and then one
// more than the logarithm of its weight. The lowest TagBits are its user's. The time
// wraps after half a year, which a difference of up to 100 days survives.
type Stamp uint64

// TagBits is how many of a Stamp's bits mean nothing here.
const TagBits = 6

const timeShift = TagBits + 4

// StampAt returns a Stamp that is no sample.
func StampAt(now time.Duration) Stamp { return Stamp(now) << timeShift }

// Sampled reports whether s is a sample.
func (s Stamp) Sampled() bool { return s>>TagBits&15 != 0 }

func (s Stamp) weight() uint64 { return 1 << (s>>TagBits&15 - 1) }

// Age returns the time since s was taken.
func (s Stamp) Age(now time.Duration) time.Duration {
	return (now<<timeShift - time.Duration(s>>timeShift<<timeShift)) >> timeShift
}

// A sampler is written by the producer whose task is sampled. Lost updates do no harm.
type sampler struct {
	_         prim.Pad
	mask      atomic.Uint64 // a task is timed if its position has none of these bits
	last      atomic.Int64  // when one last was
	nextCount atomic.Int64  // see sampledDepth; workers write it
	_         prim.Pad
}

// NoteIdle says that a worker has had time to sleep. If the next sample is overdue as well,
// the burst is over, and every task is timed again. On many cores some worker often sleeps in
// the middle of a burst, and starting again each time would cost ten samples.
func (q *Queue) NoteIdle() {
	s := &q.sampler
	if s.mask.Load() != 0 && (q.clock.Fake() || q.clock.Now()-time.Duration(s.last.Load()) > overdue) {
		s.mask.Store(0)
	}
}

// sampledDepth returns the depth for a sample. The children in the slots' deques are counted
// only now and then, since that takes a cache line from every slot.
func (q *Queue) sampledDepth(now time.Duration) int {
	all := int64(now) >= q.sampler.nextCount.Load()
	if all && !q.clock.Fake() {
		q.sampler.nextCount.Store(int64(now + countEvery))
	}
	return q.backlog(all)
}

// IsSample reports whether the task at the given position, in any sequence of them, is to be timed.
func (q *Queue) IsSample(position uint64) bool {
	return sampling && position&q.sampler.mask.Load() == 0
}

// Sample returns the Stamp of a task for which IsSample returned true.
func (q *Queue) Sample(position uint64, now time.Duration) Stamp {
	s := &q.sampler
	shift := bits.Len64(s.mask.Load())
	gap := now - time.Duration(s.last.Swap(int64(now)))
	// Thin out gradually, but go back at once.
	next := max(min(shift+1-bits.Len64(uint64(max(gap, 0)/sampleEvery)), maxSampleShift), 0)
	// Unless this task is a sample at the new rate too, the next could come after half the tasks that it counts for.
	if next != shift && position&(1<<next-1) == 0 {
		s.mask.Store(1<<next - 1)
	}
	return StampAt(now) | Stamp(shift+1)<<TagBits
}

// Recording reports whether every task of s must go through [Queue.Probe].
func Recording(s *sched.Scheduler) bool { return trace.IsEnabled() || s.Timeline().Load() != nil }

// Probe calls fn, an attempt of w's task, for the histograms, the timeline and the
// execution trace, whichever of them want it. ctx has the submitter's trace task.
func (q *Queue) Probe(ctx context.Context, w *sched.Worker, s Stamp, fn func()) {
	if rec := w.Scheduler().Timeline().Load(); rec != nil {
		span := w.Task().Span()
		span.Kind = timeline.Task
		defer w.EndSpan(rec, q.clock.Now(), span)
	}
	if trace.IsEnabled() { // StartRegion would allocate
		trace.WithRegion(ctx, cmp.Or(w.Task().Span().Name, "pilfer.task"), func() { q.measure(w, s, fn) })
	} else {
		q.measure(w, s, fn)
	}
}

func (q *Queue) measure(w *sched.Worker, s Stamp, fn func()) {
	if s.Sampled() {
		// All that can wait comes after the task, whose start it would delay.
		start, suspended := q.clock.Now(), w.TimeSuspensions(+1)
		depth := q.sampledDepth(start)
		defer func() {
			took := q.clock.Now() - start
			q.notePeak(depth)
			q.queueWait.Record(s.Age(start), s.weight())
			q.runTime.Record(took, s.weight())
			q.AddTime(max(took-(w.TimeSuspensions(-1)-suspended), 0) * time.Duration(s.weight()))
		}()
	}
	fn()
}
