package gate

import "maps"

// A shrinkingMap is a map whose memory follows its length down as well as up, for
// keys that come from clients. The zero value is empty.
type shrinkingMap[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

// keptEntries is the largest map that is never shrunk, about 1 KB.
const keptEntries = 32

func (m *shrinkingMap[K, V]) set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

func (m *shrinkingMap[K, V]) delete(key K) {
	if delete(m.entries, key); m.peak > keptEntries && len(m.entries) < m.peak/8 {
		old := m.entries
		m.entries, m.peak = make(map[K]V, len(old)), len(old)
		maps.Copy(m.entries, old)
	}
}
