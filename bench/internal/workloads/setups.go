package workloads

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// backendWait lies between the two halves of a request's computing.
const backendWait = 5 * time.Millisecond

// setups compares the ways to put a service on a runtime that docs/services.md describes.
func setups() *harness.Workload {
	const byWhole, byStages, bySemaphores = "pilfer, one task with tenants and MaxDelay", "pilfer, a task for each stage", "semaphores that shed"
	shedding := pilfer.Config{Overflow: pilfer.Refuse, MaxDelay: pilfer.Duration(requestPatience)}
	play := func(t *harness.Trial, h host, call caller) {
		for t.Next() {
			measureGoodput(h.ctx, t, 2, call)
		}
	}
	on := func(cfg pilfer.Config, serve func(*pilfer.Runtime, bool) caller) func(*harness.Trial) {
		return cancelable(func(t *harness.Trial, h host) {
			rt := must(pilfer.New(cfg)) // Its default Workers is the trial's, by way of GOMAXPROCS.
			defer rt.Close()
			play(t, h, serve(rt, cfg.MaxDelay > 0))
		})
	}
	return &harness.Workload{
		Name:  "service/setups",
		Title: "Twice the requests that the workers can serve, each 2.5 ms of computing, a wait of 5 ms and 2.5 ms more, for %s ms",
		Note: `In service/setups the tenants and deadlines are those of service/overload. The peer admits a request by its tenant's
semaphore, and holds the shared one only while it computes.`,
		Sizes:   harness.Sizes{3000, 500, 10},
		Want:    func(int) uint64 { return 0 }, // wrong answers
		Columns: []harness.Metric{harness.Goodput, harness.Spared},
		Rounds:  harness.Once,
		Contestants: []harness.Contestant{
			{Name: byWhole, Run: on(shedding, asOneTask)},
			{Name: byStages + " with tenants and MaxDelay", Run: on(shedding, inStages)},
			{Name: byStages + " with the zero Config", Run: on(pilfer.Config{}, inStages)},
			{Name: "pilfer, one task with the zero Config", Run: on(pilfer.Config{}, asOneTask)},
			{Name: bySemaphores, Run: cancelable(func(t *harness.Trial, h host) { play(t, h, stagedSemaphores(t.Workers)) })},
		},
		Targets: []harness.Target{harness.Ratio(harness.Goodput, byWhole, bySemaphores).AtLeast(0.95)},
	}
}

// stage is half of a request's computing. Nobody computes for a caller who has left.
func stage(ctx context.Context) (uint64, error) {
	if ctx.Err() == nil {
		busy(requestLength / 2)
	}
	return 0, ctx.Err()
}

// twoStages makes a request whose stages are run by compute, and whose wait by block.
func twoStages(ctx context.Context, number uint64, compute handler, block func(func())) (uint64, error) {
	if _, err := compute(ctx); err != nil {
		return 0, err
	}
	block(func() { time.Sleep(backendWait) })
	_, err := compute(ctx)
	return number, err
}

func inPlace(fn func()) { fn() }

// awaitAs is await for a tenant, if tenants are in use.
func awaitAs(ctx context.Context, rt *pilfer.Runtime, tenants bool, tenant string, fn handler) (uint64, error) {
	var opt task.Option
	if tenants {
		opt = task.WithTenant(tenant, 1)
	}
	f, err := pilfer.Submit(ctx, rt, fn, opt)
	if err != nil {
		return 0, err
	}
	return f.Wait(ctx)
}

func asOneTask(rt *pilfer.Runtime, tenants bool) caller {
	return func(ctx context.Context, tenant string, number uint64) (uint64, error) {
		return awaitAs(ctx, rt, tenants, tenant, func(ctx context.Context) (uint64, error) {
			return twoStages(ctx, number, stage, pilfer.Blocking)
		})
	}
}

func inStages(rt *pilfer.Runtime, tenants bool) caller {
	return func(ctx context.Context, tenant string, number uint64) (uint64, error) {
		return twoStages(ctx, number, func(ctx context.Context) (uint64, error) { return awaitAs(ctx, rt, tenants, tenant, stage) }, inPlace)
	}
}

// stagedSemaphores sheds a request only before it has cost anything. A request waits for
// as long as it computes, so a tenant needs two places for each worker to fill the cores,
// and gets a third to cover late timers.
func stagedSemaphores(workers int) caller {
	shared := make(chan struct{}, workers)
	own := map[string]chan struct{}{modest: make(chan struct{}, 3*workers), flooder: make(chan struct{}, 3*workers)}
	compute := func(ctx context.Context) (uint64, error) {
		shared <- struct{}{}
		defer func() { <-shared }()
		return stage(ctx)
	}
	return func(ctx context.Context, tenant string, number uint64) (uint64, error) {
		deadline, _ := ctx.Deadline()
		waiting, cancel := context.WithDeadline(ctx, deadline.Add(requestPatience-requestDeadline))
		defer cancel()
		select {
		case own[tenant] <- struct{}{}:
			defer func() { <-own[tenant] }()
			return twoStages(ctx, number, compute, inPlace)
		case <-waiting.Done():
			return 0, task.ErrShed
		}
	}
}
