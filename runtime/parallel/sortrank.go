package parallel

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"strings"
	"unsafe"
)

// A ranking maps keys to ranks: integers that are in the keys' order.
//
// Numbers have equal ranks only if they are equal. A string's rank is its next
// rankBytes bytes, padded with zeros, followed by a byte for how many it has
// left, up to one more than that. So strings of equal rank are equal, unless that
// byte says that they go on.
type ranking[K cmp.Ordered] struct {
	strings, floats bool
	sign            uint64 // the sign bit of a number, if it has one
}

const rankBytes = 7

func newRanking[K cmp.Ordered]() ranking[K] {
	t := reflect.TypeFor[K]()
	switch t.Kind() {
	case reflect.String:
		return ranking[K]{strings: true}
	case reflect.Float32, reflect.Float64:
		return ranking[K]{floats: true, sign: 1 << (t.Bits() - 1)}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return ranking[K]{sign: 1 << (t.Bits() - 1)}
	default:
		return ranking[K]{}
	}
}

// decides reports whether keys of this rank are all equal.
func (r ranking[K]) decides(rank uint64) bool { return !r.strings || uint8(rank) <= rankBytes }

// compareKeys is [cmp.Compare], which would go through two strings twice.
func compareKeys[K cmp.Ordered](r ranking[K], a, b K) int {
	if r.strings {
		return strings.Compare(asString(a), asString(b))
	}
	return cmp.Compare(a, b)
}

// rankAll stores the rank of each element's key. Of a string it skips the
// given number of bytes.
func (by *keySorter[E, K]) rankAll(ranks []uint64, s []E, skip int) {
	key, sign, ranks := by.key, by.sign, ranks[:len(s)]
	switch {
	case by.strings:
		// The bytes are fetched for a window of keys at once.
		var keys [window]string
		for lo := 0; lo < len(s); lo += window {
			n := min(window, len(s)-lo)
			for i := range n {
				keys[i] = after(asString(key(s[lo+i])), skip)
			}
			prefetch(keys[:n])
			for i, k := range keys[:n] {
				ranks[lo+i] = stringRank(k)
			}
		}
	case by.floats:
		for i := range s {
			k := key(s[i])
			// Negative floats count down from the rank of zero, the others up.
			b := bitsOf(k)
			negative := -uint64(oneIf(b&sign != 0))
			ranks[i] = sign + (b&^sign ^ negative - negative)
			if isNaN(k) {
				ranks[i] = 0
			}
		}
	default:
		for i := range s {
			ranks[i] = bitsOf(key(s[i])) ^ sign
		}
	}
}

// bitsOf returns the bits of a value of 1, 2, 4 or 8 bytes, with zeros above.
func bitsOf[K any](k K) uint64 {
	switch p := unsafe.Pointer(&k); unsafe.Sizeof(k) {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	default:
		return *(*uint64)(p)
	}
}

// asString returns k, whose underlying type must be string.
func asString[K any](k K) string { return *(*string)(unsafe.Pointer(&k)) }

// after returns s without its first n bytes. Only a key that changes its answers
// has fewer.
func after(s string, n int) string { return s[min(n, len(s)):] }

func stringRank(s string) uint64 {
	b, n := unsafe.Slice(unsafe.StringData(s), len(s)), uint64(len(s))
	switch {
	case n > rankBytes:
		return binary.BigEndian.Uint64(b)&^0xff | (rankBytes + 1)
	case n >= 4: // two loads that overlap
		return uint64(binary.BigEndian.Uint32(b))<<32 | uint64(binary.BigEndian.Uint32(b[n-4:]))<<(64-8*n) | n
	case n > 0:
		return uint64(b[0])<<56 | uint64(b[n/2])<<(56-8*(n/2)) | uint64(b[n-1])<<(64-8*n) | n
	}
	return 0
}

// A prefix is what some strings share beyond their first skip bytes.
type prefix struct {
	skip   int
	shared string
	equal  bool // none of them has more
}

func newPrefix(first string, skip int) prefix { return prefix{skip, after(first, skip), true} }

// settled reports whether no further string can change p.
func (p *prefix) settled() bool { return p.shared == "" && !p.equal }

func (p *prefix) add(s string) {
	s = after(s, p.skip)
	if strings.HasPrefix(s, p.shared) {
		p.equal = p.equal && len(s) == len(p.shared)
		return
	}
	n := 0
	for n < len(s) && s[n] == p.shared[n] {
		n++
	}
	p.shared, p.equal = p.shared[:n], false
}
