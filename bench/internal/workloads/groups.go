package workloads

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pilfer/pilfer/bench/internal/harness"
	dropin "github.com/pilfer/pilfer/runtime/errgroup"
)

const (
	byGroup  = "pilfer Group"
	byDropIn = "pilfer errgroup"
)

// groups returns the workloads that Go programs write with errgroup. No member says that it blocks.
func groups() []*harness.Workload {
	return []*harness.Workload{groupTree(), flatGroup(), pairs(), million(), sleeps(), mixed(), sourceWalk()}
}

// An errGroup is the Group of either package errgroup.
type errGroup interface {
	Go(func() error)
	Wait() error
}

// A withContext is the WithContext of either package errgroup.
type withContext func(context.Context) (errGroup, context.Context)

func ourGroup(ctx context.Context) (errGroup, context.Context) { return dropin.WithContext(ctx) }

func theirGroup(ctx context.Context) (errGroup, context.Context) { return errgroup.WithContext(ctx) }

// grouped returns the contestants of a workload that is written once for pilfer's Group and once for both errgroups.
func grouped(onGroup func(*harness.Trial, host), onErrgroup func(withContext) func(*harness.Trial, host)) []harness.Contestant {
	return []harness.Contestant{
		{Name: byDropIn, Run: cancelable(onErrgroup(ourGroup))},
		{Name: byGroup, Formerly: byPilfer, Run: hosted(onGroup)},
		{Name: byErrgroup, Run: cancelable(onErrgroup(theirGroup))},
	}
}

// besideErrgroup returns the target for each of the named, as a multiple of errgroup's time.
func besideErrgroup(bar float64, names ...string) (targets []harness.Target) {
	for _, name := range names {
		targets = append(targets, harness.Ratio(harness.Each, name, byErrgroup).AtMost(bar))
	}
	return targets
}

const groupWidth = 6

func groupTree() *harness.Workload {
	members := func(depth int) (n int) {
		for range depth {
			n = groupWidth * (n + 1)
		}
		return n
	}
	ratio := harness.Ratio(harness.Each, byGroup, byErrgroup).InWorstRound()
	return &harness.Workload{
		Name:    "tasks/grouptree",
		Title:   "A tree of depth %s, in which each node makes a group of 6 and waits",
		Sizes:   harness.Sizes{6, 6, 3},
		Item:    "member",
		Items:   members,
		Want:    func(depth int) uint64 { return uint64(members(depth)) },
		Columns: treeColumns,
		Contestants: grouped(
			climbed(func(tr *tree, depth int) uint64 { return must(tr.groups(tr.ctx, depth)) }),
			func(open withContext) func(*harness.Trial, host) {
				return climbed(func(tr *tree, depth int) uint64 { return must(tr.errgroups(tr.ctx, open, depth)) })
			}),
		Targets: append(besideErrgroup(0.7, byDropIn), aimed(ratio, 0.6, 0.3)...),
	}
}

// groups returns the number of tasks beneath a node.
func (tr *tree) groups(ctx context.Context, depth int) (uint64, error) {
	if depth == 0 {
		tr.leaf()
		return 0, nil
	}
	var beneath atomic.Uint64
	g := tr.rt.NewGroup(ctx)
	for range groupWidth {
		g.Go(func(ctx context.Context) error {
			n, err := tr.groups(ctx, depth-1)
			beneath.Add(n + 1)
			return err
		})
	}
	err := g.Wait()
	return beneath.Load(), err
}

func (tr *tree) errgroups(ctx context.Context, open withContext, depth int) (uint64, error) {
	if depth == 0 {
		tr.leaf()
		return 0, nil
	}
	var beneath atomic.Uint64
	g, members := open(ctx)
	for range groupWidth {
		g.Go(func() error {
			n, err := tr.errgroups(members, open, depth-1)
			beneath.Add(n + 1)
			return err
		})
	}
	err := g.Wait()
	return beneath.Load(), err
}

// A flat is a series of groups that are made from outside, one after another.
type flat struct {
	shape func(size int) (groups, width int)
	work  func() // of each member; nil for none
}

// mostMarks bounds the memory of the marks, so that it does not hide the contestants' own.
const mostMarks = 1024

// A mark is a member's proof that it ran. Neighbours run on different workers, so each has a cache line.
type mark struct {
	paddedCount
	work func()
	_    [56]byte
}

func (m *mark) leave() error {
	if m.work != nil {
		m.work()
	}
	m.Add(1)
	return nil
}

// describe fills in what follows from f.
func (f flat) describe(w *harness.Workload) *harness.Workload {
	w.Item = "member"
	w.Items = func(size int) int { groups, width := f.shape(size); return groups * width }
	w.Want = func(size int) uint64 { return uint64(w.Items(size)) }
	w.Contestants = grouped(
		f.played(func(h host, width int, marks []mark) error {
			g := h.rt.NewGroup(h.ctx)
			for i := range width {
				m := &marks[i%mostMarks]
				g.Go(func(context.Context) error { return m.leave() })
			}
			return g.Wait()
		}),
		func(open withContext) func(*harness.Trial, host) {
			return f.played(func(h host, width int, marks []mark) error {
				g, _ := open(h.ctx)
				for i := range width {
					g.Go(marks[i%mostMarks].leave)
				}
				return g.Wait()
			})
		})
	return w
}

func (f flat) played(group func(h host, width int, marks []mark) error) func(*harness.Trial, host) {
	return func(t *harness.Trial, h host) {
		groups, width := f.shape(t.Size)
		marks := make([]mark, min(width, mostMarks))
		for i := range marks {
			marks[i].work = f.work
		}
		timed(func(harness.Params) (ran uint64) {
			for range groups {
				check(group(h, width, marks))
			}
			for i := range marks {
				ran += marks[i].Swap(0)
			}
			return ran
		})(t)
	}
}

func groupsOf(width int) func(size int) (int, int) {
	return func(size int) (int, int) { return size, width }
}

func oneGroup(size int) (groups, width int) { return 1, size }

func flatGroup() *harness.Workload {
	return flat{shape: groupsOf(500)}.describe(&harness.Workload{
		Name:    "tasks/flatgroup",
		Title:   "%s groups of 500 empty members, one after another",
		Sizes:   harness.Sizes{200, 100, 4},
		Targets: besideErrgroup(0.6, byDropIn, byGroup),
	})
}

func pairs() *harness.Workload {
	return flat{shape: groupsOf(2)}.describe(&harness.Workload{
		Name:    "tasks/pairs",
		Title:   "%s groups of 2 empty members, one after another",
		Sizes:   harness.Sizes{20_000, 10_000, 50},
		Rounds:  harness.Many,
		Targets: besideErrgroup(1.25, byDropIn),
	})
}

func million() *harness.Workload {
	return flat{oneGroup, func() { spend(microsecond) }}.describe(&harness.Workload{
		Name:    "tasks/million",
		Title:   "One group of %s members of about 1 µs",
		Sizes:   harness.Sizes{1e6, 1e5, 2000},
		Columns: []harness.Metric{harness.Each, harness.Peak},
		Rounds:  harness.Few,
	})
}

var waitingColumns = []harness.Metric{harness.Time, harness.CPU, harness.Peak}

func sleeps() *harness.Workload {
	return flat{oneGroup, func() { time.Sleep(10 * time.Millisecond) }}.describe(&harness.Workload{
		Name:    "tasks/sleeps",
		Title:   "One group of %s members that sleep 10 ms",
		Sizes:   harness.Sizes{2000, 2000, 10},
		Columns: waitingColumns,
		Rounds:  harness.Many,
		Targets: besideErrgroup(1.3, byDropIn, byGroup),
	})
}

// mixed computes a fixed amount, and not until the clock says, since time spent off the CPU would count as work.
func mixed() *harness.Workload {
	return flat{oneGroup, func() { spend(200 * microsecond); time.Sleep(2 * time.Millisecond) }}.describe(&harness.Workload{
		Name:    "tasks/mixed",
		Title:   "One group of %s members that compute for about 0.2 ms and sleep 2 ms",
		Sizes:   harness.Sizes{800, 400, 10},
		Columns: waitingColumns,
		Targets: besideErrgroup(1.25, byDropIn, byGroup),
	})
}
