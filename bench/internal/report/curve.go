package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// curveGroup holds a workload for each task size, with a serial contestant.
const curveGroup = "curve"

// A series is one line of a chart.
type series struct {
	name   string
	points plotter.XYs
}

// curves returns each contestant's efficiency in percent against the serial
// time of a task, and the efficiency at which a contestant matches serial code.
func (r *Report) curves() (all []series, breakEven float64) {
	for w, record := range r.measured {
		serial, ok := record.Entry("serial").Value(harness.Each)
		if w.Group() != curveGroup || !ok {
			continue
		}
		breakEven = 100 / float64(record.Workers)
		for _, e := range record.Entries {
			each, ok := e.Value(harness.Each)
			if !ok || e.Name == "serial" {
				continue
			}
			i := slices.IndexFunc(all, func(s series) bool { return s.name == e.Name })
			if i < 0 {
				i, all = len(all), append(all, series{name: e.Name})
			}
			all[i].points = append(all[i].points, plotter.XY{X: serial, Y: breakEven * serial / each})
		}
	}
	return all, breakEven
}

func (r *Report) curveTable() *table {
	all, breakEven := r.curves()
	headings := []string{"efficiency at"}
	if len(all) > 0 {
		for _, p := range all[0].points {
			headings = append(headings, harness.Time.Format(p.X))
		}
	}
	t := newTable(1, append(headings, "breaks even at")...)
	for _, s := range all {
		row := []string{s.name}
		for _, p := range s.points {
			row = append(row, fmt.Sprintf("%.0f%%", p.Y))
		}
		t.add(append(row, crossing(s.points, breakEven))...)
	}
	return t
}

// crossing says from which x on the points stay at or above level,
// interpolating on a logarithmic axis.
func crossing(points plotter.XYs, level float64) string {
	for i, below := range slices.Backward(points) {
		switch {
		case below.Y >= level:
			continue
		case i == len(points)-1:
			return "over " + harness.Time.Format(below.X)
		}
		above := points[i+1]
		return harness.Time.Format(below.X * math.Pow(above.X/below.X, (level-below.Y)/(above.Y-below.Y)))
	}
	return "under " + harness.Time.Format(points[0].X)
}
