package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
)

// The daemon asks for a drain or an uncordon in one annotation, and the controller answers in the other.
const (
	desiredDrainAnnotation = "machineconfiguration.openshift.io/desiredDrain"
	appliedDrainAnnotation = "machineconfiguration.openshift.io/lastAppliedDrain"
	drainPrefix            = "drain-"
	uncordonPrefix         = "uncordon-"
)

func init() { register(standIn{name: DrainController, share: 0.25, start: startDrain}) }

// startDrain plays the drain controller. It retries a refused eviction for ever.
func startDrain(w *world, q *queue) handlers {
	add := func(node *corev1.Node) {
		if node != nil && node.Annotations[desiredDrainAnnotation] != node.Annotations[appliedDrainAnnotation] {
			q.add(node.Name)
		}
	}
	all := func() {
		for _, node := range kube.Nodes.List(w.state()) {
			add(node)
		}
	}
	all()
	return handlers{
		changed: func(before, after *kube.Object) {
			if add(kube.Nodes.Of(after)); either(before, after).Kind == kube.DisruptionBudgets.KindInfo {
				all()
			}
		},
		sync: w.syncDrain,
	}
}

func (w *world) syncDrain(ctx context.Context, name string) error {
	node, ref, writer := kube.Nodes.Get(w.state(), name), kube.Nodes.Ref("", name), w.as(controllerManager)
	if node == nil || node.Annotations[desiredDrainAnnotation] == node.Annotations[appliedDrainAnnotation] {
		return nil
	}
	asked := node.Annotations[desiredDrainAnnotation]
	drain := strings.HasPrefix(asked, drainPrefix)
	if node.Spec.Unschedulable != drain {
		if err := writer.patch(ctx, ref, fields{"spec": fields{"unschedulable": drain}}); err != nil {
			return err
		}
	}
	if drain {
		if err := w.evictAll(ctx, name); err != nil {
			return err
		}
		w.logf("%s is drained", name)
	}
	return writer.annotate(ctx, ref, fields{appliedDrainAnnotation: asked})
}

// evictAll goes through the Eviction API, so the API server itself enforces the disruption budgets.
func (w *world) evictAll(ctx context.Context, node string) (stuck error) {
	state := w.state()
	for _, pod := range podsOn(state, node) {
		if kube.StaysOnDrain(pod) {
			continue
		}
		body, err := json.Marshal(fields{
			"apiVersion": "policy/v1", "kind": "Eviction", "metadata": fields{"name": pod.Name},
			"deleteOptions": fields{"gracePeriodSeconds": 0, "preconditions": fields{"uid": pod.UID}},
		})
		if err != nil {
			return err
		}
		_, err = w.as(controllerManager).write(ctx, func(ctx context.Context) (*kube.Object, error) {
			path := kubeclient.Path(kube.Pods.KindInfo, pod.Namespace) + "/" + pod.Name + "/eviction"
			_, err := w.client.Do(ctx, kubeclient.Request{Method: http.MethodPost, Path: path, Body: body})
			return nil, err
		})
		switch {
		// A pod under two budgets gets a plain 500.
		case apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err):
			stuck = fmt.Errorf("%w to evict %s/%s: %w", errWaiting, pod.Namespace, pod.Name, err)
		case ignoreGone(err) != nil:
			return err
		default:
			if err := w.awaitGone(ctx, state.Get(kube.Pods.Ref(pod.Namespace, pod.Name))); err != nil {
				return err
			}
		}
	}
	return stuck
}
