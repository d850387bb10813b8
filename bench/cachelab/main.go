// Cachelab shows what false sharing costs. Two workers do the same work on
// counters and deque indices that are packed, a cache line apart, or padded as
// pilfer pads them, unpinned and pinned. With -layout it prints where the fields
// of pilfer's own hot structs lie, to match against a perf c2c report.
//
// Usage, in the bench directory:
//
//	go run ./cachelab
//	go run ./cachelab -work counters -spacing packed -workers pinned -cpus 0,2
//	go run ./cachelab -layout all
//
// docs/profiling.md has a worked investigation.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	goruntime "runtime"
	"runtime/pprof"
	"strings"

	"github.com/pilfer/pilfer/affinity"
)

// maxOps keeps the checksums, which grow with its square, within 63 bits.
const maxOps = 1_000_000_000

type options struct {
	work, spacing, workers, cpus string
	ops                          int64
	rounds                       int
	layout, cpuProfile           string
}

func main() {
	var o options
	flag.StringVar(&o.work, "work", "all", "`name` of the work: counters, deques, steal or all")
	flag.StringVar(&o.spacing, "spacing", "all", "`name` of the spacing: packed, line, padded or all")
	flag.StringVar(&o.workers, "workers", "all", "`placement` of the workers: unpinned, pinned or all")
	flag.StringVar(&o.cpus, "cpus", "", "`list` of two CPUs to pin to, such as 0,2 (default: two physical cores)")
	flag.Int64Var(&o.ops, "ops", 1_000_000, "`number` of operations for each worker in a round")
	flag.IntVar(&o.rounds, "rounds", 7, "`number` of rounds")
	flag.StringVar(&o.layout, "layout", "", "measure nothing; print the offsets in this `struct`, such as sched.Worker, or all")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile to `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "cachelab: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}
	if err := run(os.Stdout, o); err != nil {
		fmt.Fprintln(os.Stderr, "cachelab:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, o options) (err error) {
	if o.layout != "" {
		return printLayout(out, o.layout)
	}
	p, err := o.plan()
	if err != nil {
		return err
	}
	if n := parallelism(); n < 2 {
		return fmt.Errorf("sharing takes two CPUs, and this process can use %d", n)
	}
	if o.cpuProfile != "" {
		var f *os.File
		if f, err = os.Create(o.cpuProfile); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	results, err := p.measure()
	if err != nil {
		return err
	}
	return p.report(out, results)
}

func parallelism() int { return min(goruntime.NumCPU(), goruntime.GOMAXPROCS(0)) }

func (o options) plan() (p plan, err error) {
	p.ops, p.rounds = o.ops, o.rounds
	if p.ops < 1 || p.ops > maxOps {
		return p, fmt.Errorf("-ops: %d is outside the range 1 to %d", p.ops, maxOps)
	}
	if p.rounds < 1 {
		return p, fmt.Errorf("-rounds: %d is below 1", p.rounds)
	}
	if p.cpus, err = affinity.ParseCPUList(o.cpus); err != nil {
		return p, fmt.Errorf("-cpus: %w", err)
	}
	if o.cpus != "" && len(p.cpus) != 2 {
		return p, fmt.Errorf("-cpus: %q is not two CPUs", o.cpus)
	}
	if p.works, err = choose("work", o.work, works, func(w work) string { return w.name }); err != nil {
		return p, err
	}
	if p.spacings, err = choose("spacing", o.spacing, spacings, func(s spacing) string { return s.name }); err != nil {
		return p, err
	}
	p.placements, err = choose("workers", o.workers, placements, func(p placement) string { return p.name })
	return p, err
}

// choose returns the item that a flag's value names, or every item for "all".
func choose[T any](flagName, value string, items []T, name func(T) string) ([]T, error) {
	if value == "all" {
		return items, nil
	}
	var names []string
	for _, item := range items {
		if name(item) == value {
			return []T{item}, nil
		}
		names = append(names, name(item))
	}
	return nil, fmt.Errorf("-%s: %q is not one of %s or all", flagName, value, strings.Join(names, ", "))
}
