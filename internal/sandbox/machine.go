package sandbox

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
)

const (
	kubeletDefaultMaxPods = 110
)

func internalAddresses(node *corev1.Node) []corev1.NodeAddress {
	var internal []corev1.NodeAddress
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			internal = append(internal, address)
		}
	}
	return internal
}

func withReady(node *corev1.Node, status corev1.ConditionStatus, reason, message string) []corev1.NodeCondition {
	others := slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	return append(others, corev1.NodeCondition{
		Type: corev1.NodeReady, Status: status, Reason: reason, Message: message, LastHeartbeatTime: now(), LastTransitionTime: now(),
	})
}

// shutDown takes a node and its pods down, and counts the reboot.
func (d *daemons) shutDown(ctx context.Context, node *corev1.Node) error {
	ref, writer := kube.Nodes.Ref("", node.Name), d.as(kubernetesManager)
	conditions := withReady(node, corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status.")
	if err := writer.patchStatus(ctx, ref, fields{"conditions": conditions}); err != nil {
		return err
	}
	for _, pod := range podsOn(d.state(), node.Name) {
		if kube.PodReady(pod) {
			if err := writer.setPodReady(ctx, pod, false); err != nil {
				return err
			}
		}
	}
	count, _ := strconv.Atoi(node.Annotations[RebootsAnnotation]) // absent is 0
	d.logf("%s reboots", node.Name)
	return d.as(daemonManager).annotate(ctx, ref, fields{RebootsAnnotation: strconv.Itoa(count + 1)})
}

// boot brings a node back. Its pods follow later.
func (d *daemons) boot(ctx context.Context, node *corev1.Node, config *mcfgv1.MachineConfig) error {
	id := uuid.NewUUID()
	d.as(kubeletManager).event(ctx, kube.Nodes.Ref("", node.Name), kube.EventRebooted, "Booted, with the boot id %s", id)
	status := fields{
		"nodeInfo":   fields{"bootID": id},
		"conditions": withReady(node, corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"),
	}
	if d.fault(NoAddress, node.Name) && internalAddresses(node) != nil {
		d.addresses[node.Name] = node.Status.Addresses
		status["addresses"] = slices.DeleteFunc(slices.Clone(node.Status.Addresses), func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	}
	return d.startKubelet(ctx, node, config, status)
}

// startKubelet posts status, with the pod capacity that the config's kubelet.conf gives.
func (d *daemons) startKubelet(ctx context.Context, node *corev1.Node, config *mcfgv1.MachineConfig, status fields) error {
	if limits, known := generate.PodLimitsOf(mco.NewModel(d.state()), config); known {
		limits.MaxPods = cmp.Or(limits.MaxPods, kubeletDefaultMaxPods)
		capacity := fields{"pods": strconv.FormatInt(limits.On(node), 10)}
		status["capacity"], status["allocatable"] = capacity, capacity
	}
	return d.as(kubeletManager).patchStatus(ctx, kube.Nodes.Ref("", node.Name), status)
}
