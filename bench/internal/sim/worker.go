package sim

import (
	"time"

	"github.com/pilfer/pilfer/internal/policy"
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
	at   time.Duration // of its next step
	slot int

	call  int32 // whose nodes it is visiting, or none
	stack []frame
	deque []*job // oldest first

	offering policy.Offering
	victims  policy.Victims

	misses    int // looks at its thief, or rounds of the victims, that found nothing
	searching bool
	victim    int // the next of this round
	unseen    int // victims left in this round
}

// asleep is the delay of a worker that has no next step until it gets a slot.
const asleep = time.Duration(-1)

// step acts, and returns the time until the next step.
func (w *worker) step() time.Duration {
	if w.call != none {
		if c := w.m.tree.calls[w.call]; c.left != none {
			return w.fork(c)
		}
		w.call = none
	}
	for len(w.stack) > 0 {
		f := w.stack[len(w.stack)-1]
		if f.kind == offered && f.job.thief != nil && !f.job.done {
			return w.help(f.job)
		}
		w.stack, w.misses = w.stack[:len(w.stack)-1], 0
		switch {
		case f.kind == inPlace:
			return w.begin(f.call)
		case f.kind == offered && f.job.thief == nil:
			w.deque = w.deque[:len(w.deque)-1]
			w.m.onOffer--
			return w.begin(f.job.call)
		case f.kind == stolen:
			f.job.done = true
			if joiner := f.job.parked; joiner != nil && len(w.stack) == 0 {
				w.m.grant(joiner, w.slot, handoffCost)
				return asleep
			} else if joiner != nil {
				w.m.resume(joiner)
			}
		}
	}
	return w.search()
}

func (w *worker) begin(call int32) time.Duration {
	w.call = call
	nodes := w.m.tree.calls[call].nodes
	w.m.Nodes += int(nodes)
	return time.Duration(nodes) * w.m.tree.NodeCost
}

func (w *worker) fork(c call) time.Duration {
	m := w.m
	m.Forks++
	if len(w.deque) >= w.offering.Threshold() {
		w.stack = append(w.stack, frame{kind: inPlace, call: c.right})
		return w.begin(c.left)
	}
	w.offering.Offered()
	j := &job{call: c.right}
	w.stack, w.deque = append(w.stack, frame{kind: offered, job: j}), append(w.deque, j)
	m.Offered++
	m.onOffer++
	m.notify()
	return w.begin(c.left)
}

// help is one turn of a joiner whose job was stolen.
func (w *worker) help(j *job) time.Duration {
	if len(j.thief.deque) > 0 {
		return w.rob(j.thief)
	}
	if w.misses++; w.misses <= policy.HelpMisses && len(w.m.resumers) == 0 {
		return lookCost + helpPause
	}
	j.parked = w
	w.m.Handoffs++
	w.m.pass(w.slot)
	return asleep
}

// search looks at one victim.
func (w *worker) search() time.Duration {
	m := w.m
	if w.unseen == 0 {
		if len(m.resumers) > 0 {
			return w.sleep()
		}
		w.victim, w.unseen = w.victims.First(len(m.holders)), len(m.holders)
	}
	victim := m.holders[w.victim]
	if victim != nil && len(victim.deque) > 0 {
		return w.rob(victim)
	}
	w.victim = (w.victim + 1) % len(m.holders)
	if w.unseen--; w.unseen > 0 {
		return lookCost
	}
	if w.misses++; w.misses > searchRounds || !w.searching && m.searchers >= maxSearchers {
		return w.sleep()
	}
	w.setSearching(true)
	return lookCost + searchPause
}

func (w *worker) rob(victim *worker) time.Duration {
	j := victim.deque[0]
	victim.deque, j.thief = victim.deque[1:], w
	w.m.onOffer--
	w.m.Steals++
	w.offering.Stole(len(w.m.holders))
	w.stack, w.misses, w.unseen = append(w.stack, frame{kind: stolen, job: j}), 0, 0
	w.setSearching(false)
	w.m.notify()
	return stealCost + w.begin(j.call)
}

func (w *worker) sleep() time.Duration {
	w.setSearching(false)
	w.m.pass(w.slot)
	return asleep
}

func (w *worker) setSearching(searching bool) {
	switch {
	case searching && !w.searching:
		w.m.searchers++
	case !searching && w.searching:
		w.m.searchers--
	}
	w.searching = searching
}
