package sched

// Workers that are pinned to CPUs. A CPU belongs to a position, so a Worker moves to
// the CPU of each slot that it takes.

import (
	"fmt"
	"slices"

	"github.com/pilfer/pilfer/affinity"
)

// spareThreads is how many Workers beyond one for each slot may be pinned. A
// pinned Worker keeps its thread while it is suspended, and Go ends a program
// at 10,000 threads, so those started beyond this run unpinned.
const spareThreads = 64

// Pinning says where Workers run. The zero value leaves that to the system. It is made of
// functions so that a program which never pins does not link them.
type Pinning struct {
	cpus  []int
	start func(*Worker) // starts its goroutine on its CPU
	move  func(*Worker) // moves its thread to its CPU
}

// PinTo deals cpus to the positions in order. unpinned is told of each failure to pin a
// Worker, which goes on regardless.
func PinTo(cpus []int, unpinned func(cpu int, err error)) Pinning {
	before, _ := affinity.Allowed() // if this fails, no CPU counts as taken
	return Pinning{
		cpus: cpus,
		start: func(w *Worker) {
			affinity.Go(w.cpu, func(thread *affinity.Pinned, err error) {
				if err != nil {
					unpinned(w.cpu, err)
				} else if err := checkNotTaken(w.cpu, before); err != nil {
					unpinned(w.cpu, err)
					if thread.Restore() == nil {
						thread = nil
					}
				}
				w.thread = thread
				w.main()
			})
		},
		move: func(w *Worker) {
			err := checkNotTaken(w.cpu, before)
			if err == nil {
				err = w.thread.Move(w.cpu)
			}
			if err != nil {
				unpinned(w.cpu, err)
			}
		},
	}
}

// checkNotTaken fails if an operator has taken cpu from the process, which had those before.
// The kernel would still let a thread pin itself there.
func checkNotTaken(cpu int, before []int) error {
	now, err := affinity.Allowed()
	if err == nil && slices.Contains(before, cpu) && !slices.Contains(now, cpu) {
		return fmt.Errorf("CPU %d has been taken from the process", cpu)
	}
	return err
}
