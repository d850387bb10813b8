package runtime

// Timing a task takes three readings of the clock, several times the cost of an
// empty task. So a queue times every task while they come slowly, and one in up
// to 2^maxSampleShift while they come fast. A sample counts for the tasks that
// it stands for, so that busy periods keep their weight in the quantiles.

import (
	"math/bits"
	"runtime/trace"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/build"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/timeline"
)

const (
	// sampleEvery is the time aimed at between samples. One costs about 200 ns,
	// so they take 1% at most.
	sampleEvery = 20 * time.Microsecond

	// maxSampleShift is where tasks of 20 ns reach sampleEvery.
	maxSampleShift = 10

	// sampling is off under the explorer, whose runs must not depend on the clock.
	sampling = build.Stats && !prim.Exploring
)

// A sample is zero for a task that is not timed. Otherwise it is the time when
// the task was queued, above four bits with one more than the logarithm of its
// weight. The time wraps after 36 years, which a difference survives.
type sample uint64

func (s sample) weight() uint64 { return 1 << (s&15 - 1) }

func (s sample) age(now time.Duration) time.Duration {
	return (now<<4 - time.Duration(s&^15)) >> 4
}

// A sampler is written by the producer whose task is sampled. Lost updates do no harm.
type sampler struct {
	_    prim.Pad
	mask atomic.Uint64 // a task is timed if its position has none of these bits
	last atomic.Int64  // when one last was
	_    prim.Pad
}

// restart has every task timed again, until they come fast.
func (s *sampler) restart() {
	if s.mask.Load() != 0 {
		s.mask.Store(0)
	}
}

// sampleAt returns the sample for the next task to enter lane.
func (q *Queue) sampleAt(lane *admit.Lane[entry]) sample {
	if !q.sampleDue(lane.Position()) {
		return 0
	}
	return q.takeSample()
}

func (q *Queue) sampleDue(position uint64) bool {
	return sampling && position&q.books.sampler.mask.Load() == 0
}

// sampleBatch is sampleAt for several entries in a row.
func (q *Queue) sampleBatch(lane *admit.Lane[entry], batch []entry) {
	for i, first := uint64(0), lane.Position(); sampling; i++ {
		if i += -(first + i) & q.books.sampler.mask.Load(); i >= uint64(len(batch)) {
			return
		}
		batch[i].sample = q.takeSample()
	}
}

func (q *Queue) takeSample() sample {
	s, now := &q.books.sampler, q.rt.clock.Now()
	shift := bits.Len64(s.mask.Load())
	gap := now - time.Duration(s.last.Swap(int64(now)))
	// Thin out gradually, but go back at once.
	next := max(min(shift+1-bits.Len64(uint64(max(gap, 0)/sampleEvery)), maxSampleShift), 0)
	if next != shift {
		s.mask.Store(1<<next - 1)
	}
	return sample(now)<<4 | sample(shift+1)
}

// probe calls fn, an attempt of t, for the histograms, the timeline and the
// execution trace, whichever of them want it.
func (q *Queue) probe(w *sched.Worker, t sched.Task, s sample, fn func()) {
	span := t.Span()
	span.Kind = timeline.Task
	if trace.IsEnabled() {
		defer trace.StartRegion(t.Labels(), regionName(span.Name)).End()
	}
	rec, start := q.rt.sched.Timeline().Load(), q.rt.clock.Now()
	defer w.EndSpan(rec, start, span)
	if s != 0 {
		q.notePeak()
		q.books.queueWait.Record(s.age(start), s.weight())
		defer func() { q.books.runTime.Record(q.rt.clock.Now()-start, s.weight()) }()
	}
	fn()
}
