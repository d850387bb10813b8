package admit

import "time"

// A detour lets a slot serve other tasks now and then than those that it would take
// first: the shared ones, or the oldest children. Otherwise tasks that keep submitting,
// or that keep coming from outside, would starve those.
//
// It lasts while the tasks that it starts submit nothing. One that does begins a
// tree on top of the tree in progress, so memory would grow with time. Therefore the
// wait for the next detour grows fourfold with each such tree that is unfinished.
type detour struct {
	next   time.Duration // when the next begins, or when the present one began
	begun  bool
	count  int   // how many have begun
	height int   // of the slot's deques, before the last task that it started
	open   []int // the heights from which the unfinished trees grow
}

const (
	// detourEvery is two time slices, as between loans.
	detourEvery = time.Millisecond
	// maxOpen brings the wait to a second.
	maxOpen = 5
)

// matters reports whether goesOn or fellTo could have anything to do.
func (t *detour) matters(now time.Duration) bool { return now >= t.next || len(t.open) > 0 }

// goesOn reports whether the next task is to be one of the detour's.
func (t *detour) goesOn(now time.Duration, height int) bool {
	switch {
	case now < t.next:
		return false
	case !t.begun:
		t.next, t.begun = now, true
		t.count++
	case height > t.height:
		if len(t.open) < maxOpen {
			t.open = append(t.open, t.height)
		}
		fallthrough
	case now >= t.next+detourEvery/2:
		t.end(now)
	}
	t.height = height
	return t.begun
}

func (t *detour) end(now time.Duration) { t.begun, t.next = false, now+detourEvery<<(2*len(t.open)) }

// fellTo notes the trees that have finished, now that the deques have this height.
func (t *detour) fellTo(height int) {
	for last := len(t.open) - 1; last >= 0 && height <= t.open[last] && !t.begun; last-- {
		t.next -= detourEvery<<(2*(last+1)) - detourEvery<<(2*last)
		t.open = t.open[:last]
	}
}

// reset follows the emptying of the deque.
func (t *detour) reset(now time.Duration) {
	t.open = t.open[:0]
	t.end(now)
}
