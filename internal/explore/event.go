package explore

// An Event lets the threads of a model wait for one another. The zero value is not set.
type Event struct {
	object Object
	set    bool
}

// Set ends all waits, present and future.
func (e *Event) Set() {
	Step("Event.Set")
	e.object.Write()
	e.set = true
}

// Wait returns once e is set.
func (e *Event) Wait() {
	Block("Event.Wait", func() bool { return e.set })
	e.object.Read()
}
