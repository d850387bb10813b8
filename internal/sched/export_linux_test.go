//go:build !pilfer_explore

package sched

import "os"

// OpenPoller returns the eventfd, as a Worker's yield to Go would have left it.
func OpenPoller() (_ *os.File, err error) {
	pausing.Lock()
	defer pausing.Unlock()
	if poller.file == nil {
		err = poller.open()
	}
	return poller.file, err
}
