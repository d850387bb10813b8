package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// The default runtime needs no set-up and no Close.
func ExampleDefault() {
	ctx := context.Background()
	f, err := runtime.Submit(ctx, runtime.Default(), func(context.Context) (int, error) { return strconv.Atoi("42") })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Wait(ctx))
	// Output: 42 <nil>
}

func ExampleRuntime_TryGo() {
	rt, err := runtime.New(runtime.Config{QueueSize: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	rt.Pause() // so that the queue fills
	for range 3 {
		fmt.Println(rt.TryGo(func() {}))
	}
	// Output:
	// <nil>
	// <nil>
	// pilfer: queue is full
}

// A task may wait for its own children, even on one worker.
func ExampleSubmit() {
	rt, err := runtime.New(runtime.Config{Workers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	ctx := context.Background()
	doubled, err := runtime.Submit(ctx, rt, func(ctx context.Context) (int, error) {
		parsed, err := runtime.Submit(ctx, rt, func(context.Context) (int, error) { return strconv.Atoi("21") })
		if err != nil {
			return 0, err
		}
		n, err := parsed.Wait(ctx)
		return 2 * n, err
	}, task.WithPriority(task.High))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(doubled.Wait(ctx))
	// Output: 42 <nil>
}

func ExampleCompute() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	var fib func(w *runtime.Worker, n int) int
	fib = func(w *runtime.Worker, n int) int {
		if n < 2 {
			return n
		}
		a, b := runtime.Split(w, fib, n-1, n-2)
		return a + b
	}
	ctx := context.Background()
	f, err := runtime.Compute(ctx, rt, func(w *runtime.Worker) (int, error) { return fib(w, 20), nil })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Wait(ctx))
	// Output: 6765 <nil>
}

func ExampleGroup() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	fields := []string{"1", "2", "three", "4"}
	numbers := make([]int, len(fields))
	g := rt.NewGroup(context.Background())
	g.SetLimit(2)
	for i, field := range fields {
		g.Go(func(context.Context) (err error) {
			numbers[i], err = strconv.Atoi(field)
			return err
		})
	}
	fmt.Println(g.Wait())
	// Output: strconv.Atoi: parsing "three": invalid syntax
}

// Every field is checked, and the errors come back in the order of the calls of Go.
func ExampleGroup_KeepGoing() {
	g := runtime.Default().NewGroup(context.Background())
	g.KeepGoing()
	for _, field := range []string{"one", "2", "three"} {
		g.Go(func(context.Context) error {
			_, err := strconv.Atoi(field)
			return err
		})
	}
	fmt.Println(g.Wait())
	// Output:
	// strconv.Atoi: parsing "one": invalid syntax
	// strconv.Atoi: parsing "three": invalid syntax
}

// A queue with MaxConcurrent 1 is serial, so its tasks need no lock.
func ExampleRuntime_NewQueue() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	ledger, err := rt.NewQueue(runtime.QueueConfig{Name: "ledger", MaxConcurrent: 1})
	if err != nil {
		log.Fatal(err)
	}

	ctx, balance := context.Background(), 0
	for _, amount := range []int{100, -30, 5} {
		if err := ledger.Go(ctx, func() { balance += amount; fmt.Println(balance) }); err != nil {
			log.Fatal(err)
		}
	}
	if err := ledger.Flush(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 100
	// 70
	// 75
}

// A number in Workers is a cap, so without Blocking the first task would keep the only
// worker from the second.
func ExampleBlocking() {
	rt, err := runtime.New(runtime.Config{Workers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	messages := make(chan string, 1)
	_, err = rt.GoBatch(context.Background(), []func(){
		func() { runtime.Blocking(func() { fmt.Println(<-messages) }) },
		func() { messages <- "hello" },
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: hello
}

// The long task lets the short one run, although there is only one worker.
func ExampleYield() {
	rt, err := runtime.New(runtime.Config{Workers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	var stop atomic.Bool
	_, err = rt.GoBatch(context.Background(), []func(){
		func() {
			for !stop.Load() {
				runtime.Yield()
			}
			fmt.Println("stopped")
		},
		func() { stop.Store(true) },
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: stopped
}

// A task that holds a key cannot wait for another task with that key, so the wait
// returns ErrDeadlock at once.
func Example_errDeadlock() {
	rt, account := runtime.Default(), task.WithKey("account 7")
	err := rt.Run(context.Background(), func(w *runtime.Worker) error {
		return rt.Run(w.Context(), func(*runtime.Worker) error { return nil }, account)
	}, account)
	fmt.Println(errors.Is(err, runtime.ErrDeadlock))
	// Output: true
}

func ExampleRuntime_Shutdown() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	endless, err := runtime.Submit(context.Background(), rt, func(ctx context.Context) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	fmt.Println(rt.Shutdown(ctx))
	<-endless.Done()
	fmt.Println(endless.Outcome())
	fmt.Println(errors.Is(rt.TryGo(func() {}), runtime.ErrClosed))
	// Output:
	// context deadline exceeded
	// canceled
	// true
}

// Flags that are registered after a file has been loaded override it.
func ExampleConfig() {
	var cfg runtime.Config
	if err := json.Unmarshal([]byte(`{"workers": 2, "policy": "strict", "idleTimeout": "30s"}`), &cfg); err != nil {
		log.Fatal(err)
	}
	flags := flag.NewFlagSet("server", flag.ExitOnError)
	cfg.RegisterFlags(flags, "pool-")
	if err := flags.Parse([]string{"-pool-workers", "8"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Workers, cfg.Policy, cfg.IdleTimeout)
	// Output: 8 strict 30s
}
