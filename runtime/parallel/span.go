package parallel

import (
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/runtime"
)

const (
	// A batch is at most 1/batchShare of what is left of a span, and at most
	// maxBatch indices. An atomic claim measured 7 ns, so a full batch costs
	// about 0.1 ns an index, and spans below 2*batchShare are not batched.
	batchShare = 4096
	maxBatch   = 64

	// chunkTime is how long a chunk should take: several hundred times the
	// claim and the clock reading that it costs.
	chunkTime = 25 * time.Microsecond

	// A chunk is at most 1/chunkShare of what is left of a span, so that most
	// of a costly tail is still there to take when its cost shows.
	chunkShare = 4

	// After a cheap first index a chunk may have secondChunk, which spares a
	// short loop two clock readings.
	secondChunk = 32

	// A thief watches a span of at most shortSpan indices for about watchCycles
	// cycles, some watchTime, before it first splits it. A split costs both sides
	// several cache misses, which is more than a span that ends so soon gains.
	shortSpan   = 4096
	watchCycles = 8192
	watchTime   = 3 * time.Microsecond
)

// A span is a run of indices that its owner claims from the bottom while
// thieves take from the top. Nothing unclaimed is private to the owner, so an
// owner that is stuck in a callback holds up only what it has claimed.
//
// The two sides mirror each other:
//
//	owner: raise claimed, then read taken
//	thief: raise taken, then read claimed
//
// Atomics are sequentially consistent, so when the two counts overlap at least
// one side sees it. A thief that does gives back what the owner has claimed. An
// owner that does waits on mu for the thief's decision.
type span struct {
	claimed atomic.Uint64 // indices from lo up; only the owner adds, perhaps too many
	taken   atomic.Uint64 // indices from hi down; written under mu
	mu      sync.Mutex

	lo, hi int    // read-only
	limit  *limit // read-only

	_    [128]byte   // a thief polls done without disturbing claimed
	done atomic.Bool // the owner has left
	_    [64]byte
}

// end returns the lowest index that thieves have taken, or are about to.
func (s *span) end() int { return s.hi - int(s.taken.Load()) }

// claim takes up to n more indices for the owner and returns the end of its
// claims. If that has not moved, the span is used up.
func (s *span) claim(n int) int {
	claimed := s.claimed.Add(uint64(n))
	if claimed > uint64(s.end()-s.lo) {
		return s.settle()
	}
	return s.lo + int(claimed)
}

// settle cuts a claim that passed the end, once no thief is moving the end.
func (s *span) settle() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lo + int(min(s.claimed.Load(), uint64(s.end()-s.lo)))
}

// split takes the upper half of the unclaimed indices for a thief, even if
// there is only one. If there is none, lo equals hi.
func (s *span) split() (lo, hi int) {
	if s.done.Load() {
		return 0, 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	hi = s.end()
	firstUnclaimed := func() int { return s.lo + int(min(s.claimed.Load(), uint64(hi-s.lo))) }
	next := firstUnclaimed()
	if next == hi || !s.limit.admits(next) {
		return 0, 0
	}
	lo = next + (hi-next)/2
	s.taken.Store(uint64(s.hi - lo))
	if next = firstUnclaimed(); next > lo {
		lo = next
		s.taken.Store(uint64(s.hi - lo))
	}
	return lo, hi
}

// unclaimed returns how many indices neither side has taken, a moment ago.
func (s *span) unclaimed() int {
	length := uint64(s.end() - s.lo)
	return int(length - min(s.claimed.Load(), length))
}

// watch gives the owner of a short span a moment to finish alone.
func (s *span) watch() {
	for i := range watchCycles {
		if i%64 == 0 && s.done.Load() {
			return
		}
	}
}

// singly yields the owner's indices, claiming each just before it starts.
func (s *span) singly(w *runtime.Worker) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := s.lo; i < s.hi; i++ {
			s.claimed.Add(1) // claim(1), which is too large to inline
			if i >= s.end() && i >= s.settle() {
				return
			}
			if !s.limit.admits(i) || !yield(i) {
				return
			}
			w.Checkpoint()
		}
	}
}

// batched yields the owner's indices, claiming a few at once in a long span.
func (s *span) batched(w *runtime.Worker) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, claimed := s.lo, s.lo; i < s.hi; i++ {
			if i == claimed {
				claimed = s.claim(max(1, min((s.end()-i)/batchShare, maxBatch)))
			}
			if i >= claimed || !s.limit.admits(i) || !yield(i) {
				return
			}
			w.Checkpoint()
		}
	}
}

// chunks yields the owner's indices as ranges that take about chunkTime each.
// It starts with a single index, since any one may be costly.
func (s *span) chunks(w *runtime.Worker) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		grain, last := 1, time.Since(epoch) // last is when the last timed chunk ended
		for lo := s.lo; lo < s.hi; {
			size := max(1, min(grain, (s.end()-lo)/chunkShare))
			hi := s.claim(size)
			if hi <= lo || !s.limit.admits(lo) || !yield(lo, hi) {
				return
			}
			// Once chunkShare sets the size, chunks only shrink. Timing them would
			// cost a short loop more than its body.
			if size == grain {
				now := time.Since(epoch)
				grain, last = nextGrain(size, now-last), now
			}
			lo = hi
			w.Checkpoint()
		}
	}
}

// nextGrain returns the size for a chunk that follows one of the given size
// and duration. It grows at most fourfold, since one fast chunk proves little.
func nextGrain(size int, took time.Duration) int {
	fitting := int64(size) * int64(chunkTime) / int64(max(took, 1))
	return max(1, int(min(fitting, max(4*int64(size), secondChunk), 1<<30)))
}

// epoch lets [time.Since] read the monotonic clock alone.
var epoch = time.Now()
