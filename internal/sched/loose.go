package sched

import "github.com/pilfer/pilfer/internal/prim"

// The looseSet holds the Workers that may have forks on offer but no slot by
// which thieves could find them: guests, the overdrawn, and the stranded, who
// were suspended with forks left.
//
// A look for work visits the slots and then this set. Forks that move here are
// added before their slot changes hands, so it cannot miss them. It can miss
// those that move back, which therefore count as new work: see Worker.adopt.
type looseSet struct {
	count   prim.Int32 // len(members), for a look without the lock; written under mu
	mu      prim.Mutex // guards members and each Worker's membership; nothing is locked under it
	members []*Worker
}

// membership is a Worker's place in the looseSet.
type membership struct {
	place    int  // 1 + the index in members, or 0
	stranded bool // it is not running, and so is dropped once its deque is empty
}

// add and remove are called by w's own goroutine.
func (l *looseSet) add(w *Worker, stranded bool) {
	w.listed = true
	l.mu.Lock()
	defer l.mu.Unlock()
	w.member.stranded = stranded
	if w.member.place == 0 {
		l.members = append(l.members, w)
		w.member.place = len(l.members)
		l.count.Add(1)
	}
}

func (l *looseSet) remove(w *Worker) {
	w.listed = false
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.member.place != 0 {
		l.drop(w)
	}
}

func (l *looseSet) drop(w *Worker) {
	last := len(l.members) - 1
	moved := l.members[last]
	l.members[w.member.place-1], moved.member.place = moved, w.member.place
	l.members[last], w.member.place = nil, 0
	l.members = l.members[:last]
	l.count.Add(-1)
}

// find returns a member with forks on offer, or nil. It starts at member
// first(n) of n, and with onlyStranded passes over those that run.
func (l *looseSet) find(first func(n int) int, onlyStranded bool) *Worker {
	if l.count.Load() == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The first pass runs from a chosen member down, the second over them all.
	// Going down, a drop moves only a member that lies behind.
	for _, from := range [...]func(int) int{first, newest} {
		for i := from(len(l.members)); i >= 0 && len(l.members) > 0; i-- {
			switch w := l.members[i]; {
			case !w.hasForks():
				if w.member.stranded {
					l.drop(w)
				}
			case w.member.stranded || !onlyStranded:
				return w
			}
		}
	}
	return nil
}

func newest(n int) int { return n - 1 }

func (l *looseSet) hasForks() bool    { return l.find(newest, false) != nil }
func (l *looseSet) hasStranded() bool { return l.find(newest, true) != nil }

// nudge sends the running members into a checkpoint.
func (l *looseSet) nudge() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.members {
		if !w.member.stranded {
			w.threshold.Store(nudged)
		}
	}
}
