package main

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/workloads"
)

// maxWorkers keeps a slip of the finger from starting a million threads.
const maxWorkers = 1024

type options struct {
	run, only        string
	quick, list, all bool
	write, render    bool
	rounds           int
	workers          *int   // nil unless it was given
	scaling          string // the chart's file
	against          string // a commit
	cpuProfile       string
	command          string // as typed
}

func (o *options) register(fs *flag.FlagSet) {
	fs.StringVar(&o.run, "run", "", "run the workloads whose names match this `regexp`")
	fs.StringVar(&o.only, "only", "", "run the contestants whose names match this `regexp`, in any letter case")
	fs.BoolVar(&o.all, "all", false, "run the workloads that the published report leaves out too, as -run does")
	fs.StringVar(&o.against, "against", "", "compare pilfer with itself at this `commit`, by default on workloads that never block")
	fs.BoolVar(&o.list, "list", false, "list the selected workloads and contestants, and run nothing")
	fs.BoolVar(&o.quick, "quick", false, "use smaller inputs and fewer rounds")
	fs.IntVar(&o.rounds, "rounds", 0, "rounds of an ordinary workload, however long they take (default 7, or 3 with -quick; fewer for a slow contestant)")
	fs.Func("workers", "`number` of workers and GOMAXPROCS of each contestant (default 2, which the targets are set for; with -scaling, every CPU)", func(s string) error {
		n, err := strconv.Atoi(s)
		o.workers = &n
		return err
	})
	fs.Func("scaling", "measure speed-ups from one worker to -workers, and draw them in this SVG `file`", func(s string) (err error) {
		o.scaling, err = filepath.Abs(s)
		return err
	})
	fs.BoolVar(&o.write, "write", false, "store the results of the workloads that ran, and rewrite the documentation's tables and charts")
	fs.BoolVar(&o.render, "render", false, "rewrite the tables and charts from the stored results, and run nothing")
	fs.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile of the workload's first selected pilfer contestant to `file`")
}

func (o *options) workerCount() int {
	switch {
	case o.workers != nil:
		return *o.workers
	case o.scaling != "":
		return min(runtime.GOMAXPROCS(0), maxWorkers)
	default:
		return 2
	}
}

// choose checks the options, and cuts all down to what they select.
func (o *options) choose(all []*harness.Workload) ([]*harness.Workload, error) {
	switch {
	case o.rounds < 0:
		return nil, fmt.Errorf("-rounds is %d, and must be positive", o.rounds)
	case o.workerCount() < 1 || o.workerCount() > maxWorkers:
		return nil, fmt.Errorf("-workers is %d, and must be from 1 to %d", o.workerCount(), maxWorkers)
	case o.scaling != "" && (o.write || o.render || o.cpuProfile != ""):
		return nil, errors.New("-scaling writes only its chart: drop -write, -render and -cpuprofile")
	case o.scaling != "" && filepath.Ext(o.scaling) != ".svg":
		return nil, fmt.Errorf("-scaling is %q, and must name an .svg file", o.scaling)
	case o.write && (o.only != "" || o.cpuProfile != ""):
		return nil, errors.New("-write needs every contestant on equal terms: drop -only and -cpuprofile")
	case o.against != "" && (o.write || o.render || o.scaling != ""):
		return nil, errors.New("-against only prints its tables: drop -write, -render and -scaling")
	case o.against != "" && o.run == "" && !o.all:
		o.run = workloads.NeverBlock
	}
	run, err := regexp.Compile(o.run)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	only, err := regexp.Compile("(?i)" + o.only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	all = slices.DeleteFunc(all, func(w *harness.Workload) bool {
		w.Contestants = slices.DeleteFunc(w.Contestants, func(c harness.Contestant) bool { return !only.MatchString(c.Name) })
		return w.Detail && o.run == "" && !o.all || !run.MatchString(w.Name) || len(w.Contestants) == 0
	})
	if len(all) == 0 {
		return nil, fmt.Errorf("nothing matches -run %q and -only %q: -list shows the names", o.run, o.only)
	}
	return all, nil
}

func (o *options) runner(selected []*harness.Workload) (*harness.Runner, error) {
	r := &harness.Runner{Scale: harness.Full, Workers: o.workerCount(), Rounds: 7, Budget: 700 * time.Millisecond, Go: workloads.Go}
	if o.quick {
		r.Scale, r.Rounds, r.Budget = harness.Quick, 3, 150*time.Millisecond
	}
	if o.rounds > 0 {
		r.Rounds, r.Budget = o.rounds, 0
	}
	if o.cpuProfile == "" {
		return r, nil
	}
	if len(selected) > 1 {
		return nil, fmt.Errorf("-cpuprofile needs one workload, and -run selects %d: try -run '^%s$'", len(selected), selected[0].Name)
	}
	file, err := filepath.Abs(o.cpuProfile)
	if err != nil {
		return nil, err
	}
	for _, c := range selected[0].Contestants {
		if harness.Ours(c.Name) {
			r.Profile = map[string]string{c.Name: file}
			return r, nil
		}
	}
	return nil, errors.New("-cpuprofile: no pilfer contestant is selected")
}
