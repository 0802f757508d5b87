package tuning

import (
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/releases"
)

// DefaultName is the name of the Tuned that the operator keeps in every cluster.
const DefaultName = "default"

// DefaultTuned returns the Tuned that the operator creates when there is none of that name.
func DefaultTuned(r releases.Rules) *kube.Tuned {
	t := &kube.Tuned{Spec: kube.TunedSpec{
		Profile: []kube.TunedText{{
			Name: "openshift",
			Data: "[main]\ninclude=-provider-${f:exec:cat:/var/lib/ocp-tuned/provider},openshift\n",
		}},
		Recommend: []kube.TunedRecommend{
			{Profile: "openshift-control-plane", Priority: new(uint64(30)), Match: []kube.TunedMatch{
				{Label: kube.NodeRolePrefix + r.ControlPlaneRole}, {Label: kube.NodeRolePrefix + "infra"},
			}},
			{Profile: "openshift-node", Priority: new(uint64(40))},
		},
	}}
	t.Name, t.Namespace = DefaultName, kube.TuningNamespace
	return t
}
