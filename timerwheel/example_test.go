package timerwheel_test

import (
	"fmt"
	"log"
	"time"

	"github.com/pilfer/pilfer/timerwheel"
)

func ExampleDriver() {
	timers, err := timerwheel.NewDriver(time.Millisecond)
	if err != nil {
		log.Fatal(err)
	}
	defer timers.Close()

	timeout := timers.AfterFunc(time.Hour, func() { fmt.Println("timed out") })
	reply := make(chan string)
	timers.AfterFunc(5*time.Millisecond, func() { reply <- "pong" })

	fmt.Println(<-reply)
	fmt.Println("timeout stopped:", timeout.Stop())
	// Output:
	// pong
	// timeout stopped: true
}

// A simulation jumps from one event to the next, with no clock at all.
func ExampleWheel() {
	var wheel timerwheel.Wheel[string]
	ping := &timerwheel.Entry[string]{Value: "ping"}
	hangUp := &timerwheel.Entry[string]{Value: "hang up"}
	wheel.Schedule(ping, 40)
	wheel.Schedule(hangUp, 100)

	for now, ok := wheel.Next(); ok; now, ok = wheel.Next() {
		for e := wheel.Pop(now); e != nil; e = wheel.Pop(now) {
			fmt.Println(now, e.Value)
			if e == ping {
				wheel.Schedule(ping, now+40)
			} else {
				wheel.Cancel(ping)
			}
		}
	}
	// Output:
	// 40 ping
	// 80 ping
	// 100 hang up
}
