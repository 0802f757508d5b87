package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/poolform/poolform/executor"
)

// writing holds the executors of a command that writes, once there are any.
var writing atomic.Pointer[[]*executor.Executor]

// whenSafe is [executor.Executor.WhenSafe] for all of them.
func whenSafe(act func()) {
	for _, e := range *cmp.Or(writing.Load(), new([]*executor.Executor)) {
		inner := act
		act = func() { e.WhenSafe(inner) }
	}
	act()
}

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
	whenSafe(func() { os.Exit(128 + int(signal)) })
}

// guardSignals keeps every signal that can be caught from delaying the pause of an open pool.
func guardSignals(executors ...*executor.Executor) {
	writing.Store(&executors)
	// A reader that goes away, as in `apply | head`, must not end a run.
	signal.Ignore(syscall.SIGPIPE)
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGQUIT)
	go func() {
		<-quit
		endWhenSafe(syscall.SIGQUIT)
	}()
	guardSuspension()
}
