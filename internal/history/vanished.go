package history

import (
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/plan"
)

var kubeletConf = plan.Part{Kind: plan.PartFile, Name: generate.KubeletConfPath}

// vanished lists the settings that an entry's step takes away. A poolform run has shown its removals in a plan, and an
// upgrade drops parts of the templates, so for those it lists only what an object still asks for.
func (v *view) vanished(pool *mcfgv1.MachineConfigPool, p pair, e *Entry) (found []Vanished) {
	for _, change := range e.Step.Changes {
		switch part := change.Part; {
		case part.Kind == plan.PartKernelArguments || part.Kind == plan.PartExtensions || part.Kind == plan.PartKernelType:
			if !change.Secret {
				found = append(found, v.vanishedValues(pool, p, part, e)...)
			}
		case part == kubeletConf && change.Action == plan.Update:
			found = append(found, v.vanishedKubeletSettings(pool, change, e)...)
		case change.Action == plan.Delete && (part.Kind == plan.PartFile || part.Kind == plan.PartUnit):
			if !slices.ContainsFunc(change.Notes, func(note string) bool { return strings.HasPrefix(note, "moved to ") }) {
				found = append(found, Vanished{Part: part})
			}
		}
	}
	if e.Run != nil || e.Upgrade != "" {
		found = lists.Filter(found, func(gone Vanished) bool { return gone.DeclaredBy != plan.Ref{} })
	}
	return found
}

// vanishedValues leaves out an argument that has only got another value.
func (v *view) vanishedValues(pool *mcfgv1.MachineConfigPool, p pair, part plan.Part, e *Entry) (found []Vanished) {
	was, is := strings.Fields(strings.Join(valuesOf(p.from, part), " ")), strings.Fields(strings.Join(valuesOf(p.to, part), " "))
	replaced := lists.Map(missingFrom(is, was), argumentName)
	for _, value := range missingFrom(was, is) {
		if !slices.Contains(replaced, argumentName(value)) && (part.Kind != plan.PartKernelType || len(is) == 0) {
			found = append(found, Vanished{Part: part, Setting: value, DeclaredBy: v.tunedWith(pool, part, value, e)})
		}
	}
	return found
}

// tunedWith returns the Tuned that gives a pool a kernel argument, if that was as it is now when the argument went away.
func (v *view) tunedWith(pool *mcfgv1.MachineConfigPool, part plan.Part, argument string, e *Entry) plan.Ref {
	if pool == nil || part.Kind != plan.PartKernelArguments {
		return plan.Ref{}
	}
	for _, o := range v.state.List(kube.Tuneds.KindInfo) {
		if tuning.SelectsPool(kube.Tuneds.Of(o), pool) && strings.Contains(string(o.JSON), argument) && writtenBy(o, e) {
			return o.Ref()
		}
	}
	return plan.Ref{}
}

// vanishedKubeletSettings finds the settings that are gone, or have fallen back to the template's value.
func (v *view) vanishedKubeletSettings(pool *mcfgv1.MachineConfigPool, change Change, e *Entry) (found []Vanished) {
	was, is := generate.ConfSettings([]byte(change.Before)), generate.ConfSettings([]byte(change.After))
	if len(is) == 0 { // it is withheld
		return nil
	}
	var template map[string]string
	if holders := v.holdersOf(pool, kubeletConf); len(holders) > 0 {
		template = v.kubeletSettings(holders[0].MachineConfig)
	}
	for _, key := range lists.Keys(was) {
		declaredBy := v.kubeletConfigWith(pool, key, was[key], e)
		// The generator writes zero values and feature gates that the template lacks.
		fellBack := (is[key] == "" || is[key] == template[key]) && !generate.IsZero(was[key]) && !strings.HasPrefix(key, "featureGates")
		if was[key] != is[key] && (fellBack || declaredBy != plan.Ref{}) {
			found = append(found, Vanished{Part: kubeletConf, Setting: key, Was: was[key], Now: is[key], DeclaredBy: declaredBy})
		}
	}
	return found
}

func (v *view) kubeletConfigWith(pool *mcfgv1.MachineConfigPool, key, value string, e *Entry) plan.Ref {
	for _, o := range v.state.List(kube.KubeletConfigs.KindInfo) {
		selects := pool != nil && mco.Selects(kube.PoolSelector(o), pool.Labels)
		if selects && generate.Declared(&kube.KubeletConfigs.Of(o).Spec)[key] == value && writtenBy(o, e) {
			return o.Ref()
		}
	}
	return plan.Ref{}
}

// writtenBy reports whether an object's spec was already as it is now at the time of an entry, as far as can be told.
func writtenBy(o *kube.Object, e *Entry) bool {
	when := span{before: e.Time}
	return !when.tooLate(o.Meta.GetCreationTimestamp().Time) && !managerOf(o.Meta, when, "f:spec").Later
}
