// Package deque provides the queues of a work-stealing scheduler, each usable
// alone. To pass messages, start with [Queue], which is the nearest to a channel.
//
//   - [Owner] and [Thief] are the two ends of a growable, lock-free Chase-Lev
//     deque: one goroutine pushes and pops at the bottom, and any number steal
//     from the top.
//   - [Ring] is a bounded first-in, first-out queue for any number of producers
//     and consumers. It reports full and empty in place of waiting.
//   - [Queue] is a message queue on a Ring, bounded or not, whose callers can
//     wait for room or for a value, and which can be closed.
//
// In each, what a goroutine wrote before it put a value in is visible to the
// goroutine that takes the value out.
package deque
