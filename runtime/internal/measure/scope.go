package measure

// maxWaiting is how many children of a Scope may wait for its end. As with a
// worker's deque, any more are run at once, which bounds the memory.
const maxWaiting = 1024

// A Scope is a fork whose branches begin at different points of its body, or of
// each other.
type Scope struct {
	fork    Fork
	waiting []child
}

type child struct {
	start Chain
	site  func() Site
	run   func()
}

// BeginScope returns a Scope, or nil if nobody measures. Its caller runs the body,
// and then calls [Scope.Join].
func BeginScope() *Scope {
	m := Current()
	if m == nil {
		return nil
	}
	s := &Scope{fork: m.Fork()}
	s.fork.Resume(s.fork.start)
	return s
}

// Spawn makes run a branch that follows the parts so far. fn is the user's
// function that it calls, which stands for its site.
func (s *Scope) Spawn(fn any, run func()) {
	m := s.fork.m
	m.cut(m.before)
	c := child{m.chain, func() Site { return siteOfFunc(fn, "in a spawned child") }, run}
	if len(s.waiting) < maxWaiting {
		s.waiting = append(s.waiting, c)
		return
	}
	joined := m.joined
	s.fork.BranchAfter(c.start, c.site, c.run)
	m.chain, m.joined = c.start, joined
}

// Join ends the body, runs the children that wait, and continues after the longest.
func (s *Scope) Join() {
	s.fork.Pause(s.fork.m.inside)
	for len(s.waiting) > 0 {
		last := len(s.waiting) - 1
		c := s.waiting[last]
		s.waiting = s.waiting[:last]
		s.fork.BranchAfter(c.start, c.site, c.run)
	}
	s.fork.Join()
}
