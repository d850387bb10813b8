package workloads

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// A handler is the work of one request.
type handler = func(context.Context) (uint64, error)

// A server runs a handler for its caller, with a bound on how many run at once.
type server func(context.Context, handler) (uint64, error)

// servers returns a contestant for pilfer and for each of the named peers.
func servers(run func(*harness.Trial, context.Context, server), peers ...string) []harness.Contestant {
	own := hosted(func(t *harness.Trial, h host) { run(t, h.ctx, servedBy(h.rt)) })
	return append([]harness.Contestant{{Name: byPilfer, Run: own}}, peerServers(run, peers...)...)
}

func peerServers(run func(*harness.Trial, context.Context, server), peers ...string) (cs []harness.Contestant) {
	for _, name := range peers {
		open := map[string]func(int) (server, func()){byChannel: channelServer, bySemaphore: semaphoreServer}[name]
		cs = append(cs, harness.Contestant{Name: name, Run: cancelable(func(t *harness.Trial, h host) {
			serve, stop := open(t.Workers)
			defer stop()
			run(t, h.ctx, serve)
		})})
	}
	return cs
}

func servedBy(to pilfer.Executor) server {
	return func(ctx context.Context, fn handler) (uint64, error) { return await(ctx, to, fn) }
}

// channelServer is a channel pool with a channel for each result. Like pilfer,
// it does not start a request whose context has ended.
func channelServer(workers int) (_ server, stop func()) {
	type result struct {
		value uint64
		err   error
	}
	type request struct {
		ctx  context.Context
		fn   handler
		done chan result
	}
	queue, stopped := make(chan request, queueSize), make(chan struct{})
	go func() {
		defer close(stopped)
		chunks(workers, workers, func(_, _ int) {
			for r := range queue {
				if r.ctx.Err() == nil {
					value, err := r.fn(r.ctx)
					r.done <- result{value, err}
				}
			}
		})
	}()
	serve := func(ctx context.Context, fn handler) (uint64, error) {
		done := make(chan result, 1)
		select {
		case queue <- request{ctx, fn, done}:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		select {
		case r := <-done:
			return r.value, r.err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return serve, func() { close(queue); <-stopped }
}

// semaphoreServer does the work in place.
func semaphoreServer(workers int) (_ server, stop func()) {
	permits := make(chan struct{}, workers)
	return func(ctx context.Context, fn handler) (uint64, error) {
		select {
		case permits <- struct{}{}:
			defer func() { <-permits }()
			return fn(ctx)
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}, func() {}
}

// calledBy returns a contestant in which each of so many goroutines, so many
// frames deep, makes one request after another. The answer is the results' sum.
func calledBy(callers, frames int, fn handler) func(*harness.Trial, context.Context, server) {
	return func(t *harness.Trial, ctx context.Context, serve server) {
		timed(func(p harness.Params) uint64 {
			var total atomic.Uint64
			chunks(callers, p.Size, func(lo, hi int) {
				total.Add(beneath(frames, func() (sum uint64) {
					for range hi - lo {
						sum += must(serve(ctx, fn))
					}
					return sum
				}))
			})
			return total.Load()
		})(t)
	}
}

// beneath calls fn with so many more frames on the stack, as middleware would.
//
//go:noinline
func beneath(frames int, fn func() uint64) uint64 {
	if frames == 0 {
		return fn()
	}
	return beneath(frames-1, fn)
}

func one(context.Context) (uint64, error) { return 1, nil }

func roundTrips(frames int) *harness.Workload {
	return &harness.Workload{
		Name:        fmt.Sprint("tasks/roundtrip/", frames),
		Title:       fmt.Sprintf("%%s empty tasks, each submitted and awaited by one of 16 goroutines that are %d frames deep", frames),
		Sizes:       harness.Sizes{100_000, 24_000, 800},
		Item:        "task",
		Want:        itself,
		Contestants: servers(calledBy(16, frames, one), byChannel),
		Targets:     aimed(harness.Ratio(harness.Each, byPilfer, byChannel), 1.1, 0.8),
	}
}

func requests() *harness.Workload {
	const steps = 50_000
	work := func(context.Context) (uint64, error) { return churn(1, steps), nil }
	return &harness.Workload{
		Name:        "tasks/requests",
		Title:       "%s requests of about 50 µs, each submitted and awaited by one of 8 goroutines",
		Sizes:       harness.Sizes{2000, 1000, 40},
		Item:        "request",
		Want:        func(n int) uint64 { return uint64(n) * churn(1, steps) },
		Rounds:      harness.Many,
		Contestants: servers(calledBy(8, 15, work), bySemaphore, byChannel),
		Targets:     []harness.Target{harness.Ratio(harness.Each, byPilfer, bySemaphore).AtMost(1.08)},
	}
}

// secondCore measures how surely a short parallel loop in a serial program gets
// help. A call is on one core if a body starts more than half a body late.
func secondCore() *harness.Workload {
	const serial, body = 200 * time.Microsecond, time.Millisecond
	looped := func(loop func(each func(i int))) func(*harness.Trial) {
		return func(t *harness.Trial) {
			for t.Next() {
				var ran atomic.Uint64
				missed := 0
				t.Time(func() {
					for range t.Size {
						busy(serial)
						var late [2]time.Duration
						called := time.Now()
						loop(func(i int) {
							late[i] = time.Since(called)
							busy(body)
							ran.Add(1)
						})
						if max(late[0], late[1]) > body/2 {
							missed++
						}
					}
				})
				t.Report(harness.OneCore, 100*float64(missed)/float64(t.Size))
				t.Answer(ran.Load())
			}
		}
	}
	return &harness.Workload{
		Name:    "tasks/secondcore",
		Title:   "%s times: 200 µs of serial work, then a loop over two bodies of 1 ms",
		Sizes:   harness.Sizes{100, 50, 3},
		Item:    "call",
		Want:    func(calls int) uint64 { return 2 * uint64(calls) },
		Columns: []harness.Metric{harness.Each, harness.OneCore, harness.CPUEach},
		Contestants: []harness.Contestant{
			{Name: byPilfer, Run: looped(func(each func(int)) {
				pilfer.Do(func(w *pilfer.Worker) { parallel.For(w, 2, func(_ *pilfer.Worker, i int) { each(i) }) })
			})},
			{Name: byGoroutines, Run: looped(func(each func(int)) { chunks(2, 2, func(i, _ int) { each(i) }) })},
		},
		Targets: []harness.Target{harness.Value(harness.OneCore, byPilfer).AtMost(10)},
	}
}
