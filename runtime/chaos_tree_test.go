package runtime_test

// What the chaos test's actors do with several tasks at once: trees, groups and sets.

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A chaosTree is the tree of nested waits that an actor is a node of. The zero value is none.
type chaosTree struct {
	height int          // of the subtree
	home   *chaosTarget // of every node, or nil
	plain  bool         // hardly any node has options
	calm   bool         // hardly any node fails
}

func (t chaosTree) below() chaosTree {
	t.height = max(t.height-1, 0)
	return t
}

func (a *chaosActor) growTree() {
	if a.depth > 1 || a.tree != (chaosTree{}) {
		return
	}
	a.tree = chaosTree{height: 2 + a.IntN(3), plain: a.oneIn(2), calm: !a.oneIn(4)}
	if a.tree.plain {
		a.tree.height += a.IntN(4)
	}
	if to := a.target(); to.limit == 0 && !a.oneIn(4) {
		a.tree.home = to
	}
	a.branch()
	a.tree = chaosTree{}
}

// branch starts the node's children, and as a rule waits for them. It may have
// their subtree canceled a moment later.
func (a *chaosActor) branch() {
	if a.oneIn(12) {
		defer func(ctx context.Context, mortal bool) { a.ctx, a.mortal = ctx, mortal }(a.ctx, a.mortal)
		ctx, cancel := context.WithCancel(a.ctx)
		time.AfterFunc(a.moment(), cancel)
		a.ctx, a.mortal = ctx, true
	}
	switch n := a.IntN(10); {
	case n < 4:
		a.runGroup()
	case n < 5:
		a.run()
		a.run()
	default:
		a.runFutures()
	}
}

func (a *chaosActor) runFutures() {
	first := len(a.futures)
	for range 2 + a.IntN(2) {
		a.submitOne()
	}
	children := a.futures[first:]
	switch a.IntN(16) {
	case 0:
		a.cancelOne()
	case 1:
		a.awaitSeveral(children)
	case 2:
		return // they outlive their parent
	case 3:
		runtime.Yield()
	}
	for _, i := range a.Perm(len(children)) {
		a.awaitOne(children[i])
	}
}

// awaitSeveral waits in First or AsCompleted.
func (a *chaosActor) awaitSeveral(probes []*chaosProbe) {
	if len(probes) == 0 {
		return
	}
	var futures []*task.Future[*chaosProbe]
	for _, p := range probes {
		futures = append(futures, p.future)
	}
	ctx, cancel := a.context()
	defer cancel()
	if a.oneIn(2) {
		winner, err := task.First(ctx, futures...)
		if err == nil {
			assert.True(a.t, slices.Contains(probes, winner), "First returned a value of none of its tasks")
			assert.Equal(a.t, task.Completed, winner.future.Outcome(), "the task whose value First returned")
		} else if ctx.Err() == nil {
			for _, f := range futures {
				assert.Greater(a.t, f.Outcome(), task.Completed, "a task of a First that failed")
			}
		}
		return
	}
	seen := map[int]bool{}
	for i, f := range task.AsCompleted(ctx, futures...) {
		assert.False(a.t, seen[i], "AsCompleted yielded a future twice")
		assert.NotEqual(a.t, task.Pending, f.Outcome(), "a future that AsCompleted yielded")
		probes[i].seal()
		if seen[i] = true; a.oneIn(8) {
			return
		}
	}
	assert.True(a.t, len(seen) == len(futures) || ctx.Err() != nil, "AsCompleted left out a future")
}

// actBeneath takes a step in Blocking, or in a half of DoContext.
func (a *chaosActor) actBeneath() {
	if a.oneIn(2) {
		runtime.Blocking(func() { a.act(1) })
		return
	}
	ctx, want, acting := a.ctx, oneOf(a.dice, nil, errBoom), a.IntN(20)
	err := runtime.DoContext(ctx, func(w *runtime.Worker) error {
		countLeaves(w, 0, 20, func(i int) {
			if i == acting {
				a.act(1)
			}
		})
		assert.True(a.t, w.Context() == ctx, "the context beneath DoContext")
		return want
	})
	assert.Equal(a.t, want, err)
}

// A chaosGroup is a group with what its members check.
type chaosGroup struct {
	*runtime.Group
	ctx   context.Context // its parent
	to    *chaosTarget
	terms chaosTerms
	limit int32

	members journal[*chaosProbe]
	running atomic.Int32
}

func (a *chaosActor) runGroup() {
	ctx, cancel := a.context()
	defer cancel()
	g := &chaosGroup{ctx: ctx, to: a.target(), limit: oneOf[int32](a.dice, -1, -1, 1, 2)}
	g.Group = g.to.NewGroup(ctx, a.options(g.to, &g.terms)...)
	if g.limit > 0 || a.oneIn(4) {
		g.SetLimit(int(g.limit))
	}
	for again := true; again; again = a.oneIn(8) {
		a.fill(g)
		if a.oneIn(16) {
			return // nobody ever waits
		}
		err := g.Wait()
		for _, p := range g.members.all() {
			p.seal()
			if err == nil && !p.refused {
				assert.Equal(a.t, returnedNil, p.ended(), "a member of a group that succeeded")
			}
		}
		if err != nil {
			assert.Error(a.t, g.Context().Err(), "the context of a group that failed")
			assert.False(a.t, g.TryGo(mustNotRun(a.t)), "a group that failed took a member")
			return
		}
	}
}

// fill adds members, and perhaps a task that only shares their context.
func (a *chaosActor) fill(g *chaosGroup) {
	for range 1 + a.IntN(4) {
		a.addMember(g)
	}
	if a.tree.height == 0 && a.oneIn(4) {
		defer func(ctx context.Context, mortal bool) { a.ctx, a.mortal = ctx, mortal }(a.ctx, a.mortal)
		a.ctx, a.mortal = g.Context(), a.mortal && g.ctx != background
		a.submitOne()
	}
}

func (a *chaosActor) addMember(g *chaosGroup) {
	p := a.newProbe(g.to, anonymous)
	p.chaosTerms = g.terms
	child := a.child(g.ctx, p)
	fn := func(ctx context.Context) error {
		defer g.running.Add(-1)
		if n := g.running.Add(1); g.limit > 0 {
			assert.LessOrEqual(a.t, n, g.limit, "members running at once")
		}
		if child.depth < chaosDepth && child.oneIn(3) {
			child.addMember(g)
		}
		return child.attempt(ctx, nil, p)
	}
	defer a.submitting(p)()
	if a.oneIn(4) {
		p.refused = !g.TryGo(fn)
	} else {
		g.Go(fn)
	}
	g.members.add(p)
}
