package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

func init() { register(standIn{name: Daemon, share: 0.5, start: startDaemons}) }

// daemons plays the Machine Config Daemon of every node, and the machine under
// it. Like the real one, it never looks at whether the pool is paused.
type daemons struct {
	*world
	queue   *queue
	updates map[string]*update
	// refused holds the nodes that failed here. One that was loaded failing stays so: its cause is not known.
	refused map[string]bool
	// addresses holds what the nodes that lost theirs had before.
	addresses map[string][]corev1.NodeAddress
}

// update is one node's way to one config. It runs to its end even if the pool wants another by then.
type update struct {
	to    *mcfgv1.MachineConfig
	image string
	step  mco.Step
	phase phase
	next  time.Time // before which the phase does not end
}

type phase int

const (
	draining phase = iota
	down
	uncordoning
)

func startDaemons(w *world, q *queue) handlers {
	d := &daemons{world: w, queue: q, updates: map[string]*update{}, refused: map[string]bool{}, addresses: map[string][]corev1.NodeAddress{}}
	wake := func(wanted func(*corev1.Node) bool) {
		for _, node := range kube.Nodes.List(w.state()) {
			if wanted(node) {
				q.add(node.Name)
			}
		}
	}
	wake(func(node *corev1.Node) bool { return !mco.Done(node) })
	return handlers{
		changed: func(before, after *kube.Object) {
			if was, node := kube.Nodes.Of(before), kube.Nodes.Of(after); node != nil && (!mco.Done(node) || was != nil && !mco.Done(was)) {
				q.add(node.Name)
			}
			if mc := kube.MachineConfigs.Of(either(before, after)); mc != nil && (before == nil || after == nil) {
				wake(func(node *corev1.Node) bool {
					return mco.CurrentConfig(node) == mc.Name || mco.DesiredConfig(node) == mc.Name
				})
			}
			if kube.MachineConfigurations.Of(after) != nil {
				wake(func(node *corev1.Node) bool { return !mco.Done(node) })
			}
		},
		faultChanged: func() { wake(func(node *corev1.Node) bool { return node.Annotations[RebootsAnnotation] != "" }) },
		sync:         d.sync,
	}
}

func (d *daemons) sync(ctx context.Context, name string) error {
	state := d.state()
	node := kube.Nodes.Get(state, name)
	if node == nil {
		delete(d.updates, name)
		return nil
	}
	if addresses := d.addresses[name]; addresses != nil && !d.fault(NoAddress, name) {
		if err := d.as(kubeletManager).patchStatus(ctx, kube.Nodes.Ref("", name), fields{"addresses": addresses}); err != nil {
			return err
		}
		delete(d.addresses, name)
	}
	u := d.updates[name]
	if u == nil {
		return d.begin(ctx, state, node)
	}
	if wait := time.Until(u.next); wait > 0 {
		d.queue.addAfter(name, wait)
		return nil
	}
	return d.advance(ctx, node, u)
}

// begin is prepUpdateFromCluster and the start of update.
func (d *daemons) begin(ctx context.Context, state *kube.State, node *corev1.Node) error {
	current, desired := mco.CurrentConfig(node), mco.DesiredConfig(node)
	if current == "" || desired == "" || mco.Degraded(node) && !d.refused[node.Name] {
		return nil
	}
	for _, name := range []string{desired, current} {
		if kube.MachineConfigs.Get(state, name) == nil {
			return d.refuse(ctx, node, fmt.Sprintf("missing MachineConfig %s\nmachineconfig.machineconfiguration.openshift.io %q not found", name, name))
		}
	}
	if mco.Done(node) || !policiesObserved(state) {
		return nil
	}
	to := kube.MachineConfigs.Get(state, desired)
	model, image := mco.NewModel(state), node.Annotations[kube.DesiredImageAnnotation]
	step := model.WithImage(model.Step(node, kube.MachineConfigs.Get(state, current), to), node, node.Annotations[kube.CurrentImageAnnotation], image)
	if step.Refusal != "" && (!step.Drain || mco.Degraded(node) && drained(node, desired)) {
		return d.refuse(ctx, node, step.Refusal)
	}
	annotations := fields{}
	if !mco.Degraded(node) {
		annotations[kube.StateAnnotation] = mco.StateWorking
	}
	if step.Drain {
		annotations[desiredDrainAnnotation] = drainPrefix + desired
	}
	if err := d.as(daemonManager).annotate(ctx, kube.Nodes.Ref("", node.Name), annotations); err != nil {
		return err
	}
	d.logf("%s starts its update to %s: %s", node.Name, desired, step.Action)
	d.updates[node.Name] = &update{to: to, image: image, step: step}
	d.enter(node, draining, d.queue.lag)
	return nil
}

func (d *daemons) enter(node *corev1.Node, next phase, length time.Duration) {
	u := d.updates[node.Name]
	u.phase, u.next = next, time.Now().Add(length)
	d.queue.addAfter(node.Name, length)
}

func drained(node *corev1.Node, config string) bool {
	return node.Annotations[appliedDrainAnnotation] == drainPrefix+config
}

func (d *daemons) advance(ctx context.Context, node *corev1.Node, u *update) error {
	switch u.phase {
	case draining:
		switch {
		case u.step.Drain && !drained(node, u.to.Name):
			return nil
		case u.step.Refusal != "":
			delete(d.updates, node.Name)
			return d.refuse(ctx, node, u.step.Refusal)
		case u.step.Action == plan.Reboot:
			d.as(daemonManager).event(ctx, kube.Nodes.Ref("", node.Name), kube.EventReboot, "Rebooting into %s", u.to.Name)
			if err := d.shutDown(ctx, node); err != nil {
				return err
			}
			d.enter(node, down, d.rebootTime)
			return nil
		case slices.Contains(u.step.Services, "restart kubelet.service"):
			if err := d.startKubelet(ctx, node, u.to, fields{}); err != nil {
				return err
			}
		}
	case down:
		if d.fault(NeverReturns, node.Name) {
			return nil
		}
		if err := d.boot(ctx, node, u.to); err != nil {
			return err
		}
	case uncordoning:
		return d.finish(ctx, node, u)
	}
	// completeUpdate asks for an uncordon whether or not there was a drain.
	if err := d.as(daemonManager).annotate(ctx, kube.Nodes.Ref("", node.Name), fields{desiredDrainAnnotation: uncordonPrefix + u.to.Name}); err != nil {
		return err
	}
	d.enter(node, uncordoning, 0)
	return nil
}

func (d *daemons) finish(ctx context.Context, node *corev1.Node, u *update) error {
	if node.Annotations[appliedDrainAnnotation] != uncordonPrefix+u.to.Name {
		return nil
	}
	annotations := fields{kube.CurrentConfigAnnotation: u.to.Name, kube.CurrentImageAnnotation: unlessEmpty(u.image), kube.StateAnnotation: mco.StateDone, kube.ReasonAnnotation: ""}
	if err := d.as(daemonManager).annotate(ctx, kube.Nodes.Ref("", node.Name), annotations); err != nil {
		return err
	}
	d.logf("%s runs %s", node.Name, u.to.Name)
	delete(d.updates, node.Name)
	delete(d.refused, node.Name)
	return nil
}

// refuse is updateErrorState.
func (d *daemons) refuse(ctx context.Context, node *corev1.Node, reason string) error {
	d.refused[node.Name] = true
	state := mco.StateDegraded
	if strings.Contains(reason, "reconcil") {
		state = mco.StateUnreconcilable
	}
	if reason = fmt.Sprintf("%.2000s", reason); node.Annotations[kube.StateAnnotation] == state && node.Annotations[kube.ReasonAnnotation] == reason {
		return nil
	}
	d.logf("%s is %s: %q", node.Name, state, reason)
	return d.as(daemonManager).annotate(ctx, kube.Nodes.Ref("", node.Name), fields{kube.StateAnnotation: state, kube.ReasonAnnotation: reason})
}
