package job

// Epochs: how Flush knows which tasks to wait for.
//
// An epoch is the tasks that a named queue has accepted between two calls of Flush. Every
// task adds to its count and later takes away from it, so one counter would be a cache
// line that all workers write. But nobody needs the sum until a Flush ends the epoch. Until
// then each slot counts on a stripe of its own, where a task may leave another stripe than
// it joined. Ending the epoch folds the stripes into one count:
//
//	A task that joins or leaves            Whoever ends the epoch
//	1. add to a stripe                     1. begin the next epoch
//	2. if that was folded, join the next   2. swap each stripe for folded
//	   epoch, or take away from left       3. add their sum to left, less its bias
//
// The bias keeps left from reaching zero before step 3. An epoch that is empty is
// forgotten at once, even if earlier ones are not, so that Flushes leave nothing behind.

import (
	"math/bits"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/wait"
)

type epoch struct {
	// Read-only.
	queue   *Queue
	origin  origin
	counted bool
	stripes []stripe // a power of two of them; none in the epochs of a closed queue

	left   prim.Int64        // anyone adds
	number uint64            // guarded by epochs.mu
	link   list.Node[*epoch] // likewise
}

type stripe struct {
	n prim.Int64 // anyone adds
	_ [prim.LineSize - 8]byte
}

const (
	// folded is so large that no number of tasks brings a count to half of it, or down from it to half.
	folded = 1 << 62

	// maxStripes keeps an idle queue's counts to 8 KB.
	maxStripes = 32
)

// epochs are those of one queue.
type epochs struct {
	uncounted epoch               // read-only: of the main queue's tasks, and of those not yet accepted
	periodic  *epoch              // read-only: of periodic tasks, which only Close ends
	present   prim.Pointer[epoch] // nil once the queue is closed; replaced under mu
	gone      chan struct{}       // closed when the closed queue has been removed

	mu      prim.Mutex        // guards all below; nothing is locked under it
	last    uint64            // the number of the last epoch that was ended
	ended   list.List[*epoch] // those that still have tasks, the oldest first
	flushes list.List[flush]  // the oldest first
}

// A flush waits until no epoch is left up to the given one.
type flush struct {
	epoch uint64
	done  chan struct{}
}

func (es *epochs) init(q *Queue) {
	if es.uncounted.queue = q; !q.IsMain() {
		es.periodic, es.gone = q.newEpoch(1), make(chan struct{})
		es.present.Store(q.newStripedEpoch())
	}
}

func (q *Queue) newStripedEpoch() *epoch {
	return q.newEpoch(min(1<<bits.Len(uint(q.Runtime.Sched.Slots())), maxStripes))
}

func (q *Queue) newEpoch(stripes int) *epoch {
	e := &epoch{queue: q, counted: true, stripes: make([]stripe, stripes)}
	e.origin.init(q)
	e.origin.epoch, e.link.Value = e, e
	e.left.Store(folded)
	return e
}

// addToStripe reports whether the stripe of w, which may be nil, was still counting.
func (e *epoch) addToStripe(w *sched.Worker, n int) bool {
	i := 0
	if w != nil {
		i = w.Home() + 1
	}
	return len(e.stripes) > 0 && e.stripes[i&(len(e.stripes)-1)].n.Add(int64(n)) < folded/2
}

// join counts n more tasks that w, which may be nil, submits. A closed queue takes
// them only from its runtime's own tasks, and only until it is empty.
func (es *epochs) join(w *sched.Worker, n int) (*epoch, error) {
	q := es.uncounted.queue
	if q.Closed.Load() && !w.Serves(q.Runtime.Sched) {
		return nil, admit.ErrClosed
	}
	for e := es.present.Load(); e != nil; e = es.present.Load() {
		if e.addToStripe(w, n) {
			return e, nil
		}
	}
	e := q.newEpoch(0)
	e.left.Store(int64(n))
	es.mu.Lock()
	defer es.mu.Unlock()
	if es.ended.Len() == 0 || !w.Serves(q.Runtime.Sched) {
		return nil, admit.ErrClosed
	}
	es.list(e)
	return e, nil
}

// Join has Flush wait for the bare functions that w, which may be nil, is about to push
// to q. For any that it then does not, it must call [Entry.Refused].
func (q *Queue) Join(w *sched.Worker, entries []Entry) error {
	if q.IsMain() {
		return nil
	}
	e, err := q.epochs.join(w, len(entries))
	for i := 0; err == nil && i < len(entries); i++ {
		entries[i].origin = &e.origin
	}
	return err
}

// Refused undoes [Queue.Join] for e.
func (e Entry) Refused() { e.epoch().leave(nil, 1) }

// JoinEpoch has Flush wait for j, or only Close if j is periodic. w is the submitter's Worker, or nil.
func (j *Job) JoinEpoch(w *sched.Worker) (err error) {
	q := j.Queue()
	e := q.epochs.periodic
	switch {
	case q.IsMain():
		return nil
	case !j.Periodic():
		e, err = q.epochs.join(w, 1)
	case q.Closed.Load() || !e.addToStripe(w, 1):
		err = admit.ErrClosed
	}
	if err == nil {
		j.epoch = e
	}
	return err
}

// leave says that n tasks have ended, on w if that is not nil. e may be nil.
func (e *epoch) leave(w *sched.Worker, n int) {
	if e != nil && e.counted && !e.addToStripe(w, -n) {
		e.add(int64(-n))
	}
}

// list adds e to the ended epochs. It requires mu.
func (es *epochs) list(e *epoch) {
	es.last++
	e.number = es.last
	es.ended.Push(&e.link)
}

// fold follows list.
func (e *epoch) fold() {
	sum := int64(-folded)
	for i := range e.stripes {
		sum += e.stripes[i].n.Swap(folded)
	}
	e.add(sum)
}

// add adds to left. If that empties e, it ends the waits for which e was the last.
func (e *epoch) add(n int64) {
	if e.left.Add(n) != 0 {
		return
	}
	es := &e.queue.epochs
	es.mu.Lock()
	es.ended.Remove(&e.link)
	oldest := es.ended.Front()
	for f := es.flushes.Front(); f != nil && (oldest == nil || f.Value.epoch < oldest.Value.number); f = es.flushes.Front() {
		close(es.flushes.Pop().Value.done)
	}
	gone := oldest == nil && es.present.Load() == nil
	es.mu.Unlock()
	if gone {
		e.queue.Remove()
		close(es.gone)
	}
}

// BeginFlush returns a channel that is closed once every task that q has accepted so far
// has ended, periodic ones aside; or, if q is closed, once q is gone. The caller calls end
// when it no longer waits.
func (q *Queue) BeginFlush() (done <-chan struct{}, end func()) {
	es := &q.epochs
	next, f := q.newStripedEpoch(), &list.Node[flush]{Value: flush{done: make(chan struct{})}}
	es.mu.Lock()
	e := es.present.Load()
	if e == nil {
		es.mu.Unlock()
		return es.gone, func() {}
	}
	es.present.Store(next)
	es.list(e)
	f.Value.epoch = e.number
	es.flushes.Push(f)
	es.mu.Unlock()
	e.fold()
	return f.Value.done, func() {
		es.mu.Lock()
		defer es.mu.Unlock()
		es.flushes.Remove(f)
	}
}

// Flushed returns what a task in Flush waits for.
func (q *Queue) Flushed() wait.Target { return &q.flushed }

// EndEpochs is called once, after Closed has been set. It leads to the call of Remove.
func (q *Queue) EndEpochs() {
	es := &q.epochs
	es.mu.Lock()
	e := es.present.Swap(nil)
	es.list(e)
	es.list(es.periodic)
	es.mu.Unlock()
	e.fold()
	es.periodic.fold()
}
