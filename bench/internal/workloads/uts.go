package workloads

import (
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/uts"
	pilfer "github.com/pilfer/pilfer/runtime"
)

func utsT1() *harness.Workload {
	return utsWorkload("uts/t1", "UTS T1: a geometric tree of depth %s", uts.T1, harness.Sizes{10, 8, 5},
		uts.Count{Nodes: 4_130_071, Leaves: 3_305_118, Depth: 10}, []int{2, 3, 4, 5, 6})
}

func utsT3() *harness.Workload {
	return utsWorkload("uts/t3", "UTS T3: a binomial tree with %s children under its root", uts.T3, harness.Sizes{2000, 150, 40},
		uts.Count{Nodes: 4_112_897, Leaves: 3_599_034, Depth: 1572}, []int{32, 128, 256, 512})
}

// utsWorkload expects the published count at full size, and a serial search's
// at any other.
func utsWorkload(name, title string, tree func(size int) *uts.Tree, sizes harness.Sizes, published uts.Count, depths []int) *harness.Workload {
	count := func(size int) uts.Count {
		if size == sizes[harness.Full] {
			return published
		}
		t := tree(size)
		return t.Search(t.Root())
	}
	search := func(visit func(t *uts.Tree, root uts.Node, setting int) uts.Count) func(*harness.Trial) {
		return timed(func(p harness.Params) uint64 {
			t := tree(p.Size)
			return visit(t, t.Root(), p.Setting).Answer()
		})
	}
	w := &harness.Workload{
		Name:    name,
		Title:   title,
		Sizes:   sizes,
		Item:    "node",
		Items:   func(size int) int { return int(count(size).Nodes) },
		Want:    func(size int) uint64 { return count(size).Answer() },
		Columns: []harness.Metric{harness.Each, harness.Net},
		Rounds:  harness.Few,
		Contestants: []harness.Contestant{
			{Name: bySplit, Run: forked(func(w *pilfer.Worker, size int) uint64 {
				t := tree(size)
				return utsSplit(w, t, t.Root()).Answer()
			})},
			{Name: bySerial, Run: search(func(t *uts.Tree, root uts.Node, _ int) uts.Count { return t.Search(root) })},
			{Name: byCutoff, Run: search(utsGo), Tune: depths},
			{Name: byLimit, Run: search(utsLimited), Tune: []int{2, 4, 16, 64}},
		},
		Targets: nearTuned(byCutoff, byLimit),
	}
	for i := range w.Contestants {
		if c := &w.Contestants[i]; c.Name != bySerial {
			c.Baseline = bySerial
		}
	}
	// The languages hash at different speeds, so each has a serial search of its own.
	for _, c := range foreign() {
		c.Baseline = bySerial + " " + c.Program.Language
		w.Contestants = append(w.Contestants, c, harness.Contestant{Name: c.Baseline, Program: c.Program, Workers: 1})
	}
	return w
}

// A brood is the children [lo, hi) of a node. It refers to that, as the peers'
// closures do, and so fits in registers.
type brood struct {
	*parent
	lo, hi int
}

// A parent is borrowed from the worker, since Go would move a local one to the heap.
type parent struct {
	tree *uts.Tree
	node uts.Node
}

func utsSplit(w *pilfer.Worker, t *uts.Tree, n uts.Node) uts.Count {
	children := t.Children(&n)
	count := n.Count(children)
	if children > 0 {
		p := pilfer.Borrow[parent](w)
		p.tree, p.node = t, n
		count = count.Plus(broodSplit(w, brood{p, 0, children}))
		pilfer.Return(w, p)
	}
	return count
}

func broodSplit(w *pilfer.Worker, b brood) uts.Count {
	if b.hi-b.lo == 1 {
		return utsSplit(w, b.tree, b.node.Child(b.lo))
	}
	mid := (b.lo + b.hi) / 2
	x, y := pilfer.Split(w, broodSplit, brood{b.parent, b.lo, mid}, brood{b.parent, mid, b.hi})
	return x.Plus(y)
}

// utsGo forks goroutines above the given depth.
func utsGo(t *uts.Tree, n uts.Node, depth int) uts.Count {
	if int(n.Depth) >= depth {
		return t.Search(n)
	}
	children := t.Children(&n)
	count := n.Count(children)
	if children > 0 {
		count = count.Plus(broodGo(t, n, 0, children, depth))
	}
	return count
}

func broodGo(t *uts.Tree, parent uts.Node, lo, hi, depth int) uts.Count {
	if hi-lo == 1 {
		return utsGo(t, parent.Child(lo), depth)
	}
	mid := (lo + hi) / 2
	x, y := both(
		func() uts.Count { return broodGo(t, parent, lo, mid, depth) },
		func() uts.Count { return broodGo(t, parent, mid, hi, depth) })
	return x.Plus(y)
}

// utsLimited is the cut-off that suits a deep, narrow tree: an inner node gets
// a goroutine of its own only while fewer than about limit are running. Nobody
// waits for a child; each goroutine adds its count to the total as it ends.
func utsLimited(t *uts.Tree, root uts.Node, limit int) uts.Count {
	s := limitedSearch{tree: t, limit: int32(limit)}
	s.spawn(root)
	s.wg.Wait()
	return s.total
}

type limitedSearch struct {
	tree    *uts.Tree
	limit   int32
	running atomic.Int32
	wg      sync.WaitGroup

	mu    sync.Mutex
	total uts.Count
}

func (s *limitedSearch) spawn(n uts.Node) {
	s.running.Add(1)
	s.wg.Go(func() {
		n := n
		count := s.visit(&n, s.tree.Children(&n))
		s.running.Add(-1)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total = s.total.Plus(count)
	})
}

func (s *limitedSearch) visit(n *uts.Node, children int) uts.Count {
	count := n.Count(children)
	for i := range children {
		count = count.Plus(s.visitOrSpawn(n.Child(i)))
	}
	return count
}

func (s *limitedSearch) visitOrSpawn(n uts.Node) uts.Count {
	children := s.tree.Children(&n)
	if children > 0 && s.running.Load() < s.limit {
		s.spawn(n)
		return uts.Count{}
	}
	return s.visit(&n, children)
}
