package parallel

// Sorting strings.
//
// A radix sort that takes a few bytes at a time is slow on paths and URLs. They
// share long prefixes, from which they part a few at a time, so that it passes over
// nearly all of them again and again. A quicksort has no such trouble, but learns only
// one bit from each comparison. Each step here does both. It compares every string
// with a pivot, and ranks it by the side that it is on, by how many bytes it shares
// with the pivot, and by the few bytes that follow those.
//
// Of the strings below the pivot, one that shares more with it is greater. Above the
// pivot, it is less. So ranks are in the order of their strings, and only strings of
// equal rank need another step. Those lie on one side of the pivot, so there are no
// more steps than in a quicksort. They also share the bytes that the rank was made
// from, so there are no more than in a radix sort.

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unsafe"

	"github.com/pilfer/pilfer/runtime"
)

// A stringPivot ranks strings. From the top down, a rank has three fields:
//
//   - The string's branch. It is the number of bytes shared with the pivot, or for a
//     greater string that number subtracted from 2*len(text) + 1.
//   - The next width bytes, padded with zeros.
//   - How many bytes are left, up to one more than width, in lengthBits bits.
type stringPivot struct {
	text  string
	head  uint64 // firstBytes(text)
	skip  int    // bytes that were cut from the pivot, and are cut from what it ranks
	width int
}

const (
	lengthBits = 3
	maxWidth   = 1<<lengthBits - 2
)

// newStringPivot returns a pivot whose ranks have at most rankBits bits.
func newStringPivot(text string, skip, rankBits int) stringPivot {
	// A part of a string serves as well, and at this length leaves room for a byte.
	text = after(text, skip)
	text = text[:min(len(text), 1<<30)]
	branchBits := bits.Len(2*uint(len(text)) + 1)
	return stringPivot{text, firstBytes(text), skip, min((rankBits-branchBits-lengthBits)/8, maxWidth)}
}

// rank returns the rank of a string whose first skip bytes are gone.
func (p *stringPivot) rank(s string) uint64 {
	var (
		n    int    // bytes shared
		next uint64 // firstBytes(s[n:]), without its branches
	)
	if b := bytesOf(s); len(b) < 8 {
		head := firstBytes(s)
		n = min(bits.LeadingZeros64(head^p.head)/8, len(s), len(p.text))
		next = head << (uint(8*n) & 63)
	} else {
		n = min(bits.LeadingZeros64(binary.BigEndian.Uint64(b)^p.head)/8, len(p.text))
		if n == 8 {
			n = commonPrefix(s, p.text, 8)
		}
		at := min(n, len(b)-8)
		next = binary.BigEndian.Uint64(b[at:]) << uint(8*(n-at))
	}
	pivot := -1
	if n < len(p.text) {
		pivot = int(p.text[n])
	}
	greater := oneIf(int(next>>56) > pivot) & oneIf(n < len(s))
	branch := uint64(n) + (2*uint64(len(p.text)-n)+1)&-uint64(greater)
	width := uint(8*p.width) & 63
	return (branch<<width|next>>((64-width)&63))<<lengthBits | uint64(min(len(s)-n, p.width+1))
}

// shared returns how many leading bytes, skip included, are shared by the strings
// whose ranks lie from least to most, and whether those strings are all equal.
func (p *stringPivot) shared(least, most uint64) (n int, equal bool) {
	withPivot := func(rank uint64) int {
		last := 2*uint64(len(p.text)) + 1
		branch := min(rank>>lengthBits>>(8*p.width), last)
		return int(min(branch, last-branch))
	}
	if least != most {
		return p.skip + min(withPivot(least), withPivot(most)), false
	}
	return p.skip + withPivot(least) + p.width, int(least%(1<<lengthBits)) <= p.width
}

// maxInsertionOfStrings is the most strings that are sorted by comparisons.
const maxInsertionOfStrings = 6

// A stringSort is the entries of some strings, which share their first skip bytes.
type stringSort struct {
	keys           []string // by index; read-only
	entries, spare []uint64 // of equal length
	skip           int
	budget         int // steps that may still nest before the pivots count as bad
}

func (s stringSort) slice(lo, hi int) stringSort {
	s.entries, s.spare = s.entries[lo:hi], s.spare[lo:hi]
	return s
}

// sort sorts entries that are in order of index.
func (s stringSort) sort(w *runtime.Worker) {
	entries := s.entries
	key := func(e uint64) string { return s.keys[e&indexMask][s.skip:] }
	switch {
	case len(entries) <= maxInsertionOfStrings:
		for i := 1; i < len(entries); i++ {
			e := entries[i]
			j, k := i, key(e)
			for ; j > 0 && k < key(entries[j-1]); j-- {
				entries[j] = entries[j-1]
			}
			entries[j] = e
		}
		return
	case slices.IsSortedFunc(entries, func(x, y uint64) int { return strings.Compare(key(x), key(y)) }):
		return
	case s.budget == 0:
		slices.SortFunc(entries, func(x, y uint64) int { return cmp.Or(strings.Compare(key(x), key(y)), cmp.Compare(x, y)) })
		return
	}

	pivot := newStringPivot(s.keys[entries[len(entries)/2]&indexMask], s.skip, 64-indexBits)
	for i, e := range entries {
		entries[i] = pivot.rank(key(e))<<indexBits | e&indexMask
	}
	sortKeys(w, entries, s.spare, indexBits)
	s.budget--
	sortTies(w, rankedStrings{s, pivot})
}

// rankedStrings are in the order of their ranks by a pivot.
type rankedStrings struct {
	stringSort
	pivot stringPivot
}

// sortTies sorts each run of entries of equal rank. Its result is for [runtime.Split].
func sortTies(w *runtime.Worker, r rankedStrings) (_ struct{}) {
	if n := len(r.entries); n >= minSortFork {
		// The run in the middle goes to the side that has less without it.
		lo, _ := slices.BinarySearch(r.entries, r.entries[n/2]&^indexMask)
		mid := lo
		if hi := lo + countTied(r.entries[lo:]); lo < n-hi {
			mid = hi
		}
		if mid > 0 {
			runtime.Split(w, sortTies, rankedStrings{r.slice(0, mid), r.pivot}, rankedStrings{r.slice(mid, n), r.pivot})
			return
		}
	}
	for lo, hi := 0, 0; lo < len(r.entries); lo = hi {
		if hi = lo + countTied(r.entries[lo:]); hi-lo > 1 {
			tied, rank, equal := r.slice(lo, hi), r.entries[lo]>>indexBits, false
			if tied.skip, equal = r.pivot.shared(rank, rank); !equal {
				tied.sort(w)
			}
		}
	}
	return
}

// after returns s without its first n bytes. Only a key that changes its answers
// has fewer.
func after(s string, n int) string { return s[min(n, len(s)):] }

// commonPrefix returns how many leading bytes two strings share, given that they
// share some.
func commonPrefix(s, t string, shared int) int {
	const longRun = 128 // from here on Go's own comparison is faster, call and all
	n := min(len(s), len(t))
	a, b := bytesOf(s)[:n], bytesOf(t)[:n]
	for ; shared+8 <= n; shared += 8 {
		for shared >= longRun && shared+longRun+8 <= n && s[shared:shared+longRun] == t[shared:shared+longRun] {
			shared += longRun
		}
		if diff := binary.LittleEndian.Uint64(a[shared:shared+8]) ^ binary.LittleEndian.Uint64(b[shared:shared+8]); diff != 0 {
			return shared + bits.TrailingZeros64(diff)/8
		}
	}
	at := max(n-8, 0) // the last word may overlap the one before
	return min(at+bits.LeadingZeros64(firstBytes(s[at:n])^firstBytes(t[at:n]))/8, n)
}

// firstBytes returns the first eight bytes of s, the first on top, padded with zeros.
func firstBytes(s string) uint64 {
	switch b, n := bytesOf(s), uint(len(s)); {
	case n >= 8:
		return binary.BigEndian.Uint64(b)
	case n >= 4: // two loads that overlap
		return uint64(binary.BigEndian.Uint32(b))<<32 | uint64(binary.BigEndian.Uint32(b[n-4:]))<<((64-8*n)&63)
	case n > 0:
		return uint64(b[0])<<56 | uint64(b[n/2])<<((56-8*(n/2))&63) | uint64(b[n-1])<<((64-8*n)&63)
	}
	return 0
}

// bytesOf returns the bytes of s, which must only be read.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
