// Depgraph type-checks Go packages in import order, in parallel, and draws the
// graph of the run.
//
// Usage:
//
//	depgraph [-workers N] [-dot FILE] [-workspan N] [PACKAGES]
//	tred FILE | dot -Tsvg > graph.svg
//
// PACKAGES are as for the go command, which must be installed, and default to
// the standard library. Each package is a node of a graph that comes after its
// imports, and parses its files in a parallel loop. An error skips the packages
// that import the faulty one, and no others. Tests and cgo files are left out.
//
// With -workspan it runs on one core, and also tells what speed-up up to N workers
// would give, and what would hold them back.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/runtime/workspan"
)

const usage = `Usage: depgraph [flags] [PACKAGES]

Type-checks PACKAGES (default: std) and all that they import, each after its
imports, and prints the chain of imports that took longest. To draw the graph:

  depgraph -dot graph.dot net/http && tred graph.dot | dot -Tsvg > graph.svg

`

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130 // as shells report SIGINT
)

type options struct {
	workers  int
	dotFile  string
	workSpan int // the workers to measure for, or 0
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait for running nodes.
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run is the command, and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("depgraph", flag.ContinueOnError)
	flags.SetOutput(stderr)
	var opts options
	flags.IntVar(&opts.workers, "workers", 0, "use `N` workers (default GOMAXPROCS)")
	flags.StringVar(&opts.dotFile, "dot", "", "write the graph, with each package's outcome and time, to `FILE` for Graphviz")
	flags.IntVar(&opts.workSpan, "workspan", 0, "run on one core, and print the work, the span and the speed-ups to expect on up to `N` workers")
	flags.Usage = func() {
		fmt.Fprint(stderr, usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitUsage
	}
	if opts.workSpan < 0 {
		fmt.Fprintf(stderr, "depgraph: -workspan %d: the number of workers is negative\n", opts.workSpan)
		return exitUsage
	}

	switch err := depgraph(ctx, flags.Args(), opts, stdout); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "depgraph: interrupted")
		return exitInterrupted
	default:
		fmt.Fprintln(stderr, "depgraph:", err)
		return exitFailure
	}
}

func depgraph(ctx context.Context, patterns []string, opts options, stdout io.Writer) error {
	rt, err := pilfer.New(pilfer.Config{Name: "depgraph", Workers: opts.workers})
	if err != nil {
		return err
	}
	defer rt.Close()

	if len(patterns) == 0 {
		patterns = []string{"std"}
	}
	pkgs, err := list(ctx, patterns)
	if err != nil {
		return err
	}
	g, err := newGraph(pkgs)
	if err != nil {
		return err
	}
	var (
		report   *graph.Report
		workSpan workspan.Report
	)
	err = rt.Run(ctx, func(w *pilfer.Worker) (err error) {
		check := func(w *pilfer.Worker) { report, err = g.Run(w, graph.KeepGoing) }
		if opts.workSpan > 0 {
			workSpan = workspan.Measure(opts.workSpan, check)
		} else {
			check(w)
		}
		return err
	})
	if report == nil || ctx.Err() != nil {
		return err
	}

	// The run's error spells out one failure; the report has them all.
	var failures []error
	for r := range report.Results() {
		if r.Outcome == graph.Failed {
			failures = append(failures, r.Err)
		}
	}
	err = errors.Join(errors.Join(failures...), summarize(stdout, pkgs, report))
	if opts.workSpan > 0 {
		_, printErr := fmt.Fprintf(stdout, "\n%s\n", workSpan)
		err = errors.Join(err, printErr)
	}
	if opts.dotFile != "" {
		err = errors.Join(err, draw(opts.dotFile, report))
	}
	return err
}

func draw(name string, report *graph.Report) error {
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteDOT(f), f.Close())
}
