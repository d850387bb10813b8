package sim

import (
	"time"

	"github.com/pilfer/pilfer/internal/sched"
)

// A job is a fork's second half, once it is on offer.
type job struct {
	call   int32
	thief  *worker
	parked *worker // the joiner, if it has given up helping
	done   bool
}

// A frame says what a worker does when the call above it has returned.
type frame struct {
	kind frameKind
	call int32 // for inPlace
	job  *job  // for the others
}

type frameKind uint8

const (
	inPlace frameKind = iota // run the second half
	offered                  // take the second half back, or wait for its thief
	stolen                   // hand the job back
)

// A worker is one goroutine.
type worker struct {
	m    *machine
	now  time.Duration // its own clock, which each thing that it does moves on
	slot int

	call  int32 // whose nodes it is visiting, or none
	stack []frame
	deque []*job // oldest first

	offering sched.Offering
	victims  sched.Victims

	misses    int // looks at its thief, or rounds of the victims, that found nothing
	searching bool
	victim    int // the next of this round
	unseen    int // victims left in this round
}

func (w *worker) read(l *line)  { w.now = l.read(w.slot, w.now, w.m.Transfer) }
func (w *worker) write(l *line) { w.now = l.write(w.slot, w.now, w.m.Transfer) }

// step acts until w has begun a call, has looked for one in vain, or has left its slot.
func (w *worker) step() {
	if w.runAhead() {
		return
	}
	if w.call != none {
		if c := w.m.tree.calls[w.call]; c.left != none {
			w.offer(c)
			return
		}
		w.call = none
	}
	for len(w.stack) > 0 {
		if f := w.stack[len(w.stack)-1]; f.kind == offered && f.job.thief != nil && !f.job.done {
			w.help(f.job)
			return
		}
		if w.misses = 0; !w.unwind(pop(&w.stack)) {
			return
		}
	}
	w.search()
}

// lookahead is how long a worker may run in place before the others catch up,
// and so how late it may notice a steal. It spares most turns of the agenda.
const lookahead = 100 * time.Nanosecond

// runAhead takes the steps that no other worker can see, and reports whether there were any.
func (w *worker) runAhead() (ran bool) {
	m := w.m
	mayFork := !m.tree.Tasks && len(w.deque) >= w.offering.Threshold()
	for until := w.now + lookahead; w.call != none && w.now < until; ran = true {
		c := m.tree.calls[w.call]
		switch {
		case c.left != none && mayFork:
			m.Forks++
			w.read(&m.slots[w.slot].top)
			w.now += m.InPlace
			w.stack = append(w.stack, frame{kind: inPlace, call: c.right})
			w.begin(c.left)
		case c.left == none && w.stack[len(w.stack)-1].kind == inPlace:
			w.begin(pop(&w.stack).call)
		default:
			return ran
		}
	}
	return ran
}

// unwind acts on a frame, and reports whether w goes straight on to the next.
func (w *worker) unwind(f frame) bool {
	switch {
	case f.kind == inPlace:
		w.begin(f.call)
		return false
	case f.kind == stolen:
		return w.handBack(f.job)
	case f.job.thief == nil:
		w.retract()
		return false
	default:
		w.now += w.m.Transfer // for the thief's result
		return true
	}
}

func (w *worker) begin(call int32) {
	w.call = call
	nodes := w.m.tree.calls[call].nodes
	w.m.Nodes += int(nodes)
	w.now += time.Duration(nodes) * w.m.tree.NodeCost
}

func (w *worker) offer(c call) {
	m, j := w.m, &job{call: c.right}
	w.offering.Offered()
	w.stack, w.deque = append(w.stack, frame{kind: offered, job: j}), append(w.deque, j)
	m.Forks++
	m.Offered++
	m.onOffer++
	w.now += m.Offer
	w.read(&m.slots[w.slot].top)
	w.write(&m.slots[w.slot].bottom)
	w.notify()
	w.begin(c.left)
}

// retract begins w's newest job. The last one is won from the thieves at their end.
func (w *worker) retract() {
	own, j := &w.m.slots[w.slot], pop(&w.deque)
	w.m.onOffer--
	w.write(&own.bottom)
	if w.read(&own.top); len(w.deque) == 0 {
		w.write(&own.top)
	}
	w.begin(j.call)
}

// handBack ends a stolen job, and reports whether w still has its slot.
func (w *worker) handBack(j *job) bool {
	m := w.m
	if j.done = true; j.parked == nil {
		return true
	}
	switch {
	case len(w.stack) == 0:
		m.spares = append(m.spares, w)
		m.grant(j.parked, w.slot, w.now+handoffCost)
		return false
	case len(m.free) > 0:
		w.wake(j.parked)
	default:
		w.write(&m.lock)
		m.resumers = append(m.resumers, j.parked)
	}
	return true
}

// help is one turn of a joiner whose job was stolen. A task that waits does not help.
func (w *worker) help(j *job) {
	m := w.m
	if !m.tree.Tasks {
		if w.rob(&m.slots[j.thief.slot], j.thief) {
			return
		}
		if w.misses++; w.misses <= sched.HelpMisses && len(m.resumers) == 0 {
			w.now += helpPause
			return
		}
	}
	j.parked = w
	m.Handoffs++
	if m.tree.Tasks && len(m.resumers) == 0 {
		m.grant(m.spare(), w.slot, w.now+handoffCost)
	} else {
		w.vacate()
	}
}

// search looks at one victim.
func (w *worker) search() {
	m := w.m
	if w.unseen == 0 {
		if len(m.resumers) > 0 {
			w.sleep()
			return
		}
		w.victim, w.unseen = w.victims.First(len(m.slots)), len(m.slots)
	}
	if s := &m.slots[w.victim]; w.rob(s, s.holder) {
		return
	}
	w.victim = (w.victim + 1) % len(m.slots)
	if w.unseen--; w.unseen > 0 {
		return
	}
	if w.misses++; w.misses > searchRounds || !w.searching && m.searchers >= max(minSearchers, len(m.slots)/slotsPerSearcher) {
		w.sleep()
		return
	}
	w.setSearching(true)
	w.now += searchPause
}

// rob begins the oldest job of the victim, who is or was in the slot, if it has one.
func (w *worker) rob(s *slot, victim *worker) bool {
	m := w.m
	if victim == nil { // a free slot is not marked as forking
		return false
	}
	w.now += lookCost
	w.read(&s.top)
	if w.read(&s.bottom); len(victim.deque) == 0 {
		return false
	}
	j := victim.deque[0]
	victim.deque, j.thief = victim.deque[1:], w
	m.onOffer--
	m.Steals++
	w.write(&s.top)
	w.now += m.Steal
	w.offering.Stole(len(m.slots))
	w.stack, w.misses, w.unseen = append(w.stack, frame{kind: stolen, job: j}), 0, 0
	if w.searching {
		w.setSearching(false)
		w.notify()
	}
	w.begin(j.call)
	return true
}

// notify wakes a searcher if work waits beside a free slot and nobody searches.
func (w *worker) notify() {
	m := w.m
	if w.read(&m.idle); m.onOffer > 0 && len(m.free) > 0 && m.searchers == 0 {
		searcher := m.spare()
		searcher.searching = true
		m.searchers++
		w.wake(searcher)
	}
}

// wake gives a sleeper a free slot.
func (w *worker) wake(sleeper *worker) {
	w.write(&w.m.idle)
	w.m.grant(sleeper, pop(&w.m.free), w.now+wakeCost)
	w.now += handoffCost
}

func (w *worker) sleep() {
	w.setSearching(false)
	w.misses = 0
	w.vacate()
	w.m.spares = append(w.m.spares, w)
}

// vacate gives w's slot to a resumer, or frees it.
func (w *worker) vacate() {
	m := w.m
	if len(m.resumers) > 0 {
		w.write(&m.lock)
		m.grant(m.resumers[0], w.slot, w.now+handoffCost)
		m.resumers = m.resumers[1:]
	} else {
		w.write(&m.idle)
		m.slots[w.slot].holder, m.free = nil, append(m.free, w.slot)
	}
	w.notify()
}

func (w *worker) setSearching(searching bool) {
	if searching == w.searching {
		return
	}
	if w.searching = searching; searching {
		w.m.searchers++
	} else {
		w.m.searchers--
	}
	w.write(&w.m.idle)
}
