package parallel

import (
	"cmp"
	"reflect"
	"strings"
	"unsafe"
)

// A ranking maps keys to ranks: integers that are in the keys' order. Numbers have
// equal ranks only if they are equal. Strings are ranked by a [stringPivot].
type ranking[K cmp.Ordered] struct {
	strings, floats bool
	sign            uint64 // the sign bit of a number, if it has one
}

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

// compareKeys is [cmp.Compare], which would go through two strings twice.
func compareKeys[K cmp.Ordered](r ranking[K], a, b K) int {
	if r.strings {
		return strings.Compare(asString(a), asString(b))
	}
	return cmp.Compare(a, b)
}

// rankNumbers stores the rank of each element's key, which is a number.
func (by *keySorter[E, K]) rankNumbers(ranks []uint64, s []E) {
	key, sign, ranks := by.key, by.sign, ranks[:len(s)]
	switch {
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

// fetchStrings stores the key of each element, which is a string, without its first
// skip bytes, and brings what is left into the cache.
func (by *keySorter[E, K]) fetchStrings(keys []string, s []E, skip int) {
	key := by.key
	for i := range keys {
		keys[i] = after(asString(key(s[i])), skip)
	}
	prefetch(keys)
}
