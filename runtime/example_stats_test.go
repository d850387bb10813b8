//go:build !pilfer_nostats

package runtime_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
)

func ExampleRuntime_Go() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	var sum atomic.Int64
	for i := range int64(100) {
		if err := rt.Go(context.Background(), func() { sum.Add(i) }); err != nil {
			log.Fatal(err)
		}
	}
	rt.Close() // runs all that was accepted
	fmt.Println(sum.Load(), rt.Stats().Completed)
	// Output: 4950 100
}
