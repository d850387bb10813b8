// Contestant is the process in which one Go contestant plays its rounds. The
// benchmark builds and starts it.
package main

import (
	"log"
	"os"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/workloads"
)

func main() {
	workloads.RunHelper()
	if err := harness.Serve(workloads.All(), os.Args[1:], os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
