// Package harness runs contestants side by side and judges the results.
//
// A [Workload] is a job with a known answer, and a [Contestant] is one way of
// doing it. A [Runner] gives each contestant a process of its own, so that
// neither heap nor threads are shared, and asks the processes in turn for one
// round each, so that a drift of the machine's speed falls on all alike.
package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Scale selects one of a workload's [Sizes].
type Scale int

// The scales.
const (
	Full  Scale = iota // the size that the targets speak of
	Quick              // for a first look
	Tiny               // for tests of the answers
)

// Sizes holds a workload's size at each [Scale]. The workload gives the number
// its meaning.
type Sizes [3]int

// A Workload is one job and everyone who competes at it.
type Workload struct {
	// Name is "group" or "group/case". A group is one section of the report.
	Name string
	// Title says what is done, with a %s in place of the size if it needs one.
	Title string
	// Note is what a reader needs to judge the results. One that several
	// workloads of a group share is printed once.
	Note  string
	Sizes Sizes
	// Item names what the job has many of, and Items counts them. A nil Items
	// means that the size is the count.
	Item  string
	Items func(size int) int
	// Want returns the answer that each round must give.
	Want func(size int) uint64
	// Needs names a program without which the workload is skipped.
	Needs string
	// Columns are the metrics to show; spread and ratios refer to the first.
	// Nil means the time and the allocations for each item.
	Columns []Metric
	Rounds  Rounds
	// Untimed says that no clock is read, so the contestants may play at the same time.
	Untimed bool
	// Detail says that the published report leaves the workload out.
	Detail bool

	// Contestants begin with the one that stands for pilfer.
	Contestants []Contestant
	Targets     []Target
}

// Rounds says how often a workload is repeated.
type Rounds int

// The kinds of repetition.
const (
	Usual Rounds = iota
	Many         // the rounds are very short, or a target turns on a few percent
	Few          // each round is a long series of measurements
	Long         // each round takes seconds, and yet a target turns on a few percent
	Once         // the result is deterministic or the run is very long; no warm-up
)

// A Contestant is one way of doing a workload.
type Contestant struct {
	Name string
	// Run plays the rounds, for a contestant that is written in Go.
	Run func(*Trial)
	// Program holds the contestant. Nil means the ordinary Go build.
	Program *Program
	// As is what the program calls the contestant, and Formerly what earlier commits did, if that is not its name.
	As, Formerly string
	// Workers and Procs override the run's workers and GOMAXPROCS.
	Workers, Procs int
	// SpareProcs is added to GOMAXPROCS.
	SpareProcs int
	// Times multiplies the workload's size.
	Times int
	// Baseline names a serial contestant with the same code for the work itself.
	// [Net] is this one's time, less the baseline's shared evenly among the workers.
	Baseline string
	// Tune lists settings. The fastest on this machine is the one measured.
	Tune []int
}

// Ours reports whether the named contestant uses pilfer.
func Ours(contestant string) bool { return strings.HasPrefix(contestant, "pilfer") }

// Params tell a contestant what to do.
type Params struct {
	Size    int
	Workers int
	Setting int // one of Contestant.Tune
}

// Group returns the part of the name before the slash.
func (w *Workload) Group() string {
	group, _, _ := strings.Cut(w.Name, "/")
	return group
}

// Metrics returns the columns of the workload's table.
func (w *Workload) Metrics() []Metric {
	if w.Columns == nil {
		return []Metric{Each, Allocs}
	}
	return w.Columns
}

// Params returns c's parameters in a run of the given scale and workers.
func (w *Workload) Params(c Contestant, scale Scale, workers int) Params {
	return Params{Size: w.Sizes[scale] * cmp.Or(c.Times, 1), Workers: cmp.Or(c.Workers, workers)}
}

// A Judge checks samples of one size of one workload.
type Judge struct {
	want  uint64
	items float64
}

// Judge works out the answer for a size, which may take a while.
func (w *Workload) Judge(size int) Judge {
	items := size
	if w.Items != nil {
		items = w.Items(size)
	}
	return Judge{want: w.Want(size), items: float64(items)}
}

// Accept checks the sample's answer, and returns its values together with
// those that are counted for each item.
func (j Judge) Accept(s Sample) (Values, error) {
	switch {
	case s.Answer == nil:
		return nil, fmt.Errorf("no answer, want %d", j.want)
	case *s.Answer != j.want:
		return nil, fmt.Errorf("wrong answer %d, want %d", *s.Answer, j.want)
	}
	for each, total := range map[Metric]Metric{Each: Time, CPUEach: CPU, Allocs: mallocs} {
		if v, ok := s.Values[total]; ok {
			s.Values[each] = v / j.items
		}
	}
	delete(s.Values, mallocs)
	return s.Values, nil
}

// Fastest returns the setting for which cost is least.
func Fastest(settings []int, cost func(setting int) (float64, error)) (int, error) {
	costs := make([]float64, len(settings))
	for i, s := range settings {
		var err error
		if costs[i], err = cost(s); err != nil {
			return 0, fmt.Errorf("setting %d: %w", s, err)
		}
	}
	return settings[slices.Index(costs, slices.Min(costs))], nil
}
