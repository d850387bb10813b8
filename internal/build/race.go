//go:build race

package build

// Race reports whether the race detector is on, and with it the checks for misuse.
const Race = true
