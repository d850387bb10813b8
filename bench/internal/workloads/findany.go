package workloads

import (
	"math/bits"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

const byFindAny = "pilfer FindAny"

func searches() []*harness.Workload {
	first := queensSearch("findany", "Any one solution of %s queens, on bit boards", harness.Sizes{26, 24, 8}, 1.2, true)
	first.Note = `The first contestant calls FindAny at every node. The time to a first solution is partly luck: a second
worker starts in the middle of the board, where one may be nearer. Rejecting every solution shows what a node costs.`
	return []*harness.Workload{
		first,
		queensSearch("findnone", "The same search of %s queens, with every solution rejected", harness.Sizes{12, 11, 6}, 0, false),
	}
}

// A layout has the column of the queen in each row.
type layout [32]uint8

// queensLeft returns how many of n queens are still to be put on b.
func (b board) queensLeft() int { return bits.OnesCount32(^b.columns) }

// legalRows counts the first n queens that no earlier one attacks.
func (l layout) legalRows(n int) (legal uint64) {
	for row, b := n-1, emptyBoard(n); row >= 0 && b.open&(1<<l[row]) != 0; row-- {
		b, legal = b.place(1<<l[row]), legal+1
	}
	return legal
}

// queensSearch answers with the number of legal queens in what was found.
func queensSearch(name, title string, sizes harness.Sizes, bar float64, accept bool) *harness.Workload {
	var serial func(b board) (layout, bool)
	serial = func(b board) (layout, bool) {
		for open := b.open; open != 0; open &= open - 1 {
			if l, ok := serial(b.place(open & -open)); ok {
				l[b.queensLeft()-1] = uint8(bits.TrailingZeros32(open))
				return l, true
			}
		}
		return layout{}, accept && b.solved() == 1
	}
	var search func(w *pilfer.Worker, b board, serialRows int) (layout, bool)
	search = func(w *pilfer.Worker, b board, serialRows int) (layout, bool) {
		if b.open == 0 || b.queensLeft() <= serialRows {
			return serial(b)
		}
		return parallel.FindAny(w, bits.OnesCount32(b.open), func(w *pilfer.Worker, i int) (layout, bool) {
			open := b.open
			for range i {
				open &= open - 1
			}
			l, ok := search(w, b.place(open&-open), serialRows)
			if ok {
				l[b.queensLeft()-1] = uint8(bits.TrailingZeros32(open))
			}
			return l, ok
		})
	}
	answer := func(n int, l layout, found bool) uint64 {
		if !found {
			return 0
		}
		return l.legalRows(n)
	}
	w := againstSerial(name, title, sizes, func(n int) int { return n },
		func(n int) uint64 { l, found := serial(emptyBoard(n)); return answer(n, l, found) },
		method[int]{byFindAny, bar, func(w *pilfer.Worker, n int) uint64 {
			l, found := search(w, emptyBoard(n), 0)
			return answer(n, l, found)
		}},
		method[int]{byFindAny + ", the last half of the rows serial", 0, func(w *pilfer.Worker, n int) uint64 {
			l, found := search(w, emptyBoard(n), (n+1)/2)
			return answer(n, l, found)
		}})
	if accept {
		w.Want = itself
	}
	return w
}
