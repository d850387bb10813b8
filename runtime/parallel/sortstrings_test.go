package parallel_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// longPrefixes make strings that share long prefixes, and part a few at a time.
var longPrefixes = map[string]func(*rand.Rand) string{
	"uneven depth": func(rng *rand.Rand) string {
		return fmt.Sprint(strings.Repeat("subfolder/", rng.IntN(40)), rng.Uint64())
	},
	"binary tree": func(rng *rand.Rand) (path string) {
		for range 16 {
			path += []string{"the-left-one/", "the-right-one/"}[rng.IntN(2)]
		}
		return path
	},
	"URLs": func(rng *rand.Rand) string {
		return fmt.Sprintf("https://www.example.com/catalogue/%d/reviews?page=%d&session=%x", rng.IntN(1+rng.IntN(50)), rng.IntN(9), rng.Uint32())
	},
	"one prefix": func(rng *rand.Rand) string { return fmt.Sprint(strings.Repeat("-", 700), rng.Uint32()) },
}

func TestSortByCallsKeyAFewTimesForPathsAndURLs(t *testing.T) {
	p, rng := newPool(t, 2), newRand(t)
	for name, text := range longPrefixes {
		s := make([]string, sharedRound)
		for i := range s {
			s[i] = text(rng)
		}
		want := slices.Sorted(slices.Values(s))
		var calls atomic.Int64
		p.do(t, func(w *runtime.Worker) {
			parallel.SortBy(w, s, func(e string) string { calls.Add(1); return e })
		})
		assert.True(t, slices.Equal(want, s), name)
		assert.Less(t, calls.Load(), int64(4*len(s)), name)
	}
}

// A walk lists "a/b" before "a.go", which is less. Larger groups in no order are not
// worth merging, and would take a comparison for each doubling of their size.
func TestSortByOfStringsThatAreNearlyInOrder(t *testing.T) {
	p, rng := newPool(t, 2), newRand(t)
	for group, n := range map[int]int{20: sharedRound, 1000: 8 * sharedRound} {
		if brief() && n > sharedRound {
			continue
		}
		keys := make([]string, n)
		for i := range keys {
			keys[i] = fmt.Sprintf("/usr/share/%06d/%d", i/group, rng.IntN(group))
		}
		got := upTo(len(keys))
		var calls atomic.Int64
		p.do(t, func(w *runtime.Worker) { parallel.SortBy(w, got, func(i int) string { calls.Add(1); return keys[i] }) })
		assert.True(t, slices.IsSortedFunc(got, func(i, j int) int { return cmp.Or(strings.Compare(keys[i], keys[j]), i-j) }))
		assert.True(t, slices.Equal(upTo(len(keys)), slices.Sorted(slices.Values(got))))
		assert.Less(t, calls.Load(), int64(4*len(keys)), group)
	}
}

// The strings are prefixes of a few stems, with a byte changed. So they end, and
// differ, at every distance from the edges of words and of ranks.
func TestSortByOfStringsThatAreNearlyPrefixesOfEachOther(t *testing.T) {
	p := newPool(t, 3)
	letters := rapid.SampledFrom([]byte{0, 1, 'a', 0x7f, 0x80, 0xff})
	rapid.Check(t, func(t *rapid.T) {
		stems := rapid.SliceOfN(rapid.SliceOfN(letters, 1, 30), 1, 3).Draw(t, "stems")
		prefix := strings.Repeat("p", rapid.SampledFrom([]int{0, 0, 5, 120, 300}).Draw(t, "prefix"))
		n := rapid.SampledFrom([]int{9, 40, 700, 700, 9000}).Draw(t, "n")
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		keys := make([]string, n)
		for i := range keys {
			text := append([]byte(prefix), stems[rng.IntN(len(stems))]...)
			text[rng.IntN(len(text))] += byte(rng.IntN(3) - 1)
			keys[i] = string(text[:len(text)-rng.IntN(min(len(text), 20)+1)])
		}
		got, want := upTo(n), upTo(n)
		p.do(t, func(w *runtime.Worker) { parallel.SortBy(w, got, func(i int) string { return keys[i] }) })
		slices.SortStableFunc(want, func(i, j int) int { return strings.Compare(keys[i], keys[j]) })
		require.True(t, slices.Equal(want, got))
	})
}
