package runtime_test

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A chaosActor is a producer, an attempt of a task, or a half. It builds no wait
// cycle: it waits for and depends on only what it submitted itself, and beneath
// a queue with a limit, or a key, it uses neither.
type chaosActor struct {
	*chaosRound
	dice
	ctx      context.Context
	depth    int  // 0 outside
	limited  bool // it or an ancestor has a key, or runs in a queue with a limit
	mortal   bool // ctx is sure to end
	tree     chaosTree
	inPlace  bool // a Goexit would take another task with it
	mayBlock bool // its worker is replaced if it blocks, so it need not call Blocking
	futures  []*chaosProbe
}

const chaosDepth = 3

// child returns the actor of p's task, whose context descends from ctx.
func (a *chaosActor) child(ctx context.Context, p *chaosProbe) *chaosActor {
	child := &chaosActor{
		chaosRound: a.chaosRound, dice: a.fork(), ctx: a.root, depth: a.depth + 1, tree: a.tree.below(),
		limited: a.limited || p.to.limit > 0 || p.key != nil, mortal: a.mortal && ctx != background,
		mayBlock: p.to.owner.replaces,
	}
	p.keyless = child.limited && allKeyless(p.after)
	// A child with a key ends with a task ahead of it in line that is shed.
	p.unsheddable = (a.depth > 0 && p.key == nil || !p.to.sheds) && ctx == background && p.after == nil
	return child
}

// block calls fn, which waits for other tasks. Where it may, it mostly does not tell the runtime.
func (a *chaosActor) block(fn func()) {
	if a.mayBlock && !a.oneIn(4) {
		fn()
	} else {
		runtime.Blocking(fn)
	}
}

func (a *chaosActor) target() *chaosTarget {
	if a.tree.home != nil {
		return a.tree.home
	}
	for {
		rt := oneOf(a.dice, a.resident, a.visitor, a.visitor)
		if to := oneOf(a.dice, rt.main, rt.main, rt.anyQueue(a.dice), rt.anyQueue(a.dice)); to.limit == 0 || !a.limited {
			return to
		}
	}
}

func (a *chaosActor) act(steps int) {
	for range steps {
		if a.fuse.Add(-1) == 0 {
			close(a.doomed)
		}
		switch n := a.IntN(24); {
		case n < 3:
			a.goOne()
		case n < 5:
			a.flood()
		case n < 12:
			a.submitOne()
		case n < 15:
			a.await()
		case n < 16:
			a.cancelOne()
		case n < 17:
			a.runGroup()
		case n < 19:
			a.run()
		case n < 20:
			a.flush()
		case n < 21:
			a.awaitSeveral(a.latest())
		case n < 22:
			a.actBeneath()
		case n < 23:
			runtime.Yield()
		default:
			a.growTree()
		}
	}
}

// context returns the actor's context, or one that ends soon.
func (a *chaosActor) context() (context.Context, context.CancelFunc) {
	switch a.IntN(10) {
	case 0:
		return context.WithTimeout(a.ctx, a.moment())
	case 1:
		return context.WithCancel(a.ctx)
	case 2:
		return background, noop
	default:
		return a.ctx, noop
	}
}

// checkRefusal requires err to be nil or a reason that applies.
func (a *chaosActor) checkRefusal(ctx context.Context, to *chaosTarget, err error, try bool) {
	switch {
	case err == nil:
	case errors.Is(err, runtime.ErrClosed):
		assert.True(a.t, to.owner == a.visitor || to.closing.Load(), "an open queue said it was closed")
	case errors.Is(err, runtime.ErrQueueFull):
		assert.True(a.t, try || a.depth == 0, "a task was refused for want of room")
	default:
		assert.Equal(a.t, ctx.Err(), err)
	}
}

func (a *chaosActor) goOne() {
	to, try := a.target(), a.oneIn(3)
	p := a.newProbe(to, bare)
	child := a.child(background, p)
	fn := func() { _ = child.attempt(a.root, nil, p) }
	ctx, cancel := a.context()
	defer cancel()
	var err error
	if try {
		err = to.TryGo(fn)
	} else {
		err = to.Go(ctx, fn)
	}
	a.checkRefusal(ctx, to, err, try)
	p.refused = err != nil
}

// flood submits empty tasks, which are counted but not followed one by one.
func (a *chaosActor) flood() {
	to, n := a.target(), 1+a.IntN(40)
	if a.depth == 0 && a.oneIn(16) {
		to, n = a.resident.main, a.IntN(scaled(10_000))
		if *soak > 0 {
			n *= 5
		}
	}
	rt, accepted := to.owner, 0
	fn := func() { rt.floodRan.Add(1) }
	var err error
	if a.oneIn(3) {
		accepted, err = to.GoBatch(a.ctx, slices.Repeat([]func(){fn}, n))
	} else {
		for ; accepted < n; accepted++ {
			if err = to.Go(a.ctx, fn); err != nil {
				break
			}
		}
	}
	a.checkRefusal(a.ctx, to, err, false)
	rt.floodAccepted.Add(uint64(accepted))
}

// options chooses options, and notes in terms what they promise.
func (a *chaosActor) options(to *chaosTarget, terms *chaosTerms) []task.Option {
	if a.tree.plain && !a.oneIn(50) {
		return nil
	}
	var opts []task.Option
	if a.oneIn(2) {
		opts = append(opts, task.WithPriority(oneOf(a.dice, task.Low, task.Normal, task.High, task.Immediate)))
	}
	if a.oneIn(10) {
		opts = append(opts, task.WithName("named"), task.WithMaxWait(oneOf(a.dice, 0, a.moment())))
	}
	if a.oneIn(10) {
		delay := a.moment()
		terms.notBefore = time.Now().Add(delay)
		opts = append(opts, oneOf(a.dice, task.WithDelay(delay), task.WithStartTime(terms.notBefore)))
	}
	if terms.timed = a.oneIn(8); terms.timed {
		opts = append(opts, task.WithTimeout(a.moment()))
	}
	if a.oneIn(6) {
		terms.retries = a.Int32N(3)
		opts = append(opts, task.WithRetry(task.Retry{
			Attempts: int(terms.retries) + 1, Backoff: oneOf(a.dice, 0, a.moment()/2), Jitter: a.Float64(), Demote: a.oneIn(2),
		}))
	}
	for len(a.futures) > 0 && a.oneIn(5) {
		dep := a.recent()
		terms.after = append(terms.after, dep)
		opts = append(opts, task.After(dep.future))
	}
	if to.owner.hasTenants && a.oneIn(3) {
		terms.tenant = oneOf(a.dice, "a", "b", "c", fmt.Sprint(a.Uint32()))
		opts = append(opts, task.WithTenant(terms.tenant, 1+a.IntN(4)))
	}
	if !a.limited && allKeyless(terms.after) && a.oneIn(5) {
		name := oneOf(a.dice, "x", "x", "y", fmt.Sprint(a.Uint32()))
		terms.key = a.key(to, name)
		opts = append(opts, task.WithKey(name))
	}
	return opts
}

func (a *chaosActor) latest() []*chaosProbe { return a.futures[max(len(a.futures)-4, 0):] }
func (a *chaosActor) recent() *chaosProbe   { return oneOf(a.dice, a.latest()...) }

func (a *chaosActor) submitOne() {
	to := a.target()
	p := a.newProbe(to, withFuture)
	var input *chaosProbe
	if len(a.futures) > 0 && a.oneIn(8) {
		input = a.recent()
		p.after = append(p.after, input)
	}
	opts := a.options(to, &p.chaosTerms)
	if p.periodic = p.key == nil && !a.tree.plain && a.oneIn(25); p.periodic {
		opts = append(opts, task.WithPeriod(a.moment()))
	}
	ctx, cancel := a.context()
	defer cancel()
	child := a.child(ctx, p)
	defer a.submitting(p)()
	var err error
	switch {
	case input != nil:
		p.future, err = runtime.Then(ctx, to.executor, input.future, func(ctx context.Context, value *chaosProbe) (*chaosProbe, error) {
			assert.Same(a.t, input, value, "the value that Then passed on")
			return p, child.attempt(ctx, nil, p)
		}, opts...)
	case a.oneIn(3):
		p.future, err = runtime.Compute(ctx, to.executor, func(w *runtime.Worker) (*chaosProbe, error) {
			return p, child.attempt(w.Context(), w, p)
		}, opts...)
	default:
		p.future, err = runtime.Submit(ctx, to.executor, func(ctx context.Context) (*chaosProbe, error) {
			return p, child.attempt(ctx, nil, p)
		}, opts...)
	}
	a.checkRefusal(ctx, to, err, false)
	if p.refused = err != nil; !p.refused {
		a.futures = append(a.futures, p)
	}
}

func (a *chaosActor) await() {
	if len(a.futures) > 0 {
		a.awaitOne(a.recent())
	}
}

func (a *chaosActor) awaitOne(p *chaosProbe) {
	if !a.tree.plain && a.oneIn(4) {
		a.block(func() { <-p.future.Done() })
	} else {
		ctx, cancel := a.context()
		defer cancel()
		if _, err := p.future.Wait(ctx); p.future.Outcome() == task.Pending {
			assert.Error(a.t, err, "Wait returned nil before the task had ended")
			assert.Equal(a.t, ctx.Err(), err)
			return
		}
	}
	p.seal()
}

func (a *chaosActor) cancelOne() {
	if len(a.futures) == 0 {
		return
	}
	if p := a.recent(); p.future.Cancel() {
		p.seal()
		assert.Zero(a.t, p.starts.Load(), "Cancel returned true for a task that had started")
	}
}

func (a *chaosActor) run() {
	to := a.target().owner.main
	p := a.newProbe(to, anonymous)
	opts := a.options(to, &p.chaosTerms)
	ctx, cancel := a.context()
	defer cancel()
	child := a.child(ctx, p)
	child.inPlace = a.depth > 0
	child.mayBlock = child.mayBlock && (a.depth == 0 || a.mayBlock) // it may be on a's worker
	defer a.submitting(p)()
	err := to.owner.Run(ctx, func(w *runtime.Worker) error {
		return child.attempt(w.Context(), w, p)
	}, opts...)
	p.seal()
	assert.Equal(a.t, p.ended() == returnedNil, err == nil, "Run returned %v", err)
}

func (a *chaosActor) flush() {
	to := a.target()
	if to.queue == nil {
		return
	}
	ctx := a.ctx
	if a.depth > 0 { // the queue may hold a task that waits for this one
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.moment())
		defer cancel()
	}
	if err := to.queue.Flush(ctx); err != nil {
		assert.True(a.t, a.depth > 0 && (errors.Is(err, runtime.ErrInsideTask) || ctx.Err() != nil), "Flush returned %v", err)
		return
	}
	for _, p := range a.futures {
		if p.to == to && !p.periodic {
			assert.NotEqual(a.t, task.Pending, p.future.Outcome(), "a task from before a Flush")
		}
	}
}

// attempt is the function of every followed task. w is nil unless it may fork.
func (a *chaosActor) attempt(ctx context.Context, w *runtime.Worker, p *chaosProbe) error {
	defer p.begin()()
	a.ctx, a.futures = ctx, nil
	p.checkContext(ctx)
	defer p.checkContext(ctx)
	if a.tree.height > 0 {
		a.branch()
	} else if a.depth < chaosDepth {
		a.act(a.IntN(4))
	}
	if a.mortal && a.oneIn(4) {
		a.block(func() { <-ctx.Done() })
	}
	if a.tree.calm && !p.periodic && !a.oneIn(30) {
		return p.returning(nil)
	}

	var err error
	crash := noop
	switch n := a.IntN(24); {
	case n == 0:
		crash = func() { p.last.Store(int32(panicked)); panic(p) }
	case n == 1 && !a.inPlace:
		crash = func() { p.last.Store(int32(exited)); goruntime.Goexit() }
	case n < 5, p.periodic && p.starts.Load() > 2:
		err = errBoom
	case n < 16 && p.timed:
		err = untilCanceled(ctx)
	case n == 16:
		runtime.Blocking(func() { time.Sleep(a.moment() / 8) })
	case n == 20: // blocking that ends by itself is allowed under a cap too
		a.backend.Lock()
		time.Sleep(a.moment() / 64)
		a.backend.Unlock()
	case n < 20:
		_ = ctx.Done()
		err = ctx.Err()
	}
	switch {
	case w != nil:
		a.forkTree(w, crash)
	case a.oneIn(16):
		runtime.Do(func(w *runtime.Worker) { assert.Equal(a.t, 64, countLeaves(w, 0, 64, func(int) {})) })
		fallthrough
	default:
		crash()
	}
	return p.returning(err)
}

// forkTree forks a tree in which one leaf acts and one calls crash.
func (a *chaosActor) forkTree(w *runtime.Worker, crash func()) {
	leaves := oneOf(a.dice, 2, 20, 20, 400)
	acting, crashing := a.IntN(leaves), a.IntN(leaves)
	counted := countLeaves(w, 0, leaves, func(i int) {
		if i == acting && a.depth < chaosDepth {
			a.act(1)
		}
		if i == crashing {
			crash()
		}
	})
	assert.Equal(a.t, leaves, counted)
}

// countLeaves visits lo to hi through every kind of fork.
func countLeaves(w *runtime.Worker, lo, hi int, leaf func(int)) (n int) {
	if hi-lo == 1 {
		leaf(lo)
		return 1
	}
	mid := (lo + hi) / 2
	var left, right int
	switch mid % 4 {
	case 0:
		left, right = runtime.Join(w,
			func(w *runtime.Worker) int { return countLeaves(w, lo, mid, leaf) },
			func(w *runtime.Worker) int { return countLeaves(w, mid, hi, leaf) })
	case 1:
		runtime.WithScope(w, func(s *runtime.Scope) {
			s.Spawn(w, func(w *runtime.Worker) { left = countLeaves(w, lo, mid, leaf) })
			s.Spawn(w, func(w *runtime.Worker) { right = countLeaves(w, mid, hi, leaf) })
		})
	default:
		left, right = runtime.Split(w, func(w *runtime.Worker, span [2]int) int {
			return countLeaves(w, span[0], span[1], leaf)
		}, [2]int{lo, mid}, [2]int{mid, hi})
	}
	return left + right
}
