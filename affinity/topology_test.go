package affinity

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A fakeSys is a tree like /sys/devices/system, by file name.
type fakeSys map[string]string

// machine returns a tree in which each argument lists CPU lists, apart by spaces.
func machine(online, cores, l3 string) fakeSys {
	sys := fakeSys{"cpu/online": online}
	sys.share(cores, "topology/core_cpus_list")
	sys.share(cores, "cache/index0/shared_cpu_list", "cache/index0/level", "1")
	sys.share(l3, "cache/index3/shared_cpu_list", "cache/index3/level", "3")
	return sys
}

// share writes each list to listFile of its CPUs, and perhaps one more file.
func (sys fakeSys) share(lists, listFile string, fileAndText ...string) fakeSys {
	for list := range strings.FieldsSeq(lists) {
		cpus, _ := ParseCPUList(list)
		for _, cpu := range cpus {
			dir := fmt.Sprintf("cpu/cpu%d/", cpu)
			sys[dir+listFile] = list
			if fileAndText != nil {
				sys[dir+fileAndText[0]] = fileAndText[1]
			}
		}
	}
	return sys
}

func (sys fakeSys) with(files fakeSys) fakeSys {
	maps.Copy(sys, files)
	return sys
}

func (sys fakeSys) fs() fs.FS {
	tree := fstest.MapFS{}
	for name, text := range sys {
		tree[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return tree
}

func TestTopologyOfKnownMachines(t *testing.T) {
	type groups = [][]int
	tests := []struct {
		name             string
		sys              fakeSys
		cores, l3, nodes groups
	}{{
		name: "two sockets with SMT",
		sys: machine("0-7", "0,4 1,5 2,6 3,7", "0-1,4-5 2-3,6-7").with(fakeSys{
			"node/online": "0-1", "node/node0/cpulist": "0-1,4-5", "node/node1/cpulist": "2-3,6-7",
		}),
		cores: groups{{0, 4}, {1, 5}, {2, 6}, {3, 7}},
		l3:    groups{{0, 1, 4, 5}, {2, 3, 6, 7}},
		nodes: groups{{0, 1, 4, 5}, {2, 3, 6, 7}},
	}, {
		name:  "hybrid, with a core outside the L3",
		sys:   machine("0-3", "0-1 2 3", "0-2"),
		cores: groups{{0, 1}, {2}, {3}},
		l3:    groups{{0, 1, 2}},
		nodes: groups{{0, 1, 2, 3}},
	}, {
		name: "offline CPUs",
		sys: machine("0,3", "0-1 2-3", "0-3").with(fakeSys{
			"node/online": "0", "node/node0/cpulist": "0-3",
		}),
		cores: groups{{0}, {3}},
		l3:    groups{{0, 3}},
		nodes: groups{{0, 3}},
	}, {
		name: "sparse nodes, one with memory only",
		sys: machine("0-1", "0 1", "").with(fakeSys{
			"node/online": "0-1,3", "node/node0/cpulist": "1", "node/node1/cpulist": "", "node/node3/cpulist": "0",
		}),
		cores: groups{{0}, {1}},
		nodes: groups{{1}, nil, nil, {0}},
	}, {
		name:  "L3 at another index",
		sys:   machine("0-1", "0 1", "").share("0-1", "cache/index2/shared_cpu_list", "cache/index2/level", "3"),
		cores: groups{{0}, {1}},
		l3:    groups{{0, 1}},
		nodes: groups{{0, 1}},
	}, {
		name:  "old kernel without caches or NUMA",
		sys:   machine("0-1", "", "").share("0-1", "topology/thread_siblings_list"),
		cores: groups{{0, 1}},
		nodes: groups{{0, 1}},
	}, {
		name:  "numbers beyond 1023",
		sys:   machine("2,10,4095", "2,4095 10", ""),
		cores: groups{{2, 4095}, {10}},
		nodes: groups{{2, 10, 4095}},
	}}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := readTopology(tt.sys.fs())
			require.NoError(t, err)
			assert.Equal(t, tt.cores, got.Cores)
			assert.Equal(t, tt.l3, got.L3)
			assert.Equal(t, tt.nodes, got.Nodes)
		})
	}
}

func TestTopologyErrorNamesTheFile(t *testing.T) {
	for file, sys := range map[string]fakeSys{
		"cpu/online":                             {},
		"cpu/cpu1/topology/thread_siblings_list": machine("0-1", "0", ""),
		"cpu/cpu0/topology/core_cpus_list":       machine("0", "0", "").with(fakeSys{"cpu/cpu0/topology/core_cpus_list": "x"}),
		"cpu/cpu0/cache/index3/shared_cpu_list":  machine("0", "0", "").with(fakeSys{"cpu/cpu0/cache/index3/level": "3"}),
		"node/online":                            machine("0", "0", "").with(fakeSys{"node/online": "1-0"}),
		"node/node0/cpulist":                     machine("0", "0", "").with(fakeSys{"node/online": "0"}),
	} {
		_, err := readTopology(sys.fs())
		assert.ErrorContains(t, err, file)
	}
}

func TestSpreadUsesEveryCoreBeforeAnySibling(t *testing.T) {
	pairs := [][]int{{0, 1}, {2, 3}, {4, 5}}
	tests := []struct {
		name       string
		cores      [][]int
		cpus, want []int
	}{
		{"adjacent siblings", pairs, []int{0, 1, 2, 3, 4, 5}, []int{0, 2, 4, 1, 3, 5}},
		{"a sibling alone counts as its core", pairs, []int{0, 1, 3, 5}, []int{0, 3, 5, 1}},
		{"the given order is kept", pairs, []int{5, 4, 1, 0}, []int{5, 1, 4, 0}},
		{"four threads a core", [][]int{{0, 1, 2, 3}, {4, 5}}, []int{0, 1, 2, 3, 4, 5}, []int{0, 4, 1, 5, 2, 3}},
		{"unknown CPUs", pairs, []int{0, 1, 9, -1}, []int{0, 9, -1, 1}},
		{"no topology", nil, []int{3, 1, 2}, []int{3, 1, 2}},
		{"no CPUs", pairs, nil, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			given := slices.Clone(tt.cpus)
			assert.Equal(t, tt.want, Topology{Cores: tt.cores}.spread(given))
			assert.Equal(t, tt.cpus, given)
		})
	}
}
