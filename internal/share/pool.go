package share

import (
	"sync/atomic"
	"time"
)

// keptClasses is the room, a kilobyte, that a Pool's heap keeps when classes leave.
const keptClasses = 64

// arity is how many children an item of the heap has: a cache line of them. Each step down
// writes to another class, so among thousands a flatter heap saves cache misses.
const arity = 4

// A Class is an Account that competes in a Pool.
type Class[T any] struct {
	Account
	Value T // read-only

	// Guarded as the Pool is.
	heapIndex int   // 1 + its index in the heap, or 0
	counted   int64 // its part of poolClock.weights
	owed      int64 // how far it was behind the others when it left the heap
}

// A Pool is a heap of the classes that have work. Its user guards it. The zero
// value is empty.
//
// The heap is ordered by copies of the virtual times, since classes are charged
// without its lock. A copy can only be too low, so Lowest refreshes the top until
// that is up to date.
type Pool[T any] struct {
	clock poolClock
	heap  []ranked[T]
}

// A poolClock says where a class that wakes is lifted to. Anyone touches it.
type poolClock struct {
	// virtual follows the lowest of the busy classes. It also advances, by their share,
	// while classes with no more work run, so a stream of newcomers cannot starve the rest.
	virtual atomic.Int64
	weights atomic.Int64 // of the busy classes
	latest  atomic.Int64 // for while none is busy: the virtual time of the last to leave, or to be charged since
}

type ranked[T any] struct {
	virtual int64
	class   *Class[T]
}

// Init makes c a class of p, without work, whose time is also charged to parent.
func (p *Pool[T]) Init(c *Class[T], value T, weight int, parent *Account) {
	c.Value, c.parent, c.pool = value, parent, &p.clock
	c.SetWeight(weight)
}

// Len returns the number of classes that have work.
func (p *Pool[T]) Len() int { return len(p.heap) }

// Set says whether c has work.
func (p *Pool[T]) Set(c *Class[T], busy bool) {
	switch {
	case busy && c.heapIndex == 0:
		p.push(c)
	case !busy && c.heapIndex != 0:
		p.remove(c)
	}
}

func (p *Pool[T]) push(c *Class[T]) {
	lowest := p.clock.latest.Load()
	if p.Lowest() != nil {
		lowest = p.heap[0].virtual
	}
	floor := raise(&p.clock.virtual, lowest)
	if c.running.Load() > 0 && c.owed > 0 && len(p.heap) > 0 {
		floor = lowest - c.owed
	}
	raise(&c.virtual, floor-1) // a newcomer wins a tie
	c.counted = c.weight.Load()
	p.clock.weights.Add(c.counted)
	c.busy.Store(true)
	p.heap = append(p.heap, ranked[T]{})
	p.up(len(p.heap)-1, ranked[T]{c.virtual.Load(), c})
}

// raise brings v up to at least floor, and returns it.
func raise(v *atomic.Int64, floor int64) int64 {
	now := v.Load()
	if now >= floor {
		return now
	}
	return v.Add(floor - now)
}

func (p *Pool[T]) remove(c *Class[T]) {
	p.clock.weights.Add(-c.counted)
	c.busy.Store(false)
	i, last := c.heapIndex-1, len(p.heap)-1
	moved := p.heap[last]
	p.heap[last], c.heapIndex = ranked[T]{}, 0
	if p.heap = p.heap[:last]; i < last {
		p.up(p.down(i, moved), moved)
	}
	if c.owed = 0; p.Lowest() != nil {
		c.owed = p.heap[0].virtual - c.virtual.Load()
	} else {
		p.clock.latest.Store(c.virtual.Load())
	}
	if cap(p.heap) > keptClasses && len(p.heap) < cap(p.heap)/4 {
		p.heap = append([]ranked[T](nil), p.heap...)
	}
}

// Lowest returns the class that goes next, or nil.
func (p *Pool[T]) Lowest() *Class[T] {
	for len(p.heap) > 0 {
		top := p.heap[0]
		now := top.class.virtual.Load()
		if now == top.virtual || p.down(0, ranked[T]{now, top.class}) == 0 {
			return top.class
		}
	}
	return nil
}

// A Run lets one slot take a few tiny tasks in a row from one class. Among many classes, each
// change of class misses the cache a dozen times, which is several times the cost of such a
// task. The zero value is over.
type Run[T any] struct {
	class *Class[T]
	left  int
	until time.Duration // of the class's account
}

const (
	// manyClasses is about how many lanes, with their queues, fill a core's L2 cache.
	manyClasses = 64
	// A run delays the next class by a twenty-fifth of a time slice, and one task.
	runTasks = 16
	runTime  = 20 * time.Microsecond
)

// Begin ends r, and begins a run of c if that is one of many.
func (r *Run[T]) Begin(c *Class[T], among int) {
	if r.End(); among >= manyClasses {
		*r = Run[T]{c, runTasks - 1, c.Used() + runTime}
	}
}

// End ends r.
func (r *Run[T]) End() { *r = Run[T]{} }

// Next counts one more task of r, and returns its class, or nil if r is over.
func (r *Run[T]) Next() *Class[T] {
	if r.left == 0 || r.class.Used() >= r.until {
		return nil
	}
	r.left--
	return r.class
}

// Next is Lowest for a slot that is in the run r, which it renews when that is over.
func (p *Pool[T]) Next(r *Run[T]) *Class[T] {
	c := r.Next()
	if c == nil || c.pool != &p.clock || c.heapIndex == 0 {
		c = p.Lowest()
		r.Begin(c, p.Len())
	}
	return c
}

// All yields the classes that have work, the Lowest first and the rest in no particular order.
func (p *Pool[T]) All(yield func(*Class[T]) bool) {
	p.Lowest()
	for _, r := range p.heap {
		if !yield(r.class) {
			return
		}
	}
}

// up and down put r in the place of item i, and move it to where it belongs.
func (p *Pool[T]) up(i int, r ranked[T]) {
	for ; i > 0 && r.virtual < p.heap[(i-1)/arity].virtual; i = (i - 1) / arity {
		p.put(i, p.heap[(i-1)/arity])
	}
	p.put(i, r)
}

func (p *Pool[T]) down(i int, r ranked[T]) int {
	for child := arity*i + 1; child < len(p.heap); i, child = child, arity*child+1 {
		for other, end := child+1, min(child+arity, len(p.heap)); other < end; other++ {
			if p.heap[other].virtual < p.heap[child].virtual {
				child = other
			}
		}
		if r.virtual <= p.heap[child].virtual {
			break
		}
		p.put(i, p.heap[child])
	}
	p.put(i, r)
	return i
}

func (p *Pool[T]) put(i int, r ranked[T]) { p.heap[i], r.class.heapIndex = r, i+1 }
