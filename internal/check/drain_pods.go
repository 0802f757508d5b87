package check

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
)

// runningPod is a pod that has not ended and is not being deleted, with what the drain forecast knows about it.
type runningPod struct {
	*corev1.Pod
	owner       *metav1.OwnerReference // its controller, or nil
	needs       load
	runsMachine bool
	stays       bool // on its node during a drain

	leaves   *node     // the node whose drain evicts it, or nil
	budgets  []*budget // that cover it
	stranded stranding
	blocking bool // set once a drain-blocked finding names it
}

// runningPods holds a cluster's running pods.
type runningPods struct {
	byNode      map[string][]*runningPod // each in order of namespace and name
	byNamespace map[string][]*runningPod
	indexed     map[string]*labelIndex[*runningPod]
}

// newRunningPods sorts the pods of each node apart, which is many times quicker than sorting those of a large cluster.
func newRunningPods(pods iter.Seq[*kube.Object]) runningPods {
	x := runningPods{map[string][]*runningPod{}, map[string][]*runningPod{}, map[string]*labelIndex[*runningPod]{}}
	for object := range pods {
		if pod := kube.Pods.Of(object); pod.DeletionTimestamp == nil && !kube.PodFinished(pod) {
			r := &runningPod{
				Pod: pod, owner: metav1.GetControllerOfNoCopy(pod), needs: loadOf(pod),
				runsMachine: kube.RunsVirtualMachine(pod), stays: kube.StaysOnDrain(pod),
			}
			x.byNode[pod.Spec.NodeName] = append(x.byNode[pod.Spec.NodeName], r)
			x.byNamespace[pod.Namespace] = append(x.byNamespace[pod.Namespace], r)
		}
	}
	for _, neighbours := range x.byNode {
		slices.SortFunc(neighbours, func(a, b *runningPod) int {
			return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
		})
	}
	return x
}

// in indexes a namespace when it is first asked about it.
func (x runningPods) in(namespace string) *labelIndex[*runningPod] {
	return cached(x.indexed, namespace, func() *labelIndex[*runningPod] { return newLabelIndex(x.byNamespace[namespace]) })
}
