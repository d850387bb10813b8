package workspan_test

import (
	"crypto/sha256"
	"fmt"
	"path"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/runtime/workspan"
)

// A slow serial step comes before a parallel loop, and the report names it.
func ExampleMeasure() {
	load := func() [][]byte {
		time.Sleep(200 * time.Millisecond)
		return make([][]byte, 100)
	}
	report := workspan.Measure(64, func(w *runtime.Worker) {
		blocks := load()
		parallel.Map(w, blocks, func(_ *runtime.Worker, b []byte) [32]byte { return sha256.Sum256(b) })
	})

	// fmt.Println(report) prints the whole table.
	longest := report.Sites[0]
	fmt.Println(longest.What, "in", path.Base(longest.File))
	// Output: before parallel.Map in example_test.go
}

func ExampleReport_Speedup() {
	report := workspan.Report{Work: time.Second, Span: 50 * time.Millisecond}
	for _, workers := range []int{2, 8, 64} {
		least, most := report.Speedup(workers)
		fmt.Printf("%d workers: %.1f to %.1f\n", workers, least, most)
	}
	// Output:
	// 2 workers: 1.9 to 2.0
	// 8 workers: 5.9 to 8.0
	// 64 workers: 15.4 to 20.0
}
