// Bench runs every workload beside every peer, checks the answers, and reports
// the measurements and the targets that they meet or miss.
//
// Usage:
//
//	go run -C bench . [flags]
//
// docs/performance.md explains the method, and docs/results.md holds the results.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/report"
	"github.com/pilfer/pilfer/bench/internal/workloads"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var o options
	o.register(flag.CommandLine)
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: select workloads with -run", flag.Arg(0))
	}
	o.command = commandLine(os.Args[1:])

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// commandLine returns the command that repeats this run from the repository's root.
func commandLine(args []string) string {
	line := "go run -C bench ."
	for _, arg := range args {
		if strings.ContainsAny(arg, `^$|()[]{}*?\ `) {
			arg = "'" + arg + "'"
		}
		line += " " + arg
	}
	return line
}

func run(ctx context.Context, o options, out io.Writer) error {
	catalogue := workloads.All
	if o.scaling != "" {
		catalogue = workloads.Scaling
	}
	selected, err := o.choose(catalogue())
	if err != nil {
		return err
	}
	if o.against != "" {
		if selected, err = against(ctx, o.against, selected); err != nil {
			return err
		}
	}
	if o.list {
		list(out, selected)
		return nil
	}
	if o.render {
		return write(nil)
	}
	runner, err := o.runner(selected)
	if err != nil {
		return err
	}
	// Better one error now than the same error from every workload.
	if _, err := runner.Go.Command(ctx); err != nil {
		return err
	}
	if o.scaling != "" {
		return scale(ctx, *runner, selected, o.scaling, out)
	}
	return measure(ctx, o, runner, selected, out)
}

// measure runs each workload, whatever becomes of the others. An interrupted run keeps what it has measured.
func measure(ctx context.Context, o options, runner *harness.Runner, selected []*harness.Workload, out io.Writer) error {
	results := report.New(selected)
	machine, start := report.Machine(), time.Now()
	fmt.Fprintf(out, "%s; %d workers\n\n", machine, runner.Workers)
	var failures []error
	for i, w := range selected {
		status := statusLine(fmt.Sprintf("[%d/%d] %s", i+1, len(selected), w.Name), start)
		runner.Progress = status
		result, err := runner.Run(ctx, w)
		status("")
		if ctx.Err() != nil {
			failures = append(failures, errors.New("interrupted"))
			break
		}
		record := report.Record{Workload: w.Name, Command: o.command, Machine: machine, Date: start.Format(time.DateOnly)}
		if err == nil {
			record.Result = result
			report.Print(out, w, result)
		} else { // The empty record takes the place of figures from other code.
			log.Printf("%s: %v", w.Name, err)
			failures = append(failures, fmt.Errorf("%s failed", w.Name))
		}
		results.Records[w.Name] = record
	}
	results.PrintSummary(out)
	for _, file := range runner.Profile {
		fmt.Fprintf(out, "To see the profile: go tool pprof -top %s\n", file)
	}
	fmt.Fprintf(out, "Took %v.\n", time.Since(start).Round(time.Second))
	if o.write {
		failures = append(failures, write(results.Records))
	}
	if o.write && o.run == "" && ctx.Err() == nil {
		failures = append(failures, renewWorkSpan(ctx, out))
		fmt.Fprintf(out, "Took %v in all.\n", time.Since(start).Round(time.Second))
	}
	return errors.Join(failures...)
}

// renewWorkSpan runs the one other command that publishes figures.
func renewWorkSpan(ctx context.Context, out io.Writer) error {
	argv, err := harness.GoProgram("workspan", harness.Module+"/bench/workspan").Command(ctx)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, argv[0], "-write")
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("workspan failed: %w", err)
	}
	return nil
}

func list(out io.Writer, ws []*harness.Workload) {
	for _, w := range ws {
		var names []string
		for _, c := range w.Contestants {
			names = append(names, c.Name)
		}
		fmt.Fprintf(out, "%-22s %s\n", w.Name, strings.Join(names, "; "))
	}
}

// write rewrites the documentation. The workloads that were not run keep their
// stored results, so the summaries and charts stay whole.
func write(records map[string]report.Record) error {
	results := report.New(workloads.Published())
	maps.Copy(results.Records, records)
	root, err := harness.Root()
	if err != nil {
		return err
	}
	store := filepath.Join(root, "bench", "results.jsonl")
	if err := results.Load(store); err != nil {
		return err
	}
	if err := results.Save(store); err != nil {
		return err
	}
	return results.WriteDocs(root)
}

// statusLine returns a function that shows what a workload is doing, or clears
// the line if that is "". Where stderr is not a terminal, it notes only the start.
func statusLine(workload string, start time.Time) func(doing string) {
	prefix := func() string { return fmt.Sprint(time.Since(start).Round(time.Second), " ", workload) }
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprintln(os.Stderr, prefix())
		return func(string) {}
	}
	return func(doing string) {
		if doing != "" {
			doing = prefix() + ": " + doing
		}
		fmt.Fprintf(os.Stderr, "\r\x1b[K%.79s", doing)
	}
}
