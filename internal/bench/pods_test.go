//go:build unix

package main

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/manifest"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// workloads are the objects of a generated cluster, to be changed in place.
type workloads struct {
	nodes   map[string]*corev1.Node
	pods    []*corev1.Pod
	budgets []*policyv1.PodDisruptionBudget
}

type variation func(*workloads)

func eachPod(change func(i int, pod *corev1.Pod, node *corev1.Node)) variation {
	return func(w *workloads) {
		for i, pod := range w.pods {
			change(i, pod, w.nodes[pod.Spec.NodeName])
		}
	}
}

var (
	spareCPU = eachPod(func(_ int, pod *corev1.Pod, _ *corev1.Node) {
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("10m")
	})
	unevenRequests = eachPod(func(i int, pod *corev1.Pod, _ *corev1.Node) {
		requests := pod.Spec.Containers[0].Resources.Requests
		requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(requests.Cpu().MilliValue()*int64(50+i*i%101)/100, resource.DecimalSI)
		requests[corev1.ResourceMemory] = *resource.NewQuantity(int64(1+i%499)<<20, resource.BinarySI)
	})
	antiAffinity = eachPod(func(_ int, pod *corev1.Pod, node *corev1.Node) {
		node.Labels[corev1.LabelHostname] = node.Name
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: ownApp(pod)}},
		}}
	})
	spread = eachPod(func(_ int, pod *corev1.Pod, _ *corev1.Node) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: ownApp(pod)},
		}
	})
	racks = eachPod(func(_ int, pod *corev1.Pod, node *corev1.Node) {
		node.Labels["rack"], pod.Spec.NodeSelector = rack(node), map[string]string{"rack": rack(node)}
	})
	pinned = eachPod(func(_ int, pod *corev1.Pod, node *corev1.Node) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}},
			}}},
		}}}
	})
	taints = eachPod(func(_ int, pod *corev1.Pod, node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "rack", Value: rack(node), Effect: corev1.TaintEffectNoSchedule}}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: "rack", Value: rack(node)})
	})
)

// rack is shared by about ten nodes.
func rack(node *corev1.Node) string { return node.Name[:len(node.Name)-1] + "x" }

func ownApp(pod *corev1.Pod) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
}

func oneNamespace(w *workloads) {
	for _, pod := range w.pods {
		pod.Namespace = "team-0"
	}
	for _, budget := range w.budgets {
		budget.Namespace = "team-0"
	}
}

func oneWorkload(w *workloads) {
	oneNamespace(w)
	w.budgets = w.budgets[:1]
	for _, pod := range w.pods {
		pod.Labels["app"], pod.OwnerReferences[0].Name = w.budgets[0].Name, w.budgets[0].Name
	}
}

func strictBudgets(w *workloads) {
	for _, budget := range w.budgets {
		budget.Status.DisruptionsAllowed, budget.Status.DesiredHealthy = 0, replicas
	}
}

var podShapes = []struct {
	name       string
	variations []variation
}{
	{"full", nil},
	{"spare CPU", []variation{spareCPU}},
	{"uneven requests", []variation{unevenRequests}},
	{"anti-affinity", []variation{spareCPU, antiAffinity}},
	{"topology spread", []variation{spareCPU, spread}},
	{"node selectors", []variation{spareCPU, racks}},
	{"pinned", []variation{spareCPU, pinned}},
	{"taints", []variation{spareCPU, taints}},
	{"one namespace", []variation{oneNamespace}},
	{"one workload", []variation{oneWorkload}},
	{"one averse workload", []variation{spareCPU, oneWorkload, antiAffinity}},
	{"strict budgets", []variation{strictBudgets}},
}

// varied returns a cluster with 75 pods on each node. The pods and budgets have no JSON, which the planner does not read.
func varied(tb testing.TB, nodes int, variations []variation) *kube.State {
	tb.Helper()
	state, err := generate(shape{nodes: nodes, configs: 10})
	if err != nil {
		tb.Fatal(err)
	}
	w := &workloads{nodes: map[string]*corev1.Node{}}
	w.pods, w.budgets = applications(kube.Nodes.List(state), 75)
	for _, node := range kube.Nodes.List(state) {
		w.nodes[node.Name] = node
	}
	for _, vary := range variations {
		vary(w)
	}
	for _, node := range w.nodes {
		kube.Nodes.Put(state, node)
	}
	for _, pod := range w.pods {
		state.Put(&kube.Object{Kind: kube.Pods.KindInfo, Meta: pod})
	}
	for _, budget := range w.budgets {
		state.Put(&kube.Object{Kind: kube.DisruptionBudgets.KindInfo, Meta: budget})
	}
	state.SetAccess(kube.Pods.KindInfo, kube.Listed)
	state.SetAccess(kube.DisruptionBudgets.KindInfo, kube.Listed)
	return state
}

// BenchmarkPodShapes times the planner alone, without reading, on a change that drains every worker.
func BenchmarkPodShapes(b *testing.B) {
	dir, err := (&bench{dir: b.TempDir()}).manifests("change", 1)
	if err != nil {
		b.Fatal(err)
	}
	desired, err := manifest.Read(manifest.Options{Paths: []string{dir}})
	if err != nil {
		b.Fatal(err)
	}
	for _, s := range podShapes {
		for _, nodes := range []int{200, 2000} {
			b.Run(fmt.Sprint(s.name, "/", nodes), func(b *testing.B) {
				state := varied(b, nodes, s.variations)
				runtime.GC()
				b.ReportAllocs()
				for b.Loop() {
					p, err := planner.Plan(desired, state, planner.Options{})
					if err != nil || !slices.ContainsFunc(p.Nodes, func(n plan.Node) bool { return n.Drain }) {
						b.Fatal("the plan drains no node: ", err)
					}
				}
			})
		}
	}
}
