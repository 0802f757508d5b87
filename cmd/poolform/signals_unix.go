//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
)

// guardSuspension makes Ctrl-Z wait until no pool depends on this process to pause it.
func guardSuspension() {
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
				whenSafe(func() {
					// If it was told to go on while it waited, nothing would wake it again.
					if len(resume) == 0 && syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
						<-resume
					}
				})
			}
		}
	}()
}
