package taskctx

// The Done channel of an attempt that has returned is still closed at its deadline.
// A timer for each would hold memory until then, for every task that ever asked for
// its channel. An alarm holds nothing but the channel, and that weakly (channels.go),
// so it goes as soon as nobody has the channel. Alarms belong to no runtime, since a
// context outlasts the runtime's Close.

import (
	"container/heap"
	"slices"
	"sync"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

type alarm struct {
	due  time.Time
	done channel
}

// An alarmClock is one shard of the process's alarms.
type alarmClock struct {
	mu     sync.Mutex // guards all below; only closing is locked under it
	alarms alarmHeap
	timer  *time.Timer // set for the first of the alarms; nil until there is one
	pruned int         // len(alarms) after the collected ones were last removed
	// Once the process is seen to read the leak profile, all channels are held strongly.
	// Otherwise each alarm might cost a collection.
	strong bool
	_      prim.Pad
}

var alarmClocks [8]alarmClock

// closeAt closes done, which is held strongly, at due.
func closeAt(due time.Time, done *channel) {
	if done.bubble != 0 { // its clock and its timers are the bubble's
		time.AfterFunc(time.Until(due), done.close)
		return
	}
	alarmClocks[shardOf(done.strong, len(alarmClocks))].add(alarm{due, *done})
}

func (c *alarmClock) add(a alarm) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.alarms) >= maxStrong/len(alarmClocks) && !c.strong {
		a.done.weaken()
		if len(c.alarms) >= 2*c.pruned {
			c.alarms = slices.Clone(slices.DeleteFunc(c.alarms, func(a alarm) bool { return a.done.collected() }))
			c.pruned = len(c.alarms)
			heap.Init(&c.alarms)
		}
	}
	c.alarms = append(c.alarms, a)
	heap.Fix(&c.alarms, len(c.alarms)-1)
	switch {
	case c.timer == nil:
		c.timer = time.AfterFunc(time.Until(a.due), c.ring)
	case c.alarms[0] == a:
		c.timer.Reset(time.Until(a.due))
	}
}

// ring closes the channels that are due.
func (c *alarmClock) ring() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.alarms) > 0 {
		first := &c.alarms[0]
		if left := time.Until(first.due); left > 0 && !first.done.collected() {
			c.timer.Reset(left)
			return
		}
		if first.done.strengthen() && leaksReported() {
			c.strong = true
			for i := range c.alarms {
				c.alarms[i].done.strengthen()
			}
			detectLeaksAgain()
		}
		first.done.close()
		heap.Pop(&c.alarms)
	}
	c.alarms, c.pruned = nil, 0
}

// An alarmHeap has the earliest alarm first. Its Push is never called, and its Pop
// returns nothing, since an alarm in an interface would be allocated.
type alarmHeap []alarm

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].due.Before(h[j].due) }
func (h alarmHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (*alarmHeap) Push(any)            {}
func (h *alarmHeap) Pop() any          { *h = slices.Delete(*h, len(*h)-1, len(*h)); return nil }
