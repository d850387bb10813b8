package explore_test

import (
	"fmt"

	"github.com/pilfer/pilfer/internal/explore"
)

// Two threads increment a counter in two steps each.
func ExampleRun() {
	result := explore.Run(explore.Options{Preemptions: 2}, func() {
		var (
			object explore.Object
			count  int
		)
		increment := func() {
			explore.Step("load")
			object.Read()
			seen := count

			explore.Step("store")
			object.Write()
			count = seen + 1
		}
		explore.Parallel(increment, increment)
		explore.Assert(count == 2, "the count is %d", count)
	})
	fmt.Println(result.Failure.Message)
	// Output: the count is 1
}
