package sched

// A stall ends.
//
// In a busy process no core is ever idle, so the standby learns nothing, and under a bound
// on the workers there is no standby. Yet every holder of a slot may be blocked: on a
// task that has not started, or on a lock that a resumer holds. So if something waits
// and no holder has shown a sign of life for a grace period, Workers are replaced anyway.
// Resumers get this even beyond the bound, since they have started and must end.
//
// Holders that only compute look the same. The difference shows afterwards, in whether
// the process has more busy goroutines than before. If it has, the next replacement waits
// twice as long, so that their number grows with the logarithm of the tasks' length. If the
// new tasks have blocked too, the next is of twice as many, so that tasks that all wait for
// each other have met after a logarithmic number of rounds.

import (
	"runtime"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// grace is the shortest stall. It is above the longest loan (maxLoan), so that healthy
	// time slicing never trips it.
	grace = 5 * time.Millisecond

	// firstWait is the shortest stall of new work, before anything is known of it. It is twice Go's
	// time slice, so that a holder that has merely been preempted is seldom taken for blocked.
	firstWait = 4 * grace

	// For hurryFor after holders were found blocked for sure, resumers wait only for
	// hurriedGrace: time for the last one woken to block too, if it is going to.
	hurryFor     = 4 * grace
	hurriedGrace = 100 * time.Microsecond

	// A round is remembered for forgetFactor times its own wait, since tasks that compute stall
	// again and again, and for forgetAfter on top, since Go runs timers late in a busy process.
	forgetFactor = 16
	forgetAfter  = 250 * time.Millisecond

	// sureBatch is the batch from which the host's own ups and downs are unlikely to be
	// mistaken for it, and maxBatch the largest: a few milliseconds' worth of starting goroutines.
	sureBatch = 8
	maxBatch  = 1024
)

// stall is guarded by Scheduler.mu.
type stall struct {
	alarm alarm
	since time.Duration // when the alarm began to ring, or the last round did

	// The last look at the load.
	lookedAt   time.Duration
	lookedBusy int

	hurryUntil time.Duration
	newestNext bool // every other time

	// The last round of replacements.
	at, wait       time.Duration
	batch          int
	busy, replaced int // before it
	verdict        verdict
	judged         bool // for the last time
}

// A verdict says what became of the Workers that a round has started.
type verdict uint8

const (
	unknown verdict = iota // they had ended
	masked                 // the collector was marking, when those that allocate look blocked
	computing
	blocked
)

// watchForStall requires mu.
func (s *Scheduler) watchForStall() {
	if !s.stall.alarm.set.Load() {
		s.stall.since = s.cfg.Clock.Now()
		s.setStallAlarm(s.stall.since)
	}
}

func (s *Scheduler) setStallAlarm(now time.Duration) {
	s.setAlarm(&s.stall.alarm, s.gracePeriod(now), (*Scheduler).checkForStall)
}

func (s *Scheduler) gracePeriod(now time.Duration) time.Duration {
	if now < s.stall.hurryUntil {
		return hurriedGrace
	}
	return grace
}

// checkForStall rings once in each grace period for as long as something waits.
func (s *Scheduler) checkForStall() {
	st := &s.stall
	if !s.backlogged() {
		s.replaced.credit.Store(0)
		return
	}
	now := s.cfg.Clock.Now()
	defer s.setStallAlarm(now)
	if st.judged && s.silence(now) < s.gracePeriod(now) && !prim.Exploring { // whose clock stands still
		return
	}
	load := s.loadUnlocked()
	busy := load.busy()
	if st.judged && now-st.lookedAt < 2*grace {
		busy = min(busy, st.lookedBusy) // a timer, or a thread that looks for work, counts as busy too
	}
	st.lookedAt, st.lookedBusy = now, load.busy()
	if !st.judged {
		s.judge(load)
		st.judged = true
	}

	// With fewer busy goroutines than slots, some holder is surely blocked. So is
	// everyone in a testing/synctest bubble whose time passes.
	if s.resumers.n > 0 && (s.fakeClock || load.busy()+load.syscalls < s.Slots() && !load.marking) {
		if s.silence(now) >= s.gracePeriod(now) || prim.Exploring {
			st.since, st.hurryUntil = now, now+hurryFor
			s.replaceSome(1)
		}
		return
	}
	wait, batch := s.nextRound(now)
	if s.silence(now) < wait && !prim.Exploring || load.syscalls >= maxSyscalls && s.resumers.n == 0 {
		return
	}
	st.since, st.at, st.wait, st.batch = now, now, wait, batch
	st.busy, st.replaced, st.verdict, st.judged = busy, s.replaced.n-len(s.replaced.withheld), unknown, false
	if !prim.Exploring && load.busy() >= runtime.GOMAXPROCS(0) { // an idle P would run it before they have started
		loadReaders.Add(1)
		go s.judgeEarly()
	}
	s.replaceSome(batch)
}

// silence returns for how long no holder has shown a sign of life. It requires mu.
func (s *Scheduler) silence(now time.Duration) time.Duration {
	_, alive := s.quietest()
	return now - max(alive, s.stall.since)
}

// nextRound returns the silence after which it is due, and how many Workers it replaces. It requires mu.
func (s *Scheduler) nextRound(now time.Duration) (wait time.Duration, batch int) {
	st := &s.stall
	forgotten := st.wait == 0 || now-st.at > forgetAfter+forgetFactor*st.wait
	switch {
	case forgotten && s.resumers.n > 0:
		return grace, 1
	case forgotten:
		return firstWait, 1
	case st.verdict == blocked && st.batch >= sureBatch:
		return grace, min(2*st.batch, maxBatch)
	case st.verdict == blocked:
		return st.wait, 2 * st.batch
	case st.verdict == computing:
		return 2 * st.wait, 1
	case st.verdict == masked:
		return 2 * st.wait, st.batch
	default:
		return st.wait, st.batch
	}
}

// judgeEarly is started just before a round's Workers, so Go runs it as soon as they have
// all blocked. By the next ring they may have woken again, and look as if they computed.
func (s *Scheduler) judgeEarly() {
	defer loadReaders.Add(-1)
	load := s.readLoad()
	s.mu.Lock()
	defer s.unlock()
	if !s.stall.judged {
		s.judge(load)
	}
}

// loadUnlocked is readLoad for a caller that holds mu, which it lets go of meanwhile.
func (s *Scheduler) loadUnlocked() load {
	s.unlock()
	defer s.mu.Lock()
	loadReaders.Add(1)
	defer loadReaders.Add(-1)
	return s.readLoad()
}

// judge looks at what the last round has started. One look that finds it blocked settles it. It requires mu.
func (s *Scheduler) judge(load load) {
	st := &s.stall
	added := s.replaced.n - len(s.replaced.withheld) - st.replaced
	switch {
	case st.verdict == blocked || added <= 0:
	case load.marking:
		st.verdict = max(st.verdict, masked)
	case 2*(load.busy()-st.busy) < added:
		st.verdict = blocked
	default:
		st.verdict = computing
	}
}

// replaceSome replaces up to n Workers. Once one of them has made way for new work, the rest is left to
// spendCredit, since a successor that has no task yet cannot be replaced in turn. It requires mu.
func (s *Scheduler) replaceSome(n int) {
	for st := &s.stall; n > 0 && s.backlogged(); n-- {
		// The newest resumer is most likely the one that has only just locked out the holders.
		st.newestNext = !st.newestNext
		s.resumers.newestNext = st.newestNext
		if sl := s.takeWithheld(); sl != nil { // so the bound is reached, and it is a resumer that waits
			s.pass(sl)
		} else {
			s.replaceQuietest()
		}
		s.resumers.newestNext = false
	}
	s.replaced.credit.Store(int32(n))
}

// graceYields lasts about as long as grace, at some 100 ns each.
const graceYields = 50_000

// spinOutGrace stands in for the alarm in a testing/synctest bubble, while w waits for its next
// time slice. The bubble's clock does not move while the borrower of w's slot waits for a mutex of w's.
func (w *Worker) spinOutGrace() {
	s := w.s
	if !s.fakeClock || prim.Exploring {
		return
	}
	for yields := 1; ; yields++ {
		s.mu.Lock()
		if w.granted == nil && yields >= graceYields {
			s.replaceSome(1)
		}
		granted := w.granted != nil
		if s.unlock(); granted {
			return
		}
		prim.Yield()
	}
}
