package nfd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/words"
)

// WorkerName is the name of the workers' DaemonSet, and the app label of its pods.
const WorkerName = "nfd-worker"

// Health says what is wrong with an NFD that is set up. Nodes that are down are left out.
type Health struct {
	// Crashing lists NFD's pods that cannot run.
	Crashing []Crash
	// Unlabelled lists the nodes that should have a worker and have no label of NFD's.
	Unlabelled []string
}

// Crash is a pod that cannot run.
type Crash struct {
	Namespace, Pod, Node string
	Reason               string // such as CrashLoopBackOff
	Restarts             int32
}

// String leaves out the count of restarts, so that it stays the same while the fault does.
func (c Crash) String() string { return fmt.Sprintf("%s on %s (%s)", c.Pod, c.Node, c.Reason) }

// IsWorker reports whether a pod is one of NFD's workers, as the operator or upstream's manifests make them.
func IsWorker(pod *corev1.Pod) bool {
	return pod.Labels["app"] == WorkerName || pod.Labels["app.kubernetes.io/name"] == "node-feature-discovery" && pod.Labels["role"] == "worker"
}

func isUp(node *corev1.Node) bool { return node != nil && kube.KubeletReady(node) }

// Health looks at NFD's pods, as far as the state has them, and at the nodes.
func (m *Master) Health() (health Health) {
	for object := range m.state.Each(kube.Pods.KindInfo) {
		pod := kube.Pods.Of(object)
		if !IsWorker(pod) && pod.Labels["app"] != "nfd-master" || pod.DeletionTimestamp != nil || !isUp(kube.Nodes.Get(m.state, pod.Spec.NodeName)) {
			continue
		}
		for _, container := range pod.Status.ContainerStatuses {
			if reason := crashReason(container); reason != "" {
				health.Crashing = append(health.Crashing, Crash{pod.Namespace, pod.Name, pod.Spec.NodeName, reason, container.RestartCount})
				break
			}
		}
	}
	slices.SortFunc(health.Crashing, func(a, b Crash) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod)) })
	if settings, _ := ParseSettings(m.spec.WorkerConfig.ConfigData); m.Instance == nil || settings.Core.NoPublish {
		return health
	}
	for _, node := range kube.Nodes.List(m.state) {
		labelled := Owned(node) != nil || slices.ContainsFunc(slices.Collect(maps.Keys(node.Labels)), inFeatureNamespace)
		if m.Covers(node) && isUp(node) && !labelled && (!m.reported(node.Name) || len(m.Labels(node)) > 0) {
			health.Unlabelled = append(health.Unlabelled, node.Name)
		}
	}
	return health
}

func crashReason(container corev1.ContainerStatus) string {
	switch state := container.State; {
	case container.Ready:
	case state.Waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, state.Waiting.Reason):
		return state.Waiting.Reason
	// Between two back-offs a crashing container is running, or has just ended.
	case container.RestartCount >= crashLoop && (state.Terminated != nil || container.LastTerminationState.Terminated != nil):
		return "CrashLoopBackOff"
	}
	return ""
}

// crashLoop is the number of restarts from which a pod is not expected to recover.
const crashLoop = 3

// Settled says whether NFD has caught up with a state: its workers run and have reported, the operator has copied
// the rules, and every node has the labels that the rules give. If those labels cannot be worked out, the result is
// Done and Unconfirmed.
func Settled(state *kube.State) kube.Progress {
	m := Read(state)
	switch {
	case m.Instance != nil && m.Instance.DeletionTimestamp != nil:
		return kube.Awaiting("delete", "the NodeFeatureDiscovery %s is still being deleted", m.Instance.Name)
	case !m.Running:
		return kube.Progress{Done: true}
	}
	if crashing := m.Health().Crashing; len(crashing) > 0 {
		var names []string
		failed := false
		for _, crash := range crashing {
			names, failed = append(names, crash.String()), failed || crash.Restarts >= crashLoop
		}
		return kube.Awaiting("start-pods", "its pods crash, so labels do not come: %s", few(names)).Failing(failed)
	}
	if awaited := cmp.Or(m.awaitedCopy(), m.awaitedWorkers()); awaited.Key != "" {
		return awaited
	}
	// A worker that rereads its settings gives no sign of having done so.
	progress := kube.Progress{Done: true, Unconfirmed: !m.release.SettingsAtStart}
	for _, node := range kube.Nodes.List(state) {
		awaited, sure := m.awaitedLabel(node)
		if awaited.Key != "" {
			return awaited
		}
		progress.Unconfirmed = progress.Unconfirmed || !sure
	}
	return progress
}

func (m *Master) awaitedCopy() kube.Progress {
	for _, source := range kube.ForkFeatureRules.List(m.state) {
		copied := kube.FeatureRules.GetIn(m.state, source.Namespace, source.Name)
		if m.Copied(source) && m.sees(kube.FeatureRules.KindInfo) && (copied == nil || !equality.Semantic.DeepEqual(copied.Spec, source.Spec)) {
			return kube.Awaiting("copy-rule", "the operator has not yet copied the rule %s into %s", source.Name, kube.FeatureRules.Group)
		}
	}
	for _, copied := range kube.FeatureRules.List(m.state) {
		if m.isCopy(copied) && kube.ForkFeatureRules.GetIn(m.state, copied.Namespace, copied.Name) == nil {
			return kube.Awaiting("delete-rule", "the operator's copy of the deleted rule %s is still there", copied.Name)
		}
	}
	return kube.Progress{}
}

func (m *Master) awaitedWorkers() kube.Progress {
	if set := kube.DaemonSets.GetIn(m.state, m.Namespace(), WorkerName); set != nil &&
		(set.Status.ObservedGeneration != set.Generation || set.Status.UpdatedNumberScheduled < set.Status.DesiredNumberScheduled) {
		return kube.Awaiting("roll-out", "the DaemonSet %s is still rolling out", WorkerName)
	}
	if settings, _ := ParseSettings(m.spec.WorkerConfig.ConfigData); m.Instance == nil || settings.Core.NoPublish {
		return kube.Progress{}
	}
	// Where NodeFeatures cannot be seen, a node's labels are the only sign of its worker.
	visible := m.state.Access(kube.NodeFeatures.KindInfo) == kube.Listed || m.state.Access(kube.ForkNodeFeatures.KindInfo) == kube.Listed || len(m.reports) > 0
	var silent []string
	for _, node := range kube.Nodes.List(m.state) {
		if m.Covers(node) && isUp(node) && !m.reported(node.Name) && (visible || Owned(node) == nil) {
			silent = append(silent, node.Name)
		}
	}
	if len(silent) > 0 {
		return kube.Awaiting("report", "no worker has reported from %s", few(silent))
	}
	return kube.Progress{}
}

// awaitedLabel says what a node's labels still lack, and whether all of them are known.
func (m *Master) awaitedLabel(node *corev1.Node) (awaited kube.Progress, sure bool) {
	expected, owned := m.evaluate(node, false), Owned(node)
	sure = len(expected.open) == 0
	for _, key := range slices.Sorted(maps.Keys(expected.labels)) {
		l := expected.labels[key]
		if value, has := node.Labels[key]; l.sure() && (!has || value != l.values[0] || !slices.Contains(owned, key)) {
			return kube.Awaiting("add-label", "%s does not have the label %s=%s yet", node.Name, key, l.values[0]), false
		}
		sure = sure && l.sure()
	}
	for _, key := range owned {
		if _, stays := expected.labels[key]; stays {
			continue
		}
		// The settings of a master that the operator did not install may let more through.
		if expected.unreported || len(expected.open) > 0 || m.Instance == nil && m.dropped(key, "") != "" {
			sure = false
		} else {
			return kube.Awaiting("remove-label", "%s still has the label %s", node.Name, key), false
		}
	}
	return kube.Progress{}, sure
}

func few(names []string) string { return words.ListSome(names, 5) }
