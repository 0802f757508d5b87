package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The reasons of the events that tell of a rollout.
const (
	// EventTargeted is the node controller's, when it sends nodes to their pool's config.
	EventTargeted = "SetDesiredConfig"
	// EventReboot is the daemon's, just before it reboots its node into a config, and EventNodeDone once the update is over.
	EventReboot   = "Reboot"
	EventNodeDone = "NodeDone"
	// EventRebooted is the kubelet's, after any boot but the first. It has the boot's ID.
	EventRebooted = "Rebooted"
)

// EventNamespaces hold those events: the kubelet's are in the first, and the operator's in the second.
var EventNamespaces = []string{metav1.NamespaceDefault, MCONamespace}

// TellsOfTarget reports whether an event names the config that its pool had at the time.
func TellsOfTarget(event *corev1.Event) bool {
	return event.InvolvedObject.Kind == Pools.Name && slices.Contains([]string{EventTargeted, "SetDesiredConfigAndOSImage", "Updating"}, event.Reason)
}

// TellsOfBoot reports whether an event is about the boot or the update of a node.
func TellsOfBoot(event *corev1.Event) bool {
	return event.InvolvedObject.Kind == Nodes.Name && slices.Contains([]string{EventReboot, EventNodeDone, EventRebooted}, event.Reason)
}
