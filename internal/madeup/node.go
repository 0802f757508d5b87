package madeup

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
)

var zones = []string{"zone-a", "zone-b", "zone-c"}

// newNode returns the cluster's nth node, with 16 CPUs and 64 GiB.
func newNode(name string, n, zone int, roles []string) *corev1.Node {
	joined := metav1.NewTime(installed.Add(time.Duration(n) * time.Minute))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: name, CreationTimestamp: joined, Annotations: map[string]string{},
		Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
			corev1.LabelTopologyZone: zones[zone%len(zones)],
		},
	}}
	for _, role := range roles {
		node.Labels[kube.NodeRolePrefix+role] = ""
	}
	resources := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
			corev1.ResourcePods: resource.MustParse("250"),
		}
	}
	node.Status = corev1.NodeStatus{
		Capacity: resources("16", "64Gi"), Allocatable: resources("15500m", "62Gi"),
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: joined, LastTransitionTime: joined}},
		// 198.18.0.0/15 is reserved for tests, and has room for a large cluster.
		Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("198.18.%d.%d", n/250, n%250+1)}},
		NodeInfo: corev1.NodeSystemInfo{
			Architecture: "amd64", OperatingSystem: "linux", KernelVersion: "5.14.0-570.el9.x86_64", BootID: "first-boot-of-" + name,
		},
	}
	return node
}
