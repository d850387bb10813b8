// Workspan measures the work and the span of every algorithm in package parallel, and
// checks the speed-ups that package workspan predicts against real and simulated runs.
//
// Usage:
//
//	go run -C bench ./workspan [-run PATTERN] [-items N] [-v] [-write]
//
// With -write it renews the tables and the chart of docs/profiling.md. That takes
// a few minutes, and needs an idle machine.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	goruntime "runtime"
	"runtime/debug"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/report"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/workspan"
)

// workers is the number for which the algorithms divide their work.
const workers = 64

type options struct {
	run     string
	items   int
	tries   int
	verbose bool
	write   bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("workspan: ")
	var o options
	flag.StringVar(&o.run, "run", "", "measure only the rows that match `PATTERN`, such as '^Sort' or '^(real|simulated)'")
	flag.IntVar(&o.items, "items", 1e7, "give each algorithm `N` items")
	flag.IntVar(&o.tries, "tries", 5, "take the best of `N` runs")
	flag.BoolVar(&o.verbose, "v", false, "print each algorithm's whole report")
	flag.BoolVar(&o.write, "write", false, "rewrite the tables and the chart of docs/profiling.md")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: select rows with -run", flag.Arg(0))
	}
	if err := run(o, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(o options, out io.Writer) error {
	pattern, err := regexp.Compile(o.run)
	switch {
	case err != nil:
		return fmt.Errorf("-run: %w", err)
	case o.items < 1 || o.tries < 1:
		return fmt.Errorf("-items %d and -tries %d must both be at least 1", o.items, o.tries)
	case o.write && o.run != "":
		return errors.New("-write needs every row, and so cannot be combined with -run")
	}
	// The collector runs between the calls instead, so that they are measured alone.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))

	results := report.WorkSpan{Items: o.items, Workers: workers, Tries: o.tries}
	for _, a := range algorithms() {
		row := report.Algorithm{Name: a.name, Input: a.input}
		if pattern.MatchString(row.String()) {
			row.Report = measure(workers, o.tries, a.prepare(o.items))
			results.Algorithms = append(results.Algorithms, row)
			if o.verbose {
				fmt.Fprintf(out, "%s: %s\n\n", row, row.Report)
			}
		}
	}
	results.Real, results.Simulated = checkRealRuns(pattern, o), checkSimulations(pattern, o)
	if len(results.Algorithms)+len(results.Real)+len(results.Simulated) == 0 {
		return fmt.Errorf("no row matches %q", o.run)
	}
	results.Print(out)
	if !o.write {
		return nil
	}
	root, err := harness.Root()
	if err != nil {
		return err
	}
	return results.WriteDocs(root)
}

// measure returns the report with the shortest span, since interference only lengthens
// that. The first run is not counted: it gets memory that is new, and needs no clearing.
func measure(workers, tries int, next func() func(*runtime.Worker)) (best workspan.Report) {
	for try := range tries + 1 {
		fn := next()
		goruntime.GC()
		if r := workspan.Measure(workers, fn); try <= 1 || r.Span < best.Span {
			best = r
		}
	}
	return best
}
