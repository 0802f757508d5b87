package main

import "github.com/poolform/poolform/executor"

// guardSuspension has nothing to do: Windows has no Ctrl-Z.
func guardSuspension(*executor.Executor) {}
