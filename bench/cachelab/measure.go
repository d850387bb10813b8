package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A plan says what to measure: every work at every spacing in every placement.
type plan struct {
	works      []work
	spacings   []spacing
	placements []placement
	cpus       []int // for pinned workers; nil leaves the choice to the runtime
	ops        int64
	rounds     int
}

// A placement says whether the workers are pinned.
type placement struct {
	name string
	pin  bool
}

var placements = []placement{{"unpinned", false}, {"pinned", true}}

// A result holds a work's times in one placement.
type result struct {
	work, placement string
	nsPerOp         [][]float64 // for each spacing, the rounds in increasing order
}

func (p plan) measure() ([]result, error) {
	var results []result
	for _, w := range p.works {
		for _, place := range p.placements {
			r, err := p.measureOne(w, place)
			if err != nil {
				return nil, fmt.Errorf("%s, %s: %w", w.name, place.name, err)
			}
			results = append(results, r)
		}
	}
	return results, nil
}

func (p plan) measureOne(w work, place placement) (result, error) {
	cfg := runtime.Config{Name: place.name, Workers: 2, Pin: place.pin}
	if place.pin {
		cfg.CPUs = p.cpus
	}
	rt, err := runtime.New(cfg)
	if err != nil {
		return result{}, err
	}
	defer rt.Close()

	// The spacings take turns, so that a drift in the machine's speed hits all alike.
	r := result{w.name, place.name, make([][]float64, len(p.spacings))}
	for range p.rounds {
		for i, s := range p.spacings {
			elapsed, err := race(rt, w.name+"/"+s.name, w.prepare(s, p.ops))
			if err != nil {
				return result{}, err
			}
			r.nsPerOp[i] = append(r.nsPerOp[i], float64(elapsed)/float64(p.ops))
		}
	}
	for _, rounds := range r.nsPerOp {
		slices.Sort(rounds)
	}
	return r, nil
}

// race runs j's sides as two tasks that start together, and returns the slower
// one's time. A CPU profile shows name as the tasks' label.
func race(rt *runtime.Runtime, name string, j job) (time.Duration, error) {
	var (
		arrived atomic.Int32
		sums    [2]int64
		times   [2]time.Duration
	)
	g := rt.NewGroup(context.Background(), task.WithName(name))
	for i, side := range j.sides {
		g.Go(func(context.Context) error {
			for arrived.Add(1); arrived.Load() < 2; {
				prim.Yield()
			}
			start := time.Now()
			sums[i] = side()
			times[i] = time.Since(start)
			return nil
		})
	}
	if err := errors.Join(g.Wait(), j.check(sums[0], sums[1])); err != nil {
		return 0, err
	}
	return max(times[0], times[1]), nil
}

// report prints each median with its range, and its ratio to the last spacing's.
func (p plan) report(out io.Writer, results []result) error {
	for _, w := range p.works {
		fmt.Fprintf(out, "%s: %s\n", w.name, w.about)
	}
	fmt.Fprintf(out, "ns an operation: median (range) of %d rounds of %d operations\n\n", p.rounds, p.ops)

	base := len(p.spacings) - 1
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "work\tworkers")
	for _, s := range p.spacings {
		fmt.Fprintf(table, "\t%s, %d B", s.name, s.bytes)
	}
	for _, s := range p.spacings[:base] {
		fmt.Fprintf(table, "\t%s/%s", s.name, p.spacings[base].name)
	}
	for _, r := range results {
		fmt.Fprintf(table, "\n%s\t%s", r.work, r.placement)
		for _, rounds := range r.nsPerOp {
			fmt.Fprintf(table, "\t%.1f (%.1f-%.1f)", median(rounds), rounds[0], rounds[len(rounds)-1])
		}
		for _, rounds := range r.nsPerOp[:base] {
			fmt.Fprintf(table, "\t%.2f", median(rounds)/median(r.nsPerOp[base]))
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
