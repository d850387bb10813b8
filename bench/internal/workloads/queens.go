package workloads

import (
	"math"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
)

func queens() *harness.Workload {
	published := map[int]uint64{8: 92, 12: 14_200, 13: 73_712}
	return &harness.Workload{
		Name:  "queens",
		Title: "%s queens, with a task for each legal placement",
		Sizes: harness.Sizes{13, 12, 8},
		Item:  "placement",
		Items: func(n int) int { return emptyBoard(n).placements() },
		Want:  func(n int) uint64 { return published[n] },
		Contestants: append([]harness.Contestant{
			{Name: bySplit, Run: forked(func(w *pilfer.Worker, n int) uint64 { return queensSplit(w, emptyBoard(n)) })},
			{Name: bySerial, Run: timed(func(p harness.Params) uint64 { return queensSerial(emptyBoard(p.Size)) })},
			{
				Name: byCutoff, Tune: []int{1, 2, 3, 4, 5},
				Run: timed(func(p harness.Params) uint64 { return queensGo(emptyBoard(p.Size), p.Setting) }),
			},
		}, foreign()...),
		Targets: nearTuned(byCutoff),
	}
}

// A board has a bit for each square of the next row.
type board struct {
	columns     uint32 // taken, or beyond the edge
	left, right uint32 // attacked along a diagonal
	open        uint32 // still to be tried
}

func emptyBoard(n int) board { return board{columns: math.MaxUint32 << n, open: 1<<n - 1} }

// place returns the next row after a queen is put on square.
func (b board) place(square uint32) board {
	columns, left, right := b.columns|square, (b.left|square)<<1, (b.right|square)>>1
	return board{columns, left, right, ^(columns | left | right)}
}

// halves parts the first open square from the rest.
func (b board) halves() (first, rest board) {
	first, rest = b, b
	first.open, rest.open = b.open&-b.open, b.open&(b.open-1)
	return first, rest
}

// forced reports whether exactly one square is open.
func (b board) forced() bool { return b.open != 0 && b.open&(b.open-1) == 0 }

// solved is the number of solutions of a board with no open square.
func (b board) solved() uint64 {
	if b.columns == math.MaxUint32 {
		return 1
	}
	return 0
}

func (b board) placements() (n int) {
	for open := b.open; open != 0; open &= open - 1 {
		n += 1 + b.place(open&-open).placements()
	}
	return n
}

func queensSerial(b board) uint64 {
	n := b.solved()
	for open := b.open; open != 0; open &= open - 1 {
		n += queensSerial(b.place(open & -open))
	}
	return n
}

func queensSplit(w *pilfer.Worker, b board) uint64 {
	for b.forced() {
		b = b.place(b.open)
	}
	if b.open == 0 {
		return b.solved()
	}
	first, rest := b.halves()
	x, y := pilfer.Split(w, queensSplit, first, rest)
	return x + y
}

// queensGo forks goroutines for the given number of rows.
func queensGo(b board, rows int) uint64 {
	switch {
	case b.open == 0 || rows == 0:
		return queensSerial(b)
	case b.forced():
		return queensGo(b.place(b.open), rows-1)
	}
	first, rest := b.halves()
	x, y := both(
		func() uint64 { return queensGo(first, rows) },
		func() uint64 { return queensGo(rest, rows) })
	return x + y
}
