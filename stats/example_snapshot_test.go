//go:build !pilfer_nostats

package stats_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pilfer/pilfer/runtime"
)

func ExampleSnapshot() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	for range 100 {
		if err := rt.Go(context.Background(), func() {}); err != nil {
			log.Fatal(err)
		}
	}
	rt.Close()

	s := rt.Stats() // fmt.Println(s) prints all of it, as tables.
	fmt.Println(s.Submitted, "submitted,", s.Completed, "completed")
	// Output: 100 submitted, 100 completed
}
