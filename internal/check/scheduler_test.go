package check

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
)

// dice makes nodes and pods from so few values that they often meet.
type dice struct{ *rand.Rand }

func oneOf[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func upTo[T any](d dice, most int, next func() T) (items []T) {
	for range d.IntN(most + 1) {
		items = append(items, next())
	}
	return items
}

func (d dice) key() string   { return oneOf(d, "a", "b", "c") }
func (d dice) value() string { return oneOf(d, "1", "2", "") }

func (d dice) labels(most int) map[string]string {
	set := map[string]string{}
	for _, key := range upTo(d, most, d.key) {
		set[key] = d.value()
	}
	return set
}

// selector may be nil, empty or invalid.
func (d dice) selector() *metav1.LabelSelector {
	selector := &metav1.LabelSelector{MatchLabels: d.labels(1), MatchExpressions: upTo(d, 2, func() metav1.LabelSelectorRequirement {
		return metav1.LabelSelectorRequirement{Key: d.key(), Operator: oneOf[metav1.LabelSelectorOperator](d, "In", "NotIn", "Exists", "DoesNotExist"), Values: upTo(d, 2, d.value)}
	})}
	return oneOf(d, selector, selector, selector, nil)
}

func (d dice) taintKey() string { return oneOf(d, "dedicated", corev1.TaintNodeUnschedulable) }

func (d dice) node(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: d.labels(4), Annotations: map[string]string{
		kube.CurrentConfigAnnotation: "old", kube.DesiredConfigAnnotation: oneOf(d, "old", "new"),
	}}}
	node.Spec.Taints = upTo(d, oneOf(d, 0, 2), func() corev1.Taint {
		return corev1.Taint{Key: d.taintKey(), Value: d.value(), Effect: oneOf[corev1.TaintEffect](d, "NoSchedule", "NoExecute", "PreferNoSchedule")}
	})
	if d.IntN(30) > 0 {
		node.Status.Allocatable = corev1.ResourceList{"cpu": d.amount(12), "pods": d.amount(12), oneOf[corev1.ResourceName](d, "memory", "gpu"): d.amount(12)}
	}
	return node
}

func (d dice) amount(most int64) resource.Quantity {
	return *resource.NewQuantity(d.Int64N(most+1), resource.DecimalSI)
}

func (d dice) container() corev1.Container {
	return corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{oneOf[corev1.ResourceName](d, "cpu", "memory", "gpu"): d.amount(4)}}}
}

func (d dice) pod(node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: oneOf(d, "x", "y"), Name: fmt.Sprint(d.Uint64()), Labels: d.labels(3)}}
	pod.OwnerReferences = []metav1.OwnerReference{{Name: fmt.Sprint(d.IntN(20)), Controller: new(d.IntN(10) > 0)}}
	pod.Status.Phase = oneOf[corev1.PodPhase](d, "Running", "Running", "Pending", "Succeeded")
	pod.Spec = corev1.PodSpec{
		NodeName: node, NodeSelector: d.labels(oneOf(d, 0, 2)), Affinity: &corev1.Affinity{},
		Containers: []corev1.Container{d.container()},
		Tolerations: upTo(d, 2, func() corev1.Toleration {
			return corev1.Toleration{Key: d.taintKey(), Value: d.value(), Operator: oneOf[corev1.TolerationOperator](d, "Equal", "Exists")}
		}),
	}
	switch more := d.container(); d.IntN(12) {
	case 0:
		pod.Spec.Containers = append(pod.Spec.Containers, more)
	case 1:
		pod.Spec.InitContainers = []corev1.Container{more}
	case 2:
		pod.Spec.Overhead = more.Resources.Requests
	case 3:
		pod.Spec.Resources = &more.Resources
	}
	if d.IntN(3) == 0 {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: upTo(d, 2, func() corev1.NodeSelectorTerm {
				fields := upTo(d, oneOf(d, 0, 1), func() corev1.NodeSelectorRequirement {
					return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: oneOf[corev1.NodeSelectorOperator](d, "In", "NotIn"), Values: []string{d.value()}}
				})
				return corev1.NodeSelectorTerm{MatchFields: fields, MatchExpressions: upTo(d, 2, func() corev1.NodeSelectorRequirement {
					return corev1.NodeSelectorRequirement{Key: d.key(), Operator: oneOf[corev1.NodeSelectorOperator](d, "In", "In", "NotIn", "Exists", "Gt"), Values: upTo(d, 2, d.value)}
				})}
			}),
		}}
	}
	pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: upTo(d, 2, func() corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{
			TopologyKey: d.key(), LabelSelector: d.selector(), Namespaces: oneOf(d, nil, nil, []string{"x"}, []string{"y", "x"}),
			NamespaceSelector: oneOf(d, nil, nil, &metav1.LabelSelector{}),
		}
	})}
	return pod
}

func strandings(nodes []*corev1.Node, pods []*corev1.Pod) map[*corev1.Pod]stranding {
	hosts := lists.Map(nodes, func(node *corev1.Node) *target { return newTarget(node, node.Status.Allocatable) })
	running := newRunningPods(slices.Values(lists.Map(pods, func(pod *corev1.Pod) *kube.Object { return &kube.Object{Meta: pod} })))
	s, stranded := newScheduler(hosts, running), map[*corev1.Pod]stranding{}
	for _, node := range nodes {
		s.drain(running.byNode[node.Name])
		for _, pod := range running.byNode[node.Name] {
			if pod.stranded != placed {
				stranded[pod.Pod] = pod.stranded
			}
		}
	}
	return stranded
}

func runningByNode(pods []*corev1.Pod) map[string][]*corev1.Pod {
	running := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		if !kube.PodFinished(pod) {
			running[pod.Spec.NodeName] = append(running[pod.Spec.NodeName], pod)
		}
	}
	return running
}

// naiveStrandings tries each pod on each node.
func naiveStrandings(nodes []*corev1.Node, pods []*corev1.Pod) map[*corev1.Pod]stranding {
	pods = slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return strings.Compare(a.Namespace+a.Name, b.Namespace+b.Name) })
	stranded, failed, next := map[*corev1.Pod]stranding{}, map[string][]*corev1.Node{}, 0
	for _, drained := range nodes {
		running := runningByNode(pods)
		for _, pod := range running[drained.Name] {
			owner := metav1.GetControllerOf(pod)
			if owner == nil {
				continue
			}
			eligible, repeated := failed[pod.Namespace+owner.Name]
			if !repeated {
				eligible = lists.Filter(slices.Concat(nodes[next:], nodes[:next]), func(node *corev1.Node) bool { return mayRun(pod, node) })
			}
			others := lists.Filter(eligible, func(node *corev1.Node) bool { return node != drained })
			at := slices.IndexFunc(others, func(node *corev1.Node) bool { return fitsBeside(pod, node, running[node.Name]) })
			switch {
			case len(others) == 0:
				stranded[pod], failed[pod.Namespace+owner.Name] = pinned, eligible
			case at < 0:
				stranded[pod], failed[pod.Namespace+owner.Name] = crowded, eligible
			default:
				if running[others[at].Name] = append(running[others[at].Name], pod); !repeated {
					next = slices.Index(nodes, others[at])
				}
			}
		}
	}
	return stranded
}

func mayRun(pod *corev1.Pod, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return matches && !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && (!strings.HasPrefix(taint.Key, "node.kubernetes.io/") || !mco.InFlight(node)) &&
			!schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, &taint, true)
	})
}

func fitsBeside(pod *corev1.Pod, node *corev1.Node, others []*corev1.Pod) bool {
	requests := func(pod *corev1.Pod) corev1.ResourceList {
		list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		list[corev1.ResourcePods] = resource.MustParse("1")
		return list
	}
	used := map[corev1.ResourceName]int64{}
	for _, other := range others {
		for name, amount := range requests(other) {
			used[name] += amount.Value()
		}
		for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			near := slices.Contains(term.Namespaces, other.Namespace) || len(term.Namespaces) == 0 && term.NamespaceSelector == nil && other.Namespace == pod.Namespace
			if err == nil && near && labels.Set(node.Labels).Has(term.TopologyKey) && selector.Matches(labels.Set(other.Labels)) {
				return false
			}
		}
	}
	for name, amount := range requests(pod) {
		if has := node.Status.Allocatable[name]; !amount.IsZero() && used[name]+amount.Value() > has.Value() && len(node.Status.Allocatable) > 0 {
			return false
		}
	}
	return true
}

func TestTheSchedulerStrandsThePodsThatTryingEveryNodeWould(t *testing.T) {
	seen := map[stranding]int{}
	for seed := range uint64(200) {
		var (
			d     = dice{rand.New(rand.NewPCG(seed, 0))}
			nodes []*corev1.Node
			pods  []*corev1.Pod
		)
		for i := range 1 + d.IntN(oneOf(d, 4, 12, 12, 12, 90)) {
			nodes = append(nodes, d.node(fmt.Sprint(i)))
			pods = append(pods, upTo(d, 7, func() *corev1.Pod { return d.pod(fmt.Sprint(i)) })...)
		}
		want := naiveStrandings(nodes, pods)
		if got := strandings(nodes, pods); !maps.Equal(got, want) {
			t.Fatalf("seed %d: %d pods are stranded, want %d, or they differ", seed, len(got), len(want))
		}
		for _, pod := range pods {
			seen[want[pod]]++
		}
	}
	if min(seen[placed], seen[crowded], seen[pinned]) < 300 {
		t.Errorf("the clusters hardly test one of the outcomes: %v", seen)
	}
}

func TestTheLabelIndexFindsWhatTryingEveryPodWould(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 0))}
	for range 2000 {
		pods := upTo(d, 12, func() *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(d.Uint64()), Labels: d.labels(3)}}
		})
		selector, err := metav1.LabelSelectorAsSelector(d.selector())
		if err != nil {
			continue
		}
		got := kube.Names(newLabelIndex(pods).matching(selector))
		want := kube.Names(lists.Filter(pods, func(pod *corev1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) }))
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("%q matches %v, want %v", selector, got, want)
		}
	}
}
