package sched

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/timeline"
	"github.com/pilfer/pilfer/internal/wait"
)

// Ranks is the number of priorities. A task's level is the priority that it was submitted
// with, and its rank is that or the highest of its waiters'. Higher is more urgent.
const Ranks = 4

// A Source supplies tasks. Whoever makes one available calls [Scheduler.Notify]
// afterwards. Pending, Odds and Drained may be called under the scheduler's lock,
// and so must not call back.
type Source interface {
	// NewFeed returns the Source as one slot sees it. Slots are numbered from 0.
	NewFeed(slot int) Feed
	// Pending reports whether a task could start now.
	Pending() bool
	// Odds returns how many turns a resumer of rank high has for each of one of rank low.
	Odds(high, low int) int
	// Drained reports whether no task is left to start, now or later. It is
	// asked after Close, while no task runs.
	Drained() bool
}

// A Feed hands tasks to the holder of one slot, who alone calls its methods.
type Feed interface {
	// RunNext takes a task, calls w.Begin and runs it, or returns false. From
	// Begin on the slot may change hands, and the Feed with it.
	RunNext(w *Worker, from Choice) bool
	// HasChildren reports whether RunNext(w, Children) would find a task.
	HasChildren() bool
	// Share returns how much time the tasks that RunNext(w, OnLoan) could start
	// deserve for each unit that w's task takes: 0 for none, above 1 if they outrank it.
	Share(w *Worker) float64
	// Overran says that the last task started OnLoan has used up a time slice.
	Overran(now time.Duration)
	// Checkpoint is called between tasks now and then, and with idle before the holder sleeps.
	Checkpoint(now time.Duration, idle bool)
}

// A Choice says which tasks a Feed may start.
type Choice uint8

// The Choices.
const (
	Any      Choice = iota
	Children        // only those that were submitted on this slot
	OnLoan          // those that may interrupt a running task
)

// A Task is what Workers work for. It is a struct so that it can be published atomically.
type Task struct{ Traits }

// Rank returns t's level, or that of the highest task that waits for it.
func (t *Task) Rank() int { return max(t.Level(), t.Node().Claim().Level()) }

// Traits are what a fork inherits from the task that it belongs to. Anyone may call them.
type Traits interface {
	Context() context.Context
	// Level returns its own priority.
	Level() int
	// Node returns where its waits start, and those of its halves, or nil if nobody can wait for it.
	Node() *wait.Node
	// Caller returns the task beneath which it runs in place, on that one's goroutine, or nil.
	Caller() *Task
	// Inside reports whether what it calls counts as called by a task of a runtime.
	Inside() bool
	// Account returns what its time is charged to, or nil. See [Scheduler.Meter].
	Account() *share.Account
	// Suspended reports that one more (+1) or one fewer (-1) of the task's
	// Workers waits, having left the given slot.
	Suspended(slot, delta int)
	// Span returns the fields that name the task in a timeline.
	Span() timeline.Span
}

// NoTask is the Traits of work that belongs to no runtime, such as a call of Do.
var NoTask Traits = noTask{}

type noTask struct{}

func (noTask) Context() context.Context { return context.Background() }
func (noTask) Level() int               { return 0 }
func (noTask) Node() *wait.Node         { return nil }
func (noTask) Caller() *Task            { return nil }
func (noTask) Inside() bool             { return false }
func (noTask) Account() *share.Account  { return nil }
func (noTask) Suspended(int, int)       {}
func (noTask) Span() timeline.Span      { return timeline.Span{} }
