package graph_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
)

func Example() {
	ok := func(*runtime.Worker) error { return nil }
	g, err := graph.New("release",
		graph.Node{Name: "compile", Run: ok},
		graph.Node{Name: "docs", Run: ok},
		graph.Node{Name: "test", After: []string{"compile"}, Run: func(*runtime.Worker) error {
			return errors.New("2 tests failed")
		}},
		graph.Node{Name: "publish", After: []string{"test", "docs"}, Run: ok},
	)
	if err != nil {
		log.Fatal(err)
	}
	runtime.Do(func(w *runtime.Worker) {
		report, err := g.Run(w, graph.KeepGoing)
		for res := range report.Results() {
			fmt.Println(res.Name, res.Outcome)
		}
		fmt.Println(err)
	})
	// Output:
	// compile succeeded
	// docs succeeded
	// test failed
	// publish skipped
	// graph: "release": node "test": 2 tests failed
}

func ExampleNew_cycle() {
	ok := func(*runtime.Worker) error { return nil }
	_, err := graph.New("farm",
		graph.Node{Name: "hen", After: []string{"egg"}, Run: ok},
		graph.Node{Name: "egg", After: []string{"hen"}, Run: ok},
	)
	fmt.Println(err)
	// Output: graph: "farm": cycle: "hen" after "egg" after "hen"
}

func ExampleGraph_WriteDOT() {
	ok := func(*runtime.Worker) error { return nil }
	g, err := graph.New("tea",
		graph.Node{Name: "boil", Run: ok},
		graph.Node{Name: "brew", After: []string{"boil"}, Run: ok},
	)
	if err != nil {
		log.Fatal(err)
	}
	if err := g.WriteDOT(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// digraph {
	// 	graph [label="tea", labelloc=t, rankdir=LR, fontname=Helvetica];
	// 	node [shape=box, margin=0.15, style="rounded,filled", fillcolor=white, fontname=Helvetica];
	// 	n0 [label="boil"];
	// 	n1 [label="brew"];
	// 	n0 -> n1;
	// }
}

// Each cell of a grid counts the paths to it, from the cells above and to the left.
func ExampleNewIndexed() {
	const side = 4
	before := func(deps []int, i int) []int {
		if i >= side {
			deps = append(deps, i-side)
		}
		if i%side > 0 {
			deps = append(deps, i-1)
		}
		return deps
	}
	paths := [side * side]int{0: 1}
	g, err := graph.NewIndexed("paths", len(paths), before, func(_ *runtime.Worker, i int) error {
		for _, d := range before(nil, i) {
			paths[i] += paths[d]
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	runtime.Do(func(w *runtime.Worker) { _, err = g.Run(w, graph.StopAtFirstError) })
	fmt.Println(paths[len(paths)-1], err)
	// Output: 20 <nil>
}
