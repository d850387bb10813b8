package runtime_test

// Random programs. Each is a tree of the ways in which Go code divides work and waits for
// it: tasks, groups, goroutines, channels, forks and streams. On plain goroutines every one
// of them would end, having run each of its leaves once. So it must here, however small the
// runtime's bounds are.
//
// Unlike the chaos test, nothing fails or is canceled, and nobody meddles, so that nothing
// but the runtime itself can end a wait that is stuck.
//
//	go test ./runtime -run RandomPrograms -programs=10000
//	go test ./runtime -run RandomPrograms -programs=1 -program-seed=N

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/errgroup"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/task"
)

var (
	programCount = flag.Int("programs", 0, "the `number` of random programs to run (0: a second's worth)")
	programSeed  = flag.Uint64("program-seed", 1, "the `seed` of the first random program")
)

// A step is a node of a program. It runs each of its children once, in the manner of its kind.
type step struct {
	kind     *stepKind
	children []*step
	variant  int  // of the kind, from 0 to 11
	option   int  // of its tasks: see program.options
	queued   bool // its tasks go to the named queue
	detached bool // it drops its caller's context
}

type stepKind struct {
	name string
	run  func(*program, context.Context, *step)
}

var leafKind = &stepKind{"leaf", (*program).leaf}

var stepKinds = []*stepKind{
	{"futures", (*program).futures},
	{"group", (*program).group},
	{"errgroup", (*program).errgroup},
	{"bare", (*program).bare},
	{"run", (*program).run},
	{"goroutines", (*program).goroutines},
	{"relay", (*program).relay},
	{"once", (*program).once},
	{"loop", (*program).loop},
	{"stream", (*program).stream},
	{"stage", (*program).stage},
}

func randomStep(d dice, height int) *step {
	s := &step{kind: leafKind, variant: d.IntN(12), option: d.IntN(16), queued: d.oneIn(3), detached: d.oneIn(5)}
	if height > 0 && !d.oneIn(5) {
		s.kind = oneOf(d, stepKinds...)
		for range 1 + d.IntN(3) {
			s.children = append(s.children, randomStep(d, height-1))
		}
	}
	return s
}

func (s *step) leaves() (n int) {
	for _, child := range s.children {
		n += child.leaves()
	}
	return max(n, 1)
}

func (s *step) String() string {
	text := fmt.Sprintf("%s variant=%d option=%d queued=%v detached=%v", s.kind.name, s.variant, s.option, s.queued, s.detached)
	for _, child := range s.children {
		text += strings.ReplaceAll("\n"+child.String(), "\n", "\n  ")
	}
	return text
}

// A program is a run of some steps.
type program struct {
	t      *testing.T
	cfg    runtime.Config
	roots  []*step // each has a goroutine
	rt     *runtime.Runtime
	queue  *runtime.Queue
	serial *runtime.Queue // has only leaves, so that none of its tasks waits for another
	ran    atomic.Int64   // leaves
}

func newProgram(seed uint64) *program {
	d := newDice(seed)
	p := &program{cfg: runtime.Config{
		Workers:     oneOf(d, 0, 0, 0, 1, 2),
		QueueSize:   oneOf(d, 1, 2, 8, 64),
		MaxDeferred: oneOf(d, 1, 4, 0),
		Policy:      oneOf(d, runtime.Weighted, runtime.Weighted, runtime.Strict, runtime.Ageing, runtime.Fair),
	}}
	for range 1 + d.IntN(3) {
		p.roots = append(p.roots, randomStep(d, 2+d.IntN(3)))
	}
	return p
}

func (p *program) String() string {
	return fmt.Sprintf("Workers %d, QueueSize %d, MaxDeferred %d, %v\n%v", p.cfg.Workers, p.cfg.QueueSize, p.cfg.MaxDeferred, p.cfg.Policy, p.roots)
}

func TestRandomProgramsEnd(t *testing.T) {
	const realTimeShare = 16 // a stall takes real time to end, so most programs run in a bubble
	count := *programCount
	if count == 0 {
		count = scaled(400)
	}
	for seed := *programSeed; seed < *programSeed+uint64(count); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := newProgram(seed)
			// In a bubble, a hang that spins or waits for a mutex stops the clock.
			defer time.AfterFunc(2*patience, func() { p.hangs(t.Name()) }).Stop()
			if seed%realTimeShare == 0 {
				p.check(t, patience)
			} else {
				synctest.Test(t, func(t *testing.T) { p.check(t, 365*24*time.Hour) })
			}
		})
	}
}

// hangs ends the process, since what is stuck cannot be cleaned up.
func (p *program) hangs(name string) {
	_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
	panic(fmt.Sprintf("%s hangs after %d leaves: %v", name, p.ran.Load(), p))
}

func (p *program) check(t *testing.T, limit time.Duration) {
	defer time.AfterFunc(limit, func() { p.hangs(t.Name()) }).Stop()
	p.t, p.rt = t, newRuntime(t, p.cfg)
	p.queue = newQueue(t, p.rt, runtime.QueueConfig{Name: "named", Size: 2, TenantSize: 1})
	p.serial = newQueue(t, p.rt, runtime.QueueConfig{Name: "serial", MaxConcurrent: 1})
	var roots sync.WaitGroup
	want := 0
	for _, root := range p.roots {
		want += root.leaves()
		roots.Go(func() { p.do(t.Context(), root) })
	}
	roots.Wait()
	require.NoError(t, p.rt.Close())
	assert.EqualValues(t, want, p.ran.Load(), "leaves that ran in %v", p)
}

func (p *program) do(ctx context.Context, s *step) {
	if s.detached {
		ctx = background
	}
	s.kind.run(p, ctx, s)
}

// task returns s as the function of a task.
func (p *program) task(s *step) func(context.Context) error {
	return func(ctx context.Context) error { p.do(ctx, s); return nil }
}

// block calls fn, which blocks. Only under a cap does a task have to say so.
func (p *program) block(fn func()) {
	if p.cfg.Workers == 0 {
		fn()
	} else {
		runtime.Blocking(fn)
	}
}

func (p *program) target(s *step) executor {
	if s.queued {
		return p.queue
	}
	return p.rt
}

func (p *program) options(s *step) []task.Option {
	choices := []task.Option{
		task.WithPriority(task.High),
		task.WithPriority(task.Low),
		task.WithTenant("a", 1),
		task.WithTenant("b", 3),
		task.WithDelay(100 * time.Microsecond),
		task.WithTimeout(2 * 365 * 24 * time.Hour),
		task.WithRetry(task.Retry{Attempts: 2}),
		task.WithKey(fmt.Sprintf("%p", s)), // for siblings alone, which never wait for a later one
	}
	if s.option < len(choices) {
		return choices[s.option:][:1]
	}
	return nil
}

func (p *program) submit(ctx context.Context, to executor, fn func(context.Context) error, opts ...task.Option) job {
	f, err := trySubmit(ctx, to, fn, opts...)
	if err != nil {
		panic(fmt.Sprintf("%s: %v in %v", p.t.Name(), err, p)) // whoever waits for the task would hang
	}
	return f
}

func (p *program) leaf(ctx context.Context, s *step) {
	switch s.variant % 4 {
	case 0:
		p.block(func() { time.Sleep(100 * time.Microsecond) })
	case 1:
		runtime.Yield()
	case 2:
		assert.NoError(p.t, errOf(p.submit(ctx, p.serial, succeed)))
	}
	p.ran.Add(1)
}

func (p *program) futures(ctx context.Context, s *step) {
	var futures []job
	for i, child := range s.children {
		opts := p.options(s)
		if i > 0 && s.variant%4 == 0 {
			opts = append(opts, task.After(futures[i-1]))
		}
		futures = append(futures, p.submit(ctx, p.target(s), p.task(child), opts...))
	}
	switch s.variant % 3 {
	case 0:
		for _, f := range futures {
			p.block(func() { <-f.Done() })
		}
	case 1:
		for _, f := range task.AsCompleted(ctx, futures...) {
			assert.Equal(p.t, task.Completed, f.Outcome())
		}
	}
	for _, f := range slices.Backward(futures) {
		_, err := f.Wait(ctx)
		assert.NoError(p.t, err)
	}
}

func (p *program) group(ctx context.Context, s *step) {
	g := p.target(s).NewGroup(ctx, p.options(s)...)
	if limit := s.variant % 3; limit > 0 {
		g.SetLimit(limit)
	}
	fill := func(children []*step) {
		for _, child := range children {
			g.Go(p.task(child))
		}
	}
	switch s.variant % 4 {
	case 0: // a member adds the others
		g.Go(func(context.Context) error { fill(s.children); return nil })
	case 1: // a goroutine does
		var feeder sync.WaitGroup
		feeder.Go(func() { fill(s.children) })
		p.block(feeder.Wait)
	default:
		fill(s.children)
	}
	assert.NoError(p.t, g.Wait())
}

func (p *program) errgroup(ctx context.Context, s *step) {
	g := new(errgroup.Group)
	if s.variant%2 == 0 {
		g, ctx = errgroup.WithContext(ctx)
	}
	if limit := s.variant % 3; limit > 0 {
		g.SetLimit(limit)
	}
	for _, child := range s.children {
		g.Go(func() error { return p.task(child)(ctx) })
	}
	assert.NoError(p.t, g.Wait())
}

func (p *program) bare(ctx context.Context, s *step) {
	var left sync.WaitGroup
	for _, child := range s.children {
		left.Add(1)
		if err := p.target(s).Go(ctx, func() { defer left.Done(); p.do(ctx, child) }); !assert.NoError(p.t, err) {
			left.Done()
		}
	}
	p.block(left.Wait)
}

func (p *program) run(ctx context.Context, s *step) {
	assert.NoError(p.t, p.rt.Run(ctx, func(w *runtime.Worker) error {
		runtime.WithScope(w, func(scope *runtime.Scope) {
			for _, child := range s.children {
				scope.Spawn(w, func(w *runtime.Worker) { p.do(w.Context(), child) })
			}
		})
		return nil
	}, p.options(s)...))
}

func (p *program) goroutines(ctx context.Context, s *step) {
	var left sync.WaitGroup
	for _, child := range s.children {
		left.Add(1)
		fn := func() { defer left.Done(); p.do(ctx, child) }
		if s.variant%3 == 0 {
			time.AfterFunc(time.Microsecond, fn)
		} else {
			go fn()
		}
	}
	p.block(left.Wait)
}

// relay has each task wait on a channel for the one that is submitted after it.
func (p *program) relay(ctx context.Context, s *step) {
	first := make(chan struct{})
	out := first
	for _, child := range s.children {
		in, next := make(chan struct{}), out
		p.submit(ctx, p.target(s), func(ctx context.Context) error {
			p.block(func() { <-in })
			p.do(ctx, child)
			close(next)
			return nil
		})
		out = in
	}
	p.submit(ctx, p.target(s), func(context.Context) error { close(out); return nil })
	p.block(func() { <-first })
}

// once has several tasks want the children run, and all but one wait for that one. It does
// without a sync.Once, on which a goroutine would stop a bubble's clock.
func (p *program) once(ctx context.Context, s *step) {
	var taken atomic.Bool
	done, g := make(chan struct{}), p.target(s).NewGroup(ctx)
	for range 2 + s.variant%3 {
		g.Go(func(ctx context.Context) error {
			if !taken.Swap(true) {
				p.futures(ctx, s)
				close(done)
			}
			p.block(func() { <-done })
			return nil
		})
	}
	assert.NoError(p.t, g.Wait())
}

// fork calls fn with a Worker, perhaps under a limit.
func (p *program) fork(ctx context.Context, s *step, fn func(*runtime.Worker)) {
	assert.NoError(p.t, runtime.DoContext(ctx, func(w *runtime.Worker) error {
		if limit := s.variant % 4; limit > 0 {
			runtime.WithLimit(w, limit, fn)
		} else {
			fn(w)
		}
		return nil
	}))
}

func (p *program) loop(ctx context.Context, s *step) {
	p.fork(ctx, s, func(w *runtime.Worker) {
		parallel.For(w, len(s.children), func(w *runtime.Worker, i int) { p.do(w.Context(), s.children[i]) })
	})
}

// handOn runs every third child in its stream's source, in its body, or as it is delivered.
func (p *program) handOn(ctx context.Context, s *step, place, i int) int {
	if (s.variant+i)%3 == place {
		p.do(ctx, s.children[i])
	}
	return i
}

func (p *program) callbacks(s *step) (func(*runtime.Worker, int) (int, error), func(*runtime.Worker, int) error) {
	return func(w *runtime.Worker, i int) (int, error) { return p.handOn(w.Context(), s, 1, i), nil },
		func(w *runtime.Worker, i int) error { p.handOn(w.Context(), s, 2, i); return nil }
}

func (p *program) stream(ctx context.Context, s *step) {
	source := func(yield func(int) bool) {
		for i := range s.children {
			if !yield(p.handOn(ctx, s, 0, i)) {
				return
			}
		}
	}
	body, deliver := p.callbacks(s)
	p.fork(ctx, s, func(w *runtime.Worker) {
		assert.NoError(p.t, parallel.Pipeline(w, source, 1+s.option%3, body, deliver))
	})
}

func (p *program) stage(ctx context.Context, s *step) {
	body, deliver := p.callbacks(s)
	stage, err := parallel.NewStage(ctx, 1+s.option%3, body, deliver)
	if !assert.NoError(p.t, err) {
		return
	}
	for i := range s.children {
		assert.NoError(p.t, stage.Push(p.handOn(ctx, s, 0, i)))
	}
	assert.NoError(p.t, stage.Close())
}
