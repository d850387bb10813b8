package workspan

import (
	"time"

	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// A step is some time of a [measure.Chain] at one site. It never changes. A chain's
// Steps is its last step, and the time beyond that has no site yet.
type step struct {
	site   site
	end    time.Duration // the chain's length
	before *step         // nil in origin
}

// origin comes before the first step of every chain.
var origin = new(step)

func lastStep(c measure.Chain) *step {
	if s, ok := c.Steps.(*step); ok {
		return s
	}
	return origin
}

// unplaced returns the time of c that has no site yet.
func unplaced(c measure.Chain) time.Duration { return c.Length - lastStep(c).end }

// place gives that time to a site.
func place(c *measure.Chain, at site) {
	before := lastStep(*c)
	if before != origin && before.site == at {
		before = before.before
	}
	c.Steps = &step{at, c.Length, before}
}

func timesBySite(c measure.Chain) map[site]time.Duration {
	times := make(map[site]time.Duration)
	for s := lastStep(c); s != origin; s = s.before {
		if took := s.end - s.before.end; took > 0 {
			times[s.site] += took
		}
	}
	return times
}
