package explore

import (
	"fmt"
	"iter"
	"runtime/debug"
)

// maxThreads lets a set of threads be one word.
const maxThreads = 64

// A thread is a goroutine of the model, or a timer that will become one.
type thread struct {
	id   uint8
	fn   func()
	co   *coroutine // nil until its first turn
	hash uint64     // of all that it has done and seen
	done bool

	// What it will do with its next turn.
	op, site  string
	ready     func() bool // nil if it is not blocked
	fresh     bool        // it has done nothing yet that others could notice
	timer     *Timer      // the turn fires this timer
	quiescing bool        // it is in Quiesce
	yielding  bool        // it is in Yield

	deferTo uint64 // the threads that must have a turn before its next
	spins   bool   // it has called Yield, so its writes may be no progress
}

func (t *thread) bit() uint64            { return 1 << t.id }
func (t *thread) option(cost int) option { return option{t.id, cost, t.hash} }
func (t *thread) runnable() bool         { return !t.done && (t.ready == nil || t.ready()) }
func (t *thread) armed() bool            { return t.timer != nil && !t.done }
func (t *thread) ordinary() bool         { return t.timer == nil && !t.quiescing }

func (x *execution) newThread(fn func(), hash uint64) *thread {
	t := &thread{id: uint8(len(x.threads)), fn: fn, hash: hash, fresh: true}
	x.threads = append(x.threads, t)
	x.state += hash
	return t
}

// spawn makes a child of the running thread.
func (x *execution) spawn(fn func()) *thread {
	if len(x.threads) == maxThreads {
		Failf("more than %d threads and timers", maxThreads)
	}
	x.running.fresh = false
	x.absorb(x.running, 1)
	return x.newThread(fn, mix(x.running.hash, 2))
}

// A coroutine runs one thread after another.
type coroutine struct {
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
}

// resume runs t until another thread has the turn, or t ends.
func (x *execution) resume(t *thread) {
	if t.co == nil {
		t.co = x.coroutine()
	}
	t.co.next()
}

func (s *search) coroutine() *coroutine {
	if last := len(s.idle) - 1; last >= 0 {
		co := s.idle[last]
		s.idle = s.idle[:last]
		return co
	}
	co := new(coroutine)
	co.next, co.stop = iter.Pull(func(yield func(struct{}) bool) {
		co.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			current.running.main()
			s.idle = append(s.idle, co)
		}
	})
	return co
}

func (t *thread) main() {
	defer func() {
		if value := recover(); value != nil {
			current.failure = fmt.Sprintf("thread %d panicked: %v", t.id, value)
			if current.trace != nil {
				current.failure += "\n" + string(debug.Stack())
			}
		}
		t.done = true
	}()
	t.fn()
}
