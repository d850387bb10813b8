package main

import (
	"fmt"
	"math"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

const (
	maxBound = 1_000_000_000_000

	// segment is how many numbers are sieved at a time: a byte each, so that they
	// stay in a core's L2 cache.
	segment = 1 << 18
)

// A span is a job: the numbers from Lo up to, and without, Hi.
type span struct {
	Lo int64 `json:"lo"`
	Hi int64 `json:"hi"`
}

// divide covers the numbers below n with at most parts spans, none of them empty.
func divide(n int64, parts int) []span {
	spans := make([]span, min(n, int64(parts)))
	for i := range spans {
		at, of := int64(i), int64(len(spans))
		spans[i] = span{n * at / of, n * (at + 1) / of}
	}
	return spans
}

// countPrimes is the sieve of Eratosthenes, with its segments in parallel.
func countPrimes(w *pilfer.Worker, s span) (int64, error) {
	if s.Lo < 0 || s.Hi < s.Lo || s.Hi > maxBound {
		return 0, fmt.Errorf("want 0 <= lo <= hi <= %d", int64(maxBound))
	}
	s.Lo = max(s.Lo, min(2, s.Hi))
	factors := primesToRoot(s.Hi)
	segments := int((s.Hi - s.Lo + segment - 1) / segment)
	primes := parallel.Reduce(w, segments, func(w *pilfer.Worker, i int) int64 {
		if w.Context().Err() != nil {
			return 0
		}
		scratch := pilfer.Borrow[[segment]bool](w)
		defer pilfer.Return(w, scratch)
		lo := s.Lo + int64(i)*segment
		return sieve(scratch[:min(segment, s.Hi-lo)], lo, factors)
	}, func(a, b int64) int64 { return a + b })
	return primes, w.Context().Err()
}

// primesToRoot returns the primes whose squares are at most n.
func primesToRoot(n int64) (primes []int64) {
	composite := make([]bool, int(math.Sqrt(float64(n)))+1)
	for p := 2; p < len(composite); p++ {
		if !composite[p] {
			primes = append(primes, int64(p))
			for m := 2 * p; m < len(composite); m += p {
				composite[m] = true
			}
		}
	}
	return primes
}

// sieve counts the primes among the len(composite) numbers from lo, which is at least 2.
func sieve(composite []bool, lo int64, factors []int64) (primes int64) {
	clear(composite)
	for _, p := range factors {
		first := max(p*p, (lo+p-1)/p*p)
		for i := first - lo; i < int64(len(composite)); i += p {
			composite[i] = true
		}
	}
	for _, c := range composite {
		if !c {
			primes++
		}
	}
	return primes
}
