package runtime

// When a group's member gets in without room.
//
// An outside caller of Group.Go that waits for room, in a lane or among the
// deferred tasks, already has its place under the limit and is already waited
// for. Those whom it keeps waiting may be the very ones that take up the room:
//
//   - members that tasks have added, in line for its place, are deferred tasks;
//   - a task in Wait counts against its lane, and its dependents are deferred.
//
// So such a caller is rushed: it is let in as a task's own submission would be.
// In the first case no more get in at a time than the limit has places. The second
// applies only while no accepted member is left, so each caller gets in one member,
// and waits again. What rushed members submit is as unbounded as any task's work.

import "context"

// Patience implements admit.Sponsor.
func (m *member) Patience() context.Context {
	g := m.group
	g.mu.Lock()
	if parent := g.ctx; g.patience == nil {
		g.mu.Unlock() // deriving a context calls its ancestors, which may be the user's code
		patience, rush := context.WithCancelCause(parent)
		g.mu.Lock()
		if g.patience == nil {
			g.patience, g.rush = patience, rush
		} else {
			defer rush(nil)
		}
	}
	defer g.unlockAndPlace()
	return g.patience
}

// takeRush returns the function that ends the callers' patience, if they hold up
// tasks or none of them is left. It requires mu.
func (g *Group) takeRush() (rush context.CancelCauseFunc) {
	if g.held > 0 || g.wanted && g.jobs.Len() == 0 || g.members == 0 {
		rush, g.patience, g.rush = g.rush, nil, nil
	}
	return rush
}
