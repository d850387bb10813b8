package taskctx

// A Done channel that has been handed out must be closed when its context ends,
// even long after the task has returned: a goroutine may still wait on it. But a
// parent that lives as long as the process must not collect a channel for every
// task that ever asked, and only the garbage collector knows when the last waiter
// is gone. So whoever holds many such channels holds them weakly.
//
// Go's detector of goroutine leaks takes a goroutine that waits on a weakly held
// channel for leaked, and waking such a goroutine ends the process. Each detection
// starts by clearing the verdicts of the last. So if a verdict may stand, the holder
// makes its channels strong and has the detection repeated before it closes them.

import (
	"io"
	"reflect"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"sync"
	"unsafe"
	"weak"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/prim"
)

// maxStrong is how many channels a holder keeps strongly: 28 KiB of them. Few
// requests have that many tasks, so weak pointers are for long-lived holders.
const maxStrong = 256

// A channel is a Done channel, held strongly or weakly. A nil *channel is none.
type channel struct {
	strong chan struct{}
	weak   weak.Pointer[byte]
	bubble goroutine.BubbleID // in which it was made
}

func newChannel() *channel { return &channel{strong: make(chan struct{}), bubble: goroutine.Bubble()} }

// addressOf returns the pointer that a channel is. Package weak takes only pointers.
func addressOf(c <-chan struct{}) unsafe.Pointer { return reflect.ValueOf(c).UnsafePointer() }

// shardOf picks one of n shards for c.
func shardOf(c <-chan struct{}, n int) int {
	const channelBits = 7 // a channel takes about 2^7 bytes
	return int(uintptr(addressOf(c)) >> channelBits % uintptr(n))
}

func (c *channel) weaken() {
	if c.strong != nil {
		c.strong, c.weak = nil, weak.Make((*byte)(addressOf(c.strong)))
	}
}

// strengthen undoes weaken. It reports whether c was weak and somebody still has it.
func (c *channel) strengthen() bool {
	object := c.weak.Value()
	if object != nil {
		c.strong, c.weak = *(*chan struct{})(unsafe.Pointer(&object)), weak.Pointer[byte]{}
	}
	return object != nil
}

func (c channel) collected() bool { return c.strong == nil && c.weak.Value() == nil }

// closing has a lock for each channel, since its own node, the node that has
// inherited it and an alarm may all come to close it.
var closing [64]sync.Mutex

// close closes c if it is held strongly and is still open.
//
// Closing a channel from outside its testing/synctest bubble would end the process.
// That comes about when a context from outside is canceled after the bubble has
// ended, and then nobody is left to wait on the channel.
func (c *channel) close() {
	if c == nil || c.strong == nil || c.bubble != 0 && c.bubble != goroutine.Bubble() {
		return
	}
	mu := &closing[shardOf(c.strong, len(closing))]
	mu.Lock()
	defer mu.Unlock()
	if !prim.IsClosed(c.strong) {
		close(c.strong)
	}
}

// channels are the Done channels that a node has inherited. A nil *channels is
// empty. They are guarded by that node's lock.
type channels struct {
	all    []channel // the first maxStrong may be strong
	pruned int       // len(all) after the collected ones were last removed
	since  uint64    // 1 + collectorPauses before any became weak, or 0 if none has
}

// add returns c with done added, unless that is none.
func (c *channels) add(done *channel) *channels {
	if done == nil {
		return c
	}
	if c == nil {
		c = new(channels)
	}
	if c.all = append(c.all, *done); len(c.all) > maxStrong {
		if c.since == 0 {
			c.since = 1 + collectorPauses()
		}
		c.all[len(c.all)-1].weaken()
		if len(c.all) >= 2*c.pruned {
			c.all = slices.Clone(slices.DeleteFunc(c.all, channel.collected))
			c.pruned = len(c.all)
		}
	}
	return c
}

// merge returns the union of c and d, made by adding the smaller to the larger.
func (c *channels) merge(d *channels) *channels {
	if c == nil || d != nil && len(c.all) < len(d.all) {
		c, d = d, c
	}
	if d == nil {
		return c
	}
	if c.since == 0 || d.since != 0 && d.since < c.since {
		c.since = d.since
	}
	for _, done := range d.all {
		c.add(&done)
	}
	return c
}

// close closes the channels that anybody still has.
func (c *channels) close() {
	if c == nil {
		return
	}
	wereWeak := false
	for i := range c.all {
		wereWeak = c.all[i].strengthen() || wereWeak
	}
	if wereWeak && collectorPauses() >= c.since && leaksReported() {
		detectLeaksAgain()
	}
	for _, done := range c.all {
		done.close()
	}
}

const leakProfile = "goroutineleak"

// leaksReported reports whether the last detection took any goroutine for leaked.
func leaksReported() bool {
	leaks := pprof.Lookup(leakProfile)
	return leaks != nil && leaks.Count() > 0
}

// detectLeaksAgain takes a whole collection. It requires leaksReported.
func detectLeaksAgain() { _ = pprof.Lookup(leakProfile).WriteTo(io.Discard, 0) }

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
