package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/plan"
)

// runRecorder gathers what a run does, for the record of runs. It decides nothing.
type runRecorder struct {
	run runlog.Run
	// start is the cluster before the run's first write. It is nil until the run has saved its journal.
	start *kube.State
	pools map[string]runlog.Pool
	nodes map[string]int // indexes into run.Nodes
}

func newRunRecorder(options Options) *runRecorder {
	run := runlog.Run{By: options.Identity, Started: time.Now().UTC(), Gates: gateFlags(options.forDriver(false).Gates)}
	run.ID = journal.ID(run.By, run.Started)
	return &runRecorder{run: run, pools: map[string]runlog.Pool{}, nodes: map[string]int{}}
}

func (l *runRecorder) begin(operation journal.Operation, state *kube.State, pools []string) {
	l.run.Operation, l.start = string(operation), state
	for _, name := range pools {
		if _, known := l.pools[name]; !known {
			l.pools[name] = runlog.Pool{Name: name, From: targetOf(state, name)}
		}
	}
}

func targetOf(state *kube.State, pool string) string {
	if pool := kube.Pools.Get(state, pool); pool != nil {
		return pool.Spec.Configuration.Name
	}
	return ""
}

// continues notes the applies that the run finishes. One that was killed has left no record of its own.
func (l *runRecorder) continues(applies []journal.Apply) {
	for _, apply := range applies {
		l.writes(apply.Writes)
	}
	for name, before := range journal.PoolsBefore(applies) {
		l.pools[name] = runlog.Pool{Name: name, From: before.Rendered}
	}
}

func (l *runRecorder) writes(writes []journal.Write) {
	l.run.Objects = union(l.run.Objects, lists.Map(writes, journal.Write.String))
}

// poolsRendered notes what pools render once the run's writes have reached them.
func (l *runRecorder) poolsRendered(state *kube.State, pools []string) {
	for _, name := range pools {
		if live, pool := kube.Pools.Get(state, name), l.pools[name]; live != nil && pool.To == "" {
			pool.Name, pool.To, pool.At, pool.Revision = name, live.Spec.Configuration.Name, time.Now().UTC(), live.ResourceVersion
			l.pools[name] = pool
		}
	}
}

// nodeMoved notes a node's new phase. The node is nil if it has left the cluster.
func (l *runRecorder) nodeMoved(row NodeProgress, to string, node *corev1.Node) {
	at, known := l.nodes[row.Name]
	if !known {
		at, l.nodes[row.Name] = len(l.run.Nodes), len(l.run.Nodes)
		l.run.Nodes = append(l.run.Nodes, runlog.Node{Name: row.Name, Pool: row.Pool, Action: row.Action, To: to, Started: row.Started.UTC(), Gate: runlog.Pending})
	}
	entry, was := &l.run.Nodes[at], kube.Nodes.Get(l.start, row.Name)
	// A node that had finished before the run began only goes through the gates, and may have booted again since.
	if was != nil && (mco.CurrentConfig(was) != to || row.Action != plan.Unchanged) {
		entry.From = mco.CurrentConfig(was)
		if justFinished := node != nil && mco.Done(node) && entry.BootID == "" && entry.Seconds == 0; justFinished {
			entry.BootID = node.Status.NodeInfo.BootID
			if sawAllOfIt := known && !mco.InFlight(was); sawAllOfIt {
				entry.Seconds = row.Since.Sub(row.Started).Round(time.Millisecond).Seconds()
			}
		}
	}
	if row.Phase == PhaseDone {
		entry.Gate = runlog.Passed
	}
}

func (l *runRecorder) nodeFailed(name string) {
	if at, known := l.nodes[name]; known {
		l.run.Nodes[at].Gate = runlog.Failed
	}
}

// note returns the user's note without the secrets that poolform knows of.
func (r *run) note() string {
	if redact.InText(r.options.Note) {
		return diff.Withheld
	}
	return r.report.currentMask().Text(r.options.Note)
}

// addToLog adds a run that has written anything to the cluster's record. It is no failure of the run if that fails.
func (r *run) addToLog(ctx context.Context, outcome Outcome, failure error) {
	cutOff := slices.ContainsFunc([]error{kubeclient.ErrUnavailable, kubeclient.ErrLoginExpired, lock.ErrLost, journal.ErrChanged},
		func(cause error) bool { return errors.Is(failure, cause) })
	if r.log.start == nil || cutOff {
		return
	}
	r.log.poolsRendered(r.watch.state(), lists.Keys(r.log.pools))
	run := r.log.run
	run.Note, run.Ended, run.Outcome = r.note(), time.Now().UTC(), runlog.Done
	switch stopped, _ := errors.AsType[*StoppedError](failure); {
	case stopped != nil && stopped.Undone:
		run.Outcome = runlog.Undone
	case failure != nil:
		run.Outcome = runlog.Stopped
	case outcome == Held:
		run.Outcome = runlog.Held
	}
	for _, name := range lists.Keys(r.log.pools) {
		if pool := r.log.pools[name]; pool.To != "" {
			run.Pools = append(run.Pools, pool)
		}
	}
	ctx, done := r.cleanupContext(ctx)
	defer done()
	if err := r.saveLog(ctx, run); err != nil {
		r.report.warn("", "This run could not be added to the record that `poolform history` shows: %v", explained(err))
	}
}

// saveLog needs no second attempt after a conflict, because only the lock's holder writes the record.
func (r *run) saveLog(ctx context.Context, run runlog.Run) error {
	live, err := r.get(ctx, kube.RunLog)
	if err != nil {
		return err
	}
	log, err := runlog.Parse(live)
	if err == nil {
		err = r.checkLock(ctx)
	}
	if err != nil {
		return err
	}
	object, write := log.With(run).ConfigMap(), r.client.Create
	if live != nil {
		object.ObjectMeta, write = kube.ConfigMaps.Of(live).ObjectMeta, r.client.Update
	}
	_, err = write(ctx, kube.RunLog, kube.ConfigMaps.New(object).JSON, kubeclient.WriteOptions{FieldManager: kube.FieldManager})
	return err
}
