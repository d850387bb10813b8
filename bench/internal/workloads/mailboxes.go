package workloads

import (
	"context"
	"sync"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// keyedTasks measures tasks that run in order within a key. A task moves its key's
// count on only if it is that task's turn, so the answer shows any disorder.
func keyedTasks() *harness.Workload {
	const tasksInKey, byMailboxes = 4, "mailboxes"
	inOrder := func(t *harness.Trial, post func(key string, turn *int, mine int), drain func()) {
		keys := clientNames(t.Size)
		timed(func(p harness.Params) (total uint64) {
			turns := make([]int, p.Size)
			for mine := range tasksInKey {
				for k, key := range keys {
					post(key, &turns[k], mine)
				}
			}
			drain()
			for _, n := range turns {
				total += uint64(n)
			}
			return total
		})(t)
	}
	take := func(turn *int, mine int) {
		if *turn == mine {
			*turn++
		}
	}
	return &harness.Workload{
		Name:  "service/keys",
		Title: "Four empty tasks, in order, for each of %s keys",
		Note:  "The mailboxes are a map under a mutex, with a goroutine for each key that has tasks.",
		Sizes: harness.Sizes{100_000, 20_000, 200},
		Item:  "task",
		Items: func(keys int) int { return keys * tasksInKey },
		Want:  func(keys int) uint64 { return uint64(keys * tasksInKey) },
		Contestants: []harness.Contestant{
			{Name: byPilfer, Run: hosted(func(t *harness.Trial, h host) {
				q := must(h.rt.NewQueue(pilfer.QueueConfig{Name: "keyed"}))
				inOrder(t, func(key string, turn *int, mine int) {
					must(pilfer.Submit(h.ctx, q, func(context.Context) (struct{}, error) {
						take(turn, mine)
						return struct{}{}, nil
					}, task.WithKey(key)))
				}, func() { check(q.Flush(h.ctx)) })
			})},
			{Name: byMailboxes, Run: func(t *harness.Trial) {
				m := &mailboxes{waiting: make(map[string][]func())}
				inOrder(t, func(key string, turn *int, mine int) { m.post(key, func() { take(turn, mine) }) }, m.busy.Wait)
			}},
		},
		Rounds: harness.Few,
	}
}

type mailboxes struct {
	busy sync.WaitGroup

	mu      sync.Mutex
	waiting map[string][]func() // has a key while that key's goroutine runs
}

func (m *mailboxes) post(key string, fn func()) {
	m.mu.Lock()
	if box, running := m.waiting[key]; running {
		m.waiting[key] = append(box, fn)
		m.mu.Unlock()
		return
	}
	m.waiting[key] = nil
	m.mu.Unlock()
	m.busy.Add(1)
	go func() {
		defer m.busy.Done()
		for next := fn; next != nil; next = m.next(key) {
			next()
		}
	}()
}

// next takes the key's oldest task, or closes its mailbox and returns nil.
func (m *mailboxes) next(key string) func() {
	m.mu.Lock()
	defer m.mu.Unlock()
	box := m.waiting[key]
	if len(box) == 0 {
		delete(m.waiting, key)
		return nil
	}
	m.waiting[key] = box[1:]
	return box[0]
}
