package stats_test

import (
	"fmt"
	"sync"
	"time"

	"github.com/pilfer/pilfer/stats"
)

func ExampleHistogram_Quantile() {
	h := stats.Histogram{Count: 100, Buckets: []stats.Bucket{
		{Min: 400 * time.Nanosecond, Max: 500 * time.Nanosecond, Count: 90},
		{Min: 8 * time.Millisecond, Max: 10 * time.Millisecond, Count: 10},
	}}
	fmt.Println(h.Quantile(0.45), h.Quantile(0.99))
	// Output: 450ns 9.8ms
}

func ExampleCounter() {
	// As plain atomics these would share a cache line, and slow each other down.
	var hits, misses stats.Counter

	var wg sync.WaitGroup
	wg.Go(func() { hits.Add(3) })
	wg.Go(func() { misses.Add(1) })
	wg.Wait()
	fmt.Println(hits.Load(), misses.Load())
	// Output: 3 1
}
