//go:build unix

package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolform/poolform/internal/kube"
)

const (
	replicas   = 3
	namespaces = 20
)

func addApplications(state *kube.State, perNode int) {
	pods, budgets := applications(kube.Nodes.List(state), perNode)
	for _, pod := range pods {
		kube.Pods.Put(state, pod)
	}
	for _, budget := range budgets {
		kube.DisruptionBudgets.Put(state, budget)
	}
	state.SetAccess(kube.Pods.KindInfo, kube.Listed)
	state.SetAccess(kube.DisruptionBudgets.KindInfo, kube.Listed)
}

// applications fill every node's CPUs with that many pods. They come in threes, on different nodes, and each
// three have a budget that allows one eviction.
func applications(nodes []*corev1.Node, perNode int) (pods []*corev1.Pod, budgets []*policyv1.PodDisruptionBudget) {
	cpu := nodes[0].Status.Allocatable.Cpu().MilliValue() / int64(perNode)
	for i := range len(nodes) * perNode {
		app := i / replicas
		pod := runningPod(i, fmt.Sprint("team-", app%namespaces), "ReplicaSet", fmt.Sprint("app-", app), nodes[i%len(nodes)], cpu)
		pods = append(pods, pod)
		if i%replicas != 0 {
			continue
		}
		budgets = append(budgets, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Labels["app"], UID: uid(-i), Generation: 1, CreationTimestamp: pod.CreationTimestamp},
			Spec: policyv1.PodDisruptionBudgetSpec{
				MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}},
			},
			Status: policyv1.PodDisruptionBudgetStatus{
				ObservedGeneration: 1, DisruptionsAllowed: 1, CurrentHealthy: replicas, DesiredHealthy: replicas - 1, ExpectedPods: replicas,
				Conditions: []metav1.Condition{{
					Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionTrue, Reason: policyv1.SufficientPodsReason, LastTransitionTime: pod.CreationTimestamp,
				}},
			},
		})
	}
	return pods, budgets
}

// addDaemons gives every node a pod of that many DaemonSets of the platform, each in its own namespace.
func addDaemons(state *kube.State, sets int) {
	for i, node := range kube.Nodes.List(state) {
		for set := range sets {
			kube.Pods.Put(state, runningPod(i*sets+set, fmt.Sprint("openshift-", set), kube.DaemonSets.Name, fmt.Sprint("daemon-", set), node, 10))
		}
	}
	state.SetAccess(kube.Pods.KindInfo, kube.Listed)
}

func uid(n int) types.UID {
	d := digest(n)
	return types.UID(d[:8] + "-" + d[8:12] + "-" + d[12:16] + "-" + d[16:20] + "-" + d[20:32])
}

// runningPod is the nth pod of a cluster. It has one container, and what OpenShift adds to every pod.
func runningPod(n int, namespace, ownerKind, app string, node *corev1.Node, milliCPU int64) *corev1.Pod {
	var (
		id, since = digest(n), node.CreationTimestamp
		token     = "kube-api-access-" + id[:5]
		image     = "registry.example.com/" + namespace + "/" + app + "@sha256:" + digest(len(app))
		address   = fmt.Sprintf("10.%d.%d.%d", 128+n>>16, n>>8&255, n&255)
	)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: app + "-" + id[:10], GenerateName: app + "-", UID: uid(n), ResourceVersion: fmt.Sprint(100_000 + n), CreationTimestamp: since,
			Labels: map[string]string{"app": app, "app.kubernetes.io/part-of": namespace, "pod-template-hash": "657d895cf6"},
			Annotations: map[string]string{
				"k8s.v1.cni.cncf.io/network-status": fmt.Sprintf(`[{"name":"ovn-kubernetes","interface":"eth0","ips":[%q],"default":true,"dns":{}}]`, address),
				"openshift.io/scc":                  "restricted-v2",
			},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: app, UID: uid(len(app)), Controller: new(true), BlockOwnerDeletion: new(true)}},
		},
		Spec: corev1.PodSpec{
			NodeName: node.Name, DNSPolicy: corev1.DNSClusterFirst, RestartPolicy: corev1.RestartPolicyAlways, SchedulerName: corev1.DefaultSchedulerName,
			ServiceAccountName: "default", EnableServiceLinks: new(true), TerminationGracePeriodSeconds: new(int64(30)),
			SecurityContext: &corev1.PodSecurityContext{FSGroup: new(int64(1000600000)), SELinuxOptions: &corev1.SELinuxOptions{Level: "s0:c25,c0"}},
			Containers: []corev1.Container{{
				Name: "main", Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
				Env:   []corev1.EnvVar{{Name: "LOG_LEVEL", Value: "info"}, {Name: "SERVICE_NAME", Value: app}},
				Ports: []corev1.ContainerPort{{ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
					corev1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("256Mi"),
				}},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), RunAsUser: new(int64(1000600000)), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
				TerminationMessagePath: corev1.TerminationMessagePathDefault, TerminationMessagePolicy: corev1.TerminationMessageReadFile,
				VolumeMounts: []corev1.VolumeMount{{Name: token, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true}},
			}},
			Volumes: []corev1.Volume{{Name: token, VolumeSource: corev1.VolumeSource{Projected: tokenVolume()}}},
		},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable, StartTime: &since,
			HostIP: node.Status.Addresses[0].Address, PodIP: address, PodIPs: []corev1.PodIP{{IP: address}},
			ContainerStatuses: []corev1.ContainerStatus{{
				Name: "main", Image: image, ImageID: image, ContainerID: "cri-o://" + id, Ready: true, Started: new(true),
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}},
			}},
		},
	}
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations,
			corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))})
	}
	for _, condition := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: since})
	}
	return pod
}

func tokenVolume() *corev1.ProjectedVolumeSource {
	certificate := func(configMap, file string) corev1.VolumeProjection {
		return corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: configMap}, Items: []corev1.KeyToPath{{Key: file, Path: file}},
		}}
	}
	return &corev1.ProjectedVolumeSource{DefaultMode: new(int32(0o644)), Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{ExpirationSeconds: new(int64(3607)), Path: "token"}},
		certificate("kube-root-ca.crt", "ca.crt"),
		{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
			{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}},
		}}},
		certificate("openshift-service-ca.crt", "service-ca.crt"),
	}}
}
