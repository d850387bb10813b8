package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"gonum.org/v1/plot/plotter"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// A Scaling is one workload's results with more and more workers, from one up.
type Scaling struct {
	Workload *harness.Workload
	Results  []harness.Result
}

// speedups returns a series for each contestant that ran. All are relative to
// the first with one worker, so that the higher line is the faster one.
func (s Scaling) speedups() (all []series) {
	var base float64
	for _, c := range s.Workload.Contestants {
		line := series{name: c.Name}
		for _, r := range s.Results {
			if took, ok := r.Entry(c.Name).Value(harness.Time); ok {
				base = cmp.Or(base, took)
				line.points = append(line.points, plotter.XY{X: float64(r.Workers), Y: base / took})
			}
		}
		if len(line.points) > 0 {
			all = append(all, line)
		}
	}
	return all
}

// Print writes the times and speed-ups for a terminal.
func (s Scaling) Print(out io.Writer) {
	fmt.Fprintf(out, "%s: %s\n\n", s.Workload.Name, title(s.Workload, s.Results[0]))
	all, headings := s.speedups(), []string{"workers"}
	for _, line := range all {
		headings = append(headings, line.name, "spread", "speed-up")
	}
	t := newTable(0, headings...)
	for i, r := range s.Results {
		row := []string{fmt.Sprint(r.Workers)}
		for _, line := range all {
			e := r.Entry(line.name)
			row = append(row, cell(e, harness.Time), spread(e, harness.Time), harness.Number(line.points[i].Y)+" ×")
		}
		t.add(row...)
	}
	t.text(out)
	for _, e := range s.Results[0].Entries {
		if e.Skipped != "" {
			fmt.Fprintf(out, "  %s was skipped: %s\n\n", e.Name, e.Skipped)
		}
	}
}

// WriteScalingChart draws a panel for each workload, as SVG.
func WriteScalingChart(file string, all []Scaling) error {
	c := chart{width: 380, height: 320}
	for _, s := range all {
		lines := s.speedups()
		if len(lines) == 0 {
			continue
		}
		p, err := speedupPlot(s.Workload.Name, "workers", "speed-up over "+lines[0].name+" on one", lines)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Workload.Name, err)
		}
		c.plots = append(c.plots, p)
	}
	if c.columns = min(len(c.plots), 3); c.columns == 0 {
		return errors.New("no chart: every contestant was skipped")
	}
	return c.write(file)
}
