package sim

import "time"

// A line is a cache line that cores share. Each core keeps its copy until
// another writes, and the line passes to one writer at a time.
type line struct {
	version uint32   // counts the writes that took it from other cores
	copies  []uint32 // by core, the version that it has
	owner   int      // the core that alone has it, or none
	settled time.Duration
}

func newLine(cores int) line { return line{version: 1, copies: make([]uint32, cores), owner: none} }

// read returns the time at which a core that asks now has the line's value.
func (l *line) read(core int, now, transfer time.Duration) time.Duration {
	if l.copies[core] == l.version {
		return now
	}
	l.copies[core], l.owner = l.version, none
	return max(now, l.settled) + transfer
}

// write returns the time at which a core that asks now has changed the line.
func (l *line) write(core int, now, transfer time.Duration) time.Duration {
	if l.owner == core {
		return now
	}
	l.version++
	l.copies[core], l.owner = l.version, core
	l.settled = max(now, l.settled) + transfer
	return l.settled
}
