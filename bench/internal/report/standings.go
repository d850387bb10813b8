package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// A duel is one of pilfer's contestants against another's, by a workload's first metric.
type duel struct {
	workload   *harness.Workload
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

const ahead, level, behind = "Ahead", "Level", "Behind"

// standing calls a difference within the two spreads level.
func (d duel) standing() string {
	own, _ := d.own.Spread(d.metric())
	rival, _ := d.rival.Spread(d.metric())
	switch {
	case d.loss()*(1+own) < 1-rival:
		return ahead
	case d.loss()*(1-own) > 1+rival:
		return behind
	default:
		return level
	}
}

func byLoss(a, b duel) int { return cmp.Compare(a.loss(), b.loss()) }

// hardestDuel sets own, if it is one of pilfer's, against the best of those that are not.
func hardestDuel(w *harness.Workload, r harness.Result, own harness.Entry) (_ duel, ok bool) {
	measured := func(e harness.Entry) bool { return len(e.Series[w.Metrics()[0]]) > 0 }
	var duels []duel
	for _, e := range r.Entries {
		if !harness.Ours(e.Name) && measured(e) {
			duels = append(duels, duel{w, own, e})
		}
	}
	if len(duels) == 0 || !harness.Ours(own.Name) || !measured(own) {
		return duel{}, false
	}
	return slices.MaxFunc(duels, byLoss), true
}

// standingOf is the hardest duel of pilfer's first contestant, whatever the targets ask.
func standingOf(w *harness.Workload, r harness.Result) (_ duel, ok bool) {
	first := slices.IndexFunc(r.Entries, func(e harness.Entry) bool { return harness.Ours(e.Name) })
	if first < 0 {
		return duel{}, false
	}
	return hardestDuel(w, r, r.Entries[first])
}

// standings returns each workload's standing, from the greatest win to the greatest loss.
func (r *Report) standings() (all []duel) {
	for w, record := range r.measured {
		if d, ok := standingOf(w, record.Result); ok && w.Group() != curveGroup {
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, byLoss)
	return all
}

func (r *Report) writeStandings(out io.Writer) {
	links := make(map[string][]string)
	for _, d := range r.standings() {
		links[d.standing()] = append(links[d.standing()], link(d.workload, ""))
	}
	for _, standing := range []string{ahead, level, behind} {
		if len(links[standing]) > 0 {
			fmt.Fprintf(out, "**%s:** %s.\n\n", standing, strings.Join(links[standing], ", "))
		}
	}
}
