package timerwheel

import "math/bits"

const slotWords = numSlots / 64

// A slotSet is a bitmap of slots that finds its first member in constant time.
type slotSet struct {
	summary [(slotWords + 63) / 64]uint64 // a bit for each word that is not zero
	words   [slotWords]uint64
}

func (s *slotSet) add(slot uint) {
	word := slot / 64
	s.words[word] |= 1 << (slot % 64)
	s.summary[word/64] |= 1 << (word % 64)
}

func (s *slotSet) remove(slot uint) {
	word := slot / 64
	s.words[word] &^= 1 << (slot % 64)
	if s.words[word] == 0 {
		s.summary[word/64] &^= 1 << (word % 64)
	}
}

func (s *slotSet) first() (slot uint, ok bool) {
	for i, set := range &s.summary {
		if set != 0 {
			word := i*64 + bits.TrailingZeros64(set)
			return uint(word*64 + bits.TrailingZeros64(s.words[word])), true
		}
	}
	return 0, false
}
