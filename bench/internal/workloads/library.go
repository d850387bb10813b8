package workloads

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// A routine is a library's function over square matrices, written three ways.
// Each way writes its result to out, and may use tmp.
type routine struct {
	name, title string
	by          string             // what pilfer's way uses
	calls       func(side int) int // how many make a round long enough to time
	largest     int                // side

	serial, withPilfer func(m matrices)
	withGoroutines     func(m matrices, workers int)
}

type matrices struct {
	side         int
	in, tmp, out []float32
}

func newMatrices(side int) matrices {
	return matrices{side, smallNumbers[float32](side*side, 0), make([]float32, side*side), make([]float32, side*side)}
}

func libraryCalls() (all []*harness.Workload) {
	for _, r := range []routine{blur(), tiledProduct()} {
		for _, size := range []struct {
			side int
			bar  float64
		}{{32, 0.8}, {256, 1.05}, {r.largest, 1.05}} {
			all = append(all, r.workload(size.side, 1, size.bar), r.workload(size.side, 8, size.bar))
		}
	}
	return all
}

// workload has so many goroutines call the routine at once, each on matrices of its own.
func (r routine) workload(side, callers int, bar float64) *harness.Workload {
	const byHand = "hand-written goroutines"
	calls := max(1, r.calls(side)/callers)
	calling := func(call func(m matrices, workers int)) func(*harness.Trial) {
		return func(t *harness.Trial) {
			all := tabulate(callers, func(uint64) matrices { return newMatrices(t.Size) })
			for t.Next() {
				timeAllocating(t, func() {
					chunks(callers, callers, func(caller, _ int) {
						for range calls {
							call(all[caller], t.Workers)
						}
					})
				})
				var sum uint64
				for _, m := range all {
					sum += takeDigest(m.out)
				}
				t.Answer(sum)
			}
		}
	}
	return &harness.Workload{
		Name:  fmt.Sprintf("loops/%s-%d-by-%d", r.name, side, callers),
		Title: fmt.Sprintf("%s; callers: %d, calls by each: %d", r.title, callers, calls),
		Note:  "The blur and the product are called as a library's functions are: from plain goroutines, with a Do in each call.",
		Sizes: harness.Sizes{side, min(side, 512), min(side, 70)},
		Want: func(side int) uint64 {
			m := newMatrices(side)
			r.serial(m)
			return uint64(callers) * takeDigest(m.out)
		},
		Columns: timeAndMemory,
		Rounds:  harness.Many,
		Contestants: []harness.Contestant{
			{Name: r.by, Run: calling(func(m matrices, _ int) { r.withPilfer(m) })},
			{Name: byHand, Run: calling(r.withGoroutines)},
			{Name: bySerial, Run: calling(func(m matrices, _ int) { r.serial(m) })},
		},
		Targets: []harness.Target{harness.Ratio(harness.Time, r.by, byHand).AtMost(bar)},
	}
}

// blurWeights are binomial and left unscaled, so that all arithmetic is exact.
var blurWeights = [...]float32{1, 8, 28, 56, 70, 56, 28, 8, 1}

// A blurPass blurs the lines of src into dst. A line's cells lie step apart, and
// the lines gap apart.
type blurPass struct {
	dst, src        []float32
	side, step, gap int
}

func (m matrices) blurPasses() [2]blurPass {
	return [...]blurPass{{m.tmp, m.in, m.side, 1, m.side}, {m.out, m.tmp, m.side, m.side, 1}}
}

// newScratch returns room for a line, with zeros on both sides.
func (p blurPass) newScratch() []float32 { return make([]float32, p.side+len(blurWeights)-1) }

func (p blurPass) lines(scratch []float32, lo, hi int) {
	for line := lo; line < hi; line++ {
		for i := range p.side {
			scratch[len(blurWeights)/2+i] = p.src[line*p.gap+i*p.step]
		}
		for i := range p.side {
			var sum float32
			for k, x := range scratch[i:][:len(blurWeights)] {
				sum += blurWeights[k] * x
			}
			p.dst[line*p.gap+i*p.step] = sum
		}
	}
}

func blur() routine {
	return routine{
		largest: 1024,
		name:    "blur", title: "A separable blur, through a scratch row, of an image of %s pixels a side", by: "pilfer ForWith",
		calls: func(side int) int { return (1 << 21) / (side * side) },
		serial: func(m matrices) {
			for _, p := range m.blurPasses() {
				p.lines(p.newScratch(), 0, m.side)
			}
		},
		withPilfer: func(m matrices) {
			pilfer.Do(func(w *pilfer.Worker) {
				for _, p := range m.blurPasses() {
					parallel.ForWith(w, m.side, p.newScratch,
						func(_ *pilfer.Worker, scratch []float32, lo, hi int) { p.lines(scratch, lo, hi) })
				}
			})
		},
		withGoroutines: func(m matrices, workers int) {
			for _, p := range m.blurPasses() {
				chunks(workers, m.side, func(lo, hi int) { p.lines(p.newScratch(), lo, hi) })
			}
		},
	}
}

const productTile = 64

// squareTile sets a tile of m.out to that of the product of m.in with itself.
func (m matrices) squareTile(t parallel.Tile) {
	row := func(of []float32, r int) []float32 { return of[r*m.side:][t.ColLo:t.ColHi] }
	for r := t.RowLo; r < t.RowHi; r++ {
		clear(row(m.out, r))
	}
	for from := 0; from < m.side; from += productTile {
		for r := t.RowLo; r < t.RowHi; r++ {
			for k := from; k < min(from+productTile, m.side); k++ {
				axpy(m.in[r*m.side+k], row(m.in, k), row(m.out, r))
			}
		}
	}
}

func (m matrices) tilesAcross() int { return (m.side + productTile - 1) / productTile }

// squareTiles works on the tiles whose numbers it gets from the shared counter.
func (m matrices) squareTiles(taken *atomic.Int64) {
	across := m.tilesAcross()
	for i := int(taken.Add(1)) - 1; i < across*across; i = int(taken.Add(1)) - 1 {
		r, c := i/across*productTile, i%across*productTile
		m.squareTile(parallel.Tile{RowLo: r, RowHi: min(r+productTile, m.side), ColLo: c, ColHi: min(c+productTile, m.side)})
	}
}

func tiledProduct() routine {
	return routine{
		largest: 512,
		name:    "product", title: "The square of a float32 matrix of %s rows, in tiles of 64 × 64", by: "pilfer ForTilesOf",
		calls:  func(side int) int { return (1 << 26) / (side * side * side) },
		serial: func(m matrices) { m.squareTiles(new(atomic.Int64)) },
		withPilfer: func(m matrices) {
			pilfer.Do(func(w *pilfer.Worker) {
				parallel.ForTilesOf(w, m.side, m.side, productTile, productTile, func(_ *pilfer.Worker, t parallel.Tile) { m.squareTile(t) })
			})
		},
		withGoroutines: func(m matrices, workers int) {
			var (
				taken atomic.Int64
				wg    sync.WaitGroup
			)
			for range min(workers, m.tilesAcross()*m.tilesAcross()) {
				wg.Go(func() { m.squareTiles(&taken) })
			}
			wg.Wait()
		},
	}
}
