package parallel

import (
	"hash/maphash"
	"math/rand/v2"
	"reflect"
	"slices"
)

// A hasher gives equal hashes to keys that are equal as in a map. Its seed is
// random, so that nobody can prepare keys that collide.
type hasher[K comparable] struct {
	integers bool // K is an integer type, and costs a fraction of a call to hash
	strings  bool
	salt     uint64 // for integers
	seed     maphash.Seed
}

func newHasher[K comparable]() hasher[K] {
	kind := reflect.TypeFor[K]().Kind()
	return hasher[K]{
		integers: kind >= reflect.Int && kind <= reflect.Uintptr,
		strings:  kind == reflect.String,
		salt:     rand.Uint64(),
		seed:     maphash.MakeSeed(),
	}
}

// hashAll stores the hash of each key. As a map does, it panics on a key that
// holds an incomparable value.
func (h hasher[K]) hashAll(hashes []uint32, keys []K) {
	hashes = hashes[:len(keys)]
	if h.integers {
		for i, k := range keys {
			hashes[i] = uint32(scramble(bitsOf(k), h.salt))
		}
		return
	}
	if h.strings {
		prefetch(view[string](keys))
	}
	for i, k := range keys {
		hashes[i] = uint32(maphash.Comparable(h.seed, k))
	}
}

// A keyTable numbers distinct keys from 0, in order of appearance. It is a hash
// table with linear probing that takes many keys at a time, so that their cache
// misses overlap.
type keyTable[K comparable] struct {
	hasher[K]
	keys  []K      // by number
	slots []uint32 // 0, or 1 + a key's number; the length is a power of two
}

// slotsPerKey keeps collisions, each a mispredicted branch, to about one lookup
// in ten.
const slotsPerKey = 4

// lookupBatch is how many keys are hashed at a time. They, their hashes and
// their bytes fit the first-level cache.
const lookupBatch = 256

// number stores the number of each key, and adds those that are new.
func (t *keyTable[K]) number(numbers []uint32, keys []K) {
	for len(keys) > 0 {
		n := min(len(keys), lookupBatch)
		for len(t.slots) < slotsPerKey*len(t.keys)+2*n {
			t.grow()
		}
		t.keys = withRoom(t.keys, n)
		t.hashAll(numbers, keys[:n])
		t.probe(numbers[:n], keys[:n])
		numbers, keys = numbers[n:], keys[n:]
	}
}

// probe replaces the hash of each key with its number.
func (t *keyTable[K]) probe(hashes []uint32, keys []K) {
	known, slots, mask := t.keys, t.slots, uint32(len(t.slots)-1)
	for i, at := range hashes[:len(keys)] {
		for ; ; at++ {
			slot := slots[at&mask]
			if slot == 0 {
				hashes[i] = uint32(len(known))
				known = append(known, keys[i])
				slots[at&mask] = uint32(len(known))
				break
			}
			if known[slot-1] == keys[i] {
				hashes[i] = slot - 1
				break
			}
		}
	}
	t.keys = known
}

// grow makes room for more keys. It grows fourfold, to hash each less often.
func (t *keyTable[K]) grow() {
	t.slots = make([]uint32, max(4*len(t.slots), 32))
	mask := uint32(len(t.slots) - 1)
	var hashes [lookupBatch]uint32
	for lo := 0; lo < len(t.keys); lo += lookupBatch {
		keys := t.keys[lo:min(lo+lookupBatch, len(t.keys))]
		t.hashAll(hashes[:], keys)
		for i, at := range hashes[:len(keys)] {
			for t.slots[at&mask] != 0 {
				at++
			}
			t.slots[at&mask] = uint32(lo + i + 1)
		}
	}
}

// reset empties t, and keeps its memory.
func (t *keyTable[K]) reset() {
	if len(t.keys) > 0 {
		clear(t.slots)
		t.keys = t.keys[:0]
	}
}

// withRoom returns s with room for n more elements. It doubles, where append would
// add a quarter and so copy a long slice four times as often.
func withRoom[E any](s []E, n int) []E {
	if cap(s)-len(s) >= n {
		return s
	}
	return slices.Grow(s, max(n, len(s)))
}
