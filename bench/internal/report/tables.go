package report

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// Print writes one workload's results and targets for a terminal.
func Print(out io.Writer, w *harness.Workload, r harness.Result) {
	fmt.Fprintf(out, "%s: %s\n\n", w.Name, title(w, r))
	resultTable(w, r).text(out)
	targetTable(verdictsOn(w, r), func(v verdict) string { return v.workload.Name }).text(out)
}

// PrintSummary writes the curve, the count of targets met, and those not met.
func (r *Report) PrintSummary(out io.Writer) {
	r.curveTable().text(out)
	all := r.verdicts()
	fmt.Fprintf(out, "%s\n\n", tally(all))
	targetTable(unmet(all), func(v verdict) string { return v.workload.Name }).text(out)
}

func title(w *harness.Workload, r harness.Result) string {
	return strings.Replace(w.Title, "%s", harness.Number(float64(r.Size)), 1)
}

func heading(w *harness.Workload, m harness.Metric) string {
	return strings.Replace(string(m), "each", "per "+w.Item, 1)
}

// resultTable has a row for each contestant. Each of pilfer's is set against the best of the others.
func resultTable(w *harness.Workload, r harness.Result) *table {
	metrics := w.Metrics()
	headings := []string{""}
	for _, m := range metrics {
		headings = append(headings, heading(w, m))
	}
	_, rivals := standingOf(w, r)
	if rivals {
		headings = append(headings, "÷ best peer")
	}

	t := newTable(1, headings...)
	for _, e := range r.Entries {
		if e.Skipped != "" {
			t.add(fmt.Sprintf("%s (skipped: %s)", e.Name, e.Skipped))
			continue
		}
		row := []string{e.Name}
		if e.Setting != 0 {
			row[0] += fmt.Sprintf(" (%d)", e.Setting)
		}
		for _, m := range metrics {
			row = append(row, cell(e, m))
		}
		row[1] = strings.TrimSpace(row[1] + " " + spread(e, metrics[0]))
		if d, ok := hardestDuel(w, r, e); ok && rivals && !math.IsInf(d.loss(), 0) {
			row = append(row, harness.Number(d.loss()))
		}
		t.add(row...)
	}
	return t
}

func cell(e harness.Entry, m harness.Metric) string {
	if v, ok := e.Value(m); ok {
		return m.Format(v)
	}
	return ""
}

func spread(e harness.Entry, m harness.Metric) string {
	if s, ok := e.Spread(m); ok {
		return fmt.Sprintf("±%.0f%%", math.Ceil(100*s))
	}
	return ""
}
