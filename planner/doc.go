// Package planner works out what would come of making a cluster match what a
// user asks for. [Plan] is the entry point; [Explain] and [Render] answer
// narrower questions. All are pure: no I/O and no clock, and the same input gives
// the same output.
//
// The planner carries models of the operators that reach nodes, and checks them against the cluster on
// every run. What they cannot know counts as a reboot. It sees API objects only:
// not a node's disk, and not what other operators will write meanwhile.
package planner
