// Package timerwheel keeps very many timers cheaply, in a hierarchical timing
// wheel: adding, stopping and resetting one take constant time, however many
// are pending. Package time keeps its timers in heaps, which get slower as they grow,
// but it does not round deadlines. It remains the choice for a few thousand timers.
//
// A [Driver] is the ready-made form. Its AfterFunc, Stop and Reset mean what
// they do in package [time], with deadlines rounded up to a tick.
//
// A [Wheel] is the data structure alone, with no clock, lock or goroutine, for
// event loops and simulations that keep their own time.
package timerwheel
