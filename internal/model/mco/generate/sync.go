package generate

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// syncInputs plays the two controllers in the order of an apply: objects that are
// made anew go first, then come the writes, and then the deletions.
func (p *prediction) syncInputs() {
	earlier, present := inputsOf(p.templates), inputsOf(p.state)
	var gone []*input
	for _, old := range earlier {
		p.checkModel(old, earlier)
		switch now := inputOf(p.state.Get(old.ref())); {
		case now == nil || now.GetDeletionTimestamp() != nil:
			gone = append(gone, old)
		case remade(old, now):
			p.removeConfigs(old)
		}
	}
	all := slices.Concat(present, gone)
	for _, in := range present {
		if in.GetDeletionTimestamp() == nil {
			p.syncInput(in, all)
		}
	}
	for _, old := range gone {
		p.removeConfigs(old)
	}
}

func remade(old, now *input) bool {
	return old.GetUID() != now.GetUID() || old.reported && !now.reported
}

// checkModel compares the model with what the real controller made of an input.
func (p *prediction) checkModel(in *input, all []*input) {
	for _, link := range p.past.links(in, all) {
		p.From[link.Config] = []plan.Ref{link.Ref}
		if !link.Broken() && link.Want != nil && !p.sameFiles(link.Want, link.Live) {
			p.doubt(link.Pool, fmt.Sprintf("%s is not byte for byte what poolform would generate from %s", link.Config, link.Ref))
		}
	}
}

// removeConfigs mirrors cascadeDelete, and the garbage collector after it.
func (p *prediction) removeConfigs(in *input) {
	for _, mc := range kube.MachineConfigs.List(p.state) {
		if slices.Contains(in.GetFinalizers(), mc.Name) || ownedBy(mc, in.kind, in.GetName()) {
			p.state.Delete(kube.MachineConfigs.Ref("", mc.Name))
			p.From[mc.Name] = []plan.Ref{in.ref()}
		}
	}
}

func (p *prediction) syncInput(in *input, all []*input) {
	old := inputOf(p.templates.Get(in.ref()))
	written := old == nil || remade(old, in) || !sameSpec(old.Object, in.Object)
	// Nothing wakes the controller for an object that it has accepted: neither a
	// new pool nor the loss of a MachineConfig.
	if !written && in.succeeded() {
		if p.resynced && in.kind == kube.KubeletConfigs.KindInfo {
			p.restoreConfigs(in, all)
		}
		return
	}
	// A retry succeeds only if the failure was caused by the pools or by other objects.
	stuck := !written && in.observed && len(p.past.selected(in.selector)) > 0 && !strings.Contains(in.failure, "max number")
	err := errors.New(in.failure)
	if !stuck {
		err = p.accept(in, all)
	}
	if err == nil {
		return
	}
	note(p.Held, kube.Names(p.held(in)), fmt.Sprintf("%s has failed: %v", in.ref(), err))
	if written {
		p.Refuse(in.ref(), err.Error())
	}
	if !stuck {
		p.record(in, nil, nil, err)
	}
}

func (p *prediction) restoreConfigs(in *input, all []*input) {
	for _, link := range p.links(in, all) {
		if link.Live == nil && link.Want != nil {
			p.write(link.Want)
		}
	}
}

// removeOutdated drops the leftovers of earlier releases, and anything merely
// named like a generated config. Upstream: cleanUpDuplicatedMC.
func (p *prediction) removeOutdated(in *input, all []*input) {
	version := p.controllerVersion()
	for _, mc := range kube.MachineConfigs.List(p.state) {
		if !strings.Contains(mc.Name, "generated-"+in.stem) || in.kind == kube.KubeletConfigs.KindInfo && !strings.HasPrefix(mc.Name, "99") ||
			version == unknownVersion || mc.Annotations[kube.GeneratedByAnnotation] == version {
			continue
		}
		// During an upgrade, the configs of objects that exist are about to be renewed.
		if owner := metav1.GetControllerOf(mc); owner != nil && p.templates.Access(in.kind) != kube.Listed ||
			slices.ContainsFunc(all, func(other *input) bool { return slices.Contains(other.GetFinalizers(), mc.Name) }) {
			continue
		}
		p.state.Delete(kube.MachineConfigs.Ref("", mc.Name))
		p.From[mc.Name] = []plan.Ref{in.ref()}
	}
}

func sameSpec(a, b any) bool {
	if a == b {
		return true
	}
	if x, ok := a.(*mcfgv1.KubeletConfig); ok {
		y, _ := b.(*mcfgv1.KubeletConfig)
		left, right := x.Spec, y.Spec
		left.KubeletConfig, right.KubeletConfig = nil, nil
		return equality.Semantic.DeepEqual(left, right) && sameJSON(rawSettings(&x.Spec), rawSettings(&y.Spec))
	}
	spec := func(o any) any { return reflect.ValueOf(o).Elem().FieldByName("Spec").Interface() }
	return equality.Semantic.DeepEqual(spec(a), spec(b))
}

func sameJSON(a, b []byte) bool {
	var x, y any
	_, _ = json.Unmarshal(a, &x), json.Unmarshal(b, &y) // no text at all is null
	return reflect.DeepEqual(x, y)
}

// accept mirrors syncKubeletConfig and syncContainerRuntimeConfig.
func (p *prediction) accept(in *input, all []*input) error {
	if err := in.validate(p.generator); err != nil {
		return err
	}
	pools := p.selected(in.selector)
	if len(pools) == 0 {
		return errNoPool
	}
	suffix, ambiguous, err := p.suffixOf(in, all)
	if err != nil {
		return err
	}
	var names []string
	for _, pool := range pools {
		mc, err := p.generate(in, pool.Name, suffix)
		if errors.Is(err, errNoTemplate) {
			p.unknown(pool.Name, fmt.Sprintf("what %s generates cannot be worked out: %v", in.ref(), err))
			continue
		} else if err != nil {
			return err
		}
		if ambiguous {
			p.unknown(pool.Name, fmt.Sprintf("%s selects pools that would give it different name suffixes, and the controller picks one at random", in.ref()))
		}
		p.checkRace(in, all, pool)
		p.checkNewerKeys(in, pool.Name)
		p.write(mc)
		p.From[mc.Name], names = []plan.Ref{in.ref()}, append(names, mc.Name)
	}
	p.record(in, &suffix, names, nil)
	p.removeOutdated(in, all)
	return nil
}

// checkRace looks for another object that is waiting for a suffix in the same pool.
func (p *prediction) checkRace(in *input, all []*input, pool *mcfgv1.MachineConfigPool) {
	if _, recorded := in.suffix(); recorded {
		return
	}
	for _, rival := range in.othersForPool(all, pool) {
		if _, recorded := rival.suffix(); recorded || rival.reported || rival.validate(p.generator) != nil {
			continue
		}
		p.unknown(pool.Name, fmt.Sprintf("%s and %s race for the name of their MachineConfig in pool %s", in.ref(), rival.ref(), pool.Name))
	}
}

// checkNewerKeys doubts a key that a release beyond the table may know.
func (p *prediction) checkNewerKeys(in *input, pool string) {
	if kc, ok := in.Object.(*mcfgv1.KubeletConfig); ok && p.release.NewerThanModelled() {
		for _, key := range Ignored(p.release, rawSettings(&kc.Spec)) {
			p.unknown(pool, fmt.Sprintf("the kubelet of %s may have the setting %s, which poolform does not know", p.release.Version, key.Path))
		}
	}
}

// record leaves on an input what its controller would, so that later inputs see
// its suffix and the predicted state is a settled one.
func (p *prediction) record(in *input, suffix *string, configs []string, failure error) {
	condition, status, message := "Success", corev1.ConditionTrue, "Success"
	if failure != nil {
		condition, status, message = "Failure", corev1.ConditionFalse, "Error: "+failure.Error()
	}
	mark := func(meta *metav1.ObjectMeta) {
		if _, recorded := in.suffix(); !recorded && suffix != nil {
			// The controller replaces all annotations here. Upstream: addAnnotation.
			meta.Annotations = map[string]string{kube.SuffixAnnotation: *suffix}
		}
		for _, name := range configs {
			if !slices.Contains(meta.Finalizers, name) {
				meta.Finalizers = append(meta.Finalizers, name)
			}
		}
	}
	var marked *kube.Object
	switch o := in.Object.(type) {
	case *mcfgv1.KubeletConfig:
		o = o.DeepCopy()
		mark(&o.ObjectMeta)
		o.Status = mcfgv1.KubeletConfigStatus{ObservedGeneration: o.Generation, Conditions: []mcfgv1.KubeletConfigCondition{
			{Type: mcfgv1.KubeletConfigStatusConditionType(condition), Status: status, Message: message},
		}}
		marked = kube.KubeletConfigs.New(o)
	case *mcfgv1.ContainerRuntimeConfig:
		o = o.DeepCopy()
		mark(&o.ObjectMeta)
		o.Status = mcfgv1.ContainerRuntimeConfigStatus{ObservedGeneration: o.Generation, Conditions: []mcfgv1.ContainerRuntimeConfigCondition{
			{Type: mcfgv1.ContainerRuntimeConfigStatusConditionType(condition), Status: status, Message: message},
		}}
		marked = kube.RuntimeConfigs.New(o)
	}
	p.state.Put(marked)
	*in = *inputOf(marked)
}
