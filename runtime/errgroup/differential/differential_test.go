// Package differential runs random programs on pilfer's errgroup and on that of
// golang.org/x/sync, and compares what they observe. It is a module of its own, so that
// pilfer's users do not depend on x/sync.
package differential

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	theirs "golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	ours "github.com/pilfer/pilfer/runtime/errgroup"
)

type group interface {
	Go(func() error)
	TryGo(func() error) bool
	SetLimit(int)
	Wait() error
}

// An implementation returns a zero group for a nil context, and otherwise what WithContext does.
type implementation func(context.Context) (group, context.Context)

func implement[G any, P interface {
	*G
	group
}](withContext func(context.Context) (P, context.Context)) implementation {
	return func(ctx context.Context) (group, context.Context) {
		if ctx == nil {
			return P(new(G)), nil
		}
		return withContext(ctx)
	}
}

func TestTheAPIsAreTheSame(t *testing.T) {
	methods := func(t reflect.Type) (all []string) {
		for m := range t.Methods() {
			all = append(all, m.Name+m.Type.String())
		}
		return all
	}
	assert.Equal(t, methods(reflect.TypeFor[*theirs.Group]()), methods(reflect.TypeFor[*ours.Group]()))
	assert.Equal(t, reflect.TypeOf(theirs.WithContext).String(), reflect.TypeOf(ours.WithContext).String())
}

// A run is one execution of a program. Each member draws its steps from a generator seeded
// by its parent's, so the program does not depend on the order in which members run.
//
// With timed, each step that others could observe follows a sleep of random nanoseconds, in a
// bubble. No two steps then fall on one instant, and both implementations must agree on
// every outcome and its time. Without it the members race on real cores, and only what
// holds in every order is noted.
type run struct {
	newGroup implementation
	timed    bool
	began    time.Time

	lock      sync.Mutex // held only while computing, since it would stop a bubble's clock
	semaphore *semaphore.Weighted

	mu    sync.Mutex
	notes map[string][]string // by member
}

func (r *run) note(who string, what ...any) {
	if r.timed {
		what = append(what, time.Since(r.began))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes[who] = append(r.notes[who], fmt.Sprintln(what...))
}

// noteRacy notes what depends on the order of the members.
func (r *run) noteRacy(who string, what ...any) {
	if r.timed {
		r.note(who, what...)
	}
}

func (r *run) pause(rng *rand.Rand) {
	if d := time.Duration(1 + rng.Int64N(int64(time.Hour))); r.timed {
		time.Sleep(d)
	} else if d%8 == 0 {
		time.Sleep(d % (100 * time.Microsecond))
	}
}

func fork(rng *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(rng.Uint64(), 0)) }

// group makes a group of random members, waits for it, and returns its error.
func (r *run) group(parent context.Context, rng *rand.Rand, name string, depth int) error {
	parent, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	g, ctx := r.newGroup(parent)
	if rng.IntN(4) == 0 {
		g, _ = r.newGroup(nil)
		ctx = parent
	}
	limit := rng.IntN(8) - 3
	if limit > 0 {
		g.SetLimit(limit)
	}

	var active, most int // guarded by r.mu
	count := func(delta int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		active += delta
		most = max(most, active)
	}
	for i := range 1 + rng.IntN(6) {
		who, own := fmt.Sprint(name, "/", i), fork(rng)
		member := func() error {
			count(+1)
			defer count(-1)
			return r.member(ctx, cancel, own, who, depth)
		}
		switch r.pause(rng); {
		case rng.IntN(5) == 0 && r.timed:
			r.note(name, "TryGo", g.TryGo(member))
		case limit <= 0 && rng.IntN(4) == 0:
			r.pipeline(g, own, who)
		case limit <= 0 && rng.IntN(4) == 0:
			g.Go(func() error { g.Go(member); return nil }) // a member adds one
		default:
			g.Go(member)
			r.note(name, "Go returned")
		}
	}
	err := g.Wait()
	r.note(name, "Wait", err != nil, "left", active, "within the limit", limit <= 0 || most <= limit)
	r.noteRacy(name, err, ctx.Err(), context.Cause(ctx), most)
	return err
}

// pipeline adds readers, and only then the writer that they wait for.
func (r *run) pipeline(g group, rng *rand.Rand, name string) {
	items, sums, readers := make(chan int, rng.IntN(3)), make(chan int), 1+rng.IntN(2*runtime.GOMAXPROCS(0))
	for range readers {
		g.Go(func() error {
			sum := 0
			for n := range items {
				sum += n
			}
			sums <- sum
			return nil
		})
	}
	g.Go(func() error {
		for n := range 10 {
			r.pause(rng)
			items <- n
		}
		close(items)
		total := 0
		for range readers {
			total += <-sums
		}
		r.note(name, "total", total)
		return nil
	})
}

func (r *run) member(ctx context.Context, cancel context.CancelCauseFunc, rng *rand.Rand, name string, depth int) error {
	r.note(name, "started")
	defer r.note(name, "ended")
	defer r.pause(fork(rng))
	for step := range rng.IntN(4) {
		switch r.pause(rng); rng.IntN(9) {
		case 0:
			r.lock.Lock()
			runtime.Gosched()
			r.lock.Unlock()
		case 1:
			n := 1 + rng.Int64N(3)
			_ = r.semaphore.Acquire(context.Background(), n) // which cannot fail
			r.note(name, "acquired")
			r.pause(rng)
			r.semaphore.Release(n)
		case 2:
			patience := time.Duration(rng.Int64N(int64(10 * time.Hour)))
			if !r.timed {
				patience %= 200 * time.Microsecond
			}
			select {
			case <-ctx.Done():
			case <-time.After(patience):
			}
			r.noteRacy(name, "waited", context.Cause(ctx))
		case 3, 4, 5:
			if own := fork(rng); depth > 0 {
				if err := r.group(ctx, own, fmt.Sprint(name, ".", step), depth-1); err != nil {
					return err
				}
			}
		case 6:
			cancel(errors.New("canceled by " + name))
		case 7:
			return errors.New("failed in " + name)
		case 8:
			runtime.Goexit()
		}
	}
	return nil
}

func observe(newGroup implementation, seed uint64, timed bool) map[string][]string {
	r := &run{newGroup: newGroup, timed: timed, began: time.Now(), semaphore: semaphore.NewWeighted(3), notes: map[string][]string{}}
	_ = r.group(context.Background(), rand.New(rand.NewPCG(seed, 0)), "root", 3) // which notes its error
	return r.notes
}

func TestRandomProgramsObserveTheSame(t *testing.T) {
	seeds := uint64(300)
	if testing.Short() {
		seeds = 50
	}
	theirGroup, ourGroup := implement(theirs.WithContext), implement(ours.WithContext)
	for seed := range seeds {
		var want, got map[string][]string
		synctest.Test(t, func(*testing.T) { want = observe(theirGroup, seed, true) })
		synctest.Test(t, func(*testing.T) { got = observe(ourGroup, seed, true) })
		require.Equal(t, want, got, "seed %d, in fake time", seed)
		require.Equal(t, observe(theirGroup, seed, false), observe(ourGroup, seed, false), "seed %d, racing", seed)
	}
}
