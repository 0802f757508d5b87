package sandbox

import (
	"context"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
)

func init() { register(standIn{name: PolicyController, share: 0.5, start: startPolicy}) }

// startPolicy plays the operator's syncMachineConfiguration, which merges the
// users' disruption policies with the defaults into the status that daemons read.
func startPolicy(w *world, q *queue) handlers {
	if !policiesObserved(w.loaded) {
		q.add(singleton)
	}
	return handlers{
		changed: func(before, after *kube.Object) {
			if kube.MachineConfigurations.Of(after) != nil && respecified(before, after) {
				q.add(singleton)
			}
		},
		sync: func(ctx context.Context, name string) error {
			state := w.state()
			operator := kube.MachineConfigurations.Get(state, name).DeepCopy()
			if operator == nil {
				return nil
			}
			release := releases.Of(state)
			if !release.Policies {
				return nil
			}
			operator.Status.ObservedGeneration = operator.Generation
			operator.Status.NodeDisruptionPolicyStatus = mco.PolicyStatus(release, operator.Spec.NodeDisruptionPolicy)
			return w.as(operatorManager).updateStatus(ctx, kube.MachineConfigurations.New(operator))
		},
	}
}

func policiesObserved(state *kube.State) bool {
	operator := kube.MachineConfigurations.Get(state, singleton)
	return operator == nil || operator.Status.ObservedGeneration == operator.Generation || !releases.Of(state).Policies
}
