package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
)

// updateTaint is on the nodes that an unpaused pool has yet to pick.
var updateTaint = corev1.Taint{Key: "UpdateInProgress", Effect: corev1.TaintEffectPreferNoSchedule}

func init() { register(standIn{name: NodeController, share: 1, start: startRollout}) }

// rollout plays the node controller.
type rollout struct {
	*world
	queue *queue
}

func startRollout(w *world, q *queue) handlers {
	r := rollout{w, q}
	for _, pool := range kube.Pools.List(w.loaded) {
		if pool.Status.ObservedGeneration != pool.Generation || poolConditionTrue(pool.Status, mcfgv1.MachineConfigPoolUpdating) {
			q.add(pool.Name)
		}
	}
	return handlers{changed: r.changed, sync: r.sync, restart: func() { q.addPools(w.state()) }}
}

// changed ignores the deletion of a pool, so the pool that takes its nodes is not synced (deleteMachineConfigPool).
func (r rollout) changed(before, after *kube.Object) {
	if pool := kube.Pools.Of(after); pool != nil {
		r.queue.add(pool.Name)
	}
	if kind := either(before, after).Kind; kind == kube.MachineOSConfigs.KindInfo || kind == kube.MachineOSBuilds.KindInfo {
		r.queue.addPools(r.state())
	}
	if either(before, after).Kind != kube.Nodes.KindInfo || before != nil && after != nil && sameToPools(kube.Nodes.Of(before), kube.Nodes.Of(after)) {
		return
	}
	pools := r.state().List(kube.Pools.KindInfo)
	for _, node := range []*kube.Object{before, after} {
		if node == nil {
			continue
		}
		if member := mco.Membership(kube.NewState(append(pools, node)...))[node.Meta.GetName()]; member.Pool != "" {
			r.queue.add(member.Pool)
			for _, pool := range member.Matches {
				r.queue.add(pool)
			}
		}
	}
}

// sameToPools reports whether a node's change is one that updateNode passes over.
func sameToPools(a, b *corev1.Node) bool {
	for _, key := range []string{
		kube.CurrentConfigAnnotation, kube.DesiredConfigAnnotation, kube.CurrentImageAnnotation, kube.DesiredImageAnnotation, kube.StateAnnotation, kube.ReasonAnnotation,
	} {
		if a.Annotations[key] != b.Annotations[key] {
			return false
		}
	}
	return mco.Ready(a) == mco.Ready(b) && maps.Equal(a.Labels, b.Labels) && equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints)
}

func (r rollout) sync(ctx context.Context, name string) error {
	state := r.state()
	pool := kube.Pools.Get(state, name)
	if pool == nil || pool.Spec.Configuration.Name == "" || selectsEverything(pool.Spec.NodeSelector) {
		return nil
	}
	if !pool.Spec.Paused && pool.DeletionTimestamp == nil {
		if err := r.pick(ctx, pool, mco.NodesByPool(state)[name]); err != nil {
			return cmp.Or(r.syncStatus(ctx, name), r.refused(ctx, err))
		}
	}
	return r.syncStatus(ctx, name)
}

// refused treats a refusal by poolform's admission policy as a wait, for as long as that policy is bound. The API
// server goes on refusing for a moment after the policy is removed, and the cluster is not settled during that time.
func (r rollout) refused(ctx context.Context, err error) error {
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), kube.GatePolicy) {
		return err
	}
	if _, gone := r.client.Do(ctx, kubeclient.Request{Path: admissionPath + "validatingadmissionpolicybindings/" + kube.GatePolicy}); gone != nil {
		return err
	}
	return fmt.Errorf("%w: %w", errWaiting, err)
}

// pick acts on the pool as it was when the sync began: a pause that lands meanwhile comes too late.
// It gives up at the first node that it may not send (setDesiredAnnotations).
func (r rollout) pick(ctx context.Context, pool *mcfgv1.MachineConfigPool, nodes []*corev1.Node) error {
	images := mco.ImagesOf(r.state())
	target := images.Target(pool)
	if target.Image == mco.Unbuilt {
		return nil
	}
	for _, node := range nodes {
		if err := r.setTaint(ctx, node.Name, images.Desired(node) != target); err != nil {
			return err
		}
	}
	picked := mco.Pick(images, pool, nodes, mco.OperatorNode(r.state()))
	if len(picked) > 0 {
		pause(ctx, r.queue.lag/5)
	}
	for _, node := range picked {
		if err := r.as(controllerManager).annotate(ctx, kube.Nodes.Ref("", node.Name), fields{kube.DesiredConfigAnnotation: target.Config, kube.DesiredImageAnnotation: unlessEmpty(target.Image)}); err != nil {
			return err
		}
		r.as(controllerManager).event(ctx, kube.Pools.Ref("", pool.Name), kube.EventTargeted, "Sent node %s to %s", node.Name, target.Config)
		r.logf("pool %s picked %s for %s", pool.Name, node.Name, target)
	}
	return nil
}

// unlessEmpty is a value for a merge patch, where nil removes the key.
func unlessEmpty(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}

func (r rollout) setTaint(ctx context.Context, name string, due bool) error {
	isOurs := func(taint corev1.Taint) bool { return taint.MatchTaint(&updateTaint) }
	node := kube.Nodes.Get(r.state(), name)
	if node == nil || slices.ContainsFunc(node.Spec.Taints, isOurs) == due {
		return nil
	}
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), isOurs)
	if due {
		taints = append(taints, updateTaint)
	}
	return r.as(controllerManager).patch(ctx, kube.Nodes.Ref("", name), fields{"spec": fields{"taints": taints}})
}

func (r rollout) syncStatus(ctx context.Context, name string) error {
	state := r.state()
	stored := kube.Pools.Get(state, name)
	if stored == nil {
		return nil
	}
	pool := stored.DeepCopy()
	if calculateStatus(mco.ImagesOf(state), pool, mco.NodesByPool(state)[name]); equality.Semantic.DeepEqual(pool.Status, stored.Status) {
		return nil
	}
	return r.as(controllerManager).updateStatus(ctx, kube.Pools.New(pool))
}

// calculateStatus follows upstream's function of that name, without the conditions about image builds and pinned images.
func calculateStatus(images mco.Images, pool *mcfgv1.MachineConfigPool, nodes []*corev1.Node) {
	status, target, withImage := &pool.Status, pool.Spec.Configuration.Name, images.Target(pool)
	status.ObservedGeneration = pool.Generation
	status.MachineCount, status.UpdatedMachineCount, status.ReadyMachineCount, status.UnavailableMachineCount = int32(len(nodes)), 0, 0, 0
	var reasons []string
	for _, node := range nodes {
		if mco.Done(node) && images.Current(node) == withImage {
			if status.UpdatedMachineCount++; mco.Ready(node) {
				status.ReadyMachineCount++
			}
		}
		if mco.Unavailable(node) {
			status.UnavailableMachineCount++
		}
		if mco.Degraded(node) {
			reasons = append(reasons, fmt.Sprintf("Node %s is reporting: %q", node.Name, node.Annotations[kube.ReasonAnnotation]))
		}
	}
	status.DegradedMachineCount = int32(len(reasons))

	set := func(kind mcfgv1.MachineConfigPoolConditionType, holds bool, reason, message string) {
		setPoolCondition(status, kind, conditionStatus(holds), reason, message)
	}
	switch {
	case status.ReadyMachineCount == status.MachineCount && status.UnavailableMachineCount == 0:
		set(mcfgv1.MachineConfigPoolUpdated, true, "", "All nodes are updated with MachineConfig "+target)
		set(mcfgv1.MachineConfigPoolUpdating, false, "", "")
		status.Configuration = pool.Spec.Configuration
	case pool.Spec.Paused:
		set(mcfgv1.MachineConfigPoolUpdated, false, "", "")
		set(mcfgv1.MachineConfigPoolUpdating, false, "", "Pool is paused; will not update to MachineConfig "+target)
	default:
		set(mcfgv1.MachineConfigPoolUpdated, false, "", "")
		set(mcfgv1.MachineConfigPoolUpdating, true, "", "All nodes are updating to MachineConfig "+target)
	}
	reason, message := "", strings.Join(reasons, ", ")
	if len(reasons) > 0 {
		reason = fmt.Sprintf("%d nodes are reporting degraded status on sync", len(reasons))
	}
	set(mcfgv1.MachineConfigPoolNodeDegraded, len(reasons) > 0, reason, message)
	set(mcfgv1.MachineConfigPoolDegraded, len(reasons) > 0 || poolConditionTrue(*status, mcfgv1.MachineConfigPoolRenderDegraded), "", message)
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func poolConditionTrue(status mcfgv1.MachineConfigPoolStatus, kind mcfgv1.MachineConfigPoolConditionType) bool {
	return slices.ContainsFunc(status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// setPoolCondition is SetMachineConfigPoolCondition, and reports whether it changed anything.
func setPoolCondition(status *mcfgv1.MachineConfigPoolStatus, kind mcfgv1.MachineConfigPoolConditionType, value corev1.ConditionStatus, reason, message string) bool {
	next := mcfgv1.MachineConfigPoolCondition{Type: kind, Status: value, Reason: reason, Message: message, LastTransitionTime: now()}
	if i := slices.IndexFunc(status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool { return c.Type == kind }); i >= 0 {
		if was := status.Conditions[i]; was.Status == value {
			if was.Reason == reason && was.Message == message {
				return false
			}
			next.LastTransitionTime = was.LastTransitionTime
		}
		status.Conditions = slices.Delete(status.Conditions, i, i+1)
	}
	status.Conditions = append(status.Conditions, next)
	return true
}
