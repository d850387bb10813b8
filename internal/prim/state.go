package prim

// A State is a small number guarded by its own lock, for objects that as a rule
// only one goroutine ever touches. Until somebody has taken the lock, TryMove
// changes the number with one atomic operation in place of three.
//
// Lock marks the word before it returns. So either a TryMove came first, and the
// holder of the lock sees its result, or it fails, and its caller takes the lock.
type State struct {
	word Uint32 // the number, and the bit everLocked
	mu   Mutex
}

const everLocked = 1 << 31

// Load returns the number. Without the lock it may change at any moment.
func (s *State) Load() uint32 { return s.word.Load() &^ everLocked }

// TryMove changes the number, if it is from and the lock has never been taken.
func (s *State) TryMove(from, to uint32) bool { return s.word.CompareAndSwap(from, to) }

// Lock takes the lock.
func (s *State) Lock() {
	s.mu.Lock()
	if s.word.Load()&everLocked == 0 {
		s.word.Or(everLocked)
	}
}

// Store sets the number. It requires the lock.
func (s *State) Store(n uint32) { s.word.Store(n | everLocked) }

// Unlock releases the lock.
func (s *State) Unlock() { s.mu.Unlock() }
