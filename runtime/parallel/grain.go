package parallel

import "time"

const (
	// rangeTime is how long a range should take: several hundred times the claim
	// and the clock reading that it costs.
	rangeTime = 25 * time.Microsecond

	// A range should also take setupShare times its set-up, which then wastes 6%.
	setupShare = 16

	// A range is at most 1/restShare of what is left of its span, so that most of a
	// costly tail is still there to steal when its cost shows. That ends a span of n
	// indices in 3.5 ln(n) ranges. Where those cost too much, it is 1/coarseRestShare,
	// which takes 1.4 ln(n).
	restShare       = 4
	coarseRestShare = 2

	// In a run of tiny jobs, a span of cheap indices ends with one range of up to tinyRest.
	// That is an estimate of where the five ranges that it replaces begin to matter.
	tinyRest = 16

	// One fast range proves little, so the next is at most maxGrowth times as long,
	// or minGrown indices. The latter spares a short loop a clock reading. In a run of tiny
	// jobs, a very fast range may grow minGrown times.
	maxGrowth = 8
	minGrown  = 32

	// maxRange keeps a size within an int on every platform.
	maxRange = 1 << 30

	// refitAfter is how many ranges may pass without an estimate of the set-up. The
	// next is then doubled to get one. So one range in nine is too long, and a wrong
	// estimate costs no more than eight set-ups.
	refitAfter = 8
)

// A grain chooses the sizes of one span's ranges from the time that they take.
//
// Short ranges keep work available to thieves, and long ones spread what the body
// pays for each call: a seek, a table, cold memory. One timing cannot tell a costly
// set-up from costly items, but two can if their sizes differ. The grain draws a
// line through two such timings, and takes its value at size 0 for the set-up.
// Every estimate is soon replaced, so neither noise nor a change of cost misleads
// it for long.
type grain struct {
	size  int           // of the next range; it starts at 1, since any index may be costly
	setup time.Duration // the latest estimate
	tiny  bool          // the loop is likely to be so short that even cheap ranges add up

	base     timing // the range from which the next estimate is made
	patience int    // ranges that may still pass without an estimate
}

// A timing is what one range took.
type timing struct {
	size int
	took time.Duration
}

// next returns the size of the next range, when so many indices are left.
func (g *grain) next(left int) int {
	if g.tiny && left <= tinyRest && g.size >= maxGrowth*tinyRest {
		return left
	}
	if g.tiny || g.setup > rangeTime/setupShare {
		return max(1, min(g.size, left/coarseRestShare))
	}
	return max(1, min(g.size, left/restShare))
}

// record adapts g to the time that a range of g.size indices took.
func (g *grain) record(took time.Duration) {
	last := timing{g.size, took}
	if took <= rangeTime/minGrown && g.size <= maxRange/minGrown {
		// The range may grow as fast as any. The arithmetic below would take a tenth of a short loop's time.
		growth := maxGrowth
		if g.tiny {
			growth = minGrown // which takes no more than rangeTime at this rate, and saves a reading
		}
		g.size, g.setup, g.base, g.patience = max(growth*g.size, minGrown), 0, last, refitAfter
		return
	}
	switch {
	case g.base.size == 0:
		g.base = last
	case last.size/2 >= g.base.size || last.size <= g.base.size/2:
		g.setup, g.base, g.patience = estimateSetup(g.base, last), last, refitAfter
	default:
		g.patience--
	}

	size := float64(last.size)
	g.setup = min(g.setup, took)
	fitting := size * float64(max(rangeTime, setupShare*g.setup)-g.setup) / float64(max(took-g.setup, 1))
	if halves := last.size > 1 && 2*fitting <= size; g.patience <= 0 && !halves {
		g.base, fitting = last, max(fitting, 2*size)
	}
	g.size = max(1, int(min(fitting, max(maxGrowth*size, minGrown), maxRange)))
}

// estimateSetup returns the time that two ranges of different sizes would both
// have taken without their indices.
func estimateSetup(a, b timing) time.Duration {
	perIndex := float64(b.took-a.took) / float64(b.size-a.size)
	setup := float64(a.took) - perIndex*float64(a.size)
	return time.Duration(max(0, min(setup, float64(min(a.took, b.took)))))
}
