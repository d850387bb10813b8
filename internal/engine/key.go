package engine

// Keys.
//
// Of a queue's jobs with one key, the oldest that has not ended has the turn, and is
// an ordinary job. The others are deferred, in a line behind it. A key is known only
// while some job has its turn.

import (
	"hash/maphash"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

// keys are those of one queue, in 8 KB. With so many shards workers seldom meet in
// one, and most have one key or none, which spares them the map.
type keys [256]keyShard

type keyShard struct {
	mu     prim.Mutex // guards all below, and each keyTurn and keyLine of its keys; taken before a job's lock
	one    *jobHost   // has the turn of some key, or is nil
	others shrinkingMap[string, *jobHost]
}

// turnOf, setTurn and freeKey require mu.
func (s *keyShard) turnOf(key string) *jobHost {
	if s.one != nil && s.one.key() == key {
		return s.one
	}
	return s.others.entries[key]
}

// setTurn gives r the turn of its key, which old had unless that is nil.
func (s *keyShard) setTurn(r, old *jobHost) {
	if s.one == old {
		s.one = r
	} else {
		s.others.set(r.key(), r)
	}
}

func (s *keyShard) freeKey(r *jobHost) {
	if s.one == r {
		s.one = nil
	} else {
		s.others.delete(r.key())
	}
}

func (r *jobHost) key() string { return r.job.Options().Key }

var keySeed = maphash.MakeSeed()

// A keyTurn is a job's part in its key.
type keyTurn struct {
	shard  *keyShard // nil unless it has the turn or is in line
	line   *keyLine  // behind the job that has the turn, or nil; or the one that it is in
	inLine list.Node[*jobHost]
	room   *admit.Bound // where it has a place while it is in line; its producer sets it, and passTurn clears it, without the lock

	// A job that has the turn before it is accepted is its producer's alone until then.
	// The producer sets accepted and then reads hasLine; a line does the reverse.
	accepted, hasLine prim.Bool
}

// A keyLine is the jobs that wait for a key's turn. What a running task needs of
// them, it needs of the job that has the turn.
type keyLine struct {
	shard *keyShard   // read-only
	room  admit.Bound // as many as the queue's Size

	first   *jobHost // has the turn
	jobs    list.List[*jobHost]
	waiters int32
	rank    int
	counted bool // first counts the line as a waiter
}

func (q *Queue) shardOf(key string) *keyShard {
	if q.keys.Load() == nil {
		q.keys.CompareAndSwap(nil, new(keys))
	}
	shards := q.keys.Load()
	if prim.Exploring { // whose runs must not depend on the seed
		return &shards[0]
	}
	return &shards[maphash.String(keySeed, key)%uint64(len(shards))]
}

// admitKeyed is Queue.admit for a job with a key, and reports whether it is deferred.
func (r *jobHost) admitKeyed(p *Producer, key string) (deferred bool, err error) {
	shard := r.shardOf(key)
	shard.mu.Lock()
	line := r.takeTurn(shard, key)
	shard.mu.Unlock()
	if line == nil {
		deferred = r.job.Defers()
		if err = r.Queue.admit(p, r.job, nil); err == nil {
			r.turn.accepted.Store(true)
			if r.turn.hasLine.Load() {
				r.forwardWaiters(shard)
			}
		}
		return deferred, err
	}

	request := r.request(p, r.job.Options())
	if err := line.room.Acquire(&request); err != nil {
		return true, err
	}
	r.turn.room = &line.room
	r.turn.accepted.Store(true) // as it will be before anybody finds it
	r.job.AddPrerequisite()
	return true, r.Queue.admit(p, r.job, func() { r.joinLine(shard, key) })
}

// takeTurn gives r the key's turn, or else returns the line for it. It requires mu.
func (r *jobHost) takeTurn(shard *keyShard, key string) *keyLine {
	first := shard.turnOf(key)
	if first == nil {
		r.turn.shard = shard
		shard.setTurn(r, nil)
		return nil
	}
	if first.turn.line == nil {
		first.turn.line = &keyLine{shard: shard, first: first}
		first.turn.line.room.Init(&r.engine.bounds, r.cfg.Size, admit.ByKey)
		first.turn.hasLine.Store(true)
	}
	return first.turn.line
}

// joinLine is called for a job that has been accepted. The key may have become free meanwhile.
func (r *jobHost) joinLine(shard *keyShard, key string) {
	shard.mu.Lock()
	line := r.takeTurn(shard, key)
	if line == nil {
		shard.mu.Unlock()
		r.begin(nil)
		return
	}
	r.turn.shard, r.turn.line, r.turn.inLine.Value = shard, line, r
	line.jobs.Push(&r.turn.inLine)
	r.InLine(+1)
	r.job.WaitBehind(line)
	shard.mu.Unlock()
}

// begin lets the job go on, now that it has the turn.
func (r *jobHost) begin(by *sched.Worker) {
	r.job.WaitBehindNothing()
	r.job.Satisfy(by)
}

// passTurn follows the end or refusal of r's job.
func (r *jobHost) passTurn(by *sched.Worker) {
	if room := r.turn.room; room != nil {
		r.turn.room = nil // it is part of the line, which leads to other jobs
		defer room.Release()
	}
	shard := r.turn.shard
	if shard == nil {
		return
	}
	shard.mu.Lock()
	line := r.turn.line
	r.turn.line = nil
	switch {
	case line != nil && line.first != r:
		line.jobs.Remove(&r.turn.inLine)
		r.InLine(-1)
		shard.mu.Unlock()
		return
	case line == nil || line.jobs.Len() == 0:
		shard.freeKey(r)
		shard.mu.Unlock()
		return
	}
	next := line.jobs.Pop().Value
	r.InLine(-1)
	line.first, line.counted = next, false
	shard.setTurn(next, r)
	needed := line.waiters > 0 || line.rank > 0
	shard.mu.Unlock()

	if needed {
		next.forwardWaiters(shard)
	}
	next.begin(by)
}

// forwardWaiters gives r's job, which has the turn, what running tasks need of its line.
func (r *jobHost) forwardWaiters(shard *keyShard) {
	shard.mu.Lock()
	line := r.turn.line
	if line == nil { // the job has ended
		shard.mu.Unlock()
		return
	}
	awaited, rank := line.waiters > 0 && !line.counted, line.rank
	line.counted = line.waiters > 0
	shard.mu.Unlock()
	if future.Raise(r.job, nil, rank); awaited {
		future.AddWaiter(r.job, +1)
	}
}

// AddWaiter implements [future.Awaited].
func (l *keyLine) AddWaiter(delta int32, next []future.Awaited) []future.Awaited {
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	if l.waiters += delta; l.waiters == 0 {
		l.rank = 0
	}
	if awaited := l.waiters > 0; awaited != l.counted && awaited == (delta > 0) && l.first.turn.accepted.Load() {
		l.counted = awaited
		next = append(next, l.first.job)
	}
	return next
}

// Raise implements [future.Awaited].
func (l *keyLine) Raise(_ *sched.Worker, rank int, next []future.Awaited) []future.Awaited {
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	if rank > l.rank {
		if l.rank = rank; l.first.turn.accepted.Load() {
			next = append(next, l.first.job)
		}
	}
	return next
}
