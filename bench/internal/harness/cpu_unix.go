//go:build unix

package harness

import (
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime returns the user and system time of all the process's threads.
func cpuTime() time.Duration {
	var ts unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &ts); err != nil {
		panic(err)
	}
	return time.Duration(ts.Nano())
}
