package parallel

import "github.com/pilfer/pilfer/runtime"

// A Tile is the part of a grid with rows in [RowLo, RowHi) and columns in
// [ColLo, ColHi).
type Tile struct {
	RowLo, RowHi int
	ColLo, ColHi int
}

const (
	// maxTileCells lets a source and a destination tile of 8-byte cells share
	// a 32 KiB cache.
	maxTileCells = 2048

	// minTiles is how many tiles a grid is cut into at least, if it has the
	// cells: several for each worker of a large machine.
	minTiles = 256
)

// ForTiles calls body for non-empty, disjoint tiles that together cover a grid.
// It panics if rows or cols is negative.
//
// Tiles are close to square and small enough for the first-level cache. They
// depend only on the size of the grid, and are shared out as [For] does.
func ForTiles(w *runtime.Worker, rows, cols int, body func(w *runtime.Worker, t Tile)) {
	mustCount("ForTiles", rows)
	mustCount("ForTiles", cols)
	if rows == 0 || cols == 0 {
		return
	}
	height, width := tileShape(rows, cols)
	ForTilesOf(w, rows, cols, height, width, body)
}

// ForTilesOf is [ForTiles] with tiles of the given height and width. They begin
// at multiples of those, and only the last row and column of tiles may be
// smaller. It also panics if height or width is less than 1.
func ForTilesOf(w *runtime.Worker, rows, cols, height, width int, body func(w *runtime.Worker, t Tile)) {
	mustBlocks("ForTilesOf", rows, height)
	mustBlocks("ForTilesOf", cols, width)
	if cols == 0 {
		return
	}
	// One loop over all the tiles could overflow its count.
	ForBlocks(w, rows, height, func(w *runtime.Worker, rowLo, rowHi int) {
		ForBlocks(w, cols, width, func(w *runtime.Worker, colLo, colHi int) {
			body(w, Tile{rowLo, rowHi, colLo, colHi})
		})
	})
}

// tileShape doubles a single cell's width and height in turn while it may.
func tileShape(rows, cols int) (height, width int) {
	cells := min(float64(rows)*float64(cols)/minTiles, maxTileCells)
	height, width = 1, 1
	for float64(2*height*width) <= cells {
		if height >= rows || (width <= height && width < cols) {
			width = min(2*width, cols)
		} else {
			height = min(2*height, rows)
		}
	}
	return height, width
}
