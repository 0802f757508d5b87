package sandbox

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/tuning"
)

// The other stand-ins of the Node Tuning Operator.
const (
	TuneD       StandIn = "tuned"
	Performance StandIn = "performance"
)

const tuningManager = "cluster-node-tuning-operator"

func init() { register(standIn{name: Tuning, share: 0.4, prepare: prepareTuning, start: startTuning}) }

// prepareTuning gives every node the Profile and the line that it would have.
// A 50-nto MachineConfig whose Tuned the state lacks gets one, so that it stays.
func prepareTuning(state *kube.State) {
	for _, mc := range tuning.NewOperator(state).Orphans() {
		t := &kube.Tuned{Spec: kube.TunedSpec{
			Profile: []kube.TunedText{{
				Name: mc.Name,
				Data: "[main]\ninclude=openshift-node\n[bootloader]\ncmdline=+" + strings.Join(mc.Spec.KernelArguments, " ") + "\n",
			}},
			Recommend: []kube.TunedRecommend{{Profile: mc.Name, Priority: new(uint64(29)), MachineConfigLabels: mc.Labels}},
		}}
		t.Name, t.Namespace = mc.Name, kube.TuningNamespace
		kube.Tuneds.Put(state, t)
	}
	operator, members := tuning.NewOperator(state), mco.Membership(state)
	for _, node := range kube.Nodes.List(state) {
		choice, chosen := operator.Choose(node)
		if !chosen {
			continue
		}
		profile := profileFor(operator, node, choice, tuning.ProfileOf(state, node.Name))
		daemon := &tuneDaemon{host: madeUpHost(node, profile)}
		daemon.load(profile)
		if profile.Status.TunedProfile == "" {
			profile.Status = daemon.status(profile, false, operator.Release)
		}
		kube.TunedProfiles.Put(state, profile)

		node = node.DeepCopy()
		annotations := map[string]string{kube.BootCmdlineAnnotation: daemon.line}
		if mc := kube.MachineConfigs.Get(state, tuning.ConfigName(members[node.Name].Pool)); mc != nil && choice.Labels != nil {
			annotations[kube.BootCmdlineAnnotation] = strings.Join(mc.Spec.KernelArguments, " ")
		}
		maps.Copy(annotations, node.Annotations)
		if dependencies, echoed := profile.Annotations[tuning.DependenciesAnnotation]; echoed {
			annotations[tuning.DependenciesAnnotation] = dependencies
		}
		node.Annotations = annotations
		kube.Nodes.Put(state, node)
	}
}

// profileFor returns the Profile that the operator wants a node to have. It keeps the status of the live one.
func profileFor(operator *tuning.Operator, node *corev1.Node, choice tuning.Choice, live *kube.TunedProfile) *kube.TunedProfile {
	profile := &kube.TunedProfile{}
	if live != nil {
		profile.TypeMeta, profile.ObjectMeta, profile.Status = live.TypeMeta, *live.DeepCopy(), live.Status
	}
	profile.Name, profile.Namespace, profile.Annotations = node.Name, kube.TuningNamespace, map[string]string{}
	profile.Spec = kube.TunedProfileSpec{
		Config:  kube.TunedProfileConfig{TunedProfile: choice.Profile, ProviderName: tuning.ProviderOf(node)},
		Profile: operator.Texts(),
	}
	if choice.Deferred != tuning.DeferNothing {
		profile.Annotations[tuning.DeferredAnnotation] = string(choice.Deferred)
	}
	if operator.Release.EchoesDependencies {
		profile.Annotations[tuning.DependenciesAnnotation] = operator.Dependencies()
	}
	return profile
}

// startTuning plays the operator: it sends nodes their profiles, and makes each
// 50-nto MachineConfig of what they report. As upstream, it does not act on a
// change to a MachineConfig.
func startTuning(w *world, q *queue) handlers {
	served := w.loaded.Access(kube.Tuneds.KindInfo) != kube.NotServed
	return handlers{
		changed: func(before, after *kube.Object) {
			if served && concernsTuning(before, after) {
				q.add(singleton)
			}
		},
		sync: func(ctx context.Context, _ string) error {
			if err := sendProfiles(ctx, w); err != nil {
				return err
			}
			return writeTunedConfigs(ctx, w)
		},
		faultChanged: func() {
			if served {
				q.add(singleton)
			}
		},
	}
}

func concernsTuning(before, after *kube.Object) bool {
	switch either(before, after).Kind {
	case kube.Tuneds.KindInfo, kube.TunedProfiles.KindInfo:
		return true
	case kube.Pools.KindInfo:
		return respecified(before, after)
	case kube.Nodes.KindInfo:
		return before == nil || after == nil || !maps.Equal(before.Meta.GetLabels(), after.Meta.GetLabels()) ||
			slices.ContainsFunc([]string{kube.BootCmdlineAnnotation, tuning.DependenciesAnnotation}, func(key string) bool {
				return before.Meta.GetAnnotations()[key] != after.Meta.GetAnnotations()[key]
			})
	}
	return false
}

func sendProfiles(ctx context.Context, w *world) error {
	state, writer := w.state(), w.as(tuningManager)
	operator := tuning.NewOperator(state)
	if kube.Tuneds.GetIn(state, kube.TuningNamespace, tuning.DefaultName) == nil {
		return writer.ensure(ctx, kube.Tuneds.New(tuning.DefaultTuned(operator.Release)))
	}
	var errs []error
	for _, node := range kube.Nodes.List(state) {
		choice, chosen := operator.Choose(node)
		if !chosen {
			continue
		}
		live := tuning.ProfileOf(state, node.Name)
		profile := profileFor(operator, node, choice, live)
		if live == nil || !reflect.DeepEqual(live.Spec, profile.Spec) || !maps.Equal(live.Annotations, profile.Annotations) {
			errs = append(errs, writer.ensure(ctx, kube.TunedProfiles.New(profile)))
		}
	}
	for _, profile := range state.List(kube.TunedProfiles.KindInfo) {
		if kube.Nodes.Get(state, profile.Meta.GetName()) == nil {
			errs = append(errs, writer.remove(ctx, profile))
		}
	}
	return errors.Join(errs...)
}

func writeTunedConfigs(ctx context.Context, w *world) error {
	state, writer := w.state(), w.as(tuningManager)
	operator := tuning.NewOperator(state)
	var errs []error
	for _, mc := range operator.Orphans() {
		w.logf("tuning deletes %s", mc.Name)
		errs = append(errs, writer.remove(ctx, state.Get(kube.MachineConfigs.Ref("", mc.Name))))
	}
	sync := operator.Sync(func(node *corev1.Node, profile string) bool {
		return tuning.Applied(tuning.ProfileOf(state, node.Name), profile)
	})
	for _, pool := range sync.Conflicts {
		// Before it asked all nodes to agree, the operator took the word of any one.
		silent := slices.ContainsFunc(mco.NodesByPool(state)[pool], func(node *corev1.Node) bool { return node.Annotations[kube.BootCmdlineAnnotation] == "" })
		if emptied := operator.Config(pool, nil, ""); emptied != nil && silent && w.fault(TuningFlip, "") {
			sync.Write = append(sync.Write, emptied)
		}
	}
	for _, mc := range sync.Write {
		if operator.Release.EchoesDependencies && !allEcho(state, operator, strings.TrimPrefix(mc.Name, tuning.ConfigName(""))) && len(mc.Spec.KernelArguments) > 0 {
			continue
		}
		w.logf("tuning gives %s the arguments %q", mc.Name, mc.Spec.KernelArguments)
		errs = append(errs, writer.ensure(ctx, kube.MachineConfigs.New(mc)))
	}
	return errors.Join(errs...)
}

// allEcho mirrors upstream's allNodesHaveCurrentBootcmdlineDeps.
func allEcho(state *kube.State, operator *tuning.Operator, pool string) bool {
	dependencies := operator.Dependencies()
	return !slices.ContainsFunc(mco.NodesByPool(state)[pool], func(node *corev1.Node) bool {
		return node.Annotations[tuning.DependenciesAnnotation] != dependencies
	})
}
