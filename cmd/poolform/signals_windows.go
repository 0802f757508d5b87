package main

// guardSuspension has nothing to do: Windows has no Ctrl-Z.
func guardSuspension() {}
