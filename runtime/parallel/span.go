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
	// maxBatch indices. An atomic claim measured 5.7 ns, so a full batch costs
	// under 0.1 ns an index, and spans below 2*batchShare are not batched.
	batchShare = 4096
	maxBatch   = 64

	// chunkTime is how long a chunk should take: several hundred times the
	// claim and the clock reading that it costs.
	chunkTime = 25 * time.Microsecond

	// A chunk is at most 1/chunkShare of what is left of a span, so that most
	// of a costly tail is still there to take when its cost shows.
	chunkShare = 4

	// The last chunks of a span, up to untimedChunk indices, are not timed: in
	// a short loop the clock would cost more than the body.
	untimedChunk = 32

	// A thief watches a span of at most shortSpan indices for patience loads,
	// about a microsecond, before it first splits it. A split costs both sides
	// several cache misses, which is more than a span that ends so soon gains.
	shortSpan = 512
	patience  = 2000
)

// A span is a run of indices that its owner claims from the bottom while
// thieves take from the top. Nothing unclaimed is private to the owner, so an
// owner that is stuck in a callback holds up only what it has claimed.
//
// The two sides mirror each other:
//
//	owner: raise next, then read end
//	thief: lower end, then read next
//
// Atomics are sequentially consistent, so when they cross at least one side
// sees it. A thief that does gives back what the owner has claimed. An owner
// that does waits on mu for the thief's decision.
type span struct {
	next atomic.Uint64 // first unclaimed index; only the owner raises it, perhaps past end
	end  atomic.Uint64 // written under mu
	mu   sync.Mutex

	lo, hi int           // the bounds at birth; read-only
	limit  *atomic.Int64 // the loop's limit; read-only

	_    [128]byte   // a thief polls done without disturbing next
	done atomic.Bool // the owner has left
	_    [64]byte
}

func newSpan(lo, hi int, limit *atomic.Int64) *span {
	s := &span{lo: lo, hi: hi, limit: limit}
	s.next.Store(uint64(lo))
	s.end.Store(uint64(hi))
	return s
}

// claim takes up to n more indices for the owner and returns the end of its
// claims. If that has not moved, the span is used up.
func (s *span) claim(n int) int {
	next := s.next.Add(uint64(n))
	if next > s.end.Load() {
		return s.settle(next)
	}
	return int(next)
}

// settle cuts a claim that passed the end, once no thief is moving the end.
func (s *span) settle(next uint64) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(min(next, s.end.Load()))
}

// left estimates how many indices there are from i on.
func (s *span) left(i int) int { return int(s.end.Load()) - i }

// wanted reports whether the loop still has a use for index i.
func (s *span) wanted(i int) bool { return int64(i) < s.limit.Load() }

// lowerLimit tells the whole loop that it has no use for the indices from i on.
func (s *span) lowerLimit(i int) {
	for {
		limit := s.limit.Load()
		if limit <= int64(i) || s.limit.CompareAndSwap(limit, int64(i)) {
			return
		}
	}
}

// split takes the upper half of the unclaimed indices for a thief, even if
// there is only one. It returns nil if there is none.
func (s *span) split() *span {
	if s.done.Load() {
		return nil
	}
	s.mu.Lock()
	next, end := s.next.Load(), s.end.Load()
	mid := end
	if next < end && s.wanted(int(next)) {
		mid = next + (end-next)/2
		s.end.Store(mid)
		if next = s.next.Load(); next > mid {
			mid = min(next, end)
			s.end.Store(mid)
		}
	}
	s.mu.Unlock()
	if mid == end {
		return nil
	}
	return newSpan(int(mid), int(end), s.limit)
}

// watch gives the owner of a short span a moment to finish alone.
func (s *span) watch() {
	for range patience {
		if s.done.Load() {
			return
		}
	}
}

// singly yields the owner's indices, claiming each just before it starts.
func (s *span) singly(w *runtime.Worker) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := s.lo; s.claim(1) > i && s.wanted(i) && yield(i); i++ {
			w.Checkpoint()
		}
	}
}

// batched yields the owner's indices, claiming a few at once in a long span.
func (s *span) batched(w *runtime.Worker) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, claimed := s.lo, s.lo; ; i++ {
			if i == claimed {
				claimed = s.claim(max(1, min(s.left(i)/batchShare, maxBatch)))
			}
			if i >= claimed || !s.wanted(i) || !yield(i) {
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
		var (
			epoch = time.Now()
			last  time.Duration // when the last timed chunk ended
			grain = 1
		)
		for lo := s.lo; ; {
			size := max(1, min(grain, s.left(lo)/chunkShare))
			hi := s.claim(size)
			if hi <= lo || !s.wanted(lo) || !yield(lo, hi) {
				return
			}
			if size == grain || size > untimedChunk {
				now := time.Since(epoch)
				grain, last = nextGrain(size, now-last), now
			}
			lo = hi
			w.Checkpoint()
		}
	}
}

// nextGrain returns the size for a chunk that follows one of the given size
// and duration. It grows at most fourfold.
func nextGrain(size int, took time.Duration) int {
	took = max(took, chunkTime/4)
	return max(1, int(min(int64(size)*int64(chunkTime)/int64(took), 1<<30)))
}
