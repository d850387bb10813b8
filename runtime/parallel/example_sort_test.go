package parallel_test

import (
	"fmt"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// A time is neither a number nor a string, so it needs a comparison function.
func ExampleSortFunc() {
	day := func(d int) time.Time { return time.Date(2024, time.March, d, 0, 0, 0, 0, time.UTC) }
	days := []time.Time{day(17), day(3), day(9)}
	runtime.Do(func(w *runtime.Worker) { parallel.SortFunc(w, days, time.Time.Compare) })
	fmt.Println(days[0].Day(), days[1].Day(), days[2].Day())
	// Output: 3 9 17
}
