package affinity_test

import (
	"fmt"
	"log"
	"sync"

	"github.com/pilfer/pilfer/affinity"
)

// Start a pinned goroutine on each allowed CPU, physical cores first.
func ExampleGo() {
	cpus, err := affinity.Allowed()
	if err != nil {
		log.Print(err)
		return
	}
	var wg sync.WaitGroup
	for _, cpu := range affinity.Spread(cpus) {
		wg.Add(1)
		affinity.Go(cpu, func(_ *affinity.Pinned, err error) {
			defer wg.Done()
			if err != nil {
				fmt.Println("running unpinned:", err)
			}
			// The work goes here.
		})
	}
	wg.Wait()
	// Output:
}

func ExamplePin() {
	pinned, err := affinity.Pin(0)
	if err != nil {
		log.Print("running unpinned: ", err)
		return
	}
	fmt.Println("on CPU 0")
	if err := pinned.Restore(); err != nil {
		log.Print(err)
	}
}

func ExampleReadTopology() {
	t, err := affinity.ReadTopology()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(t.Cores), "cores;", len(t.L3), "L3 caches; CPUs by NUMA node:", t.Nodes)
}

func ExampleParseCPUList() {
	fmt.Println(affinity.ParseCPUList("8,0-3"))
	fmt.Println(affinity.ParseCPUList("0-999999"))
	// Output:
	// [0 1 2 3 8] <nil>
	// [] affinity: CPU list item "0-999999": the highest CPU number is 65535
}
