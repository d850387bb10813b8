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

// arrived follows whatever may have made l ready. A lane has a claim from then on, not
// only once a worker looks.
func (f *fairness[T]) arrived(l *Lane[T]) {
	if f != nil && !l.class.Busy() {
		f.update(l)
	}
}

func (f *fairness[T]) update(l *Lane[T]) {
	if f != nil {
		f.mu.Lock()
		f.updateLocked(l)
		f.mu.Unlock()
	}
}

// updateLocked has l compete if it is ready, and reports whether it is. It takes l out of
// the tree before its last look, and whoever makes l ready looks whether it is in afterwards, so
// one of them notices.
func (f *fairness[T]) updateLocked(l *Lane[T]) (ready bool) {
	if ready = l.ready(); !ready {
		f.lanes[l.level].Set(&l.class, false)
		ready = l.ready()
	}
	f.lanes[l.level].Set(&l.class, ready)
	f.levels.Set(&f.classes[l.level], f.lanes[l.level].Len() > 0)
	return ready
}

// nextFair returns the ready lane that is furthest behind, or nil, and how many compete at
// its level. A lane that has run out of tasks leaves the tree only when it comes to the top,
// so this costs the logarithm of the number of lanes.
func (s *Set[T]) nextFair() (next *Lane[T], peers int) {
	for r, level := s.active.roster.Load(), Immediate; level > Low; level-- {
		for _, l := range r.boosted[level] {
			if l.ready() {
				return l, 1 // a task of a higher priority waits for it
			}
		}
	}
	f := s.fairness
	f.mu.Lock()
	defer f.mu.Unlock()
	for level := f.levels.Lowest(); level != nil; level = f.levels.Lowest() {
		if l := f.lanes[level.Value].Lowest().Value; f.updateLocked(l) {
			return l, f.lanes[l.level].Len()
		}
	}
	return nil, 0
}

// popFair takes a task from the lane that is furthest behind. If that has none for this
// Picker, any other will do rather than leave the slot idle. A loan is for that lane alone,
// or a lane that is ahead would start a long task whenever the other's budget was spent.
func (p *Picker[T]) popFair() (v T, ok bool) {
	if c := p.laneRun.Next(); c != nil {
		if v, ok = p.popLane(c.Value); ok {
			return v, true
		}
	}
	next, peers := p.set.nextFair()
	if next == nil {
		p.laneRun.End()
		return v, false
	}
	p.laneRun.Begin(&next.class, peers)
	if v, ok = p.popLane(next); !ok && p.Only == Any {
		return p.popHighest()
	}
	return v, ok
}
