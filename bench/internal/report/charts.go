package report

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

var (
	blue  = color.RGBA{0x09, 0x69, 0xda, 0xff}
	grey  = color.RGBA{0xaf, 0xb8, 0xc1, 0xff}
	slate = color.RGBA{0x57, 0x60, 0x6a, 0xff}
	pale  = color.RGBA{0xe6, 0xea, 0xee, 0xff}
)

func init() {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
}

// A chart is a grid of plots. One without plots is not written.
type chart struct {
	plots         []*plot.Plot
	columns       int
	width, height vg.Length // of each plot
}

func (r *Report) writeCharts(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, build := range map[string]func() (chart, error){
		"headline.svg":   r.headlineChart,
		"efficiency.svg": r.curveChart,
		"simulation.svg": r.simulationChart,
	} {
		c, err := build()
		if err == nil && len(c.plots) > 0 {
			err = c.write(filepath.Join(dir, name))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (c chart) write(file string) error {
	const margin = 14
	tiles := draw.Tiles{
		Cols: c.columns, Rows: (len(c.plots) + c.columns - 1) / c.columns,
		PadTop: margin, PadBottom: margin, PadLeft: margin, PadRight: margin, PadX: margin, PadY: margin,
	}
	svg := vgsvg.New(c.width*vg.Length(tiles.Cols), c.height*vg.Length(tiles.Rows))
	canvas := draw.New(svg)
	canvas.SetColor(color.White) // so that it can be read on a dark page
	canvas.Fill(canvas.Path())
	for i, p := range c.plots {
		p.Draw(tiles.At(canvas, i%c.columns, i/c.columns))
	}
	var text bytes.Buffer
	if _, err := svg.WriteTo(&text); err != nil {
		return err
	}
	// Not every reader has the font that the text was measured in.
	portable := bytes.ReplaceAll(text.Bytes(), []byte("Liberation Sans"), []byte("Liberation Sans,Arial,sans-serif"))
	return os.WriteFile(file, portable, 0o644)
}

// headlineChart has a panel for each workload of the README's table.
func (r *Report) headlineChart() (chart, error) {
	c := chart{columns: 2, width: 380, height: 150}
	plain := strings.NewReplacer("`", "")
	for _, f := range slices.CompactFunc(r.features(), func(a, b feature) bool { return a.Workload == b.Workload }) {
		work, why := f.Work, f.Why
		if f.worst { // a title may be too long for a panel, and a link is of no use in one
			work, why = "The worst loss: "+f.Workload, lossReason(f.workload)
		}
		p, err := barPlot(plain.Replace(work)+" ("+heading(f.workload, f.metric())+")", r.Records[f.Workload].Result, f.metric(), f.Contestants)
		if err != nil {
			return c, err
		}
		p.X.Label.Text, p.X.Label.TextStyle.Font.Size, p.X.Label.TextStyle.Color = plain.Replace(why), 8, slate
		c.plots = append(c.plots, p)
	}
	return c, nil
}

// barPlot draws the named contestants from the top down, on a linear axis from zero.
func barPlot(title string, r harness.Result, m harness.Metric, names []string) (*plot.Plot, error) {
	const rows = 5
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font.Size, p.Title.Padding = title, 11, 4
	var (
		values  plotter.XYLabels
		ticks   plot.ConstantTicks
		longest float64
	)
	for _, name := range names {
		v, ok := r.Entry(name).Value(m)
		if !ok {
			continue
		}
		bar, err := plotter.NewBarChart(plotter.Values{v}, 13)
		if err != nil {
			return nil, err
		}
		y := float64(rows - len(ticks))
		bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, y, 0, grey
		if harness.Ours(name) {
			bar.Color = blue
		}
		p.Add(bar)
		ticks = append(ticks, plot.Tick{Value: y, Label: name})
		values.XYs, values.Labels = append(values.XYs, plotter.XY{X: v, Y: y}), append(values.Labels, m.Format(v))
		longest = max(longest, v)
	}
	labels, err := plotter.NewLabels(values)
	if err != nil {
		return nil, err
	}
	labels.Offset = vg.Point{X: 4, Y: 1.5}
	for i := range labels.TextStyle {
		labels.TextStyle[i].YAlign = draw.YCenter
	}
	p.Add(labels)
	p.HideX()
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, longest, 0.8, rows+0.2
	p.Y.Tick.Marker, p.Y.Tick.Length, p.Y.Width = ticks, 0, 0
	return p, nil
}

// linePlot draws series against a logarithmic x axis, pilfer's in bold, with a
// dashed reference line.
func linePlot(title, x, y string, all []series, reference series) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	p.Title.Padding, p.X.Scale = 8, plot.LogScale{}
	p.Legend.TextStyle.Font.Size, p.Legend.ThumbnailWidth, p.Legend.Padding = 10, 26, 2
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = pale, pale
	guide, err := plotter.NewLine(reference.points)
	if err != nil {
		return nil, err
	}
	guide.Dashes = plotutil.Dashes(1)
	p.Add(grid, guide)

	blues := []color.Color{blue, color.RGBA{0x03, 0x2a, 0x63, 0xff}, color.RGBA{0x2f, 0xb8, 0xe6, 0xff}, color.RGBA{0x82, 0x50, 0xdf, 0xff}}
	for i, s := range all {
		line, points, err := plotter.NewLinePoints(s.points)
		if err != nil {
			return nil, err
		}
		line.Color = plotutil.DarkColors[i%len(plotutil.DarkColors)]
		if harness.Ours(s.name) {
			line.Color, line.Width = blues[i%len(blues)], 2.5
		}
		points.Color, points.Shape = line.Color, plotutil.Shape(i)
		p.Add(line, points)
		p.Legend.Add(s.name, line, points)
	}
	p.Legend.Add(reference.name, guide)
	return p, nil
}

func (r *Report) curveChart() (chart, error) {
	all, breakEven := r.curves()
	if len(all) == 0 {
		return chart{}, nil
	}
	p, err := linePlot("Efficiency against task size (higher is better)", "time of one task, run serially",
		"serial time ÷ (workers × time), %", all, series{"as fast as serial code", plotter.XYs{{X: 10, Y: breakEven}, {X: 1e6, Y: breakEven}}})
	if err != nil {
		return chart{}, err
	}
	var ticks plot.ConstantTicks
	for ns := 10.0; ns <= 1e6; ns *= 10 {
		ticks = append(ticks, plot.Tick{Value: ns, Label: harness.Time.Format(ns)})
	}
	p.X.Tick.Marker, p.Y.Min, p.Y.Max = ticks, 0, max(p.Y.Max, 100)
	p.Y.Tick.Marker = numbered(0, 25, 50, 75, 100)
	return chart{plots: []*plot.Plot{p}, columns: 1, width: 680, height: 460}, nil
}

func (r *Report) simulationChart() (chart, error) {
	var all []series
	for w, record := range r.measured {
		s := series{name: "pilfer on " + path.Base(w.Name)}
		for _, c := range w.Contestants {
			if speedup, ok := record.Entry(c.Name).Value(harness.Speedup); ok {
				s.points = append(s.points, plotter.XY{X: float64(c.Workers), Y: speedup})
			}
		}
		if len(s.points) > 0 {
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		return chart{}, nil
	}
	p, err := speedupPlot("Simulation, not measurement: speed-up against workers", "simulated workers", "simulated speed-up", all)
	return chart{plots: []*plot.Plot{p}, columns: 1, width: 520, height: 380}, err
}

// speedupPlot draws speed-ups against workers, on logarithmic axes, beside the ideal.
func speedupPlot(title, x, y string, all []series) (*plot.Plot, error) {
	var workers []float64
	for _, s := range all {
		for _, p := range s.points {
			workers = append(workers, p.X)
		}
	}
	slices.Sort(workers)
	lo, hi := workers[0], max(workers[len(workers)-1], 2*workers[0]) // an axis needs two ends
	p, err := linePlot(title, x, y, all, series{"ideal", plotter.XYs{{X: lo, Y: lo}, {X: hi, Y: hi}}})
	if err != nil {
		return nil, err
	}
	var doublings []float64
	for v := math.Exp2(math.Floor(math.Log2(p.Y.Min))); v <= p.Y.Max; v *= 2 {
		doublings = append(doublings, v)
	}
	p.X.Tick.Marker, p.Y.Tick.Marker = numbered(slices.Compact(workers)...), numbered(doublings...)
	p.Y.Min, p.Y.Scale = doublings[0], plot.LogScale{}
	p.Legend.Top, p.Legend.Left = true, true
	return p, nil
}

func numbered(values ...float64) (ticks plot.ConstantTicks) {
	for _, v := range values {
		ticks = append(ticks, plot.Tick{Value: v, Label: harness.Number(v)})
	}
	return ticks
}
