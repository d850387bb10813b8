package stats

import (
	"math"
	"time"
)

// A Histogram is a distribution of durations. Its buckets split each doubling
// into four equal parts, from 1 ns to the longest Duration, so a quantile is
// within 25% of the true one at any scale.
//
// Where a runtime samples, one measurement stands for several tasks and is
// counted that many times. Count and Sum are then estimates.
type Histogram struct {
	_ [0]func()

	Count uint64 `json:"count"` // the sum over Buckets
	// Sum is the total of the durations in seconds. It is no Duration because a
	// backlog of 10,000 tasks waits 292 years, and so overflows one, in 11 days.
	Sum     float64  `json:"sumSeconds"`
	Buckets []Bucket `json:"buckets,omitempty"` // those that are not empty, shortest first
}

// A Bucket counts the durations from Min to Max, both included.
type Bucket struct {
	Min   time.Duration `json:"minNs"`
	Max   time.Duration `json:"maxNs"`
	Count uint64        `json:"count"`
}

// Mean returns the average duration, or 0 if h is empty.
func (h Histogram) Mean() time.Duration {
	if h.Count == 0 {
		return 0
	}
	return toDuration(h.Sum / float64(h.Count) * float64(time.Second))
}

// Quantile estimates the duration that the fraction q of all durations do not
// exceed, taking each bucket to be evenly filled. A q outside [0, 1] counts as
// the nearer end. It returns 0 if h is empty or q is NaN.
func (h Histogram) Quantile(q float64) time.Duration {
	if len(h.Buckets) == 0 || math.IsNaN(q) {
		return 0
	}
	rank := max(q, 0) * float64(h.Count)
	for _, b := range h.Buckets {
		count := float64(b.Count)
		if rank < count {
			return b.Min + toDuration(rank/count*float64(b.Max-b.Min))
		}
		if rank == count {
			return b.Max
		}
		rank -= count
	}
	return h.Buckets[len(h.Buckets)-1].Max
}

// toDuration rounds ns to a Duration, or to the longest one.
func toDuration(ns float64) time.Duration {
	if ns >= math.MaxInt64 {
		return math.MaxInt64
	}
	return time.Duration(math.Round(ns))
}
