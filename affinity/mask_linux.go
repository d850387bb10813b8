package affinity

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// A mask is a set of CPUs in the kernel's format.
type mask struct{ set unix.CPUSetDynamic }

func maskOf(cpu int) mask {
	set := unix.NewCPUSet(cpu + 1)
	set.Set(cpu)
	return mask{set}
}

func (m mask) has(cpu int) bool { return cpu >= 0 && m.set.IsSet(cpu) }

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

func setThreadMask(m mask) error { return unix.SchedSetaffinityDynamic(0, m.set) }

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
