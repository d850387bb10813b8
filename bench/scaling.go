package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/report"
)

// ladder returns the powers of two below top, and top.
func ladder(top int) (workers []int) {
	for n := 1; n < top; n *= 2 {
		workers = append(workers, n)
	}
	return append(workers, top)
}

// scale runs each workload with one worker and then more, up to the runner's.
// The chart is written anew after each, so that an interrupted run leaves one.
func scale(ctx context.Context, runner harness.Runner, selected []*harness.Workload, chart string, out io.Writer) error {
	steps, start := ladder(runner.Workers), time.Now()
	fmt.Fprintf(out, "%s\nSpeed-ups are over the first contestant with one worker.\n\n", report.Machine())
	var all []report.Scaling
	for _, w := range selected {
		s := report.Scaling{Workload: w}
		for _, runner.Workers = range steps {
			runner.Progress = statusLine(fmt.Sprintf("%s on %d", w.Name, runner.Workers), start)
			result, err := runner.Run(ctx, w)
			runner.Progress("")
			if err != nil {
				return fmt.Errorf("%s with %d workers: %w", w.Name, runner.Workers, cmp.Or(context.Cause(ctx), err))
			}
			s.Results = append(s.Results, result)
		}
		s.Print(out)
		all = append(all, s)
		if err := report.WriteScalingChart(chart, all); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "The chart is in %s. Took %v.\n", chart, time.Since(start).Round(time.Second))
	return nil
}
