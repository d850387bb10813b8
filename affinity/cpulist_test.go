package affinity

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var validLists = map[string][]int{
	"":            nil,
	" \n":         nil,
	"0":           {0},
	"0-3\n":       {0, 1, 2, 3},
	"0-1,8,10-11": {0, 1, 8, 10, 11},
	"5-5":         {5},
	"7, 2 ,4-5":   {2, 4, 5, 7},
	"1-4,2,3-5,1": {1, 2, 3, 4, 5},
	"010":         {10},
	"65534-65535": {65534, 65535},
}

var invalidLists = map[string]string{
	"a":                      `"a": want a number`,
	"1,,2":                   `"": want a number`,
	"1,":                     `"": want a number`,
	"-1":                     `"-1": want a number`,
	"+1":                     `"+1": want a number`,
	"1-":                     `"1-": want a number`,
	"1-2-3":                  `"1-2-3": want a number`,
	"1 2":                    `"1 2": want a number`,
	"0x1":                    `"0x1": want a number`,
	"0-7:2":                  `"0-7:2": want a number`,
	"0,3-1":                  `"3-1": the range runs backwards`,
	"65536":                  "highest CPU number is 65535",
	"0-4000000000":           "highest CPU number is 65535",
	"0-99999999999999999999": "highest CPU number is 65535",
}

func TestParseCPUListSortsAndMerges(t *testing.T) {
	for list, want := range validLists {
		got, err := ParseCPUList(list)
		require.NoError(t, err, "%q", list)
		assert.Equal(t, want, got, "%q", list)
	}
}

func TestParseCPUListNamesTheBadItem(t *testing.T) {
	for list, want := range invalidLists {
		got, err := ParseCPUList(list)
		assert.ErrorContains(t, err, "affinity: CPU list item", "%q", list)
		assert.ErrorContains(t, err, want, "%q", list)
		assert.Nil(t, got)
	}
}

func TestParseCPUListKeepsErrorsShort(t *testing.T) {
	_, err := ParseCPUList(strings.Repeat("9", 1<<20))
	require.Error(t, err)
	assert.Less(t, len(err.Error()), 200)
}

// Expanded one by one, these ranges would fill 26 GB.
func TestParseCPUListDoesNotExpandOverlaps(t *testing.T) {
	got, err := ParseCPUList(strings.Repeat("0-65535,", 50_000) + "0")
	require.NoError(t, err)
	assert.Len(t, got, 65536)
}

func TestFormatCPUListJoinsRuns(t *testing.T) {
	assert.Equal(t, "0-2,4,6-7", formatCPUList([]int{0, 1, 2, 4, 6, 7}))
}

func FuzzParseCPUList(f *testing.F) {
	for list := range validLists {
		f.Add(list)
	}
	for list := range invalidLists {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		cpus, err := ParseCPUList(list)
		if err != nil {
			require.Nil(t, cpus)
			return
		}
		require.Equal(t, strings.TrimSpace(list) == "", len(cpus) == 0)
		previous := -1
		for _, cpu := range cpus {
			if cpu <= previous || cpu > maxCPU {
				t.Fatalf("CPU %d follows %d", cpu, previous)
			}
			previous = cpu
		}

		again, err := ParseCPUList(formatCPUList(cpus))
		require.NoError(t, err)
		require.True(t, slices.Equal(cpus, again), "formatting changed the set")
	})
}
