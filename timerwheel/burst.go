package timerwheel

import "time"

const (
	// A burst is burstBatch long timers within burstLease: over a million a
	// second. Only at such a rate do the clock readings that it saves outweigh
	// the wake-up that ends it.
	burstBatch = 64
	burstLease = 50 * time.Microsecond

	// burstLength is how long a burst lasts at least, if nothing else ends it.
	burstLength = 500 * time.Microsecond

	// A long timer lasts longTicks ticks, and as many milliseconds, so that what
	// a burst may add to it is about a thousandth.
	longTicks = 1000
)

// A burst lets long timers share a reading of the clock, which otherwise is
// about a quarter of the cost of adding and stopping one.
//
// A timer is never early if it is counted from any moment at or after its call.
// During a burst that moment is a guess, the end of a short lease, and the next
// reading checks it: if the lease has run out, the batch is counted anew from
// that reading. It comes when the batch is full or when a runner starts, so no
// timer fires on an unchecked guess, and openBurst sees that one starts soon.
//
// The Driver's mu guards all of it.
type burst struct {
	open  bool          // timers are being counted from the end of the lease
	lease time.Duration // the uptime at which this batch's lease ends
	count uint8         // long timers in this batch, whether open or not

	// guessed holds the batch while open. An entry knows its place, and is
	// struck out when it is stopped or reset.
	guessed [burstBatch]guess
}

type guess struct {
	entry *Entry[func()]
	delay time.Duration
}

// startOf returns the uptime from which to count the long timer e.
func (d *Driver) startOf(e *Entry[func()], delay time.Duration) time.Duration {
	b := &d.burst
	if b.count == burstBatch {
		d.nextBatch()
	}
	place := b.count
	b.count++
	if !b.open {
		return d.uptime()
	}
	b.guessed[place], e.guess = guess{e, delay}, place
	return b.lease
}

// strike forgets any guess about e.
func (b *burst) strike(e *Entry[func()]) {
	if b.open && b.guessed[e.guess].entry == e {
		b.guessed[e.guess].entry = nil
	}
}

// nextBatch follows a full batch, and opens a burst if that one came quickly.
func (d *Driver) nextBatch() {
	b, now := &d.burst, d.uptime()
	switch {
	case now > b.lease:
		d.endBurst(now)
	case b.open:
		clear(b.guessed[:])
	case d.uptime() > now: // in a synctest bubble the clock stands, and timers stay exact
		d.openBurst(now)
	}
	b.lease, b.count = now+burstLease, 0
}

// openBurst starts guessing, and sends for the runner that will end it.
func (d *Driver) openBurst(now time.Duration) {
	d.burst.open = true
	d.wakeBy(d.tickAfter(now, burstLength))
}

// endBurst checks the guesses against now, which was read after they were made.
func (d *Driver) endBurst(now time.Duration) {
	b := &d.burst
	if !b.open {
		return
	}
	for _, g := range b.guessed[:b.count] {
		if g.entry != nil && now > b.lease {
			d.wheel.Schedule(g.entry, d.tickAfter(now, g.delay))
		}
	}
	*b = burst{}
}
