package sandbox

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	nfdv1alpha1 "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/nfd"
)

const discoveryManager = "nfd-operator"

func init() { register(standIn{name: Discovery, share: 1, start: startDiscovery}) }

// discovery plays NFD's operator, and the workers that it starts.
type discovery struct {
	*world
	workers map[string]featureWorker // by node
}

// featureWorker is what a running worker started with. Any other value means that it starts again.
type featureWorker struct {
	pod      string // its uid
	bootID   string
	crashing bool // by the fault
	// configData is the exception: from 4.18 it stays as it was at the start.
	configData string
}

func startDiscovery(w *world, q *queue) handlers {
	d := &discovery{world: w, workers: map[string]featureWorker{}}
	master := nfd.Read(w.loaded)
	if master.Instance != nil {
		for node, pod := range workerPods(w.loaded) {
			if node := kube.Nodes.Get(w.loaded, node); node != nil {
				d.workers[node.Name] = featureWorker{string(pod.UID), node.Status.NodeInfo.BootID, false, master.Instance.Spec.WorkerConfig.ConfigData}
			}
		}
		if fresh := len(d.workers) == 0 && len(master.Health().Unlabelled) > 0; fresh || len(w.faults) > 0 && len(d.workers) > 0 {
			q.add(singleton)
		}
	}
	return handlers{
		changed: func(before, after *kube.Object) {
			o := either(before, after)
			was, node := kube.Nodes.Of(before), kube.Nodes.Of(after)
			switch {
			case o.Kind == kube.Discoveries.KindInfo && respecified(before, after), o.Kind == kube.ForkFeatureRules.KindInfo,
				o.Kind == kube.Pods.KindInfo && after == nil && nfd.IsWorker(kube.Pods.Of(o)),
				node != nil && (was == nil || kube.KubeletReady(node) != kube.KubeletReady(was) || len(node.Labels) != len(was.Labels)) && len(workerPods(w.state())) > 0:
				q.add(singleton)
			}
		},
		faultChanged: func() { q.add(singleton) },
		sync:         d.sync,
	}
}

func workerPods(state *kube.State) map[string]*corev1.Pod {
	pods := map[string]*corev1.Pod{}
	for _, pod := range kube.Pods.List(state) {
		if nfd.IsWorker(pod) {
			pods[pod.Spec.NodeName] = pod
		}
	}
	return pods
}

func (d *discovery) sync(ctx context.Context, _ string) error {
	state := d.state()
	master := nfd.Read(state)
	if err := d.copyRules(ctx, state, master); err != nil {
		return err
	}
	// The operator watches only its own namespace.
	if master.Instance == nil || master.Instance.Namespace != kube.DiscoveryNamespace {
		return nil
	}
	instance := state.Get(kube.Discoveries.Ref(master.Instance.Namespace, master.Instance.Name))
	set, err := d.daemonSet(ctx, instance)
	if err != nil {
		return err
	}
	pods := workerPods(state)
	for _, node := range kube.Nodes.List(state) {
		switch pod := pods[node.Name]; {
		case !master.Covers(node) && pod != nil:
			err = d.as(kubernetesManager).remove(ctx, state.Get(kube.Pods.Ref(pod.Namespace, pod.Name)))
		case master.Covers(node) && kube.KubeletReady(node):
			err = d.runWorker(ctx, master, set, node, pod)
		}
		if err != nil {
			return err
		}
	}
	return d.reportStatus(ctx, instance, set)
}

// copyRules keeps an owned copy of each of the fork's rules in upstream's API group.
func (d *discovery) copyRules(ctx context.Context, state *kube.State, master *nfd.Master) error {
	for _, o := range state.List(kube.ForkFeatureRules.KindInfo) {
		source := kube.ForkFeatureRules.Of(o)
		copied := kube.FeatureRules.GetIn(state, source.Namespace, source.Name)
		if !master.Copied(source) || copied != nil && equality.Semantic.DeepEqual(copied.Spec, source.Spec) {
			continue
		}
		copyOf, err := edit(o, func(_, top fields) {
			top["apiVersion"] = kube.FeatureRules.APIVersion()
			top["metadata"] = metav1.ObjectMeta{Namespace: source.Namespace, Name: source.Name, OwnerReferences: ownedBy(o)}
		})
		if err == nil {
			copyOf.Kind = kube.FeatureRules.KindInfo // the two kinds have one Go type
			err = d.as(discoveryManager).ensure(ctx, copyOf)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func workerTemplate() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": nfd.WorkerName}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: nfd.WorkerName, Image: "registry.example.com/nfd"}}},
	}
}

func (d *discovery) daemonSet(ctx context.Context, instance *kube.Object) (*kube.Object, error) {
	if set := d.state().Get(kube.DaemonSets.Ref(kube.DiscoveryNamespace, nfd.WorkerName)); set != nil {
		return set, nil
	}
	return d.as(discoveryManager).create(ctx, kube.DaemonSets.New(&appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: kube.DiscoveryNamespace, Name: nfd.WorkerName, OwnerReferences: ownedBy(instance)},
		Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: workerTemplate().Labels}, Template: workerTemplate()},
	}))
}

func (d *discovery) runWorker(ctx context.Context, master *nfd.Master, set *kube.Object, node *corev1.Node, pod *corev1.Pod) error {
	if pod == nil {
		template := workerTemplate()
		pod = &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name, pod.OwnerReferences = kube.DiscoveryNamespace, nfd.WorkerName+"-"+string(uuid.NewUUID())[:5], ownedBy(set)
		pod.Spec.NodeName = node.Name
		created, err := d.as(kubernetesManager).create(ctx, kube.Pods.New(pod))
		if err != nil {
			return err
		}
		pod = kube.Pods.Of(created)
	}
	was := d.workers[node.Name]
	next := featureWorker{string(pod.UID), node.Status.NodeInfo.BootID, d.fault(DiscoveryCrash, node.Name), was.configData}
	settings, err := nfd.ParseSettings(master.Instance.Spec.WorkerConfig.ConfigData)
	if _, crashed := nfd.ParseSettings(was.configData); next != was || crashed != nil || master.RereadsSettings() {
		next.configData = master.Instance.Spec.WorkerConfig.ConfigData
	}
	if next == was {
		return nil
	}
	crashes := next.crashing || err != nil
	pod = pod.DeepCopy()
	if setRunning(pod, !crashes); crashes {
		container := &pod.Status.ContainerStatuses[0]
		container.RestartCount, container.State = 5, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		d.logf("NFD's worker on %s crashes", node.Name)
	} else if err := d.publish(ctx, master, set, node, settings); err != nil {
		return err
	}
	if err := d.as(kubeletManager).setPodStatus(ctx, pod); err != nil {
		return err
	}
	d.workers[node.Name] = next
	return nil
}

// publish writes a node's NodeFeature. One that was loaded supplies the hardware.
func (d *discovery) publish(ctx context.Context, master *nfd.Master, set *kube.Object, node *corev1.Node, settings nfd.Settings) error {
	kind := kube.Kind[nfdv1alpha1.NodeFeature]{KindInfo: master.ReportKind()}
	report := &nfdv1alpha1.NodeFeature{ObjectMeta: metav1.ObjectMeta{
		Namespace: kube.DiscoveryNamespace, Name: node.Name, OwnerReferences: ownedBy(set),
		Labels: map[string]string{nfdv1alpha1.NodeFeatureObjNodeNameLabel: node.Name},
	}}
	loaded := kind.GetIn(d.loaded, report.Namespace, report.Name)
	switch first := nfd.Read(d.loaded).Instance; {
	case settings.Core.NoPublish:
		return nil
	case loaded != nil && first != nil && first.Spec.WorkerConfig == master.Instance.Spec.WorkerConfig:
		report.Spec = loaded.Spec
	case loaded != nil:
		report.Spec = underSettings(loaded.Spec, settings)
	default:
		report.Spec = underSettings(madeUpFeatures(d.loaded, node), settings)
	}
	if live := kind.GetIn(d.state(), report.Namespace, report.Name); live != nil && equality.Semantic.DeepEqual(live.Spec, report.Spec) {
		return nil
	}
	return d.as(nfd.WorkerName).ensure(ctx, kind.New(report))
}

// reportStatus sets Available as the operator does: with no observedGeneration.
func (d *discovery) reportStatus(ctx context.Context, instance, set *kube.Object) error {
	pods := slices.DeleteFunc(kube.Pods.List(d.state()), func(pod *corev1.Pod) bool { return !nfd.IsWorker(pod) })
	desired := len(pods)
	ready := len(slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !kube.PodReady(pod) }))
	err := d.as(kubernetesManager).patchStatus(ctx, set.Ref(), fields{
		"observedGeneration": set.Meta.GetGeneration(), "numberReady": ready, "numberAvailable": ready,
		"desiredNumberScheduled": desired, "currentNumberScheduled": desired, "updatedNumberScheduled": desired,
	})
	if err != nil {
		return err
	}
	return d.as(discoveryManager).patchStatus(ctx, instance.Ref(), fields{"conditions": []metav1.Condition{{
		Type: "Available", Status: metav1.ConditionStatus(conditionStatus(ready == desired)), Reason: "Sandbox", LastTransitionTime: now(),
	}}})
}
