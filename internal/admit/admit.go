// Package admit says why the API server would refuse a write. [Check] is the entry point.
package admit

import (
	sjson "sigs.k8s.io/json"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/internal/tree"
	"github.com/poolform/poolform/plan"
)

// Check lists why the API server would refuse a change.
func Check(state *kube.State, change plan.Change) []string {
	kind, object := kube.Lookup(change.Ref.Group, change.Ref.Kind), tree.Of(change.Write.After)
	if kind == kube.MachineConfigurations.KindInfo && !mco.ReleaseOf(state).Policies && tree.Get(object, "spec", "nodeDisruptionPolicy") != nil {
		return []string{"spec.nodeDisruptionPolicy: unknown field before OpenShift 4.17"}
	}
	delete(object, "status")
	return unknownFields(kind, object)
}

func unknownFields(kind *kube.KindInfo, object tree.Map) []string {
	typed, err := kind.Parse(tree.Encode(object))
	if err != nil {
		return []string{err.Error()}
	}
	if kind == kube.Tuneds.KindInfo || kind == kube.PerformanceProfiles.KindInfo || kind == kube.Discoveries.KindInfo {
		return nil
	}
	faults, _ := sjson.UnmarshalStrict(typed.JSON, typed.Meta)
	var unknown []string
	for _, fault := range faults {
		unknown = append(unknown, fault.Error())
	}
	return unknown
}

// FitsType reports whether the kind's Go type holds every field of the object.
func FitsType(kind *kube.KindInfo, object tree.Map) bool {
	partial := kind == kube.Tuneds.KindInfo || kind == kube.PerformanceProfiles.KindInfo || kind == kube.Discoveries.KindInfo
	return !partial && len(unknownFields(kind, object)) == 0
}

// Default fills in what the API server would.
func Default(kind *kube.KindInfo, object tree.Map) {
	if kind == kube.MachineConfigurations.KindInfo {
		for _, field := range []string{"logLevel", "operatorLogLevel"} {
			if tree.Get(object, "spec", field) == nil {
				tree.Set(object, "Normal", "spec", field)
			}
		}
	}
}
