package runtime

import (
	"errors"

	"github.com/pilfer/pilfer/internal/engine"
)

var errDefault = errors.New("pilfer: the default runtime is shared by the whole process, and cannot be shut down or resized; use New for one of your own")

// Default returns the process's shared runtime, so that a program needs no set-up and
// no Close. It has the zero [Config] but for its name, "default", and no goroutine while
// it is idle. [Do] and package errgroup use its workers, so together they never keep more
// cores busy than there are.
//
// Nobody owns it, so Shutdown, Close and Resize return an error, and Pause does nothing.
// A testing/synctest bubble gets a runtime of its own.
func Default() *Runtime { return engine.Default(newDefault) }

func newDefault(inBubble bool) (*Runtime, *engine.Engine) {
	cfg, _ := Config{Name: "default"}.resolve() // which is valid
	ec := cfg.engineConfig(0)
	ec.Sched.Transient, ec.Sched.IdleTimeout = true, engine.SharedIdleTimeout
	if inBubble { // whose clock stops when its test returns
		ec.Sched.IdleTimeout = 0
	}
	e, err := engine.New(ec)
	if err != nil {
		panic(err)
	}
	return &Runtime{name: cfg.Name, queueSize: cfg.QueueSize, engine: e, main: Queue{e.MainQueue()}, isDefault: true}, e
}
