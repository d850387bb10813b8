package parallel

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
)

const (
	// A batch is at most 1/batchShare of what is left of a span, and at most
	// maxBatch indices. An atomic claim measured 5 to 7 ns, so a full batch costs
	// about 0.1 ns an index, and spans below 2*batchShare are not batched.
	batchShare = 4096
	maxBatch   = 64

	// Before a thief first splits a span of at most shortSpan indices, it watches the
	// span for about watchTime: watchLooks looks, watchPause cycles apart. A split costs
	// both sides several cache misses, which is more than a span that ends so soon gains.
	// Each look costs the owner one such miss, so there are few.
	shortSpan  = 4096
	watchTime  = 3 * time.Microsecond
	watchLooks = 4
	watchPause = 2048
)

// A span is a run of indices. Its owner claims them from the bottom, while one
// thief at a time claims them from the top. Nothing unclaimed is private to the
// owner, so an owner that is stuck in a callback holds up only what it has claimed.
//
// The two sides share one counter, which says how many indices are gone but not
// which: each side knows where its own end is. A side adds the number that it
// wants, and gets as many as were left. The claims thus add up to at most the
// span's length, so the two ends cannot cross, and neither side ever waits.
type span struct {
	_       prim.Pad
	claimed atomic.Uint64 // both sides add; it may pass the length

	lo, hi int    // read-only
	limit  *limit // read-only
	beyond int    // read-only; under workspan.Measure, the owner's indices that follow hi
	stolen int    // how many indices thieves have; only the span's splitter touches it
	_      prim.Pad
}

// reset makes s the unclaimed indices [lo, hi). Nobody else may be using it.
func (s *span) reset(lo, hi int, l *limit) {
	s.claimed, s.lo, s.hi, s.limit, s.beyond, s.stolen = atomic.Uint64{}, lo, hi, l, 0, 0
}

// leftAfter returns how many indices are left when the counter has the given value.
func (s *span) leftAfter(claimed uint64) int {
	length := uint64(s.hi - s.lo)
	return int(length - min(claimed, length))
}

// claim takes up to n indices. It returns how many it got, and how many it left.
func (s *span) claim(n int) (got, left int) {
	before := s.leftAfter(s.claimed.Add(uint64(n)) - uint64(n))
	got = min(n, before)
	return got, before - got
}

// available tells the splitter how many indices are unclaimed, or 0 if the loop
// has no use for any of them.
func (s *span) available() int {
	left := s.leftAfter(s.claimed.Load())
	if !s.limit.admits(s.hi - s.stolen - left) {
		return 0
	}
	return left
}

// split takes the upper half of the available indices for the splitter, even if
// there is only one. If there is none, lo equals hi.
func (s *span) split() (lo, hi int) {
	hi = s.hi - s.stolen
	if left := s.available(); left > 0 {
		got, _ := s.claim(left - left/2)
		s.stolen += got
	}
	return s.hi - s.stolen, hi
}

// watch gives the owner about watchTime to finish alone.
func (s *span) watch() {
	for look := 0; look < watchLooks && s.available() > 0; look++ {
		prim.Spin(watchPause)
	}
}

// singly yields the owner's indices, claiming each just before it starts.
func (s *span) singly(w *runtime.Worker) iter.Seq[int] {
	return func(yield func(int) bool) {
		length, limit := uint64(s.hi-s.lo), s.limit
		for i := s.lo; s.claimed.Add(1) <= length && limit.admits(i) && yield(i); i++ {
			w.Checkpoint()
		}
	}
}

// batched yields the owner's indices, claiming a few at once in a long span.
func (s *span) batched(w *runtime.Worker) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, got, left := s.lo, 0, s.hi-s.lo; ; i, got = i+1, got-1 {
			if got == 0 {
				got, left = s.claim(max(1, min((left+s.beyond)/batchShare, maxBatch)))
			}
			if got == 0 || !s.limit.admits(i) || !yield(i) {
				return
			}
			w.Checkpoint()
		}
	}
}

// chunks yields the owner's indices as ranges, which a [grain] sizes.
func (s *span) chunks(w *runtime.Worker) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		g, last := grain{size: 1, tiny: helpers.Quiet()}, time.Since(epoch) // last is when the last timed range ended
		for lo := s.lo; ; {
			got, left := s.claim(g.next(s.leftAfter(s.claimed.Load())))
			if got == 0 || !s.limit.admits(lo) || !yield(lo, lo+got) {
				return
			}
			// Once what is left sets the size, ranges only shrink. Timing them would
			// cost a short loop more than its body.
			if got == g.size && left > 1 {
				now := time.Since(epoch)
				g.record(now - last)
				last = now
			}
			lo += got
			if w.Checkpoint(); left == 0 {
				return
			}
		}
	}
}

// epoch lets [time.Since] read the monotonic clock alone.
var epoch = time.Now()
