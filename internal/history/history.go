// Package history looks back: it compares rendered configs, and tells how a pool or a node came to have its config.
//
// Start at [Compare] and [Tell]. The package does no I/O and reads no clock. A cluster keeps only traces of its past, so
// each statement has a [Basis] that says whether the cluster recorded it or poolform inferred it.
package history

import (
	"time"

	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/plan"
)

// Basis says how something is known.
type Basis string

// The bases.
const (
	Recorded Basis = "recorded" // an object, an event or the record of runs says so
	Inferred Basis = "inferred" // it follows from contents or times, and may be wrong
)

// Step is what lies between two rendered configs, and what it costs a node under today's disruption policies.
type Step struct {
	Action   plan.NodeAction
	Drain    bool
	Services []string
	Refusal  string // why the step is blocked
	// Assumed is set if the action is a reboot only because not everything can be compared.
	Assumed bool
	Changes []Change
	// Redacted lists the files and units that a must-gather withholds, and that may differ unseen.
	Redacted []plan.Part
}

// Change is one difference. It is safe to show.
type Change struct {
	plan.Diff
	// Cost is what this difference alone costs. It is empty for a field that no node acts on.
	Cost   plan.NodeAction
	Detail string
	// Causes is empty if no MachineConfig is known to be behind it.
	Causes []Cause
}

// Cause is a MachineConfig behind a change. A rendered config does not list its sources, so that is always inferred.
type Cause struct {
	Config string
	Role   Role
	// Object is what an operator made the config from. It is zero if there is none, or none is known.
	Object plan.Ref
	// Writer wrote Object, or else the config.
	Writer Writer
}

// Role says what a MachineConfig has to do with a change.
type Role string

// The roles.
const (
	Supplies Role = "supplies" // it has the new value
	Supplied Role = "supplied" // it had the part, and has been changed or deleted since
	HasOld   Role = "has-old"  // it has the value that went away
	Removed  Role = "removed"  // it was among the pool's sources before the change, and not after
)

// Writer says who wrote an object. Its Kind is empty if that is not known.
type Writer struct {
	Kind WriterKind
	Name string
	// Time is zero if it is not known. Later is set if that write came after the change.
	Time  time.Time
	Later bool
	Basis Basis
}

// WriterKind is the sort of thing that Writer.Name names.
type WriterKind string

// The kinds of writers.
const (
	FieldManager  WriterKind = "field-manager"
	ArgoCD        WriterKind = "argo-cd" // an application
	Operator      WriterKind = "operator"
	PoolformRun   WriterKind = "poolform-run" // its ID
	Configuration WriterKind = "poolform"     // a configuration, in a run that is not on record
)

// Story is what [Tell] finds.
type Story struct {
	// Since is zero for all of the past.
	Since time.Time
	Pools []Timeline
	// Node is set in the story of one node.
	Node *NodeStory
	// Runs are poolform's that reached the pools, oldest first.
	Runs []runlog.Run
	// Gaps has a sentence for each thing that the source lacks.
	Gaps []string
}

// Timeline is one pool's rendered configs, oldest first.
type Timeline struct {
	Pool    string
	Target  string
	Entries []Entry
	// Earlier counts the entries before Story.Since.
	Earlier int
}

// Entry is a moment at which a pool got another rendered config.
type Entry struct {
	Config string
	// Time is zero if it is not known.
	Time      time.Time
	TimeBasis Basis
	// Missing is set if the config is no longer there to be read.
	Missing bool
	// Previous is the config that Step starts from. It is empty, and Step is nil, if there is none to compare with.
	Previous string
	Step     *Step
	// Skipped lists the missing configs between Previous and this one, whose changes Step includes.
	Skipped []string
	// Upgrade is the release that rendered it, if another rendered Previous.
	Upgrade string
	// Run is the poolform run that led to it, or nil.
	Run *runlog.Run
	// WentBack is set if the pool had this config before. FirstRendered is then when the config was made.
	WentBack      bool
	FirstRendered time.Time
	Vanished      []Vanished
	// Updates are the nodes on record as having taken it, and Running those that run it now.
	Updates []Update
	Running []string
}

// Vanished is a setting that the previous config had, and that this one lacks.
type Vanished struct {
	Part plan.Part
	// Setting is the kernel argument, extension or kubelet setting. It is empty for a whole file or unit.
	Setting string
	// Was and Now are a kubelet setting's values. Now is the template's, or empty.
	Was, Now string
	// DeclaredBy is an object that still asks for the setting, or zero.
	DeclaredBy plan.Ref
}

// Update is one node's step to a config, as an event or the record of runs has it.
type Update struct {
	Node   string
	Time   time.Time
	Action plan.NodeAction
	// Run and Gate are empty if only an event tells of it.
	Run  string
	Gate runlog.Gate
}

// NodeStory says how a node stands, and why it last booted.
type NodeStory struct {
	Name, Pool       string
	Current, Desired string
	Boot             Boot
}

// Boot is a node's last boot.
type Boot struct {
	// Time is zero if it is not known.
	Time      time.Time
	TimeBasis Basis
	// Config is the rendered config whose change explains the boot. It is empty if none does.
	Config string
	// From is the config that the node ran before, if that is on record. It can be of another pool, or several entries back.
	From  string
	Basis Basis
	// Why is the answer, in whole sentences.
	Why string
}
