package metrics

import (
	"cmp"
	"slices"
	"time"
)

// A Top keeps the items with the largest times among any number, in constant time for each.
type Top[T any] struct {
	size  int
	items []timed[T]
	floor time.Duration // once it has been cut: no smaller time belongs in it
	cut   bool
}

type timed[T any] struct {
	time time.Duration
	item T
}

// NewTop returns a Top that keeps size items.
func NewTop[T any](size int) Top[T] { return Top[T]{size: size} }

// Add offers an item.
func (t *Top[T]) Add(item T, d time.Duration) {
	if t.cut && d <= t.floor {
		return
	}
	if t.items = append(t.items, timed[T]{d, item}); len(t.items) == 2*t.size {
		t.sort()
		t.floor, t.cut = t.items[t.size-1].time, true
	}
}

func (t *Top[T]) sort() {
	slices.SortStableFunc(t.items, func(a, b timed[T]) int { return cmp.Compare(b.time, a.time) })
	t.items = t.items[:min(len(t.items), t.size)]
}

// All yields the items with their times, the largest first.
func (t *Top[T]) All(yield func(T, time.Duration) bool) {
	t.sort()
	for _, it := range t.items {
		if !yield(it.item, it.time) {
			return
		}
	}
}
