package local

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestFIFOMatchesASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f FIFO[int]
		var model []int
		next := 0
		some := rapid.OneOf(rapid.IntRange(0, 5), rapid.IntRange(0, 2*keptItems))
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range some.Draw(t, "pushes") {
					next++
					f.Push(next)
					model = append(model, next)
				}
			},
			"pop": func(t *rapid.T) {
				for range min(some.Draw(t, "pops"), len(model)) {
					if first, popped := f.First(), f.Pop(); first != model[0] || popped != model[0] {
						t.Fatalf("First %d, Pop %d, want %d", first, popped, model[0])
					}
					model = model[1:]
				}
			},
			"filter": func(t *rapid.T) {
				divisor, before := rapid.IntRange(1, 4).Draw(t, "divisor"), len(model)
				model = slices.DeleteFunc(model, func(v int) bool { return v%divisor == 0 })
				require.Equal(t, before-len(model), f.Filter(func(v *int) bool { *v = -*v; return *v%divisor != 0 }))
				for i := range model {
					model[i] = -model[i]
				}
			},
			"trim": func(*rapid.T) { f.Trim() },
			"": func(t *rapid.T) {
				require.Equal(t, len(model), f.Len())
				require.LessOrEqual(t, len(f.items), max(keptItems, 4*len(model)), "memory follows the length")
				held := slices.DeleteFunc(slices.Clone(f.items), func(v int) bool { return v == 0 })
				require.Equal(t, len(model), len(held), "what has left is forgotten")
			},
		})
	})
}

// A family is the children that one parent has left in one Deque.
type family struct{ tasks []int }

// A modelDeque is a Deque and its families, the oldest first.
type modelDeque struct {
	Deque[int]
	families []*family
}

// add returns f with v, or a new family if f is none of d's.
func (d *modelDeque) add(f *family, v int) *family {
	if !slices.Contains(d.families, f) {
		f = new(family)
		d.families = append(d.families, f)
	}
	f.tasks = append(f.tasks, v)
	return f
}

func (d *modelDeque) remove(refuse func(int) bool) {
	d.families = slices.DeleteFunc(d.families, func(f *family) bool {
		f.tasks = slices.DeleteFunc(f.tasks, refuse)
		return len(f.tasks) == 0
	})
}

func TestDequeMatchesAStackOfQueues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			deques     [2]modelDeque
			parents    [3]Parent
			familyOf   [len(parents)][len(deques)]*family
			from       Siblings // of the last pop
			fromFamily *family
			next       int
		)
		anyDeque, anyParent := rapid.IntRange(0, len(deques)-1), rapid.IntRange(0, len(parents)-1)
		pop := func(t *rapid.T, d *modelDeque, newest bool) {
			take, f := d.PopOldest, d.families[0]
			if require.Equal(t, len(f.tasks), d.OldestLen()); newest {
				take, f = d.PopNewest, d.families[len(d.families)-1]
			}
			var got int
			got, from = take()
			require.Equal(t, f.tasks[0], got)
			fromFamily = f
			d.remove(func(v int) bool { return v == got })
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				d, p := anyDeque.Draw(t, "deque"), anyParent.Draw(t, "parent")
				next++
				deques[d].Push(&parents[p], next)
				familyOf[p][d] = deques[d].add(familyOf[p][d], next)
			},
			"push a sibling": func(t *rapid.T) {
				d := &deques[anyDeque.Draw(t, "deque")]
				next++
				d.PushTo(&from, next)
				fromFamily = d.add(fromFamily, next)
			},
			"push for many parents": func(t *rapid.T) {
				d := &deques[anyDeque.Draw(t, "deque")]
				for range rapid.SampledFrom([]int{1, 2, keptLists}).Draw(t, "parents") {
					next++
					d.Push(new(Parent), next)
					d.add(nil, next)
				}
			},
			"reset": func(t *rapid.T) {
				p := anyParent.Draw(t, "parent")
				parents[p].Reset()
				clear(familyOf[p][:])
			},
			"pop": func(t *rapid.T) {
				d, newest := &deques[anyDeque.Draw(t, "deque")], rapid.Bool().Draw(t, "newest")
				for range min(rapid.SampledFrom([]int{1, 1, 3, 1000}).Draw(t, "pops"), d.Len()) {
					pop(t, d, newest)
				}
			},
			"filter": func(t *rapid.T) {
				d, divisor := &deques[anyDeque.Draw(t, "deque")], rapid.IntRange(1, 4).Draw(t, "divisor")
				var want, seen []int
				for _, f := range d.families {
					want = append(want, f.tasks...)
				}
				d.Filter(func(v *int) bool { seen = append(seen, *v); return *v%divisor != 0 })
				require.Equal(t, want, seen)
				d.remove(func(v int) bool { return v%divisor == 0 })
				require.Equal(t, len(slices.DeleteFunc(want, func(v int) bool { return v%divisor == 0 })), d.Len())
			},
		})
	})
}

// room returns for how many batches and tasks d has memory.
func (d *Deque[T]) room() int {
	n := cap(d.lists)
	for _, b := range d.lists {
		n += len(b.tasks.items)
	}
	return n
}

func TestDrainedDequeKeepsLittle(t *testing.T) {
	for _, shape := range []struct{ parents, children int }{{1, 100_000}, {100_000, 1}, {keptLists - 1, 2000}} {
		var d Deque[int]
		for range shape.parents {
			var p Parent
			for i := range shape.children {
				d.Push(&p, i)
			}
		}
		for d.Len() > 0 {
			d.PopNewest()
		}
		assert.LessOrEqual(t, d.room(), keptItems+keptLists*keptTasks, "%+v", shape)
	}
}

func TestTreeStaysAsSmallAsItsDepthAndAllocatesNothing(t *testing.T) {
	const depth, fanOut = 8, 3
	var d Deque[int]
	var p Parent
	peak := 0
	assert.Zero(t, testing.AllocsPerRun(3, func() {
		for d.Push(&p, depth); d.Len() > 0; peak = max(peak, d.Len()) {
			left, _ := d.PopNewest()
			p.Reset()
			for range min(left, 1) * fanOut {
				d.Push(&p, left-1)
			}
		}
	}))
	assert.Equal(t, depth*(fanOut-1)+1, peak)
}

// Each tenant has a Deque, and one long task may submit for any number of tenants.
func TestParentThatUsesManyDequesKeepsNothingForThem(t *testing.T) {
	deques := make([]Deque[int], 2000)
	use := func(p *Parent) {
		for i := range deques {
			deques[i].Push(p, i)
			deques[i].PopNewest()
		}
	}
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		var p Parent
		use(&p)
	}))
	for i := range deques {
		assert.Empty(t, deques[i].guests)
	}
}
