package admit

// When a bound must give way.
//
// A task that is queued frees its place by starting, which needs only a worker. One that
// is suspended or deferred may be waiting for anything, even for the very submission that
// the bound keeps out. Go cannot tell us who waits for whom, and from here such a deadlock
// looks just like a slow backend, against which the bound must hold. So the bound gives
// way by amounts that end any deadlock, yet keep memory small. Two rules apply while such
// tasks hold all the room:
//
//  1. A submission whose context comes from an unfinished task is likely to be what that
//     task waits for. It gets in at once, up to the queue's size for each such task.
//     If queued tasks hold the room, it does so after a grace period in which none has left,
//     since a cap on workers or a queue's limit may be keeping those behind that very task.
//  2. If nothing moves for a grace period, the bound gets one more place for each waiting
//     producer, and the grace doubles. So every producer gets in at last, while a backend
//     that hangs for a day costs 16 places for each. The places are used again like any
//     others, and go when the count is under the bound.
//     If a burst has taken the count beyond the bound, the places must lie above the burst.
//     They do so for one period only, or producers would replace its tasks for ever. To let
//     each waiter in just once would not do: n submissions in a row would take 2^n periods.
//
// A task's children raise the opposite problem. They cannot be refused, so they may exceed
// the bound many times over, and would keep producers out until nearly all have run. If
// they took no room, producers could add parents without end. Hence:
//
//  3. Children that are beyond most of the bound are excused from taking room. Those that
//     come later are excused too, but after a wait that doubles each time.

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/taskctx"
)

const (
	// firstGrace is just above the second for which callers commonly wait for a backend.
	firstGrace = 1100 * time.Millisecond
	// maxDoublings brings the grace to 37 years, which a Duration still holds.
	maxDoublings = 30

	// firstExcuse is about how long a task takes to submit a default queue's size of children.
	firstExcuse = time.Millisecond
	// keptFromChildren is the fraction of a bound that excused children leave to producers:
	// by default 256 places, half a tenant's part.
	keptFromChildren = 16
)

// A usage says how many places of a space are taken.
type usage struct {
	taken    int
	held     int // those of them whose tasks need more than a worker to free them
	children int // those of them that queued children have
}

// stuck returns the places that a stall may be due to. Children count, since in a space
// too small for rule 3 to leave any room, only rule 2 gets a producer past them.
func (u usage) stuck() int { return u.held + u.children }

// A stall is the state of the first two rules. It is guarded by line.mu.
type stall[T any] struct {
	owned      list.List[*ownedLine[T]] // the waiters that have an origin; no line is empty
	byOwner    map[owner]*ownedLine[T]  // the same lines
	allowances map[taskctx.Origin]allowance
	pruneAt    int // the size at which allowances is next rid of finished tasks

	timer      *prim.Timer
	timing     bool // a grace period is running
	doublings  int
	added      int  // the places of rule 2. What line.extra has beyond them makes up for a burst
	stuck      int  // when the period began
	moved      bool // a waiter has had its turn since
	standstill bool // a period has passed in which none had
}

// An owner is an origin, and the size of its allowance.
type owner struct {
	origin taskctx.Origin
	size   int
}

// An ownedLine is the waiters of one owner. If rule 1 keeps out the first, it keeps out all.
type ownedLine[T any] struct {
	node    list.Node[*ownedLine[T]]
	owner   owner
	waiters list.List[*waiter[T]]
}

func (s *stall[T]) addOwned(w *waiter[T], o owner) {
	if w.owned = s.byOwner[o]; w.owned == nil {
		if s.byOwner == nil {
			s.byOwner = map[owner]*ownedLine[T]{}
		}
		w.owned = &ownedLine[T]{owner: o}
		w.owned.node.Value, s.byOwner[o] = w.owned, w.owned
		s.owned.Push(&w.owned.node)
	}
	w.owned.waiters.Push(&w.ownedNode)
}

func (s *stall[T]) removeOwned(w *waiter[T]) {
	if w.owned.waiters.Remove(&w.ownedNode); w.owned.waiters.Len() == 0 {
		s.owned.Remove(&w.owned.node)
		delete(s.byOwner, w.owned.owner)
	}
}

// An allowance counts the submissions that one task has got in. Nobody reports their end,
// but no more of them can be left than the space has grown since the first.
type allowance struct{ used, base int }

// The methods of line require mu, but for endGrace.

func (l *line[T]) stallState() *stall[T] {
	if l.stall == nil {
		l.stall = new(stall[T])
	}
	return l.stall
}

// allowancesApply reports whether rule 1 lets in those whose allowance is not used up.
func (l *line[T]) allowancesApply() bool {
	return l.stallState().standstill || l.space.usage().held >= l.size
}

// useAllowance applies rule 1, and reports whether the submission gets in.
func (l *line[T]) useAllowance(o owner) bool {
	if o.origin == (taskctx.Origin{}) || !l.allowancesApply() {
		return false
	}
	now, s := l.space.usage(), l.stall
	a, known := s.allowances[o.origin]
	if !known || now.taken < a.base {
		a.base = now.taken
	}
	if a.used = min(a.used, now.taken-a.base); a.used >= o.size {
		return false
	}
	if s.allowances == nil {
		s.allowances = map[taskctx.Origin]allowance{}
	}
	if len(s.allowances) >= s.pruneAt {
		maps.DeleteFunc(s.allowances, func(o taskctx.Origin, _ allowance) bool { return !o.Unfinished() })
		s.pruneAt = 2 * (len(s.allowances) + 1)
	}
	a.used++
	s.allowances[o.origin] = a
	return true
}

// watchStall applies both rules to any waiters for which there is no room.
func (l *line[T]) watchStall() {
	s := l.stall
	if s.owned.Len() > 0 && l.allowancesApply() {
		for n := s.owned.Front(); n != nil; {
			owned := n.Value
			for n = n.Next(); owned.waiters.Len() > 0 && l.useAllowance(owned.owner); {
				l.finish(owned.waiters.Front().Value)
			}
		}
	}
	aboveBurst := int(l.extra.Load()) > s.added
	if s.timing || l.waiters.Len() == 0 && !aboveBurst {
		return
	}
	if stuck := l.space.usage().stuck(); aboveBurst || stuck >= l.limit() || s.owned.Len() > 0 && !s.standstill {
		s.timing, s.stuck, s.moved = true, stuck, false
		s.timer = prim.AfterFunc(firstGrace<<s.doublings, l.endGrace)
	}
}

func (l *line[T]) endGrace() {
	l.space.lock()
	defer l.space.unlock() // which fills the new places, or begins the next period
	s, now := l.stall, l.space.usage()
	s.timing = false
	l.extra.Store(int32(s.added))
	if l.waiters.Len() == 0 || s.moved || now.stuck() < s.stuck {
		return
	}
	if s.standstill = true; now.stuck() < l.limit() {
		return
	}
	s.doublings = min(s.doublings+1, maxDoublings)
	if l.env.Busy() {
		s.added += l.waiters.Len()
		l.extra.Store(int32(now.taken - l.size + l.waiters.Len()))
	} else { // only timers and other runtimes hold the room
		s.timing = prim.Exploring // whose timers take no time, and would follow each other for ever
	}
}

// endStall takes back what the rules have granted, once the count is under the bound.
func (l *line[T]) endStall() {
	s := l.stall
	if !s.timing && !s.standstill && s.allowances == nil || l.phase == open && l.space.usage().taken >= l.size {
		return
	}
	if s.timing && s.timer.Stop() {
		s.timing = false
	}
	s.allowances, s.pruneAt, s.doublings, s.moved, s.standstill = nil, 0, 0, true, false
	s.added = 0
	l.extra.Store(0)
}

// An excuse is the state of rule 3. Anyone touches it; a race only shifts a wait.
type excuse struct {
	children    atomic.Int64 // how many are excused
	first, next atomic.Int64 // when some first were, and when more may be
}

// excusable returns how many of so many children rule 3 applies to, in a space of the given size.
func excusable(children, size int) int64 { return int64(max(children-(size-size/keptFromChildren), 0)) }

// lapse ends the excuse, unless so many children still need it.
func (e *excuse) lapse(children, size int) {
	if e.children.Load() > 0 && excusable(children, size) == 0 {
		e.children.Store(0)
	}
}

// charged returns how many of so many children take up room, once those that may be have been excused.
func (e *excuse) charged(children, size int, env *Env) int {
	e.lapse(children, size)
	beyond, excused := excusable(children, size), e.children.Load()
	if beyond > excused {
		now := int64(env.Now())
		if excused == 0 {
			e.first.Store(now)
		} else if now < e.next.Load() {
			return children - int(excused)
		}
		e.children.Store(beyond)
		e.next.Store(2*now - e.first.Load() + int64(firstExcuse))
	}
	return children - int(beyond)
}
