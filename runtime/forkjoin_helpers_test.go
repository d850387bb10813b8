package runtime_test

// What the fork-join tests share. They force an interleaving by letting halves
// wait for each other, so a scheduler that fails them hangs until the test
// binary's timeout shows where.

import (
	"bytes"
	"context"
	"fmt"
	"log"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
)

// fjTry returns the error of running fn as a task.
func fjTry(rt *runtime.Runtime, fn func(*runtime.Worker)) error {
	return rt.Run(context.Background(), func(w *runtime.Worker) error { fn(w); return nil })
}

// fjRun runs fn as a task, which must succeed.
func fjRun(t *testing.T, rt *runtime.Runtime, fn func(*runtime.Worker)) {
	t.Helper()
	assert.NoError(t, fjTry(rt, fn))
}

// fjStart is fjRun in the background. The result waits for it.
func fjStart(t *testing.T, rt *runtime.Runtime, fn func(*runtime.Worker)) (wait func()) {
	t.Helper()
	f, err := runtime.Compute(context.Background(), rt, func(w *runtime.Worker) (struct{}, error) {
		fn(w)
		return struct{}{}, nil
	})
	require.NoError(t, err)
	return func() { assert.NoError(t, errOf(f)) }
}

// An fjHost calls a function with a Worker, and waits for it.
type fjHost func(func(*runtime.Worker))

// fjEachHost tests each way of getting a Worker that has a thief beside it.
func fjEachHost(t *testing.T, test func(*testing.T, fjHost)) {
	for _, workers := range []int{2, 8} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: workers})
			test(t, func(fn func(*runtime.Worker)) { fjRun(t, rt, fn) })
		})
	}
	t.Run("Run in another runtime's task", func(t *testing.T) {
		outer, inner := newRuntime(t, runtime.Config{Workers: 1}), newRuntime(t, runtime.Config{Workers: 2})
		test(t, func(fn func(*runtime.Worker)) {
			fjRun(t, outer, func(*runtime.Worker) { fjRun(t, inner, fn) })
		})
	})
	t.Run("Do", func(t *testing.T) { test(t, runtime.Do) })
}

// An fjFork calls a itself and, on a Worker with little on offer, offers b.
type fjFork func(w *runtime.Worker, a, b func(*runtime.Worker))

func fjSplit(w *runtime.Worker, a, b func(*runtime.Worker)) {
	runtime.Split(w, func(w *runtime.Worker, half func(*runtime.Worker)) bool { half(w); return true }, a, b)
}

func fjJoin(w *runtime.Worker, a, b func(*runtime.Worker)) {
	runtime.Join(w,
		func(w *runtime.Worker) int { a(w); return 0 },
		func(w *runtime.Worker) string { b(w); return "" })
}

func fjJoinErr(w *runtime.Worker, a, b func(*runtime.Worker)) {
	_ = runtime.JoinErr(w,
		func(w *runtime.Worker) error { a(w); return nil },
		func(w *runtime.Worker) error { b(w); return nil })
}

func fjScope(w *runtime.Worker, a, b func(*runtime.Worker)) {
	runtime.WithScope(w, func(s *runtime.Scope) {
		s.Spawn(w, b)
		a(w)
	})
}

// fjEachFork tests each way of forking.
func fjEachFork(t *testing.T, test func(*testing.T, fjFork)) {
	t.Run("Split", func(t *testing.T) { test(t, fjSplit) })
	t.Run("Join", func(t *testing.T) { test(t, fjJoin) })
	t.Run("JoinVoid", func(t *testing.T) { test(t, runtime.JoinVoid) })
	t.Run("JoinErr", func(t *testing.T) { test(t, fjJoinErr) })
	t.Run("WithScope", func(t *testing.T) { test(t, fjScope) })
}

// stolen forks, and calls a only once a thief has started b.
func (fork fjFork) stolen(w *runtime.Worker, a, b func(*runtime.Worker)) {
	started := make(chan struct{})
	fork(w,
		func(w *runtime.Worker) { <-started; a(w) },
		func(w *runtime.Worker) { close(started); b(w) })
}

// fjSteal is a JoinVoid whose second half is stolen.
func fjSteal(w *runtime.Worker, a, b func(*runtime.Worker)) { fjFork(runtime.JoinVoid).stolen(w, a, b) }

func fjNothing(*runtime.Worker) {}

// tree forks into 2^depth calls of leaf.
func (fork fjFork) tree(w *runtime.Worker, depth int, leaf func(*runtime.Worker)) {
	if depth == 0 {
		leaf(w)
		return
	}
	half := func(w *runtime.Worker) { fork.tree(w, depth-1, leaf) }
	fork(w, half, half)
}

func fjFib(w *runtime.Worker, n int) int {
	if n < 2 {
		return n
	}
	a, b := runtime.Split(w, fjFib, n-1, n-2)
	return a + b
}

func fjJoinFib(w *runtime.Worker, n int) int {
	if n < 2 {
		return n
	}
	a, b := runtime.Join(w,
		func(w *runtime.Worker) int { return fjJoinFib(w, n-1) },
		func(w *runtime.Worker) int { return fjJoinFib(w, n-2) })
	return a + b
}

// fjOccupy has each of rt's workers repeat step, until the result is called.
func fjOccupy(t *testing.T, rt *runtime.Runtime, workers int, step func(*runtime.Worker)) (stop func()) {
	var stopped atomic.Bool
	var started sync.WaitGroup
	var waits []func()
	for range workers {
		started.Add(1)
		waits = append(waits, fjStart(t, rt, func(w *runtime.Worker) {
			started.Done()
			for !stopped.Load() {
				step(w)
			}
		}))
	}
	started.Wait()
	return func() {
		stopped.Store(true)
		for _, wait := range waits {
			wait()
		}
	}
}

func fjSomeForks(w *runtime.Worker) { fjFib(w, 10) }

// fjScale is scaled for sizes and answers that do not go by tenths.
func fjScale(full, reduced int) int {
	if testing.Short() || prim.Race {
		return reduced
	}
	return full
}

// fjEventually polls for what sends no event, such as the end of a goroutine.
func fjEventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Errorf("gave up waiting until %s", what)
			return
		}
	}
}

// fjAlive returns how many of the numbered goroutines exist.
func fjAlive(goroutines ...uint64) (alive int) {
	dump := make([]byte, 1<<20)
	dump = dump[:goruntime.Stack(dump, true)]
	for _, id := range slices.Compact(slices.Sorted(slices.Values(goroutines))) {
		if bytes.Contains(dump, fmt.Appendf(nil, "goroutine %d [", id)) {
			alive++
		}
	}
	return alive
}

// fjProcs sets GOMAXPROCS until the test ends.
func fjProcs(t *testing.T, n int) {
	before := goruntime.GOMAXPROCS(n)
	t.Cleanup(func() { goruntime.GOMAXPROCS(before) })
}

// fjLog collects the output of log/slog's default handler until the test ends.
func fjLog(t *testing.T) *bytes.Buffer {
	var logged bytes.Buffer
	before := log.Writer()
	log.SetOutput(&logged)
	t.Cleanup(func() { log.SetOutput(before) })
	return &logged
}

// fjPeak records the most callers that were ever between enter and leave.
type fjPeak struct {
	mu        sync.Mutex
	now, most int
}

func (p *fjPeak) enter() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now++
	p.most = max(p.most, p.now)
}

func (p *fjPeak) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now--
}

func (p *fjPeak) read() (now, most int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.now, p.most
}
