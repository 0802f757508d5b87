package history

import (
	"cmp"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// Comparison is the step from one rendered config to another.
type Comparison struct {
	From, To Side
	Step
}

// Side is one of the two things that are compared.
type Side struct {
	Subject
	// Source is the label of its cluster, and Config the rendered config that it stands for.
	Source, Config string
}

// Differs reports whether the two sides are not known to have the same contents.
func (c *Comparison) Differs() bool {
	return len(c.Changes)+len(c.Redacted) > 0 || c.Action.WorseThan(plan.Live)
}

// side is a Side with its objects.
type side struct {
	Side
	config *mcfgv1.MachineConfig
	pool   *mcfgv1.MachineConfigPool // nil if it is gone
	node   *corev1.Node              // one that takes or would take the config, or nil
	image  string
}

// Compare compares what two names stand for, each in its own source. The sources may be the same. The cost follows the
// disruption policies of the second. The error is a [plan.Diagnostics].
func Compare(from Source, fromName string, to Source, toName string) (*Comparison, error) {
	a, err := from.side(fromName)
	if err != nil {
		return nil, err
	}
	b, err := to.side(toName)
	if err != nil {
		return nil, err
	}
	v, old := newView(to.State, from.State), newView(from.State, to.State)
	node, p := cmp.Or(a.node, b.node), newPair(a.config, b.config, outlineOf(a.config), outlineOf(b.config))
	step := v.step(node, p)
	for i := range step.Changes {
		change := &step.Changes[i]
		gained, lost := v.piecesOf(p, change.Part)
		change.Causes = v.causes(b.pool, change.Part, gained, Supplies, span{})
		if len(change.Causes) == 0 || isList(change.Part) {
			change.Causes = slices.Concat(change.Causes, withoutConfigsOf(change.Causes, old.causes(a.pool, change.Part, lost, HasOld, span{})))
		}
	}
	if a.Kind != ConfigSubject && b.Kind != ConfigSubject {
		step = v.withImage(step, node, a.image, b.image)
	}
	return &Comparison{a.Side, b.Side, step}, nil
}

func (s Source) side(name string) (side, error) {
	subject, err := s.Find(name, NodeSubject, PoolSubject, ConfigSubject)
	if err != nil {
		return side{}, err
	}
	found, images := side{Side: Side{Subject: subject, Source: s.Label, Config: subject.Name}}, mco.ImagesOf(s.State)
	switch subject.Kind {
	case NodeSubject:
		found.node = kube.Nodes.Get(s.State, subject.Name)
		found.Config, found.image = mco.CurrentConfig(found.node), images.Current(found.node).Image
	case PoolSubject:
		target := images.Target(kube.Pools.Get(s.State, subject.Name))
		found.Config, found.image = target.Config, target.Image
	}
	found.config, found.pool = kube.MachineConfigs.Get(s.State, found.Config), kube.Pools.Get(s.State, kube.RenderedFor(found.Config))
	what := fmt.Sprintf("%s %s", words.Capitalize(string(subject.Kind)), subject.Name)
	switch {
	case found.Config == "":
		return found, plan.Diagnostics{{Summary: "No config", Detail: what + " has no rendered config yet, or the Machine Config Operator does not manage it."}}
	case found.config == nil:
		return found, plan.Diagnostics{{Summary: "Missing config", Detail: what + " has a config that cannot be read. " + s.missing(found.Config)}}
	}
	if members := mco.NodesByPool(s.State)[kube.RenderedFor(found.Config)]; found.node == nil && len(members) > 0 {
		found.node = members[0]
	}
	return found, nil
}
