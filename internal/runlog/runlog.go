// Package runlog is the record of the runs that have ended, which poolform keeps in one ConfigMap of the cluster.
//
// Start at [Of], which reads the [Log] from a state. The record holds names, times and results. It never holds the
// contents of an object, a command or a command's output, so anyone who may run `plan` may read it.
package runlog

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// Version is that of the stored format. A release reads every earlier version, and leaves a later one alone.
const Version = 1

const dataKey = "runs.json"

// The bounds of the record. The oldest runs make room for the newest.
const (
	MaxRuns    = 50
	MaxBytes   = 256 << 10
	MaxObjects = 100 // of one run
	MaxNodes   = 200 // of one run
	MaxPools   = 100 // of one run
	// MaxNote is the length of a note, in characters.
	MaxNote = 200
)

// Log is the record.
type Log struct {
	Version int `json:"format_version"`
	// Runs are oldest first.
	Runs []Run `json:"runs"`
}

// Run is one apply, release or rollback that wrote to the cluster.
type Run struct {
	// ID is also the id by which status lists the change, if the run held one.
	ID            string    `json:"id"`
	Operation     string    `json:"operation"`
	Configuration string    `json:"configuration,omitempty"`
	By            string    `json:"by"`
	Note          string    `json:"note,omitempty"`
	Started       time.Time `json:"started"`
	Ended         time.Time `json:"ended"`
	Outcome       Outcome   `json:"outcome"`
	// Objects are what it wrote, as in "update MachineConfig/99-worker-chrony".
	Objects []string `json:"objects,omitempty"`
	// Gates are the flags of the user's gates, without the command.
	Gates []string `json:"gates,omitempty"`
	Pools []Pool   `json:"pools,omitempty"`
	Nodes []Node   `json:"nodes,omitempty"`
	// MoreObjects and MoreNodes count those that did not fit.
	MoreObjects int `json:"more_objects,omitempty"`
	MoreNodes   int `json:"more_nodes,omitempty"`
}

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Held    Outcome = "held"
	Stopped Outcome = "stopped" // part way
	Undone  Outcome = "undone"  // it took its own writes back
)

// Pool says which rendered config a pool had before a run's writes, and which one after them.
type Pool struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to"`
	// At is when the pool was seen with To, and Revision is its resourceVersion then.
	At       time.Time `json:"at"`
	Revision string    `json:"revision,omitempty"`
}

// Node is the update of one node.
type Node struct {
	Name    string          `json:"name"`
	Pool    string          `json:"pool"`
	Action  plan.NodeAction `json:"action"`
	From    string          `json:"from,omitempty"`
	To      string          `json:"to"`
	Started time.Time       `json:"started"`
	// Seconds is how long the update took, without the soak and the gate command. It is 0 if the run did not see all of it.
	Seconds float64 `json:"seconds,omitempty"`
	// BootID is the node's once it had finished the update.
	BootID string `json:"boot_id,omitempty"`
	Gate   Gate   `json:"gate"`
}

// Gate is how a node fared at the gates.
type Gate string

// The results of the gates.
const (
	Passed  Gate = "passed"
	Failed  Gate = "failed"
	Pending Gate = "pending" // the run stopped before it knew
)

// Of reads the record in a state. It is empty if the state has none.
func Of(state *kube.State) (Log, error) { return Parse(state.Get(kube.RunLog)) }

// Parse reads the record's ConfigMap, which may be nil.
func Parse(o *kube.Object) (Log, error) {
	if o == nil {
		return Log{}, nil
	}
	var log Log
	switch err := json.Unmarshal([]byte(kube.ConfigMaps.Of(o).Data[dataKey]), &log); {
	case log.Version > Version:
		return Log{}, fmt.Errorf("the record of runs has format %d, and this poolform reads up to %d. Upgrade poolform", log.Version, Version)
	case err != nil || log.Version < 1:
		return Log{}, fmt.Errorf("the record of runs is damaged. To start a new one, run `oc -n %s delete configmap %s`", kube.RunLog.Namespace, kube.RunLog.Name)
	}
	return log, nil
}

// With returns the log with one more run, within the bounds. It replaces a run that has the same ID.
func (l Log) With(run Run) Log {
	// A failed gate is the last thing to leave out.
	run.Nodes = slices.Clone(run.Nodes)
	if len(run.Nodes) > MaxNodes {
		notPassed := slices.DeleteFunc(slices.Clone(run.Nodes), func(n Node) bool { return n.Gate == Passed })
		run.Nodes = slices.Concat(notPassed, slices.DeleteFunc(run.Nodes, func(n Node) bool { return n.Gate != Passed }))
	}
	run.Nodes, run.MoreNodes = atMost(run.Nodes, MaxNodes)
	run.Objects, run.MoreObjects = atMost(run.Objects, MaxObjects)
	run.Pools, _ = atMost(run.Pools, MaxPools)

	runs := append(slices.DeleteFunc(slices.Clone(l.Runs), func(earlier Run) bool { return earlier.ID == run.ID }), run)
	log := Log{Version: Version, Runs: runs[max(0, len(runs)-MaxRuns):]}
	for len(log.Runs) > 1 && len(log.encode()) > MaxBytes {
		log.Runs = log.Runs[1:]
	}
	return log
}

func atMost[T any](items []T, most int) (kept []T, more int) {
	return items[:min(len(items), most)], max(len(items)-most, 0)
}

func (l Log) encode() string {
	encoded, _ := json.Marshal(l) // it holds plain data
	return string(encoded)
}

// ConfigMap returns the log as it is stored.
func (l Log) ConfigMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: kube.RunLog.Namespace, Name: kube.RunLog.Name},
		Data:       map[string]string{dataKey: l.encode()},
	}
}
