//go:build !linux

package sched

import "runtime"

// A poller lets the host's goroutines and timers run. Without an eventfd it
// does not reach the network poller, which Go then visits every 10 ms.
type poller struct{}

func (*poller) yield() { runtime.Gosched() }
func (*poller) close() {}
