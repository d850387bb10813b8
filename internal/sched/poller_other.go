//go:build !linux

package sched

// A netPoller does nothing without an eventfd. Go then visits the network poller every 10 ms.
type netPoller struct{}

var poller netPoller

func (*netPoller) poll()  {}
func (*netPoller) close() {}
