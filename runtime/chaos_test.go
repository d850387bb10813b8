package runtime_test

// The chaos test plays rounds. In each, a few producers do random things to two
// runtimes, as do the tasks that they submit, while a meddler pauses, resizes,
// clears and closes. One runtime is made for the round and shut down at a random
// moment. The other, like the context that all tasks descend from, lasts through
// every round, so that whatever it leaks adds up.
//
// The seed fixes the settings and each actor's choices, but not the interleaving.
//
//	go test ./runtime -run Chaos -v -soak=20m -timeout=30m

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	goruntime "runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pilfer/pilfer/runtime"
)

var (
	soak      = flag.Duration("soak", 0, "run TestChaos for this `long`, and require flat memory")
	chaosSeed = flag.Uint64("chaos-seed", 0, "the `seed` of TestChaos's first round (0: random)")
)

const (
	chaosProducers   = 3
	chaosSteps       = 40 // of each producer in a round
	chaosManyWorkers = 4096

	soakSamples = 30
	// soakSlack is what the heap may grow by. Go keeps a record for each goroutine
	// of the highest peak so far; a soak that leaked a byte in a thousand tasks
	// would exceed this.
	soakSlack = 1 << 20
)

func TestChaos(t *testing.T) {
	needsStats(t)
	length, seed := 2*time.Second, *chaosSeed
	if testing.Short() {
		length /= 4
	}
	if *soak > 0 {
		length = *soak
	}
	if seed == 0 {
		seed = rand.Uint64N(1 << 48)
	}
	t.Logf("-chaos-seed=%d", seed)
	goroutines, descriptors := goleak.IgnoreCurrent(), openDescriptors(t)

	root, cancel := context.WithCancel(background)
	defer cancel()
	resident := newChaosRuntime(t, runtime.Config{Workers: 2}, newDice(seed))

	var tasks, probes uint64
	var heap []int64
	start, rounds := time.Now(), 0
	for ; time.Since(start) < length; rounds++ {
		r := &chaosRound{t: t, root: root, resident: resident, doomed: make(chan struct{})}
		r.playOrHang(seed + uint64(rounds))
		tasks, probes = tasks+r.submitted, probes+uint64(len(r.probes))
		if *soak > 0 && time.Since(start) >= length/soakSamples*time.Duration(len(heap)+1) {
			heap = append(heap, liveHeap())
			t.Logf("%8v %14d tasks %8d KiB of heap %4d goroutines",
				time.Since(start).Round(time.Second), tasks, heap[len(heap)-1]>>10, goruntime.NumGoroutine())
		}
	}
	t.Logf("%d rounds, %d tasks accepted; %d submissions were followed one by one", rounds, tasks, probes)

	require.NoError(t, resident.Close())
	goleak.VerifyNone(t, goroutines)
	// The default runtime's workers may be among those ignored, and the last to go idle closes a descriptor.
	fjEventually(t, "no descriptor is left open", func() bool { return openDescriptors(t) <= descriptors })
	if *soak > 0 {
		require.GreaterOrEqual(t, len(heap), 3, "the soak is too short to judge")
		third := len(heap) / 3
		early, late := medianOf(heap[:third]), medianOf(heap[len(heap)-third:])
		t.Logf("median heap: %d KiB in the first third, %d KiB in the last", early>>10, late>>10)
		assert.LessOrEqual(t, late, early+soakSlack, "the heap grew")
	}
}

func medianOf(samples []int64) int64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// openDescriptors counts the process's descriptors, on Linux.
func openDescriptors(t *testing.T) int {
	if goruntime.GOOS != "linux" {
		return 0
	}
	time.Sleep(time.Nanosecond) // Go opens its own for the first timer
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(entries)
}

// dice are one actor's source of choices.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }
func (d dice) fork() dice       { return newDice(d.Uint64()) }

// moment returns a time on the scale of the timers' tick.
func (d dice) moment() time.Duration {
	return 1 + time.Duration(d.Int64N(int64(1500*time.Microsecond)))
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

type chaosRound struct {
	t                 *testing.T
	root              context.Context
	resident, visitor *chaosRuntime

	fuse   atomic.Int64  // steps until the visitor is shut down
	doomed chan struct{} // closed when fuse reaches zero

	ticks   atomic.Int64 // orders the submissions with a key
	backend sync.Mutex   // which tasks hold while they sleep

	mu     sync.Mutex // guards the next two
	probes []*chaosProbe
	keys   map[chaosKeyName]*chaosKey

	submitted uint64 // set by the audit
}

func (r *chaosRound) playOrHang(seed uint64) {
	over := make(chan struct{})
	d := newDice(seed)
	cfg := randomConfig(d)
	r.visitor = newChaosRuntime(r.t, cfg, d)
	go func() {
		defer close(over)
		r.play(d)
	}()
	select {
	case <-over:
	case <-time.After(patience):
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
		r.t.Errorf("the round hangs\n%v\n%v", r.visitor.Stats(), r.resident.Stats())
	}
	require.False(r.t, r.t.Failed(), "in the round that -chaos-seed=%d begins with: %+v", seed, cfg)
}

func randomConfig(d dice) runtime.Config {
	cfg := runtime.Config{
		Workers:     oneOf(d, 1, 1, 2, 3, 8),
		QueueSize:   oneOf(d, 1, 2, 7, 64),
		MaxDeferred: oneOf(d, 2, 16, 0),
		Policy:      oneOf(d, runtime.Weighted, runtime.Strict, runtime.RoundRobin, runtime.Ageing, runtime.Fair),
		Overflow:    randomOverflow(d),
		MaxDelay:    randomMaxDelay(d),
		AgeStep:     runtime.Duration(d.moment()),
		IdleTimeout: runtime.Duration(d.moment()),
	}
	switch d.IntN(5) {
	case 0:
		cfg.MaxWorkers = cfg.Workers + 2
	case 1:
		cfg.MaxWorkers = chaosManyWorkers
	case 2:
		cfg.Workers = 0
	}
	return cfg
}

func randomOverflow(d dice) runtime.Overflow {
	return oneOf(d, runtime.Wait, runtime.Wait, runtime.Refuse, runtime.DropOldest, runtime.Unbounded)
}

// randomMaxDelay returns none, or one that a periodic task can meet now and then.
func randomMaxDelay(d dice) runtime.Duration {
	return runtime.Duration(oneOf(d, 0, 0, 0, 200*time.Microsecond+d.moment()))
}

func (r *chaosRound) play(d dice) {
	r.fuse.Store(1 + d.Int64N(6*chaosProducers*chaosSteps))
	var producers, others sync.WaitGroup
	for range chaosProducers {
		a := &chaosActor{chaosRound: r, dice: d.fork(), ctx: r.root}
		producers.Go(func() { a.act(chaosSteps) })
	}
	produced := make(chan struct{})
	meddler, closer := d.fork(), d.fork()
	others.Go(func() {
		for !isDone(produced) {
			r.meddle(meddler)
		}
	})
	others.Go(func() {
		select {
		case <-r.doomed:
		case <-produced:
		}
		r.shutDown(closer)
	})
	producers.Wait()
	close(produced)
	others.Wait()
	r.audit()
}

func isDone(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// meddle uses one of the controls, and leaves nothing paused.
func (r *chaosRound) meddle(d dice) {
	rt := oneOf(d, r.resident, r.visitor, r.visitor)
	q := rt.anyQueue(d).queue
	switch d.IntN(7) {
	case 0:
		rt.Pause()
		defer rt.Resume()
	case 1:
		q.Pause()
		defer q.Resume()
	case 2:
		if !rt.resizes {
			break
		}
		if err := rt.Resize(oneOf(d, 1, 2, 2, 5)); err != nil {
			assert.ErrorIs(r.t, err, runtime.ErrClosed)
		}
	case 3:
		q.Clear()
	case 4:
		if timeline, err := rt.StartTimeline(64); assert.NoError(r.t, err) {
			defer timeline.Stop()
		}
	case 5:
		rt.replaceQueue(r.t, d)
	default:
		rt.checkCountersGrow(r.t)
	}
	time.Sleep(d.moment() / 4)
}

// shutDown stops the visitor in one way or several, and waits until it has.
func (r *chaosRound) shutDown(d dice) {
	rt := r.visitor
	var callers sync.WaitGroup
	for range 1 + d.IntN(2) {
		way, grace := d.IntN(4), oneOf(d, 0, d.moment())
		callers.Go(func() {
			switch way {
			case 0:
				ctx, cancel := context.WithTimeout(background, grace)
				defer cancel()
				if err := rt.Shutdown(ctx); err != nil {
					assert.ErrorIs(r.t, err, context.DeadlineExceeded)
				}
			case 1:
				p := r.newProbe(rt.main, anonymous)
				_ = rt.Run(background, func(*runtime.Worker) error {
					defer p.begin()()
					assert.ErrorIs(r.t, rt.Close(), runtime.ErrInsideTask)
					return p.returning(nil)
				})
			default:
				assert.NoError(r.t, rt.Close())
			}
		})
	}
	callers.Wait()
	assert.NoError(r.t, rt.Shutdown(background))
	assertBalanced(r.t, rt.Stats())
	rt.stopped.Store(true)
}
