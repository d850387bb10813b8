package taskctx

// A Done channel that has been handed out must be closed when the parent ends,
// even long after the task has returned: a goroutine may still wait on it. But a
// parent that lives as long as the process must not collect a channel for every
// task that ever asked, and only the garbage collector knows when the last waiter
// is gone. So a parent that has inherited many channels holds them weakly.
//
// Go's detector of goroutine leaks takes a goroutine that waits on a weakly held
// channel for leaked, and waking such a goroutine ends the process. Each detection
// starts by clearing the verdicts of the last. So if a verdict may stand, close has
// the detection repeated while it holds the channels strongly.

import (
	"io"
	"reflect"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"sync"
	"unsafe"
	"weak"

	"github.com/pilfer/pilfer/internal/prim"
)

// maxStrong is how many channels a node holds strongly: 28 KiB of them. Few
// requests have that many tasks, so weak pointers are for long-lived parents.
const maxStrong = 256

// channels are the Done channels that a node has inherited. A nil *channels is
// empty. They are guarded by that node's lock.
type channels struct {
	strong []chan struct{}
	weak   []weak.Pointer[byte]
	pruned int    // len(weak) after its dead entries were last removed
	since  uint64 // collectorPauses before the first weak pointer was made
}

// add returns c with done added, unless that is nil.
func (c *channels) add(done chan struct{}) *channels {
	if done == nil {
		return c
	}
	if c == nil {
		c = new(channels)
	}
	if c.strong = append(c.strong, done); len(c.strong) >= maxStrong {
		c.weaken()
	}
	return c
}

// prepareWeak precedes the adding of weak pointers.
func (c *channels) prepareWeak() {
	if len(c.weak) >= 2*c.pruned {
		c.weak = slices.Clone(slices.DeleteFunc(c.weak, func(p weak.Pointer[byte]) bool { return p.Value() == nil }))
		c.pruned = len(c.weak)
	}
	if len(c.weak) == 0 {
		c.since = collectorPauses()
	}
}

func (c *channels) weaken() {
	c.prepareWeak()
	for _, done := range c.strong {
		c.weak = append(c.weak, weak.Make((*byte)(addressOf(done))))
	}
	c.strong = nil
}

// merge returns the union of c and d, made by adding the smaller to the larger.
func (c *channels) merge(d *channels) *channels {
	if c == nil || d != nil && len(c.strong)+len(c.weak) < len(d.strong)+len(d.weak) {
		c, d = d, c
	}
	if d == nil {
		return c
	}
	if len(d.weak) > 0 {
		c.prepareWeak()
		c.weak, c.since = append(c.weak, d.weak...), min(c.since, d.since)
	}
	for _, done := range d.strong {
		c.add(done)
	}
	return c
}

// close closes the channels that anybody still has.
func (c *channels) close() {
	if c == nil {
		return
	}
	all := c.strong
	for _, p := range c.weak {
		if object := p.Value(); object != nil {
			all = append(all, *(*chan struct{})(unsafe.Pointer(&object)))
		}
	}
	if len(all) > len(c.strong) && collectorPauses() > c.since {
		if leaks := pprof.Lookup("goroutineleak"); leaks != nil && leaks.Count() > 0 {
			_ = leaks.WriteTo(io.Discard, 0)
		}
	}
	for _, done := range all {
		closeOnce(done)
	}
}

// collectorPauses returns how often the garbage collector has stopped the world. A
// collection does so as it begins, but counts as a cycle only after its verdicts.
func collectorPauses() (n uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/gc:seconds"}}
	metrics.Read(sample)
	for _, count := range sample[0].Value.Float64Histogram().Counts {
		n += count
	}
	return n
}

// addressOf returns the pointer that a channel is. Package weak takes only pointers.
func addressOf(c <-chan struct{}) unsafe.Pointer { return reflect.ValueOf(c).UnsafePointer() }

// closing has a lock for each channel, since both its own node and the one that
// has inherited it may come to close it.
var closing [16]sync.Mutex

func closeOnce(done chan struct{}) {
	mu := &closing[uintptr(addressOf(done))>>7%uintptr(len(closing))]
	mu.Lock()
	defer mu.Unlock()
	if !prim.IsClosed(done) {
		close(done)
	}
}
