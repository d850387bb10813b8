package measure

import "time"

// A Chain is a sequence of parts, each of which must follow the one before. It is
// a value: a copy shares the steps so far, and goes on by itself.
type Chain struct {
	length time.Duration
	placed time.Duration // how much of length the steps account for
	last   *step
}

// A step is some time of a Chain at one site. It never changes.
type step struct {
	site   Site
	time   time.Duration
	before *step
}

// Longer returns the longer of two chains.
func Longer(a, b Chain) Chain {
	if b.length > a.length {
		return b
	}
	return a
}

// place gives site the time that has none yet.
func (c *Chain) place(site Site) {
	s := &step{site, c.length - c.placed, c.last}
	if c.last != nil && c.last.site == site {
		s.time, s.before = s.time+c.last.time, c.last.before
	}
	c.placed, c.last = c.length, s
}

func (c *Chain) bySite() map[Site]time.Duration {
	times := make(map[Site]time.Duration)
	for s := c.last; s != nil; s = s.before {
		if s.time > 0 {
			times[s.site] += s.time
		}
	}
	return times
}
