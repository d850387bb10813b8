package metrics

import (
	"slices"
	"sort"
	"time"
)

// A Top keeps a few items with the largest times among any number. Of equals it keeps the first.
type Top[T any] struct {
	size  int
	items []timed[T] // the largest first
}

type timed[T any] struct {
	time time.Duration
	item T
}

// NewTop returns a Top that keeps size items.
func NewTop[T any](size int) Top[T] { return Top[T]{size: size} }

// Add offers an item.
func (t *Top[T]) Add(item T, d time.Duration) {
	if len(t.items) == t.size {
		if d <= t.items[t.size-1].time {
			return
		}
		t.items = t.items[:t.size-1]
	}
	i := sort.Search(len(t.items), func(i int) bool { return t.items[i].time < d })
	t.items = slices.Insert(t.items, i, timed[T]{d, item})
}

// All yields the items with their times, the largest first.
func (t *Top[T]) All(yield func(T, time.Duration) bool) {
	for _, it := range t.items {
		if !yield(it.item, it.time) {
			return
		}
	}
}
