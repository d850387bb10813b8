// Depgraph type-checks Go packages in import order, in parallel, and draws the
// graph of the run.
//
// Usage:
//
//	depgraph [-workers N] [-dot FILE] [PACKAGES]
//	tred FILE | dot -Tsvg > graph.svg
//
// PACKAGES are as for the go command, which must be installed, and default to
// the standard library. Each package is a node of a graph that comes after its
// imports, and parses its files in a parallel loop. An error skips the packages
// that import the faulty one, and no others. Tests and cgo files are left out.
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

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait for running nodes.
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run is the command, and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("depgraph", flag.ContinueOnError)
	flags.SetOutput(stderr)
	workers := flags.Int("workers", 0, "use `N` workers (default GOMAXPROCS)")
	dotFile := flags.String("dot", "", "write the graph, with each package's outcome and time, to `FILE` for Graphviz")
	flags.Usage = func() {
		fmt.Fprint(stderr, usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitUsage
	}

	switch err := depgraph(ctx, flags.Args(), *workers, *dotFile, stdout); {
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

func depgraph(ctx context.Context, patterns []string, workers int, dotFile string, stdout io.Writer) error {
	rt, err := pilfer.New(pilfer.Config{Name: "depgraph", Workers: workers})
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
	var report *graph.Report
	err = rt.Run(ctx, func(w *pilfer.Worker) (err error) {
		report, err = g.Run(w, graph.KeepGoing)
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
	if dotFile != "" {
		err = errors.Join(err, draw(dotFile, report))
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
