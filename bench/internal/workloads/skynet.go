package workloads

import (
	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
)

func skynet() *harness.Workload {
	root := func(leaves int) siblings { return siblings{size: leaves, count: 1} }
	return &harness.Workload{
		Name:  "skynet",
		Title: "Skynet: a 10-way tree that adds the indices of its %s leaves",
		Sizes: harness.Sizes{1e6, 1e5, 1e3},
		Item:  "leaf",
		Want:  sumBelow,
		Contestants: append([]harness.Contestant{
			{Name: bySplit, Run: forked(func(w *pilfer.Worker, n int) uint64 { return skynetSplit(w, root(n)) })},
			{Name: bySerial, Run: timed(func(p harness.Params) uint64 { return skynetSerial(0, p.Size) })},
			{Name: byGoroutines, Run: timed(func(p harness.Params) uint64 { return skynetGo(root(p.Size), 1) })},
			{
				Name: byCutoff, Tune: []int{100, 1e3, 1e4, 1e5},
				Run: timed(func(p harness.Params) uint64 { return skynetGo(root(p.Size), p.Setting) }),
			},
		}, foreign()...),
	}
}

// siblings are count adjacent subtrees of size leaves each, from leaf first.
type siblings struct{ first, size, count int }

func (s siblings) halves() (siblings, siblings) {
	half := s.count / 2
	return siblings{s.first, s.size, half}, siblings{s.first + half*s.size, s.size, s.count - half}
}

func (s siblings) children() siblings { return siblings{s.first, s.size / 10, 10} }

func skynetSerial(first, size int) (sum uint64) {
	if size == 1 {
		return uint64(first)
	}
	size /= 10
	for i := range 10 {
		sum += skynetSerial(first+i*size, size)
	}
	return sum
}

func skynetSplit(w *pilfer.Worker, s siblings) uint64 {
	if s.count == 1 {
		if s.size == 1 {
			return uint64(s.first)
		}
		s = s.children()
	}
	left, right := s.halves()
	a, b := pilfer.Split(w, skynetSplit, left, right)
	return a + b
}

// skynetGo forks goroutines down to subtrees of cutoff leaves.
func skynetGo(s siblings, cutoff int) uint64 {
	if s.count == 1 {
		if s.size <= cutoff {
			return skynetSerial(s.first, s.size)
		}
		s = s.children()
	}
	left, right := s.halves()
	a, b := both(
		func() uint64 { return skynetGo(left, cutoff) },
		func() uint64 { return skynetGo(right, cutoff) })
	return a + b
}
