package affinity

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxCPU is the highest CPU number. Linux can be built for at most 8,192 CPUs,
// which leaves room to spare.
const maxCPU = 1<<16 - 1

// ParseCPUList parses a list of CPU numbers and ranges such as "0-3,8,10-11",
// the format of sysfs and cpusets, and returns the CPUs in increasing order,
// each once. Space around an item is ignored, and a blank list holds no CPUs.
// The highest number accepted is 65535.
func ParseCPUList(list string) ([]int, error) {
	cpus, err := parseCPUList(list)
	if err != nil {
		return nil, fmt.Errorf("affinity: %w", err)
	}
	return cpus, nil
}

func parseCPUList(list string) ([]int, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	var ranges []cpuRange
	for item := range strings.SplitSeq(list, ",") {
		r, err := parseRange(strings.TrimSpace(item))
		if err != nil {
			return nil, fmt.Errorf("CPU list item %.40q: %w", strings.TrimSpace(item), err)
		}
		ranges = append(ranges, r)
	}

	// In sorted ranges each CPU is visited once, however often they overlap.
	slices.SortFunc(ranges, func(a, b cpuRange) int { return cmp.Compare(a.first, b.first) })
	var cpus []int
	cpu := 0
	for _, r := range ranges {
		for cpu = max(cpu, r.first); cpu <= r.last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

type cpuRange struct{ first, last int }

func parseRange(item string) (r cpuRange, err error) {
	first, last, isRange := strings.Cut(item, "-")
	if !isRange {
		last = first
	}
	if r.first, err = parseCPU(first); err != nil {
		return r, err
	}
	if r.last, err = parseCPU(last); err != nil {
		return r, err
	}
	if r.first > r.last {
		return r, errors.New("the range runs backwards")
	}
	return r, nil
}

func parseCPU(s string) (int, error) {
	n, err := strconv.ParseUint(s, 10, 32)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, errors.New("want a number such as 3 or a range such as 0-7")
	case err != nil || n > maxCPU:
		return 0, fmt.Errorf("the highest CPU number is %d", maxCPU)
	}
	return int(n), nil
}

// formatCPUList is the inverse of ParseCPUList.
func formatCPUList(cpus []int) string {
	var items []string
	for len(cpus) > 0 {
		n := 1
		for n < len(cpus) && cpus[n] == cpus[0]+n {
			n++
		}
		item := strconv.Itoa(cpus[0])
		if n > 1 {
			item += "-" + strconv.Itoa(cpus[n-1])
		}
		items, cpus = append(items, item), cpus[n:]
	}
	return strings.Join(items, ",")
}
