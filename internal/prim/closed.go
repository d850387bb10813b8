package prim

// IsClosed reports whether c, on which nothing is ever sent, is closed. c may be nil.
func IsClosed(c <-chan struct{}) bool {
	if c == nil { // spares the call into Go's runtime
		return false
	}
	select {
	case <-c:
		return true
	default:
		return false
	}
}
