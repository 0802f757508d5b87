package sandbox

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/nfd"
)

// Pods take longer than a daemon's last steps, so a node says Done before its etcd is ready, as real ones can.
func init() { register(standIn{name: Workloads, share: 2, start: startWorkloads}) }

// workloads plays what keeps pods running: their controllers, the scheduler and
// the kubelets. It places a pod by node selector and taints, not by free room.
type workloads struct {
	*world
	mu sync.Mutex
	// unscheduled holds the evicted pods whose replacement has no node yet.
	unscheduled []*corev1.Pod
}

const replaceKey = "/replace" // no node has such a name

func startWorkloads(w *world, q *queue) handlers {
	l := &workloads{world: w}
	return handlers{
		changed: func(before, after *kube.Object) {
			if was, node := kube.Nodes.Of(before), kube.Nodes.Of(after); was != nil && node != nil {
				if kube.KubeletReady(node) && (!kube.KubeletReady(was) || len(node.Status.Addresses) != len(was.Status.Addresses)) {
					q.add(node.Name)
				}
				if mco.Ready(node) && !mco.Ready(was) && l.hasUnscheduled() {
					q.add(replaceKey)
				}
			}
			if pod := kube.Pods.Of(after); pod != nil && pod.Spec.NodeName != "" && (before == nil || pod.DeletionTimestamp != nil) {
				q.add(pod.Spec.NodeName)
			}
			if pod := kube.Pods.Of(before); pod != nil && after == nil && l.evicted(pod) {
				l.mu.Lock()
				l.unscheduled = append(l.unscheduled, pod)
				l.mu.Unlock()
				q.addAfter(replaceKey, 0)
			}
		},
		faultChanged: func() {
			for _, node := range kube.Nodes.List(w.state()) {
				q.add(node.Name)
			}
		},
		sync: func(ctx context.Context, key string) error {
			if key == replaceKey {
				return l.replace(ctx)
			}
			return l.runPods(ctx, key)
		},
	}
}

func (l *workloads) hasUnscheduled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.unscheduled) > 0
}

// evicted reports whether a deleted pod is one that a drain took and its controller would replace.
func (l *workloads) evicted(pod *corev1.Pod) bool {
	node := kube.Nodes.Get(l.state(), pod.Spec.NodeName)
	return node != nil && node.Spec.Unschedulable && metav1.GetControllerOf(pod) != nil && !kube.StaysOnDrain(pod) && !kube.PodFinished(pod)
}

func (l *workloads) replace(ctx context.Context) error {
	l.mu.Lock()
	waiting := slices.Clone(l.unscheduled)
	l.mu.Unlock()
	nodes := kube.Nodes.List(l.state())
	for _, old := range waiting {
		i := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return fits(old, node) })
		if i < 0 {
			continue
		}
		pod := &corev1.Pod{Spec: *old.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
			Namespace: old.Namespace, GenerateName: metav1.GetControllerOf(old).Name + "-", Labels: old.Labels, OwnerReferences: old.OwnerReferences,
		}}
		pod.Spec.NodeName = nodes[i].Name
		_, err := l.as(kubernetesManager).create(ctx, kube.Pods.New(pod))
		if err != nil {
			// A dump's pod may need what only its own cluster has.
			l.logf("no replacement for the pod %s/%s: %v", old.Namespace, old.Name, err)
		}
		l.mu.Lock()
		l.unscheduled = slices.DeleteFunc(l.unscheduled, func(other *corev1.Pod) bool { return other == old })
		l.mu.Unlock()
	}
	return nil
}

func fits(pod *corev1.Pod, node *corev1.Node) bool {
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // a bad term matches nothing
	return selected && mco.Ready(node) && !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == "" || t.Key == taint.Key) && (t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
		})
	})
}

// runPods is a node's kubelet. NFD's workers are left to that stand-in.
func (l *workloads) runPods(ctx context.Context, name string) error {
	state := l.state()
	node := kube.Nodes.Get(state, name)
	if node == nil || !kube.KubeletReady(node) {
		return nil
	}
	rebooted := node.Annotations[RebootsAnnotation] != ""
	for _, pod := range podsOn(state, name) {
		var err error
		// etcd does not start without the node's address.
		healthy := !isEtcd(pod) || internalAddresses(node) != nil && !l.fault(EtcdUnready, name)
		wasLoaded := state.Get(kube.Pods.Ref(pod.Namespace, pod.Name)) == l.loaded.Get(kube.Pods.Ref(pod.Namespace, pod.Name))
		switch {
		case pod.DeletionTimestamp != nil:
			err = l.as(kubeletManager).remove(ctx, state.Get(kube.Pods.Ref(pod.Namespace, pod.Name)))
		case kube.PodFinished(pod) || kube.PodReady(pod) || !healthy || wasLoaded && !rebooted || nfd.IsWorker(pod):
		default:
			err = l.as(kubeletManager).setPodReady(ctx, pod, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func podsOn(state *kube.State, node string) []*corev1.Pod {
	return slices.DeleteFunc(kube.Pods.List(state), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node })
}

// setRunning gives a pod the status of one whose containers have started.
func setRunning(pod *corev1.Pod, ready bool) {
	pod.Status = corev1.PodStatus{
		Phase:      corev1.PodRunning,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: conditionStatus(ready), LastTransitionTime: now()}},
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: ready,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}},
		})
	}
}

func (a writer) setPodReady(ctx context.Context, pod *corev1.Pod, ready bool) error {
	pod = pod.DeepCopy()
	setRunning(pod, ready)
	return a.setPodStatus(ctx, pod)
}

func (a writer) setPodStatus(ctx context.Context, pod *corev1.Pod) error {
	return a.patchStatus(ctx, kube.Pods.Ref(pod.Namespace, pod.Name), fields{
		"phase": pod.Status.Phase, "conditions": pod.Status.Conditions, "containerStatuses": pod.Status.ContainerStatuses,
	})
}
