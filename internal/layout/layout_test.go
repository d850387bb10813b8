package layout

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/prim"
)

// outside stands for whatever lies before and after a struct in memory.
const outside = "outside"

// apart lists, for each hot struct, groups of fields that different CPUs use. No
// field may come near one of another group. "a.*" stands for all fields of a.
var apart = map[string][]string{
	"stats.Counter": {outside, "n"},
	"deque.Owner":   {outside, "top", "bottom shared slots swept"},
	"mpmc.Ring":     {outside, "cells gate", "tail", "head"},

	"taskctx.anchorShard": {outside, "mu"},

	"admit.Lane":      {outside, "ring queue paused sealed active reservedRoom bySlot reserving", "dead backlogLen entered line backlog shut"},
	"admit.Queue":     {outside + " limit lanes", "started ended"},
	"admit.slotDeque": {outside, "state suspended reserved tasks"},

	"sched.Scheduler": {"cfg positions limit resuming urgent timeline meters", "idle", "slotless", "noSlot.*", "mu sleepers resumers active"},
	"sched.cell":      {outside, "worker", "stats.*"},
	"sched.position":  {outside, "index slot", "stats.*"},
	"sched.slot":      {outside, "position feed holder replaced", "pacer spares turn tasks alive lentBy meter"},
	"sched.slotStats": {outside, "tasks.*", "forks.*", "steals.*", "failedSteals.*", "parks.*"},
	"sched.Worker":    {outside, "pacer threshold task status Children", "forks.top", "forks.bottom", "signal handed granted resumer"},

	"job.Runtime":   {"Sched Clock Main Closing", "Room InLine holds"},
	"job.Queue":     {"Runtime Lanes Paused bare epochs", "exempted flushed holder", "Stats.Accepted.*", "Stats.sampler.*", "Stats.queueWait Stats.runTime"},
	"engine.Engine": {"lanes main", "inPlace queuesMu"},
	"engine.Queue":  {"engine cfg direct", "Queue.Stats.Accepted.*"},
	"engine.feed":   {outside, "picker"},

	"metrics.Queue":   {"completed", "Accepted.*", "Rejected.*", "failed.*", "canceled.*", "peak time", "sampler.*", "queueWait runTime"},
	"metrics.sampler": {outside, "mask last"},
}

func TestWordsOfDifferentCPUsAreALineApart(t *testing.T) {
	hot, err := Hot()
	require.NoError(t, err)
	found := map[string]bool{}
	for _, s := range hot {
		found[s.Name] = true
		t.Run(s.Name, func(t *testing.T) {
			require.Contains(t, apart, s.Name, "a padded struct must say what it keeps apart")
			assert.Empty(t, tooClose(t, s, apart[s.Name]))
		})
	}
	for name := range apart {
		assert.True(t, found[name], "%s is gone or has lost its padding", name)
	}
}

func TestMissingPaddingIsNoticed(t *testing.T) {
	type inner struct {
		_    prim.Pad
		a, b uint64
	}
	type outer struct {
		first uint64
		in    inner
		_     prim.Pad
	}
	s := Struct{Size: unsafe.Sizeof(outer{}), Fields: fields(reflect.TypeOf(outer{first: 1, in: inner{a: 1, b: 1}}), "", 0)}
	assert.Equal(t, []Field{{"first", 0, 8}, {"in.a", 136, 8}, {"in.b", 144, 8}}, s.Fields)
	assert.Equal(t, []string{"outside, first", "in.a, in.b"}, tooClose(t, s, []string{outside, "first", "in.a", "in.b"}))
}

// A span is a field's bytes, which for outside lie beyond the struct.
type span struct {
	name       string
	start, end int
}

// tooClose returns the pairs of fields in different groups that could share a line.
func tooClose(t *testing.T, s Struct, groups []string) (pairs []string) {
	// Aligned words with this much between them start a whole line apart.
	const leastGap = prim.LineSize - 8
	var earlier []span
	for _, group := range groups {
		members := spans(t, s, group)
		for _, a := range earlier {
			for _, b := range members {
				if max(b.start-a.end, a.start-b.end) < leastGap {
					pairs = append(pairs, a.name+", "+b.name)
				}
			}
		}
		earlier = slices.Concat(earlier, members)
	}
	return pairs
}

func spans(t *testing.T, s Struct, group string) (all []span) {
	for pattern := range strings.FieldsSeq(group) {
		before := len(all)
		if pattern == outside {
			all = append(all, span{outside, 0, 0}, span{outside, int(s.Size), int(s.Size)})
		}
		prefix, wild := strings.CutSuffix(pattern, "*")
		for _, f := range s.Fields {
			if f.Name == pattern || wild && strings.HasPrefix(f.Name, prefix) {
				all = append(all, span{f.Name, int(f.Offset), int(f.Offset + f.Size)})
			}
		}
		require.Greater(t, len(all), before, "no field matches %q", pattern)
	}
	return all
}
