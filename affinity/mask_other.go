//go:build !linux

package affinity

// A mask cannot be read or set here.
type mask struct{}

func maskOf(...int) mask { return mask{} }
func fullMask() mask     { return mask{} }
func (mask) cpus() []int { return nil }

func processMask() (mask, error) { return mask{}, ErrUnsupported }
func threadMask() (mask, error)  { return mask{}, ErrUnsupported }
func setThreadMask(mask) error   { return ErrUnsupported }

func threadID() int      { return 0 }
func onMainThread() bool { return false }
