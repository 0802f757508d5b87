package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/poolform/poolform/executor"
)

// writing is the executor of a command that writes, once there is one.
var writing atomic.Pointer[executor.Executor]

// stopOnSignal returns a context that ends at the first signal, which asks for a safe
// stop. A second Ctrl-C or SIGTERM ends the process, as soon as that lets no node past its gates.
func stopOnSignal() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		stop()
		for second := range signals {
			// A terminal that closes often sends SIGHUP twice.
			if number, ok := second.(syscall.Signal); ok && second != syscall.SIGHUP {
				endWhenSafe(number)
			}
		}
	}()
	return ctx
}

// endWhenSafe exits with the code that a shell gives to a process that the signal has ended.
func endWhenSafe(signal syscall.Signal) {
	exit := func() { os.Exit(128 + int(signal)) }
	if e := writing.Load(); e != nil {
		e.WhenSafe(exit)
	}
	exit()
}

// guardSignals keeps every signal that can be caught from delaying the pause of an open pool.
func guardSignals(e *executor.Executor) {
	writing.Store(e)
	// A reader that goes away, as in `apply | head`, must not end a run.
	signal.Ignore(syscall.SIGPIPE)
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGQUIT)
	go func() {
		<-quit
		endWhenSafe(syscall.SIGQUIT)
	}()
	guardSuspension(e)
}
