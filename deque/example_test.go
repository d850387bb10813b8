package deque_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pilfer/pilfer/deque"
)

func ExampleOwner() {
	var jobs deque.Owner[string]
	for _, job := range []string{"oldest", "middle", "newest"} {
		jobs.Push(&job)
	}

	stolen := make(chan *string)
	go func(thief *deque.Thief[string]) { stolen <- thief.Steal() }(jobs.Thief())

	fmt.Println("owner:", *jobs.Pop())
	fmt.Println("thief:", *<-stolen)
	// Output:
	// owner: newest
	// thief: oldest
}

func ExampleRing() {
	ring, err := deque.NewRing[int](3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ring.TryPushBatch([]int{10, 20, 30, 40}), "fit")
	fmt.Println(ring.TryPop())
	// Output:
	// 3 fit
	// 10 true
}

func ExampleQueue() {
	ctx := context.Background()
	lines, err := deque.NewQueue[string](2)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer lines.Close()
		if _, err := lines.PushBatch(ctx, []string{"one", "two", "three"}); err != nil {
			log.Print(err)
		}
	}()

	for {
		line, err := lines.Pop(ctx)
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(line)
	}
	// Output:
	// one
	// two
	// three
	// deque: queue is closed
}
