//go:build !linux

package sched

import "runtime"

// A netPoller lets the host's goroutines and timers run. Without an eventfd it
// does not reach the network poller, which Go then visits every 10 ms.
type netPoller struct{}

var poller netPoller

func (*netPoller) yield() { runtime.Gosched() }
func (*netPoller) close() {}
