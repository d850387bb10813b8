package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// A verdict says how a target fared.
type verdict struct {
	workload *harness.Workload
	target   harness.Target
	outcome  harness.Verdict
	measured string

	stretch   string // the bound of the stretch target on the same quantity, if there is one
	stretched bool   // whether that is met too
}

// verdictsOn judges w's required targets. A stretch target is a part of the one that it goes beyond.
func verdictsOn(w *harness.Workload, r harness.Result) (all []verdict) {
	for _, target := range w.Targets {
		if target.Stretch {
			continue
		}
		v := verdict{workload: w, target: target}
		v.outcome, v.measured = target.Check(r)
		for _, further := range w.Targets {
			if further.Stretch && further.String() == target.String() {
				outcome, _ := further.Check(r)
				v.stretch, v.stretched = further.Bound(), outcome == harness.Met
			}
		}
		all = append(all, v)
	}
	return all
}

// verdicts includes the workloads that have no results, so that a failure cannot improve the tally.
func (r *Report) verdicts() (all []verdict) {
	for _, w := range r.Workloads {
		all = append(all, verdictsOn(w, r.Records[w.Name].Result)...)
	}
	return all
}

func unmet(all []verdict) []verdict {
	return slices.DeleteFunc(slices.Clone(all), func(v verdict) bool { return v.outcome == harness.Met })
}

func tally(all []verdict) string {
	return fmt.Sprintf("%d of %d targets are met.", len(all)-len(unmet(all)), len(all))
}

func targetTable(all []verdict, name func(verdict) string) *table {
	t := newTable(2, "workload", "target", "measured", "bound", "stretch", "verdict")
	for _, v := range all {
		word := string(v.outcome)
		switch {
		case v.outcome == harness.Missed:
			word = "**MISSED**"
		case v.stretched:
			word = "both met"
		}
		t.add(name(v), strings.Replace(v.target.String(), " each", "", 1), v.measured, v.target.Bound(), v.stretch, word)
	}
	return t
}
