//go:build !pilfer_explore

package sched

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestLooseSetFindsEveryOfferFromAnyStart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set looseSet
		workers := make([]Worker, 5)
		stranded := map[*Worker]bool{} // the model: who must be a member
		anyWorker := func(t *rapid.T) *Worker { return &workers[rapid.IntRange(0, len(workers)-1).Draw(t, "worker")] }
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				w := anyWorker(t)
				stranded[w] = rapid.Bool().Draw(t, "stranded")
				set.add(w, stranded[w])
			},
			"remove": func(t *rapid.T) {
				w := anyWorker(t)
				delete(stranded, w)
				set.remove(w)
			},
			"offer": func(t *rapid.T) {
				if w := anyWorker(t); !stranded[w] {
					w.forks.Push(new(Frame))
				}
			},
			"steal": func(t *rapid.T) { anyWorker(t).forks.Thief().Steal() },
			"find": func(t *rapid.T) {
				onlyStranded, start := rapid.Bool().Draw(t, "only stranded"), rapid.IntRange(0, 99).Draw(t, "start")
				var offering []*Worker
				for w, isStranded := range stranded {
					if w.hasForks() && (isStranded || !onlyStranded) {
						offering = append(offering, w)
					}
				}
				found := set.find(func(n int) int { return start % n }, onlyStranded)
				if len(offering) > 0 {
					require.True(t, slices.Contains(offering, found))
					return
				}
				require.Nil(t, found)
				for _, w := range set.members {
					require.False(t, w.member.stranded, "a stranded member is dropped once it has nothing")
				}
			},
			"": func(t *rapid.T) {
				require.Len(t, set.members, int(set.count.Load()))
				for i, w := range set.members {
					require.Equal(t, i+1, w.member.place)
				}
			},
		})
	})
}
