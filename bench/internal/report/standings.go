package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// A duel is one of pilfer's contestants against another's, by a workload's first metric.
type duel struct {
	workload   *harness.Workload
	record     Record
	own, rival harness.Entry
}

func (d duel) metric() harness.Metric { return d.workload.Metrics()[0] }

// loss returns how many times worse pilfer did than its rival.
func (d duel) loss() float64 {
	own, _ := d.own.Value(d.metric())
	rival, _ := d.rival.Value(d.metric())
	if d.metric().MoreIsBetter() {
		own, rival = rival, own
	}
	if own == rival { // both may be zero
		return 1
	}
	return own / rival
}

// standing calls a difference within the two spreads level.
func (d duel) standing() string {
	own, _ := d.own.Spread(d.metric())
	rival, _ := d.rival.Spread(d.metric())
	switch {
	case d.loss()*(1+own) < 1-rival:
		return "ahead"
	case d.loss()*(1-own) > 1+rival:
		return "**behind**"
	default:
		return "level"
	}
}

// standings sets pilfer's first contestant in each workload against the best
// of those that are not pilfer's, whatever the targets ask.
func (r *Report) standings() (all []duel) {
	for w, record := range r.measured {
		first := slices.IndexFunc(record.Entries, func(e harness.Entry) bool { return ours(e.Name) })
		if first < 0 || w.Group() == curveGroup {
			continue
		}
		var duels []duel
		for _, e := range record.Entries {
			if _, ok := e.Value(w.Metrics()[0]); ok && !ours(e.Name) {
				duels = append(duels, duel{w, record, record.Entries[first], e})
			}
		}
		if len(duels) > 0 {
			all = append(all, slices.MaxFunc(duels, byLoss))
		}
	}
	return all
}

func byLoss(a, b duel) int { return cmp.Compare(a.loss(), b.loss()) }

func (r *Report) standingsTable() *table {
	t := newTable(4, "workload", "measure", "pilfer's", "best of the others", "pilfer", "other", "ratio", "")
	for _, d := range r.standings() {
		m, ratio := d.metric(), harness.Number(d.loss())+" ×"
		if math.IsInf(d.loss(), 0) {
			ratio = ""
		}
		t.add(d.workload.Name, heading(d.workload, m), d.own.Name, d.rival.Name,
			cell(d.own, m), cell(d.rival, m), ratio, d.standing())
	}
	return t
}
