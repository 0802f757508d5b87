// Package hcl reads a configuration: the HCL files of one folder and the modules
// that they call. It needs no cluster, so what depends on one, such as whether a
// pool exists or which encoding a file keeps, is left to the planner.
//
// Start at [Load]. docs/language.md describes the language and its limits.
package hcl
