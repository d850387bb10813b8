//go:build pilfer_explore

package taskctx

import (
	"context"
	"testing"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
)

// A chain is three task contexts, each the parent of the next.
type chain struct{ top, middle, bottom *Context }

func childContext(parent context.Context) *Context {
	c := new(Context)
	c.Init(ParentOf(parent), &Labels{context.Background()})
	return c
}

func (c *chain) cancel() { c.top.Cancel(context.Canceled, context.Canceled) }

// A hearer counts how often it is told of an end, or finds that it has come.
type hearer struct {
	Listener
	heard prim.Int32
}

func (h *hearer) ContextEnded() { h.heard.Add(1) }

func (h *hearer) listenTo(ctx context.Context) {
	if h.Notifier = h; !ParentOf(ctx).Listen(&h.Listener) {
		h.ContextEnded()
	}
}

func (h *hearer) mustHaveHeard(times int32) {
	explore.Assert(h.heard.Load() == times, "a listener was told %d times", h.heard.Load())
}

func exploreChain(t *testing.T, name string, play func(*chain)) {
	t.Run(name, func(t *testing.T) {
		explore.Check(t, explore.Options{Preemptions: 3}, func() {
			c := &chain{top: childContext(context.Background())}
			c.middle = childContext(c.top)
			c.bottom = childContext(c.middle)
			play(c)
		})
	})
}

func TestExploreTree(t *testing.T) {
	exploreChain(t, "Finish against Cancel and Listen", func(c *chain) {
		var h hearer
		explore.Parallel(c.middle.Finish, c.cancel, func() { h.listenTo(c.bottom) })
		h.mustHaveHeard(1)
		explore.Assert(c.bottom.Err() != nil, "the end did not reach the bottom")
	})
	exploreChain(t, "two detach at once against Cancel", func(c *chain) {
		var h hearer
		h.listenTo(c.bottom)
		explore.Parallel(c.middle.Finish, c.bottom.Finish, c.cancel)
		h.mustHaveHeard(1)
	})
	exploreChain(t, "Stop against a move and Cancel", func(c *chain) {
		var h hearer
		h.listenTo(c.middle)
		told := int32(1)
		explore.Parallel(c.middle.Finish, c.cancel, func() {
			if h.Stop() {
				told = 0
			}
		})
		h.mustHaveHeard(told)
	})
	exploreChain(t, "Done against Finish and Cancel", func(c *chain) {
		var done <-chan struct{}
		explore.Parallel(c.bottom.Finish, c.cancel, func() { done = c.bottom.Done() })
		explore.Assert(prim.IsClosed(done), "Done is open")
	})
	exploreChain(t, "two ask for Done against Cancel", func(c *chain) {
		var first, second <-chan struct{}
		explore.Parallel(c.cancel, func() { first = c.bottom.Done() }, func() { second = c.bottom.Done() })
		explore.Assert(first == second && prim.IsClosed(first), "Done differs, or is open")
	})
	exploreChain(t, "SetBusy against the first child", func(c *chain) {
		c.bottom.SetIdle()
		explore.Parallel(c.bottom.SetBusy, c.bottom.SetBusy, func() { childContext(c.bottom) })
		explore.Assert(!c.bottom.node().idle.Load(), "it is still idle")
	})
	exploreChain(t, "Err comes with a closed Done", func(c *chain) {
		done := c.bottom.Done()
		explore.Parallel(c.bottom.Finish, c.cancel, func() {
			explore.Assert(c.bottom.Err() == nil || prim.IsClosed(done), "Err is set, but Done is open")
			explore.Assert(!prim.IsClosed(done) || c.bottom.Err() != nil, "Done is closed, but Err is nil")
		})
		explore.Assert(prim.IsClosed(done), "Done is open")
	})
	exploreChain(t, "Cancel against its own Finish", func(c *chain) {
		var h hearer
		h.listenTo(c.bottom)
		explore.Parallel(c.top.Finish, c.cancel)
		if c.top.Err() == nil {
			h.mustHaveHeard(0)
		} else {
			h.mustHaveHeard(1)
		}
	})
	exploreChain(t, "what has finished leaves the tree", func(c *chain) {
		var h hearer
		h.listenTo(c.middle)
		c.bottom.node()
		explore.Parallel(c.middle.Finish, c.bottom.Finish, func() { h.Stop() })
		explore.Assert(c.top.node().listeners.Len() == 0, "something is left beneath the top")
	})
}

func TestExploreAnchor(t *testing.T) {
	// The registration with a context of the user's is dropped as its last task finishes, while another needs it.
	explore.Check(t, explore.Options{Preemptions: 2}, func() {
		base, cancel := context.WithCancel(context.Background())
		first := childContext(base)
		first.node()
		var h hearer
		explore.Parallel(first.Finish, func() { h.listenTo(childContext(base)) }, func() { explore.Step("cancel"); cancel() })
		explore.Quiesce()
		h.mustHaveHeard(1)
	})
}
