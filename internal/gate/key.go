package gate

// Keys.
//
// A key is a Gate with one place, which exists only while some task holds it. It is also
// a node of the wait graph: those in line wait for the key, and the key waits for its
// holder. So what a running task needs of one in line, it needs of each holder in turn.
//
// One who is in line may wait for other tasks as well, and so hold up those behind it long before
// it has the key. So each also waits for the last such one ahead, or a cycle would close unseen.

import (
	"context"
	"hash/maphash"
	"maps"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/wait"
)

// Keys are the keys of one queue. Its methods are safe for concurrent use.
type Keys struct {
	env      *admit.Env // read-only
	lineSize int        // read-only

	// shards is nil until a task has a key; anyone sets it, once. With so many, workers
	// seldom meet in one, and most have one key or none, which spares them the map.
	shards prim.Pointer[[256]shard]
}

type shard struct {
	mu     prim.Mutex // guards all below, and each key and KeyTicket of the shard; taken before a Node's lock
	one    *KeyTicket // holds some key, or is nil
	others map[string]*KeyTicket
	peak   int // of len(others), since that was made
}

// A line is the Gate of a key for which somebody has had to wait. Most keys never need one.
type line struct {
	Gate
	wait.Relay
	toHolder  wait.Edge
	dependent *KeyTicket  // the last in it that waits for other tasks, or nil
	room      admit.Bound // has its own lock
}

// A KeyTicket is a task's part in its key.
type KeyTicket struct {
	// Read-only.
	name  string
	task  Owner
	shard *shard

	// Pass is for the task's producer, if that has no other.
	Pass admit.Pass

	// Guarded by shard.mu.
	holds bool  // it is the holder of its key
	stay  *stay // nil unless it is in a line, or has one behind it
}

// A stay is a task's part in a line. It is its Ticket's Owner, so that Leave can find the
// KeyTicket of the next holder.
type stay struct {
	Owner                  // read-only: the task
	of          *KeyTicket // read-only
	line        *line      // read-only
	ticket      Ticket
	toLine      wait.Edge
	dependent   *KeyTicket // the last ahead of it that waits for other tasks, or nil
	toDependent wait.Edge
}

// stayAt returns the stay that has the given link in a key's line.
func stayAt(link *list.Node[future.Listener]) *stay { return link.Value.(*Ticket).owner.(*stay) }

// follow has s, which follows nobody, wait for dependent, unless that is nil. It requires shard.mu.
func (s *stay) follow(dependent *KeyTicket) wait.Change {
	if s.dependent = dependent; dependent == nil {
		return wait.Change{}
	}
	s.toDependent.Until = s.toLine.Until
	return s.Node().Link(&s.toDependent, dependent.task)
}

// handOn precedes the leaving of s. Those behind it that have waited for it as their dependent
// wait for its own dependent instead. It requires shard.mu.
func (s *stay) handOn(changes []wait.Change) []wait.Change {
	for link := s.line.behind(&s.ticket); link != nil; link = link.Next() {
		next := stayAt(link)
		if next.dependent != s.of {
			break
		}
		changes = append(changes, next.Node().Unlink(&next.toDependent), next.follow(s.dependent))
	}
	return append(changes, s.Node().Unlink(&s.toDependent))
}

// keptKeys is the largest map that is never shrunk, about 1 KB.
const keptKeys = 32

var seed = maphash.MakeSeed()

// Init readies k for lines of the given size.
func (k *Keys) Init(env *admit.Env, lineSize int) { k.env, k.lineSize = env, lineSize }

// Ticket returns the Ticket of a task for the key with the given name.
func (k *Keys) Ticket(name string, task Owner) *KeyTicket {
	if k.shards.Load() == nil {
		k.shards.CompareAndSwap(nil, new([256]shard))
	}
	shards, index := k.shards.Load(), uint64(0)
	if !prim.Exploring { // whose runs must not depend on the seed
		index = maphash.String(seed, name) % uint64(len(shards))
	}
	return &KeyTicket{name: name, task: task, shard: &shards[index]}
}

// TryEnter makes t the holder of its key and returns nil, if the key is free. If not, it
// returns the Bound on the key's line, where the caller gets room before it calls Enter.
func (k *Keys) TryEnter(t *KeyTicket) *admit.Bound {
	t.shard.mu.Lock()
	l, change := k.holdOrLine(t)
	t.shard.mu.Unlock()
	if change.Apply(); l == nil {
		return nil
	}
	return &l.room
}

// Enter makes t the holder of its key and returns true, or puts it in line, where it
// stays no longer than ctx lasts. With dependent, its task also waits for other tasks.
func (k *Keys) Enter(ctx context.Context, t *KeyTicket, dependent bool) bool {
	var onLine, onDependent wait.Change
	t.shard.mu.Lock()
	l, onHolder := k.holdOrLine(t)
	if l != nil {
		t.stay = &stay{Owner: t.task, of: t, line: l, toLine: wait.Edge{Until: ctx}, toDependent: wait.Edge{Own: wait.Gated}}
		l.Enter(&t.stay.ticket, t.stay)
		onLine = t.task.Node().Link(&t.stay.toLine, l)
		if onDependent = t.stay.follow(l.dependent); dependent {
			l.dependent = t
		}
	}
	t.shard.mu.Unlock()
	onHolder.Apply()
	onLine.Apply()
	onDependent.Apply()
	return l == nil
}

// holdOrLine makes t the holder, or returns the line behind the holder. It requires mu.
func (k *Keys) holdOrLine(t *KeyTicket) (*line, wait.Change) {
	holder := t.shard.holder(t.name)
	switch {
	case holder == nil:
		t.holds = true
		t.shard.replace(nil, t)
		return nil, wait.Change{}
	case holder.stay != nil:
		return holder.stay.line, wait.Change{}
	}
	l := &line{Gate: Gate{limit: 1, passed: 1}, toHolder: wait.Edge{Own: wait.Gated}}
	l.room.Init(k.env, k.lineSize, admit.ByKey)
	holder.stay = &stay{Owner: holder.task, of: holder, line: l, ticket: Ticket{state: inside}}
	return l, l.Node().Link(&l.toHolder, holder.task)
}

// Leave ends t's part in its key, wherever it stands, and lets the next in line pass.
// With an error, all who stand behind t are turned away with that instead.
func (t *KeyTicket) Leave(err error) (told future.Listeners) {
	changes := make([]wait.Change, 0, 5)
	t.shard.mu.Lock()
	var next *KeyTicket
	if s := t.stay; s != nil {
		l := s.line
		if l.dependent == t || err != nil && s.ticket.state != outside {
			l.dependent = s.dependent
		}
		changes = append(s.handOn(changes), t.task.Node().Unlink(&s.toLine))
		if err != nil {
			told = l.TurnAway(&s.ticket, err)
		}
		if t.holds {
			changes = append(changes, l.Node().Unlink(&l.toHolder))
		}
		if passed := l.Leave(&s.ticket); passed.Len() > 0 {
			told, next = passed, stayAt(passed.Front()).of
			next.holds = true
			changes = append(changes, next.task.Node().Unlink(&next.stay.toLine), l.Node().Link(&l.toHolder, next.task))
		}
	}
	if t.holds {
		t.shard.replace(t, next)
	}
	t.holds, t.stay = false, nil
	t.shard.mu.Unlock()
	for _, c := range changes {
		c.Apply()
	}
	return told
}

// LineAwaited reports whether a running task waits for somebody in t's line.
func (t *KeyTicket) LineAwaited() bool {
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	return t.stay != nil && t.stay.line.Node().Claim().Awaited()
}

// holder requires mu.
func (s *shard) holder(name string) *KeyTicket {
	if s.one != nil && s.one.name == name {
		return s.one
	}
	return s.others[name]
}

// replace makes next the holder in place of old. Either may be nil. It requires mu.
func (s *shard) replace(old, next *KeyTicket) {
	switch {
	case s.one == old:
		s.one = next
	case next != nil:
		if s.others == nil {
			s.others = map[string]*KeyTicket{}
		}
		s.others[next.name] = next
		s.peak = max(s.peak, len(s.others))
	default:
		if delete(s.others, old.name); s.peak > keptKeys && len(s.others) < s.peak/8 { // a map never gives memory back
			s.others, s.peak = maps.Collect(maps.All(s.others)), len(s.others)
		}
	}
}
