package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A request that cannot start in time is shed, although no worker is free to notice.
func ExampleConfig_maxDelay() {
	rt, err := runtime.New(runtime.Config{MaxDelay: runtime.Duration(10 * time.Millisecond)})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	rt.Pause() // as if all workers were busy
	err = rt.Run(context.Background(), func(*runtime.Worker) error { return nil })
	if errors.Is(err, task.ErrShed) {
		fmt.Println("overloaded: try again later")
	}
	// Output: overloaded: try again later
}

func ExampleThen() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	ctx := context.Background()
	parsed, err := runtime.Submit(ctx, rt, func(context.Context) (int, error) { return strconv.Atoi("255") })
	if err != nil {
		log.Fatal(err)
	}
	hex, err := runtime.Then(ctx, rt, parsed, func(_ context.Context, n int) (string, error) {
		return fmt.Sprintf("%#x", n), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(hex.Wait(ctx))
	// Output: 0xff <nil>
}

// The loop that feeds a group stops once a member has failed.
func ExampleGroup_Context() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	g := rt.NewGroup(context.Background())
	g.SetLimit(4)
	for page := 0; g.Context().Err() == nil; page++ {
		g.Go(func(context.Context) error {
			if page == 100 {
				return fmt.Errorf("page %d is damaged", page)
			}
			return nil
		})
	}
	fmt.Println(g.Wait())
	// Output: page 100 is damaged
}
