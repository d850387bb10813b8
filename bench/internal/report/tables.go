package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// Print writes one workload's results and targets for a terminal.
func Print(out io.Writer, w *harness.Workload, r harness.Result) {
	fmt.Fprintf(out, "%s: %s\n\n", w.Name, title(w, r))
	resultTable(w, r).text(out)
	targetTable(w, r).text(out)
}

// PrintSummary writes the curve, the count of targets met, and those not met.
func (r *Report) PrintSummary(out io.Writer) {
	r.curveTable().text(out)
	tally, open := r.openTargets()
	fmt.Fprintf(out, "%s\n\n", tally)
	open.text(out)
}

func title(w *harness.Workload, r harness.Result) string {
	return strings.Replace(w.Title, "%s", harness.Number(float64(r.Size)), 1)
}

func heading(w *harness.Workload, m harness.Metric) string {
	return strings.Replace(string(m), "each", "per "+w.Item, 1)
}

func ours(contestant string) bool { return strings.HasPrefix(contestant, "pilfer") }

func resultTable(w *harness.Workload, r harness.Result) *table {
	metrics := w.Metrics()
	repeated := w.Rounds != harness.Once
	headings := []string{""}
	for i, m := range metrics {
		headings = append(headings, heading(w, m))
		if i == 0 && repeated {
			headings = append(headings, "spread", "ratio")
		}
	}
	if repeated {
		headings = append(headings, "rounds")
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
		for i, m := range metrics {
			row = append(row, cell(e, m))
			if i == 0 && repeated {
				row = append(row, spread(e, m), ratio(e, r.Entries[0], m))
			}
		}
		if repeated {
			row = append(row, fmt.Sprint(len(e.Series[metrics[0]])))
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
		return fmt.Sprintf("±%.1f%%", 100*s)
	}
	return ""
}

func ratio(e, base harness.Entry, m harness.Metric) string {
	v, _ := e.Value(m)
	if b, _ := base.Value(m); b > 0 {
		return harness.Number(v/b) + " ×"
	}
	return ""
}

// targetRow returns the target, its bound, the measurement and the verdict.
func targetRow(target harness.Target, r harness.Result) ([]string, harness.Verdict) {
	verdict, measured := target.Check(r)
	name, word := target.String(), string(verdict)
	if target.Stretch {
		name += " (stretch)"
	} else if verdict == harness.Missed {
		word = "**MISSED**"
	}
	return []string{name, target.Bound(), measured, word}, verdict
}

func targetTable(w *harness.Workload, r harness.Result) *table {
	t := newTable(1, "target", "bound", "measured", "verdict")
	for _, target := range w.Targets {
		row, _ := targetRow(target, r)
		t.add(row...)
	}
	return t
}

// targetsOf lists the targets that pass the filter, with their workloads.
func (r *Report) targetsOf(filter func(*harness.Workload, harness.Target, harness.Verdict) bool) *table {
	t := newTable(2, "workload", "target", "bound", "measured", "verdict")
	for w, record := range r.measured {
		for _, target := range w.Targets {
			if row, verdict := targetRow(target, record.Result); filter(w, target, verdict) {
				t.add(append([]string{w.Name}, row...)...)
			}
		}
	}
	return t
}

// openTargets counts the targets that are met, and lists the required ones
// that are not.
func (r *Report) openTargets() (tally string, open *table) {
	var required, stretch struct{ met, all int }
	open = r.targetsOf(func(_ *harness.Workload, target harness.Target, verdict harness.Verdict) bool {
		count := &required
		if target.Stretch {
			count = &stretch
		}
		count.all++
		if verdict == harness.Met {
			count.met++
		}
		return verdict != harness.Met && !target.Stretch
	})
	return fmt.Sprintf("%d of %d targets are met, and %d of %d stretch targets.",
		required.met, required.all, stretch.met, stretch.all), open
}
