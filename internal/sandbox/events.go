package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// event records an event about a node or a pool, in the namespace where the real component does. Like the real
// ones, a stand-in goes on if the event is lost.
func (a writer) event(ctx context.Context, about plan.Ref, reason, format string, values ...any) {
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", about.Name, time.Now().UnixNano())},
		InvolvedObject: corev1.ObjectReference{Kind: about.Kind, Name: about.Name},
		Type:           corev1.EventTypeNormal, Reason: reason, Message: fmt.Sprintf(format, values...),
		Source: corev1.EventSource{Component: a.manager}, FirstTimestamp: now(), LastTimestamp: now(), Count: 1,
	}
	if a.manager != kubeletManager {
		event.InvolvedObject.Namespace = kube.MCONamespace
	}
	event.Namespace = cmp.Or(event.InvolvedObject.Namespace, metav1.NamespaceDefault)
	_, _ = a.create(ctx, kube.Events.New(event))
}
