package report

import (
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/runtime/workspan"
)

// WorkSpan is the results of the command in bench/workspan.
type WorkSpan struct {
	Items, Workers, Tries int
	Algorithms            []Algorithm
	Real, Simulated       []Prediction
}

// An Algorithm is the work and span of a function on some input.
type Algorithm struct {
	Name, Input string
	Report      workspan.Report
}

func (a Algorithm) String() string {
	if a.Input == "" {
		return a.Name
	}
	return a.Name + ", " + a.Input
}

// A Prediction is a program's report, beside the speed-up that some workers gave.
type Prediction struct {
	Name    string
	Report  workspan.Report
	Workers int
	Speedup float64
}

func predicted(r workspan.Report, workers int) string {
	least, most := r.Speedup(workers)
	return harness.Number(least) + " to " + harness.Number(most)
}

func (ws WorkSpan) algorithmTable() *table {
	t := newTable(2, "Function", "Input", "Work", "Span", "Work ÷ span", fmt.Sprint("Speed-up on ", ws.Workers))
	for _, a := range ws.Algorithms {
		r := a.Report
		t.add("`"+a.Name+"`", a.Input, harness.Time.Format(float64(r.Work)), harness.Time.Format(float64(r.Span)),
			harness.Number(r.Parallelism()), predicted(r, ws.Workers))
	}
	return t
}

func predictionTable(rows []Prediction, kind string) *table {
	t := newTable(1, "Program", "Work ÷ span", "Workers", "Predicted speed-up", kind)
	for _, p := range rows {
		t.add(p.Name, harness.Number(p.Report.Parallelism()), strconv.Itoa(p.Workers), predicted(p.Report, p.Workers), harness.Number(p.Speedup))
	}
	return t
}

// Print writes the tables for a terminal.
func (ws WorkSpan) Print(out io.Writer) {
	fmt.Fprintf(out, "%s\n\n", Machine())
	ws.algorithmTable().text(out)
	predictionTable(ws.Real, "Real").text(out)
	predictionTable(ws.Simulated, "Simulated").text(out)
}

// WriteDocs rewrites, in the repository at root, the generated parts of
// docs/profiling.md and its chart.
func (ws WorkSpan) WriteDocs(root string) error {
	page := filepath.Join(root, "docs", "profiling.md")
	for name, tables := range map[string][]*table{
		"algorithms":  {ws.algorithmTable()},
		"predictions": {predictionTable(ws.Real, "Real"), predictionTable(ws.Simulated, "Simulated")},
	} {
		if err := rewritePart(page, name, func(out io.Writer) {
			for _, t := range tables {
				t.markdown(out)
			}
			fmt.Fprintf(out, "<sub>`go run -C bench ./workspan -items %d -tries %d -write`, %s; %s.</sub>\n\n",
				ws.Items, ws.Tries, time.Now().Format(time.DateOnly), Machine())
		}); err != nil {
			return err
		}
	}
	c, err := ws.chart()
	if err != nil {
		return err
	}
	return c.write(filepath.Join(root, "docs", "img", "workspan.svg"))
}

// chart has a dot for each algorithm, from the top down, on a logarithmic axis.
func (ws WorkSpan) chart() (chart, error) {
	p := plot.New()
	p.Title.Text, p.Title.Padding = "Work ÷ span of the functions in package parallel (higher is better)", 8
	var (
		values plotter.XYLabels
		rows   plot.ConstantTicks
	)
	for i, a := range ws.Algorithms {
		x, y := a.Report.Parallelism(), float64(len(ws.Algorithms)-i)
		rows = append(rows, plot.Tick{Value: y, Label: a.String()})
		values.XYs, values.Labels = append(values.XYs, plotter.XY{X: x, Y: y}), append(values.Labels, harness.Number(x))
	}
	top, workers := float64(len(rows))+0.7, float64(ws.Workers)
	guide, err := plotter.NewLine(plotter.XYs{{X: workers, Y: 0.3}, {X: workers, Y: top}})
	if err != nil {
		return chart{}, err
	}
	dots, err := plotter.NewScatter(values)
	if err != nil {
		return chart{}, err
	}
	labels, err := plotter.NewLabels(values)
	if err != nil {
		return chart{}, err
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = pale, pale
	guide.Dashes, guide.Color = plotutil.Dashes(1), slate
	dots.Shape, dots.Color, dots.Radius = draw.CircleGlyph{}, blue, 3.5
	labels.Offset = vg.Point{X: 6, Y: 1.5}
	for i := range labels.TextStyle {
		labels.TextStyle[i].YAlign = draw.YCenter
	}
	p.Add(grid, guide, dots, labels)
	p.X.Label.Text = fmt.Sprintf("work ÷ span; left of the dashed line there is too little for %d workers", ws.Workers)
	p.X.Min, p.X.Scale, p.X.Tick.Marker = 1, plot.LogScale{}, numbered(1, 4, 16, 64, 256, 1024)
	p.Y.Tick.Marker, p.Y.Tick.Length, p.Y.Width = rows, 0, 0
	return chart{plots: []*plot.Plot{p}, columns: 1, width: 640, height: vg.Length(90 + 15*len(rows))}, nil
}
