// Package tuned works out the kernel command line that TuneD 2.24 computes from
// a profile. The entry point is [Library.Load].
//
// Nothing in a profile is executed. What only the node can tell (the output of
// a command, its sockets, /proc/cpuinfo) goes through the computation as an
// opaque value that stands for the question asked. So a line may be unknown and
// still provably equal to another: see [Known].
//
// Of the stock profiles the package knows only what bears on the command line
// and on refusals.
package tuned
