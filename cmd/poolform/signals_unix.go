//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/poolform/poolform/executor"
)

// guardSuspension makes Ctrl-Z wait until no pool depends on this process to pause it.
func guardSuspension(e *executor.Executor) {
	// Under `stty tostop`, a background job that prints would be suspended at once.
	signal.Ignore(syscall.SIGTTOU)
	suspend, resume := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(suspend, syscall.SIGTSTP)
	signal.Notify(resume, syscall.SIGCONT)
	go func() {
		for {
			select {
			case <-resume:
			case <-suspend:
				e.WhenSafe(func() {
					// If it was told to go on while it waited, nothing would wake it again.
					if len(resume) == 0 && syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
						<-resume
					}
				})
			}
		}
	}()
}
