package sched

import (
	"encoding/binary"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A netPoller parks a goroutine in Go's network poller for the shortest time.
//
// runtime.Gosched is not enough for the host's sockets: the goroutine stays
// runnable, and a P polls the network only when nothing is. So the Worker waits
// on an eventfd that it has just signalled. The poll that finds it ready finds
// the host's sockets too, but Go runs the Worker first and only queues their
// goroutines. The caller's Gosched then lets those run, which in the benchmark of neighbours
// cuts the median wait to a quarter.
//
// Its fields are guarded by pausing.
type netPoller struct {
	isOpen atomic.Bool // file != nil, for anyone to read
	file   *os.File    // nil until needed, and closed when a Scheduler is idle
	conn   syscall.RawConn
	read   func(fd uintptr) bool // p.signalOnce, bound once so that poll does not allocate
	signal bool
	one    [8]byte // what is written; as a variable it would be allocated under the race detector
}

// poller serves all Schedulers, since one poll finds every socket.
var poller netPoller

func (p *netPoller) poll() {
	if pausing.TryLock() {
		if p.file != nil || p.open() == nil { // out of descriptors, the host's goroutines are still served
			p.signal = true
			_ = p.conn.Read(p.read) // an error only cuts the wait short
		}
		pausing.Unlock()
	}
}

func (p *netPoller) open() error {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return err
	}
	p.file = os.NewFile(uintptr(fd), "pilfer")
	p.isOpen.Store(true)
	if p.read == nil {
		p.read = p.signalOnce
	}
	if p.conn, err = p.file.SyscallConn(); err != nil {
		p.closeFile()
	}
	return err
}

// signalOnce asks for a wait on its first call, and ends the Read on its second.
// Go polls edge-triggered, and each write is an edge, so nothing need be read.
func (p *netPoller) signalOnce(fd uintptr) (done bool) {
	if !p.signal {
		return true
	}
	p.signal = false
	binary.NativeEndian.PutUint64(p.one[:], 1)
	_, err := unix.Write(int(fd), p.one[:])
	return err != nil
}

// close closes the descriptor. Whoever needs it next opens another.
func (p *netPoller) close() {
	if p.isOpen.Load() {
		pausing.Lock()
		p.closeFile()
		pausing.Unlock()
	}
}

func (p *netPoller) closeFile() {
	if p.file != nil {
		_ = p.file.Close()
		p.file, p.conn = nil, nil
		p.isOpen.Store(false)
	}
}
