package affinity

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Topology tells what the machine's online CPUs share, allowed or not.
//
// Each field lists groups of CPU numbers. A group is in increasing order, and
// groups are ordered by their first CPU.
type Topology struct {
	_ [0]func()

	// Cores has a group for each physical core: its SMT siblings.
	Cores [][]int

	// L3 has a group for each level 3 cache. It is empty if the kernel knows of none.
	L3 [][]int

	// Nodes is indexed by the kernel's NUMA node number, unlike the others, and
	// a node without CPUs is nil. A kernel without NUMA has the one node 0.
	Nodes [][]int
}

// ReadTopology reads the machine's topology from /sys.
func ReadTopology() (Topology, error) {
	if runtime.GOOS != "linux" {
		return Topology{}, ErrUnsupported
	}
	t, err := readTopology(os.DirFS("/sys/devices/system"))
	if err != nil {
		return Topology{}, fmt.Errorf("affinity: read the topology in /sys/devices/system: %w", err)
	}
	return t, nil
}

// Spread returns a copy of cpus in the order in which to give them to workers:
// one CPU of each physical core, then a second of each, and so on. Otherwise it
// keeps their order, as it does if the topology cannot be read.
func Spread(cpus []int) []int {
	t, _ := ReadTopology() // An empty topology knows of no siblings.
	return t.spread(cpus)
}

func (t Topology) spread(cpus []int) []int {
	coreOf := make(map[int]int)
	for core, siblings := range t.Cores {
		for _, cpu := range siblings {
			coreOf[cpu] = core
		}
	}

	rounds := [][]int{nil}
	taken := make([]int, len(t.Cores))
	for _, cpu := range cpus {
		round := 0
		if core, ok := coreOf[cpu]; ok {
			round = taken[core]
			taken[core]++
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], cpu)
	}
	return slices.Concat(rounds...)
}

// readTopology reads a tree laid out like /sys/devices/system.
func readTopology(sys fs.FS) (t Topology, err error) {
	online, err := readCPUList(sys, "cpu/online")
	if err != nil {
		return t, err
	}
	if t.Cores, err = readGroups(sys, online, readSiblings); err != nil {
		return t, err
	}
	if t.L3, err = readGroups(sys, online, readL3); err != nil {
		return t, err
	}
	t.Nodes, err = readNodes(sys, online)
	return t, err
}

// readGroups partitions the online CPUs by what read finds in the directory of
// each group's first CPU. A CPU for which it finds nothing is in no group.
func readGroups(sys fs.FS, online []int, read func(sys fs.FS, dir string) ([]int, error)) ([][]int, error) {
	var groups [][]int
	grouped := make(map[int]bool)
	for _, cpu := range online {
		if grouped[cpu] {
			continue
		}
		group, err := read(sys, "cpu/cpu"+strconv.Itoa(cpu))
		if err != nil {
			return nil, err
		}
		if group = intersect(group, online); group == nil {
			continue
		}
		for _, member := range group {
			grouped[member] = true
		}
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })
	return groups, nil
}

func readSiblings(sys fs.FS, dir string) ([]int, error) {
	siblings, err := readCPUList(sys, dir+"/topology/core_cpus_list")
	if errors.Is(err, fs.ErrNotExist) { // older kernels have only the older name
		return readCPUList(sys, dir+"/topology/thread_siblings_list")
	}
	return siblings, err
}

// readL3 goes by each cache's level, since index3 need not be level 3.
func readL3(sys fs.FS, dir string) ([]int, error) {
	files, err := fs.Glob(sys, dir+"/cache/index*/level")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		level, err := fs.ReadFile(sys, file)
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(string(level)) == "3" {
			return readCPUList(sys, path.Dir(file)+"/shared_cpu_list")
		}
	}
	return nil, nil
}

func readNodes(sys fs.FS, online []int) ([][]int, error) {
	ids, err := readCPUList(sys, "node/online") // node numbers, in the same format
	if errors.Is(err, fs.ErrNotExist) {
		return [][]int{online}, nil
	}
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	nodes := make([][]int, slices.Max(ids)+1)
	for _, id := range ids {
		cpus, err := readCPUList(sys, fmt.Sprintf("node/node%d/cpulist", id))
		if err != nil {
			return nil, err
		}
		nodes[id] = intersect(cpus, online)
	}
	return nodes, nil
}

func readCPUList(sys fs.FS, file string) ([]int, error) {
	list, err := fs.ReadFile(sys, file)
	if err != nil {
		return nil, err
	}
	cpus, err := parseCPUList(string(list))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return cpus, nil
}

// intersect returns those of cpus that are in the sorted set.
func intersect(cpus, set []int) []int {
	var both []int
	for _, cpu := range cpus {
		if _, ok := slices.BinarySearch(set, cpu); ok {
			both = append(both, cpu)
		}
	}
	return both
}
