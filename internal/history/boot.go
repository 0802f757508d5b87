package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

const (
	// rebootTime is the longest that a node is taken to need for one update, and readyLag how long after the end of that
	// update it may turn Ready.
	rebootTime = time.Hour
	readyLag   = 5 * time.Minute
	// joinTime is how long a new node may take to turn Ready.
	joinTime = 20 * time.Minute
	// rolloutTime, with a rebootTime for each node, is how long after a render a boot is still put down to it.
	rolloutTime = 12 * time.Hour
)

const unexplained = "No config change explains this boot. "

// inquiry is the search for the reason of a node's last boot.
type inquiry struct {
	*teller
	Boot
	node *corev1.Node
	// entries are those of the pool whose config the node runs, and events are the node's own. Both are oldest first.
	entries []Entry
	events  []*corev1.Event
}

// boot goes through the evidence, the surest first.
func (t *teller) boot(node *corev1.Node, entries []Entry) Boot {
	q := &inquiry{teller: t, node: node, entries: entries}
	q.events = lists.Filter(t.events, func(e *corev1.Event) bool { return kube.TellsOfBoot(e) && e.InvolvedObject.Name == node.Name })
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && !condition.LastTransitionTime.IsZero() {
			q.Time, q.TimeBasis = condition.LastTransitionTime.Time, Inferred
		}
	}
	if at := slices.IndexFunc(q.events, q.isThisBoot); at >= 0 && kube.KubeletReady(node) {
		q.Time, q.TimeBasis = lastSeen(q.events[at]), Recorded
	}
	for _, answers := range []func() bool{q.isDown, q.byEvents, q.byRuns, q.afterItsUpdate, q.byTimes} {
		if answers() {
			break
		}
	}
	q.From = q.ranBefore()
	return q.Boot
}

// ranBefore returns the config from which the node came to the one that explains its boot, or nothing.
func (q *inquiry) ranBefore() string {
	if _, update, found := q.thisBootInRuns(q.Config); found {
		return update.From
	}
	// The daemon tells of the end of every update, also of one without a reboot.
	reached := false
	for _, event := range slices.Backward(q.events) {
		config := kube.RenderedNameIn(event.Message)
		if reached && event.Reason == kube.EventNodeDone && config != q.Config {
			return config
		}
		reached = reached || event.Reason == kube.EventReboot && config == q.Config && config != ""
	}
	return ""
}

func (q *inquiry) answer(basis Basis, config, format string, values ...any) bool {
	q.Basis, q.Config, q.Why = basis, config, fmt.Sprintf(format, values...)
	return true
}

func (q *inquiry) isThisBoot(event *corev1.Event) bool {
	id := q.node.Status.NodeInfo.BootID
	return event.Reason == kube.EventRebooted && id != "" && strings.Contains(event.Message, id)
}

func (q *inquiry) isDown() bool {
	switch desired := mco.DesiredConfig(q.node); {
	case kube.KubeletReady(q.node):
		return false
	case mco.InFlight(q.node):
		return q.answer(Inferred, desired, "It has not been Ready since then, and is in the middle of its update to %s.", desired)
	}
	return q.answer(Inferred, "", "It has not been Ready since then. No config change explains that, because it has no update under way.")
}

// byEvents pairs the daemon's last reboot with the first boot after it.
func (q *inquiry) byEvents() bool {
	for i, event := range slices.Backward(q.events) {
		config := kube.RenderedNameIn(event.Message)
		if event.Reason != kube.EventReboot || config == "" {
			continue
		}
		next := slices.IndexFunc(q.events[i:], func(e *corev1.Event) bool { return e.Reason == kube.EventRebooted })
		switch since := q.Time.Sub(lastSeen(event)); {
		case next >= 0 && q.isThisBoot(q.events[i+next]):
			return q.answer(Recorded, config, "The Machine Config Daemon rebooted it into %s%s.", config, q.inRun(config))
		case next >= 0:
			return q.answer(Recorded, "", unexplained+"The node had booted into %s at %s, and has booted again since.", config, words.Timestamp(lastSeen(q.events[i+next])))
		case since >= 0 && since < rebootTime && !q.finishedBefore():
			return q.answer(Recorded, config, "The Machine Config Daemon rebooted it into %s at %s%s.", config, words.Timestamp(lastSeen(event)), q.inRun(config))
		}
		break
	}
	return false
}

// lastInRuns returns the node's last reboot on record, if a run saw it end.
func (q *inquiry) lastInRuns() (run runlog.Run, update runlog.Node, found bool) {
	for _, run := range slices.Backward(q.runs) {
		for _, n := range run.Nodes {
			if n.Name == q.node.Name && n.Action == plan.Reboot && n.BootID != "" {
				return run, n, true
			}
		}
	}
	return run, update, false
}

// thisBootInRuns returns the node's last reboot on record, if that led to its present boot and to the config.
func (q *inquiry) thisBootInRuns(config string) (run runlog.Run, update runlog.Node, found bool) {
	run, update, found = q.lastInRuns()
	return run, update, found && update.To == config && update.BootID == q.node.Status.NodeInfo.BootID
}

func (q *inquiry) inRun(config string) string {
	if run, _, found := q.thisBootInRuns(config); found {
		return fmt.Sprintf(", in poolform's %s %s by %s", run.Operation, run.ID, run.By)
	}
	return ""
}

func (q *inquiry) byRuns() bool {
	run, update, found := q.lastInRuns()
	switch {
	case !found:
		return false
	case update.BootID == q.node.Status.NodeInfo.BootID:
		return q.answer(Recorded, update.To, "It rebooted into %s%s.", update.To, q.inRun(update.To))
	case update.To == mco.CurrentConfig(q.node) && !slices.ContainsFunc(q.entries, func(e Entry) bool { return e.Time.After(run.Ended) }):
		return q.answer(Recorded, "", unexplained+"The node had booted into %s in poolform's %s %s, and has booted again since.", update.To, run.Operation, run.ID)
	}
	return false
}

// finished returns a time by which the node had finished its last update, or zero.
func (q *inquiry) finished() time.Time {
	for _, event := range slices.Backward(q.events) {
		if event.Reason == kube.EventNodeDone && kube.RenderedNameIn(event.Message) == mco.CurrentConfig(q.node) {
			return lastSeen(event)
		}
	}
	return managerOf(q.node, span{}, "f:metadata", "f:annotations", "f:"+kube.CurrentConfigAnnotation).Time
}

func (q *inquiry) finishedBefore() bool {
	finished := q.finished()
	return mco.Done(q.node) && !finished.IsZero() && q.Time.After(finished.Add(readyLag))
}

func (q *inquiry) afterItsUpdate() bool {
	if !q.finishedBefore() || q.joined() {
		return false
	}
	return q.answer(q.TimeBasis, "", unexplained+"The node had finished its last update by %s. %s", words.Timestamp(q.finished()), q.otherReasons())
}

func (q *inquiry) joined() bool { return q.Time.Before(q.node.CreationTimestamp.Add(joinTime)) }

func (q *inquiry) otherReasons() string {
	reasons := "Look for a crash, a power cut, a reboot by hand, or another operator such as SR-IOV."
	if mco.Layered(q.node) {
		reasons = "It boots a built image, and a new image reboots it without a new rendered config. " + reasons
	}
	if q.TimeBasis == Inferred {
		reasons += " A node also turns Ready again after a restart of its kubelet or a break in its network."
	}
	return reasons
}

// byTimes looks for the last change before the boot that needed a reboot, among those that the node has taken.
func (q *inquiry) byTimes() bool {
	if q.Time.IsZero() {
		return q.answer(Inferred, "", "The node does not say when it last turned Ready, so nothing can be said of its last boot.")
	}
	current := mco.CurrentConfig(q.node)
	pool := kube.RenderedFor(current)
	window, taken := rolloutTime+time.Duration(len(q.members[pool]))*rebootTime, entryFor(q.entries, current, time.Time{})
	// A node is Ready again before it says that it runs the new config.
	if desired := entryFor(q.entries, mco.DesiredConfig(q.node), time.Time{}); mco.InFlight(q.node) && desired > taken {
		taken = desired
	}
	moved := managerOf(q.node, span{}, "f:metadata", "f:labels", "f:"+kube.NodeRolePrefix+pool)
	if mco.Custom(pool) && !q.joined() && !moved.Time.IsZero() && !moved.Time.After(q.Time) && q.Time.Sub(moved.Time) < window &&
		(taken < 0 || !q.entries[taken].Time.After(moved.Time)) {
		return q.answer(Inferred, current, "It probably rebooted into %s when it moved into pool %s. The field manager %s last wrote its role at %s.", current, pool, moved.Name, words.Timestamp(moved.Time))
	}
	for _, e := range slices.Backward(q.entries[:taken+1]) {
		switch {
		case e.Time.After(q.Time) || e.Step != nil && e.Step.Action != plan.Reboot:
			continue
		case q.joined() && (e.Step == nil || e.Time.Before(q.node.CreationTimestamp.Time)):
		case e.Time.IsZero() || e.Step == nil && q.Time.Sub(e.Time) < window:
			return q.answer(Inferred, e.Config, "It may have rebooted into %s, but the source does not show what that config changed, or when.", e.Config)
		case q.Time.Sub(e.Time) < window:
			return q.answer(Inferred, e.Config, "It probably rebooted into %s. The pool got that config at %s, and its change needs a reboot.", e.Config, words.Timestamp(e.Time))
		default:
			needs := "needs"
			if e.Step == nil {
				needs = "may have needed"
			}
			return q.answer(Inferred, "", unexplained+"The last one that %s a reboot came at %s, which is too long before, unless the pool was paused. %s", needs, words.Timestamp(e.Time), q.otherReasons())
		}
		break
	}
	if q.joined() {
		return q.answer(Inferred, "", unexplained+"It is the first, from when the node joined the cluster.")
	}
	return q.answer(Inferred, "", "The reason is not known, because the source has none of the pool's configs from before this boot.")
}
