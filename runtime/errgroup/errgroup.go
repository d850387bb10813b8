// Package errgroup is golang.org/x/sync/errgroup on pilfer's shared workers. It has the
// same API and behaviour, so a program moves to it by changing one import.
//
// Members that compute run one after another on a few reused goroutines, and nested
// groups run depth-first. That takes less time and memory than a goroutine for each. A
// member that blocks keeps its goroutine while another takes over its core, so members
// may wait for each other as goroutines do. Members that mostly wait gain nothing.
//
// The workers are those of [runtime.Default], whose Stats list the running members
// under the queue "errgroup".
//
// # Differences
//
//   - A member may start later than a goroutine would, because Go does not interrupt the
//     members that are computing for its sake. Groups take turns as members return. If
//     none returns, more start anyway: after 20 ms, and then at doubling intervals. So
//     members that wait for each other by spinning are slow to meet.
//   - While other goroutines keep every core busy, members that block are noticed only
//     after some 20 ms, and then in doubling numbers.
//   - While 5,000 goroutines are in system calls, no more members start. Go would end the
//     program at 10,000.
//   - A member's goroutine has run other members before, and its traceback does not say
//     who called Go. A panic is printed with the words "[recovered, repanicked]".
//   - The race detector sees members that ran one after another as ordered, so it finds
//     races between short members less often.
//   - The workers exit 20 ms after their last member. A leak detector must look more than
//     once, as goleak does.
package errgroup

import (
	"context"
	"fmt"
	"sync"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
)

// A Group runs functions that belong to one job, and waits for them.
//
// The zero value is ready. It has no limit, and an error cancels nothing. A Group must
// not be copied after its first use.
type Group struct {
	cancel context.CancelCauseFunc // read-only; nil unless it comes from WithContext

	failed sync.Once
	err    error // written in failed, before that member has ended

	// busy counts one while unended is not zero. Its Done is a worker's last touch of the Group.
	busy sync.WaitGroup

	mu        sync.Mutex // guards all below
	unstarted fifo
	unended   int // members, started or not
	limit     int // if limited
	limited   bool
	queued    bool       // a turn is, and so unstarted is not empty: see turn.go
	nested    bool       // the first of the unended members was added by a worker
	turns     *job.Turns // where the turn is queued
	take      func()     // takeTurn, bound once
	lines     *lines     // nil until somebody has to stand in one
}

type lines struct {
	callers list.List[*waiter] // of Go, at the limit
	waiters list.List[*waiter] // the workers in Wait
}

// A member is a function and the pprof labels of the goroutine that added it.
type member struct {
	fn     func() error
	labels goroutine.Labels
}

// WithContext returns a new Group and a context derived from ctx. The first member to
// return an error cancels that context, with the error as its cause. If none does,
// [Group.Wait] cancels it as it returns.
func WithContext(ctx context.Context) (*Group, context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	return &Group{cancel: cancel}, ctx
}

// Go runs f concurrently with its caller. It always does, also after an error. If the
// group is at its limit, Go first waits until a member has returned.
//
// The first error that a member returns is the one that [Group.Wait] returns. A panic in f
// ends the program, and runtime.Goexit counts as success. The first call of Go must come
// before Wait.
func (g *Group) Go(f func() error) {
	g.mu.Lock()
	if g.atLimit() {
		g.await(sched.Current(), true) // whoever ends the wait has counted f
		g.mu.Lock()
	} else {
		g.count()
	}
	g.add(f)
}

// TryGo is [Group.Go] if the group is below its limit. Otherwise it does not run f, and returns false.
func (g *Group) TryGo(f func() error) bool {
	g.mu.Lock()
	if g.atLimit() {
		g.mu.Unlock()
		return false
	}
	g.count()
	g.add(f)
	return true
}

// Wait returns once all members have, with the first of their errors.
func (g *Group) Wait() error {
	if w := sched.Current(); w != nil {
		if g.mu.Lock(); g.unended > 0 {
			g.await(w, false)
		} else {
			g.mu.Unlock()
		}
	}
	g.busy.Wait()
	if g.cancel != nil {
		g.cancel(g.err)
	}
	return g.err
}

// SetLimit allows at most n members at once. A negative n means no limit, and zero lets no
// member in. The limit must not be changed while the group has members that have not returned.
func (g *Group) SetLimit(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n >= 0 && g.limited && g.unended > 0 {
		panic(fmt.Errorf("errgroup: modify limit while %v goroutines in the group are still active", g.unended))
	}
	g.limit, g.limited = n, n >= 0
}

func (g *Group) atLimit() bool { return g.limited && g.unended >= g.limit }

// count counts one more member. It requires mu.
func (g *Group) count() {
	if g.unended++; g.unended == 1 {
		g.busy.Add(1)
	}
}

func (g *Group) fail(err error) {
	g.failed.Do(func() {
		if g.err = err; g.cancel != nil {
			g.cancel(err)
		}
	})
}

// A waiter is a goroutine in Go or Wait.
type waiter struct {
	node   list.Node[*waiter]
	worker *sched.Worker  // of that goroutine, which then lets another have its slot; or nil
	woken  sync.WaitGroup // if there is no worker. Unlike a reused channel, it suits any synctest bubble
}

// await releases mu, and returns once the caller has a place under the limit, or without
// forPlace once all members have ended. w is the caller's Worker, or nil.
func (g *Group) await(w *sched.Worker, forPlace bool) {
	if g.lines == nil {
		g.lines = new(lines)
	}
	line := &g.lines.waiters
	if forPlace {
		line = &g.lines.callers
	}
	wt := &waiter{worker: w}
	wt.node.Value = wt
	if wt.worker == nil {
		wt.woken.Add(1)
		line.Push(&wt.node)
		g.mu.Unlock()
		wt.woken.Wait()
		return
	}
	// A Worker may be readied only once it has given up its slot, and by then the wait may be over.
	g.mu.Unlock()
	wt.worker.Wait(func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		switch {
		case forPlace && !g.atLimit():
			g.count()
			return false
		case !forPlace && g.unended == 0:
			return false
		}
		line.Push(&wt.node)
		return true
	})
}

// wake ends the wait. by's turn is over.
func (wt *waiter) wake(by *sched.Worker) {
	if wt.worker != nil {
		wt.worker.Ready(by)
		return
	}
	by.WokeOutsider()
	wt.woken.Done()
}
