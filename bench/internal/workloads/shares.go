package workloads

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// services returns the workloads of a service with many clients.
func services() []*harness.Workload {
	return []*harness.Workload{
		shares(), busyTenants(), formerTenants(), keyedTasks(),
		overload(2, false), overload(10, false), overload(2, true), overload(10, true),
		setups(), urgent(), idleYield(), slicing(),
	}
}

// roomyQueue returns a queue that holds n tasks, even if all are one tenant's.
func roomyQueue(rt *pilfer.Runtime, name string, n, weight int) *pilfer.Queue {
	return must(rt.NewQueue(pilfer.QueueConfig{Name: name, Size: n, TenantSize: n, Weight: weight}))
}

// A class is where one of two rivals submits its tasks, and with what options.
type class struct {
	queue *pilfer.Queue
	opts  []task.Option
}

// A division makes the classes of the long and of the short tasks, with room for n in all.
type division func(rt *pilfer.Runtime, n int, weights [2]int) [2]class

func byTenant(rt *pilfer.Runtime, n int, weights [2]int) [2]class {
	q := roomyQueue(rt, "both", n, 1)
	return [2]class{
		{q, []task.Option{task.WithTenant("long", weights[0])}},
		{q, []task.Option{task.WithTenant("short", weights[1])}},
	}
}

func byQueue(rt *pilfer.Runtime, n int, weights [2]int) [2]class {
	return [2]class{{queue: roomyQueue(rt, "long", n, weights[0])}, {queue: roomyQueue(rt, "short", n, weights[1])}}
}

func undivided(rt *pilfer.Runtime, n int, _ [2]int) [2]class {
	q := roomyQueue(rt, "both", n, 1)
	return [2]class{{queue: q}, {queue: q}}
}

func shares() *harness.Workload {
	const byUnshared = "pilfer, unshared"
	w := &harness.Workload{
		Name:  "service/shares",
		Title: "%s ms of work for each worker, from two backlogs: one of 20 ms tasks and one of 0.2 ms tasks",
		Note: `"Points off" is the distance between the long tasks' percentage of the time and the percentage that their
weight asks for. No semaphore or channel pool divides time, so the baseline is one queue.`,
		Sizes:   harness.Sizes{1000, 500, 20},
		Want:    func(int) uint64 { return 0 }, // tasks lost
		Columns: []harness.Metric{harness.Time, harness.OffShare},
		Rounds:  harness.Once,
	}
	var dividing []string
	for _, weights := range [][2]int{{1, 1}, {1, 4}} {
		for _, c := range []harness.Contestant{
			{Name: "pilfer, tenants", Run: shared(pilfer.Weighted, byTenant, weights)},
			{Name: "pilfer, queues under Fair", Run: shared(pilfer.Fair, byQueue, weights)},
		} {
			c.Name += fmt.Sprintf(", %d:%d", weights[0], weights[1])
			w.Contestants = append(w.Contestants, c)
			dividing = append(dividing, c.Name)
		}
	}
	w.Contestants = append(w.Contestants, harness.Contestant{Name: byUnshared, Run: shared(pilfer.Weighted, undivided, [2]int{1, 1})})
	w.Targets = []harness.Target{harness.Highest(harness.OffShare, dividing...).AtMost(5)}
	return w
}

// shared times the work until there has been enough. The rest of the backlogs then do nothing.
func shared(policy pilfer.Policy, divide division, weights [2]int) func(*harness.Trial) {
	lengths := [2]time.Duration{20 * time.Millisecond, 200 * time.Microsecond}
	return func(t *harness.Trial) {
		enough := time.Duration(t.Size*t.Workers) * time.Millisecond
		for t.Next() {
			var (
				used       [2]atomic.Int64
				done, owed atomic.Int64
				finished   = make(chan struct{})
				finish     = sync.OnceFunc(func() { close(finished) })
			)
			rt := must(pilfer.New(pilfer.Config{Workers: t.Workers, Policy: policy}))
			classes := divide(rt, 2*int(enough/lengths[1]), weights)
			rt.Pause()
			for n := time.Duration(0); n*lengths[1] < enough; n++ {
				for i, length := range lengths {
					if n*length >= enough {
						continue
					}
					owed.Add(1)
					must(pilfer.Submit(background, classes[i].queue, func(context.Context) (struct{}, error) {
						if owed.Add(-1); done.Load() < int64(enough) {
							busy(length)
							used[i].Add(int64(length))
							if done.Add(int64(length)) >= int64(enough) {
								finish()
							}
						}
						return struct{}{}, nil
					}, classes[i].opts...))
				}
			}
			t.Time(func() {
				rt.Resume()
				<-finished
			})
			check(rt.Close())
			got, due := float64(used[0].Load())/float64(done.Load()), float64(weights[0])/float64(weights[0]+weights[1])
			t.Report(harness.OffShare, 100*math.Abs(got-due))
			t.Answer(uint64(owed.Load()))
		}
	}
}

// runTenants has a paused runtime accept n tasks, so that every tenant has a
// backlog, then runs them, and returns how many ran.
func runTenants(h host, q *pilfer.Queue, n int, tenant func(i int) string) (ran uint64) {
	futures := make([]*task.Future[uint64], n)
	h.rt.Pause()
	for i := range futures {
		futures[i] = must(pilfer.Submit(h.ctx, q, one, task.WithTenant(tenant(i), 1)))
	}
	h.rt.Resume()
	for _, f := range futures {
		ran += must(f.Wait(h.ctx))
	}
	return ran
}

func clientNames(n int) []string {
	return tabulate(n, func(i uint64) string { return fmt.Sprint("client-", i) })
}

func busyTenants() *harness.Workload {
	const byTwo, byMany = "pilfer, 2 tenants", "pilfer, 10,000 tenants"
	among := func(tenants int) func(*harness.Trial) {
		return hosted(func(t *harness.Trial, h host) {
			q, names := roomyQueue(h.rt, "tenants", t.Size, 1), clientNames(tenants)
			timed(func(p harness.Params) uint64 {
				return runTenants(h, q, p.Size, func(i int) string { return names[i%tenants] })
			})(t)
		})
	}
	return &harness.Workload{
		Name:        "service/tenants",
		Title:       "A backlog of %s empty tasks, spread evenly over the tenants",
		Sizes:       harness.Sizes{100_000, 50_000, 500},
		Item:        "task",
		Want:        itself,
		Contestants: []harness.Contestant{{Name: byTwo, Run: among(2)}, {Name: byMany, Run: among(10_000)}},
		Targets:     []harness.Target{harness.Ratio(harness.Each, byMany, byTwo).AtMost(2)},
	}
}

func formerTenants() *harness.Workload {
	const batch = 1000
	return &harness.Workload{
		Name:    "service/tenants-gone",
		Title:   "%s tenants that run one task each, 1,000 at a time; the heap is read a second after the last",
		Sizes:   harness.Sizes{1e6, 1e5, 2000},
		Item:    "tenant",
		Want:    itself,
		Columns: []harness.Metric{harness.Growth, harness.Each, harness.Peak},
		Rounds:  harness.Once,
		Contestants: []harness.Contestant{{Name: byPilfer, Run: hosted(func(t *harness.Trial, h host) {
			q := roomyQueue(h.rt, "tenants", batch, 1)
			for next := 0; t.Next(); {
				var ran uint64
				before := liveHeap()
				t.Time(func() {
					for range t.Size / batch {
						ran += runTenants(h, q, batch, func(int) string { next++; return fmt.Sprint("client-", next) })
					}
				})
				time.Sleep(time.Duration(t.Size) * time.Microsecond) // a second at full size
				t.Report(harness.Growth, liveHeap()-before)
				t.Answer(ran)
			}
		})}},
		Targets: []harness.Target{harness.Value(harness.Growth, byPilfer).AtMost(2 << 20)},
	}
}
