package driver

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
)

// syncNodes ends the pool's wave, and brings the journal's nodes up to date with
// what has happened to them. It reports whether that changes anything.
func (r rollout) syncNodes() (Record, bool) {
	record, notes := r.record(), map[NoteKind][]string{}
	record.Entry.Wave, record.restart = nil, len(r.entry.Wave) > 0
	r.syncMembers(&record, notes)
	r.syncTaken(&record, notes)
	r.syncDeparted(&record, notes)
	for _, kind := range slices.Sorted(maps.Keys(notes)) {
		record.Notes = append(record.Notes, Note{kind, slices.Sorted(slices.Values(notes[kind]))})
	}
	return record, len(r.entry.Wave)+len(record.Nodes)+len(record.Gone) > 0
}

// syncMembers records the nodes that are new to the pool, and the health of those that have passed.
func (r rollout) syncMembers(record *Record, notes map[NoteKind][]string) {
	for _, node := range r.pool.Nodes {
		was, known := r.journal.Nodes[node.Name]
		now := was
		switch replaced := known && r.cluster.recorded(node.Name, was) == nil; {
		case node.Current == "" || replaced && r.missed(was) || r.movedIn(node):
		case !known || replaced || was.Config == "" || was.Pool != r.name:
			now = node.record()
			if now.Sent = node.Current; node.due(r.target) {
				notes[Joined] = append(notes[Joined], node.Name)
			}
		case was.Gate == journal.Passed && !node.ScalingDown && node.lacks(was) != "":
			now.Gate = journal.Unhealthy
		case was.Gate == journal.Unhealthy && (node.ScalingDown || node.lacks(was) == ""):
			now.Gate = journal.Passed
		default:
			now.Left = false
		}
		if now != was {
			record.Nodes[node.Name] = now
		}
	}
}

// syncTaken records the nodes that the operator has sent to a config.
func (r rollout) syncTaken(record *Record, notes map[NoteKind][]string) {
	var taken, strays, wrong []string
	inWave := sets.New(r.entry.Wave...)
	for _, node := range r.pool.Nodes {
		now, changed := record.Nodes[node.Name]
		if !changed {
			now = r.journal.Nodes[node.Name]
		}
		if now.Sent == "" || now.Sent == node.Desired || now.Pool != r.name || now.UID != node.UID {
			continue
		}
		now.Sent, now.Gate = node.Desired, journal.Pending
		record.Nodes[node.Name], record.restart = now, true
		if taken = append(taken, node.Name); !inWave.Has(node.Name) {
			strays = append(strays, node.Name)
		}
		if node.Desired != r.target {
			wrong = append(wrong, node.Name+" to "+node.Desired)
		}
	}
	// Without the admission policy, the operator may take other nodes than the forecast named. The gates were
	// bypassed only if it took more of them.
	if beyond := len(taken) - len(r.entry.Wave); beyond > 0 {
		notes[Ungated] = strays[len(strays)-beyond:]
	}
	if len(wrong) > 0 {
		record.Entry.State, record.Entry.GateFailed = journal.Stopped, true
		record.Failure = fmt.Errorf("pool %s changed while it was open, and the operator sent %s in place of the verified %s", r.name, words.List(wrong), r.target)
	}
}

// syncDeparted records the nodes that are no longer in the pool.
func (r rollout) syncDeparted(record *Record, notes map[NoteKind][]string) {
	inWave := sets.New(r.entry.Wave...)
	unheld := len(r.entry.Wave) > 0 && !r.cluster.Policy.Exists() && !r.run.hadPolicy
	for name, was := range r.journal.Nodes {
		if was.Pool != r.name || was.Sent == "" || was.Left {
			continue
		}
		now, planned := was, was.Sent != r.target || was.Gate != journal.NotMoved
		switch node := r.cluster.recorded(name, was); {
		case node != nil && node.Pool == r.name:
		case inWave.Has(name) && (node == nil || node.Desired == r.target), unheld && node == nil && was.Sent != r.target:
			// The operator may have taken the node before it was deleted, so it counts as taken. Without the
			// admission policy, that applies to every node of an unpaused pool.
			now.Sent, now.Gate = r.target, journal.Pending
			record.Nodes[name] = now
		case node == nil && r.missed(was):
		case node == nil && r.cluster.Nodes[name] == nil:
			if record.Gone = append(record.Gone, name); planned {
				notes[LeftCluster] = append(notes[LeftCluster], name)
			}
		case node == nil: // another node has its name
		case was.Gate.Unchecked() && node.Desired == was.Sent: // it goes through the gates first
		default:
			now.Left = true
			if record.Nodes[name] = now; planned {
				notes[LeftPool] = append(notes[LeftPool], name)
			}
		}
	}
	slices.Sort(record.Gone)
}

// missed reports whether the loss of a node must stop the rollout.
func (r rollout) missed(record journal.Node) bool {
	return atRisk(record) || kube.ControlPlanePool(record.Pool)
}

// atRisk reports whether a node has taken an update and is not known to be healthy on it.
func atRisk(record journal.Node) bool {
	return !record.Left && (record.Gate.Unchecked() || record.Gate == journal.Unhealthy)
}

// lost lists the pool's nodes that are gone and are missed.
func (r rollout) lost() []string {
	return r.recordsWhere(func(name string, record journal.Node) bool {
		return record.Sent != "" && r.missed(record) && r.cluster.recorded(name, record) == nil
	})
}

// Lost lists a pool's nodes that took an update, and were deleted before they were known to be well on it.
func Lost(j *journal.Journal, c *Cluster, pool string) []string {
	return rollout{machine: machine{journal: j}, name: pool}.recordsWhere(func(name string, record journal.Node) bool {
		return atRisk(record) && c.recorded(name, record) == nil
	})
}

// recordsWhere lists the journal's nodes of the pool that fit, by name.
func (r rollout) recordsWhere(fits func(string, journal.Node) bool) []string {
	var names []string
	for name, record := range r.journal.Nodes {
		if record.Pool == r.name && !record.Left && fits(name, record) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// movedIn reports whether someone has moved a node into the pool from another. No plan has shown its update.
func (r rollout) movedIn(node *Node) bool {
	was, known := r.journal.Nodes[node.Name]
	return known && was.Pool != r.name && was.Config != "" && was.UID == node.UID && node.due(r.target)
}

func (r rollout) movedInError() error {
	var names []string
	for _, node := range r.pool.Nodes {
		if r.movedIn(node) {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("someone else has moved %s into pool %s, and no plan has shown what that costs", words.List(names), r.name)
}
