package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// mostSlowdown is how much longer than an earlier commit a workload may take.
const mostSlowdown = 1.03

// against sets each of pilfer's contestants beside itself at an earlier commit, in place of its peers. It leaves
// out what that commit did not have.
func against(ctx context.Context, commit string, selected []*harness.Workload) (paired []*harness.Workload, _ error) {
	earlier := harness.AtCommit(commit)
	if why := earlier.Missing(); why != "" {
		return nil, fmt.Errorf("-against: %s", why)
	}
	for _, w := range selected {
		contestants := w.Contestants
		w.Contestants, w.Targets = nil, nil
		if w.Rounds == harness.Usual {
			w.Rounds = harness.Many
		}
		for _, c := range contestants {
			// A workload that runs other programs would build them from today's tree on both sides.
			if !harness.Ours(c.Name) || c.Program != nil || w.Needs != "" {
				continue
			}
			twin, ok, err := twinOf(ctx, w, c, earlier)
			if err != nil {
				return nil, err
			}
			if ok {
				twin.Name = "at " + commit + ": " + c.Name
				c.Baseline, twin.Baseline = "", ""
				w.Contestants = append(w.Contestants, c, twin)
				w.Targets = append(w.Targets, noWorse(w.Metrics()[0], c.Name, twin.Name))
			}
		}
		if len(w.Contestants) == 0 {
			log.Printf("%s cannot be compared with %s", w.Name, commit)
			continue
		}
		paired = append(paired, w)
	}
	if len(paired) == 0 {
		return nil, errors.New("-against: nothing is left to compare")
	}
	return paired, nil
}

// twinOf returns c as the earlier program plays it.
func twinOf(ctx context.Context, w *harness.Workload, c harness.Contestant, earlier *harness.Program) (_ harness.Contestant, ok bool, err error) {
	c.Run, c.Program = nil, earlier
	for _, c.As = range []string{c.Name, c.Formerly} {
		if ok, err = earlier.Holds(ctx, w, c.As); ok || err != nil {
			break
		}
	}
	return c, ok, err
}

func noWorse(m harness.Metric, now, then string) harness.Target {
	if m.MoreIsBetter() {
		now, then = then, now
	}
	return harness.Ratio(m, now, then).AtMost(mostSlowdown)
}
