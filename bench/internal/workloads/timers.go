package workloads

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
	"github.com/pilfer/pilfer/timerwheel"
)

const (
	byWheel     = "pilfer timerwheel"
	byWheel10   = "pilfer timerwheel, 10 × as many"
	byAfterFunc = "time.AfterFunc"
)

func timers() []*harness.Workload {
	sizes := harness.Sizes{1e6, 1e5, 1e3}
	filling := timerContestants(fill[*timerwheel.Timer], fill[*time.Timer])
	return []*harness.Workload{
		{
			Name:        "timers/fill",
			Title:       "Add %s timers, then stop them all",
			Sizes:       sizes,
			Item:        "timer",
			Want:        itself,
			Columns:     []harness.Metric{harness.Each, harness.HeapEach},
			Contestants: filling,
		},
		{
			Name:        "timers/scale",
			Title:       "Add %s timers, or ten times as many, then stop them all",
			Sizes:       sizes,
			Item:        "timer",
			Want:        itself,
			Contestants: []harness.Contestant{filling[0], {Name: byWheel10, Run: filling[0].Run, Times: 10}},
			Targets:     []harness.Target{harness.Ratio(harness.Each, byWheel10, byWheel).AtMost(2)},
		},
		{
			Name:        "timers/turnover",
			Title:       "With %s timers pending, add one and stop the oldest",
			Sizes:       sizes,
			Item:        "timer",
			Want:        itself,
			Contestants: timerContestants(turnover[*timerwheel.Timer], turnover[*time.Timer]),
		},
		{
			Name:        "timers/fire",
			Title:       "Add %s timers that fire within a second",
			Sizes:       sizes,
			Item:        "timer",
			Want:        itself,
			Columns:     []harness.Metric{harness.CPUEach, harness.Peak},
			Rounds:      harness.Few,
			Contestants: timerContestants(fire[*timerwheel.Timer], fire[*time.Timer]),
		},
		lateness("idle", "in an idle process", 0),
		lateness("busy", "with every worker busy on tasks of "+taskLength.String(), 2),
	}
}

type stopper interface{ Stop() bool }

// An afterFunc has the shape of [time.AfterFunc].
type afterFunc[T stopper] func(time.Duration, func()) T

func timerContestants(
	wheel func(*harness.Trial, afterFunc[*timerwheel.Timer]),
	std func(*harness.Trial, afterFunc[*time.Timer]),
) []harness.Contestant {
	onWheel := func(t *harness.Trial) {
		d := must(timerwheel.NewDriver(0))
		defer d.Close()
		wheel(t, d.AfterFunc)
	}
	return []harness.Contestant{
		{Name: byWheel, Run: onWheel},
		{Name: byAfterFunc, Run: func(t *harness.Trial) { std(t, time.AfterFunc) }},
	}
}

// randomDelay returns the i-th of a series of random durations below span.
func randomDelay(span time.Duration, i int) time.Duration {
	return time.Duration(float64(span) * fraction(uint64(i)))
}

// addDistant adds a timer that will not fire during the run.
func addDistant[T stopper](after afterFunc[T], i int) T {
	return after(time.Hour+randomDelay(time.Hour, i), nothing)
}

// nothing has a name because a function literal in generic code is allocated.
func nothing() {}

func stopAll[T stopper](timers []T) (stopped uint64) {
	for _, timer := range timers {
		if timer.Stop() {
			stopped++
		}
	}
	clear(timers)
	return stopped
}

func fill[T stopper](t *harness.Trial, after afterFunc[T]) {
	timers := make([]T, t.Size)
	empty := liveHeap()
	for t.Next() {
		t.Time(func() {
			for i := range timers {
				timers[i] = addDistant(after, i)
			}
		})
		t.Report(harness.HeapEach, (liveHeap()-empty)/float64(t.Size))
		t.Time(func() { t.Answer(stopAll(timers)) })
	}
}

func turnover[T stopper](t *harness.Trial, after afterFunc[T]) {
	timers := make([]T, t.Size)
	for i := range timers {
		timers[i] = addDistant(after, i)
	}
	defer stopAll(timers)
	timed(func(harness.Params) (stopped uint64) {
		for i, oldest := range timers {
			timers[i] = addDistant(after, i)
			if oldest.Stop() {
				stopped++
			}
		}
		return stopped
	})(t)
}

func fire[T stopper](t *harness.Trial, after afterFunc[T]) {
	span := min(time.Second, time.Duration(t.Size)*time.Microsecond) // the same density at the smaller sizes
	timed(func(p harness.Params) uint64 {
		var fired atomic.Uint64
		done := make(chan struct{})
		callback := func() {
			if fired.Add(1) == uint64(p.Size) {
				close(done)
			}
		}
		for i := range p.Size {
			after(randomDelay(span, i), callback)
		}
		<-done
		return fired.Load()
	})(t)
}

// lateness measures how long after its deadline a callback runs, beside a
// runtime that has backlog tasks in flight for each worker. A delayed task is
// timed at its start, which is the first moment that shows it was ready.
func lateness(name, title string, backlog int) *harness.Workload {
	const byDelay = "pilfer WithDelay"
	contestant := func(name string, after func(*pilfer.Runtime, *timerwheel.Driver, time.Duration, func())) harness.Contestant {
		return harness.Contestant{Name: name, Run: func(t *harness.Trial) {
			rt, driver := newRuntime(t.Workers), must(timerwheel.NewDriver(0))
			defer rt.Close()
			defer driver.Close()
			for t.Next() {
				stop := keepBusy(rt, backlog*t.Workers)
				measureLateness(t, func(d time.Duration, fn func()) { after(rt, driver, d, fn) })
				stop()
			}
		}}
	}
	w := &harness.Workload{
		Name:    "lateness/" + name,
		Title:   "Lateness of %s timers, " + title,
		Sizes:   harness.Sizes{1000, 300, 20},
		Want:    itself,
		Columns: []harness.Metric{harness.P50, harness.P99, harness.Early},
		Rounds:  harness.Few,
		Contestants: []harness.Contestant{
			contestant(byDelay, func(rt *pilfer.Runtime, _ *timerwheel.Driver, d time.Duration, fn func()) {
				must(pilfer.Submit(background, rt, func(context.Context) (struct{}, error) {
					fn()
					return struct{}{}, nil
				}, task.WithDelay(d), task.WithPriority(task.Immediate)))
			}),
			contestant(byWheel, func(_ *pilfer.Runtime, driver *timerwheel.Driver, d time.Duration, fn func()) {
				driver.AfterFunc(d, fn)
			}),
			contestant(byAfterFunc, func(_ *pilfer.Runtime, _ *timerwheel.Driver, d time.Duration, fn func()) {
				time.AfterFunc(d, fn)
			}),
		},
	}
	w.Targets = []harness.Target{harness.Highest(harness.Early, byDelay, byWheel).AtMost(0)}
	return w
}

func measureLateness(t *harness.Trial, after func(time.Duration, func())) {
	late := make([]float64, t.Size)
	var (
		fired, early atomic.Uint64
		wg           sync.WaitGroup
	)
	t.Time(func() {
		wg.Add(t.Size)
		for i := range late {
			delay := randomDelay(time.Duration(t.Size)*300*time.Microsecond, i)
			due := time.Now().Add(delay)
			after(delay, func() {
				if late[i] = float64(time.Since(due)); late[i] < 0 {
					early.Add(1)
				}
				fired.Add(1)
				wg.Done()
			})
		}
		wg.Wait()
	})
	t.ReportLatencies(late)
	t.Report(harness.Early, float64(early.Load()))
	t.Answer(fired.Load())
}

// keepBusy keeps n tasks in flight, each submitting its successor, until stop.
func keepBusy(rt *pilfer.Runtime, n int) (stop func()) {
	var (
		stopped atomic.Bool
		wg      sync.WaitGroup
		again   func()
	)
	again = func() {
		if stopped.Load() {
			wg.Done()
			return
		}
		busy(taskLength)
		check(rt.Go(background, again))
	}
	wg.Add(n)
	for range n {
		check(rt.Go(background, again))
	}
	return func() {
		stopped.Store(true)
		wg.Wait()
	}
}
