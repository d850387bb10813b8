package errgroup_test

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/pilfer/pilfer/runtime/errgroup"
)

func ExampleGroup() {
	texts := []string{"one", "two", "three"}
	sums := make([][sha256.Size]byte, len(texts))

	var g errgroup.Group
	for i, text := range texts {
		g.Go(func() error {
			sums[i] = sha256.Sum256([]byte(text))
			return nil
		})
	}
	err := g.Wait()
	fmt.Printf("%x %v\n", sums[2][:4], err)
	// Output: 8b5b9db0 <nil>
}

// Members may wait for each other, as goroutines do.
func ExampleWithContext() {
	g, ctx := errgroup.WithContext(context.Background())
	numbers := make(chan int)
	g.Go(func() error {
		defer close(numbers)
		for n := 1; ; n++ {
			select {
			case numbers <- n:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	g.Go(func() error {
		for n := range numbers {
			if n*n > 50 {
				return fmt.Errorf("%d is too large", n)
			}
		}
		return nil
	})
	fmt.Println(g.Wait())
	// Output: 8 is too large
}
