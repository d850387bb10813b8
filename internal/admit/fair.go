package admit

import (
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/share"
)

// fairness is the state of the policy Fair: levels share the time by their weights,
// and within a level the lanes by those of their queues. A nil *fairness is any other policy.
type fairness[T any] struct {
	mu      prim.Mutex // guards all below; taken after a lane's lock, and nothing under it
	levels  share.Pool[int]
	classes [Levels]share.Class[int]
	lanes   [Levels]share.Pool[*Lane[T]]
}

// fairWeights are Weighted's turns. Immediate leaves the rest 3%, as it does there.
var fairWeights = [Levels]int{Low: 2, Normal: 3, High: 5, Immediate: 320}

func newFairness[T any]() *fairness[T] {
	f := new(fairness[T])
	for level := range f.classes {
		f.levels.Init(&f.classes[level], level, fairWeights[level], nil)
	}
	return f
}

// join makes l, which is not shared yet, a class, and returns its account.
func (f *fairness[T]) join(l *Lane[T]) *share.Account {
	if f == nil {
		return nil
	}
	f.lanes[l.level].Init(&l.class, l, l.queue.weight, &f.classes[l.level].Account)
	return &l.class.Account
}

// arrived follows a push. A lane has a claim from then on, not only once a worker looks.
func (f *fairness[T]) arrived(l *Lane[T]) {
	if f != nil && !l.busy.Load() {
		f.mu.Lock()
		f.set(l, l.ready())
		f.mu.Unlock()
	}
}

func (f *fairness[T]) leave(l *Lane[T]) {
	if f != nil {
		f.mu.Lock()
		f.set(l, false)
		f.mu.Unlock()
	}
}

// set requires mu.
func (f *fairness[T]) set(l *Lane[T], busy bool) {
	if l.busy.Load() != busy {
		l.busy.Store(busy)
		f.lanes[l.level].Set(&l.class, busy)
		f.levels.Set(&f.classes[l.level], f.lanes[l.level].Len() > 0)
	}
}

// popFair takes a task from the lane that is furthest behind. If that has none
// for this Picker, any other will do.
func (p *Picker[T]) popFair() (v T, ok bool) {
	f := p.set.fairness
	var next *Lane[T]
	f.mu.Lock()
	for level, l := range p.set.active.all {
		ready := l.ready()
		if f.set(l, ready); ready && level > l.level && next == nil {
			next = l // a task of a higher priority waits for it
		}
	}
	if level := f.levels.Lowest(); level != nil && next == nil {
		next = f.lanes[level.Value].Lowest().Value
	}
	f.mu.Unlock()
	if next != nil {
		if v, ok = p.popLane(next); !ok && p.Only != Children {
			return p.popHighest()
		}
	}
	return v, ok
}
