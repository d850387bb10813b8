// Package exporttest puts a runtime under a random load, for the tests of the exporters.
package exporttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

const (
	producers = 3
	queueSize = 32
	steps     = 1000 // of each producer
	tenants   = 30   // more than a snapshot lists
)

// A Load is a runtime in which tasks of many tenants and priorities end in every
// way, while queues come and go and the workers are paused and resized.
type Load struct {
	Runtime *runtime.Runtime

	// ReuseNames gives each new queue the name of the one that has just been closed.
	ReuseNames bool
}

// New returns an idle Load, whose runtime is closed when the test ends.
func New(t *testing.T, policy runtime.Policy) *Load {
	rt, err := runtime.New(runtime.Config{
		Policy: policy, QueueSize: queueSize, Overflow: runtime.Refuse, MaxDelay: runtime.Duration(2 * time.Millisecond),
		OnPanic: func(*task.PanicError) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rt.Close() })
	return &Load{Runtime: rt}
}

// Run calls observe again and again while the load lasts, and once more after it.
func (l *Load) Run(t *testing.T, observe func()) {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	var wg sync.WaitGroup
	for i := range producers {
		p := &producer{Load: l, t: t, id: i, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		wg.Go(p.run)
	}
	done := make(chan struct{})
	go func() {
		wg.Wait()
		_ = l.Runtime.Close()
		close(done)
	}()
	defer func() { <-done }() // also if observe ends the test
	for last := false; !last; observe() {
		select {
		case <-done:
			last = true
		default:
		}
	}
}

// A producer belongs to one goroutine.
type producer struct {
	*Load
	t      *testing.T
	id     int
	random *rand.Rand
	queue  *runtime.Queue
	queues int // how many it has made
}

// run ignores refusals and the tasks' errors, which are the point of the load.
func (p *producer) run() {
	p.replaceQueue()
	for range steps {
		switch n := p.random.IntN(200); {
		case n == 0:
			p.replaceQueue()
		case n == 1 && p.id == 0:
			_ = p.Runtime.Resize(1 + p.random.IntN(4))
		case n == 2:
			p.overfill()
		case n < 20:
			_ = p.Runtime.TryGo(func() {})
		case n < 40:
			if f := p.submit(); f != nil {
				<-f.Done()
			}
		case n < 50:
			if f := p.submit(); f != nil {
				f.Cancel()
			}
		default:
			p.submit()
		}
	}
}

// overfill submits more than the queue holds, during a pause.
func (p *producer) overfill() {
	p.Runtime.Pause()
	defer p.Runtime.Resume()
	for range queueSize {
		p.submit()
		_ = p.Runtime.TryGo(func() {})
		_ = p.Runtime.TryGo(func() {})
	}
}

func (p *producer) replaceQueue() {
	if p.queue != nil {
		p.queue.Close()
		_ = p.queue.Flush(context.Background()) // Its name is free once it has drained.
	}
	if !p.ReuseNames {
		p.queues++
	}
	q, err := p.Runtime.NewQueue(runtime.QueueConfig{Name: fmt.Sprint(p.id, "-", p.queues), Size: 8, Overflow: runtime.DropOldest})
	if err != nil {
		p.t.Error(err)
		return
	}
	p.queue = q
}

// submit returns nil if the task is refused.
func (p *producer) submit() *task.Future[int] {
	var to runtime.Executor = p.Runtime
	if p.queue != nil && p.random.IntN(3) == 0 {
		to = p.queue
	}
	tenant := p.random.IntN(1 + p.random.IntN(tenants)) // A few are busy throughout.
	opts := []task.Option{task.WithTenant(fmt.Sprint(tenant), 1+tenant%3), task.WithPriority(task.Low + task.Priority(p.random.IntN(3)))}
	switch p.random.IntN(8) {
	case 0:
		opts = append(opts, task.WithKey("key"))
	case 1:
		opts = append(opts, task.WithDelay(200*time.Microsecond))
	case 2:
		opts = append(opts, task.WithRetry(task.Retry{Attempts: 2}))
	case 3:
		opts = append(opts, task.WithTimeout(100*time.Microsecond))
	}
	f, _ := runtime.Compute(context.Background(), to, p.body(), opts...)
	return f
}

func (p *producer) body() func(*runtime.Worker) (int, error) {
	const nap = 200 * time.Microsecond
	kind := p.random.IntN(7)
	return func(w *runtime.Worker) (int, error) {
		switch kind {
		case 0:
			return 0, errors.New("failed")
		case 1:
			panic("crashed")
		case 2:
			time.Sleep(nap)
		case 3:
			runtime.Blocking(func() { time.Sleep(nap) })
		case 4:
			child, err := runtime.Compute(w.Context(), p.Runtime, func(w *runtime.Worker) (int, error) { return leaves(w, 6), nil })
			if err != nil {
				return 0, err
			}
			return child.Wait(w.Context())
		}
		return leaves(w, 10), w.Context().Err()
	}
}

func leaves(w *runtime.Worker, depth int) int {
	if depth == 0 {
		return 1
	}
	a, b := runtime.Split(w, leaves, depth-1, depth-1)
	return a + b
}
