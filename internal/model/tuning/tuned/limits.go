package tuned

import "fmt"

// Limits on one profile with its parents. A kernel command line holds 2 KiB and
// Linux runs 8,192 CPUs at most, so real profiles stay far below them.
const (
	maxValue = 1 << 20  // bytes of one expanded value
	maxWork  = 32 << 20 // bytes handled in all
	maxCPU   = 1<<16 - 1
	stepCost = 64 // what a step counts for beside its bytes
)

var (
	errValueTooLong = fmt.Errorf("a value expands to more than %d MiB", maxValue>>20)
	errTooMuchWork  = fmt.Errorf("the profile expands to more than %d MiB in all", maxWork>>20)
	errCPUTooHigh   = fmt.Errorf("a CPU list goes beyond CPU %d", maxCPU)
)

// budget counts the work done for one profile.
type budget struct{ spent int }

func (b *budget) spend(bytes int) error {
	if b.spent += bytes; b.spent > maxWork {
		return errTooMuchWork
	}
	return nil
}
