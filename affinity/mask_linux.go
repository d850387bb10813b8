package affinity

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// A mask is a set of CPUs in the kernel's format.
type mask struct{ set unix.CPUSetDynamic }

// maskOf requires at least one CPU.
func maskOf(cpus ...int) mask {
	set := unix.NewCPUSet(slices.Max(cpus) + 1)
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return mask{set}
}

func fullMask() mask {
	set := unix.NewCPUSet(maxCPU + 1)
	set.Fill()
	return mask{set}
}

func (m mask) cpus() []int {
	cpus := make([]int, 0, m.set.Count())
	for cpu := 0; len(cpus) < cap(cpus); cpu++ {
		if m.set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// processMask returns the main thread's mask. Linux keeps none for a process;
// this is the one that taskset and /proc show, and Pin never changes it.
func processMask() (mask, error) { return readMask(unix.Getpid()) }

func threadMask() (mask, error) { return readMask(0) }

// setThreadMask gives the calling thread those CPUs of m that the kernel permits.
func setThreadMask(m mask) error {
	err := unix.SchedSetaffinityDynamic(0, m.set)
	if errors.Is(err, unix.EINVAL) { // there are none
		return errNotPermitted
	}
	return err
}

// readMask starts with the C library's 1,024 CPUs. The kernel refuses a buffer
// that is smaller than its own mask, without saying how large that is.
func readMask(thread int) (mask, error) {
	for size := 1024; ; size *= 2 {
		set := unix.NewCPUSet(size)
		err := unix.SchedGetaffinityDynamic(thread, set)
		if err == nil {
			return mask{set}, nil
		}
		if !errors.Is(err, unix.EINVAL) || size > maxCPU {
			return mask{}, fmt.Errorf("affinity: read the CPU set: %w", err)
		}
	}
}

func threadID() int { return unix.Gettid() }

func onMainThread() bool { return unix.Gettid() == unix.Getpid() }
