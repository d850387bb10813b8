package task_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A tenant that floods a queue meets its own bound, and the others still get in.
func ExampleWithTenant() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	api, err := rt.NewQueue(runtime.QueueConfig{Name: "api", TenantSize: 2, Overflow: runtime.Refuse})
	if err != nil {
		log.Fatal(err)
	}

	api.Pause() // so that the tasks wait
	render := func(context.Context) (string, error) { return "page", nil }
	for _, tenant := range []string{"noisy", "noisy", "noisy", "quiet"} {
		_, err := runtime.Submit(context.Background(), api, render, task.WithTenant(tenant, 1))
		fmt.Println(tenant, err)
	}
	// Output:
	// noisy <nil>
	// noisy <nil>
	// noisy pilfer: queue is full for tenant "noisy"
	// quiet <nil>
}

// The tasks of one key run one at a time and in order, so its state needs no lock.
func ExampleWithKey() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}

	statements := map[string]*[]int{"savings": {}, "checking": {}}
	for amount := range 5 {
		for account, statement := range statements {
			_, err := runtime.Submit(context.Background(), rt, func(context.Context) (int, error) {
				*statement = append(*statement, amount)
				return len(*statement), nil
			}, task.WithKey(account))
			if err != nil {
				log.Fatal(err)
			}
		}
	}
	rt.Close()
	fmt.Println(*statements["savings"], *statements["checking"])
	// Output: [0 1 2 3 4] [0 1 2 3 4]
}

// A hedged request: the second replica is asked only if the first is slow, and the loser is canceled.
func ExampleFirst() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	ctx := context.Background()
	primary, err := runtime.Submit(ctx, rt, func(ctx context.Context) (string, error) {
		runtime.Blocking(func() { <-ctx.Done() }) // it hangs
		return "", ctx.Err()
	})
	if err != nil {
		log.Fatal(err)
	}
	backup, err := runtime.Submit(ctx, rt, func(context.Context) (string, error) { return "from the backup", nil },
		task.WithDelay(10*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(task.First(ctx, primary, backup))
	// Output: from the backup <nil>
}

// Each result is handled as soon as it is there. The index says whose it is.
func ExampleAsCompleted() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	ctx := context.Background()
	inputs := []string{"1", "two", "3"}
	futures := make([]*task.Future[int], len(inputs))
	for i, text := range inputs {
		if futures[i], err = runtime.Submit(ctx, rt, func(context.Context) (int, error) { return strconv.Atoi(text) }); err != nil {
			log.Fatal(err)
		}
	}
	for i, f := range task.AsCompleted(ctx, futures...) {
		fmt.Println(inputs[i], f.Outcome())
	}
	// Unordered output:
	// 1 completed
	// two failed
	// 3 completed
}
