package planner

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

// standing is a pool before the plan, and how well the model reproduces it.
type standing struct {
	pool    *mcfgv1.MachineConfigPool
	sources *suppliers
	listed  []string // the sources of its last render
	// real is the pool's rendered config, and nil if it has none yet. own is the
	// model's, and nil if the model cannot make one: then fault says why.
	real, own *mcfgv1.MachineConfig
	fault     *mco.RenderError
	// holds is set when the two have the same content, and nameHolds when the same name too.
	holds, nameHolds bool
	// absent is set when the snapshot lacks the real one, so that own stands in for it.
	absent   bool
	redacted []plan.Part
	// held and degraded say why the operator does not render the pool now.
	held, degraded string
}

// checkSelf renders the cluster as it is and compares the result with what the operator made.
func (r *run) checkSelf() {
	held := sync.OnceValue(func() map[string]string { return generate.Predict(r.before, r.before.Clone().Mutable()).Held })
	r.standings = map[string]*standing{}
	for _, pool := range kube.Pools.List(r.before) {
		s := &standing{pool: pool, sources: newSuppliers(r.present, pool)}
		r.standings[pool.Name] = s
		for _, source := range pool.Spec.Configuration.Source {
			if !r.markers[source.Name] {
				s.listed = append(s.listed, source.Name)
			}
		}
		own, err := r.present.Merge(pool)
		s.own = own.Config
		errors.As(err, &s.fault)

		name := pool.Spec.Configuration.Name
		s.real = kube.MachineConfigs.Get(r.before, name)
		if s.real == nil && name != "" && s.own != nil {
			s.real, s.absent = renamed(s.own, name), s.own.Name != name
			r.inferred[name] = s.real
		}
		if s.real != nil {
			s.redacted = r.present.Redacted(s.real)
		}
		if s.real != nil && s.own != nil {
			s.nameHolds = s.own.Name == name
			s.holds = s.nameHolds || r.present.Digest(s.own) == r.present.Digest(s.real)
		}
		if !s.holds {
			s.held, s.degraded = held()[pool.Name], renderDegraded(pool)
		}
	}
}

func renamed(mc *mcfgv1.MachineConfig, name string) *mcfgv1.MachineConfig {
	named := *mc
	named.Name = name
	return &named
}

func renderDegraded(pool *mcfgv1.MachineConfigPool) string {
	if kube.RenderDegraded(pool) != nil {
		return "the pool is RenderDegraded"
	}
	return ""
}

// behind reports whether the pool selects other configs than its last render took.
func (s *standing) behind() bool {
	return !slices.Equal(slices.Sorted(slices.Values(s.listed)), slices.Sorted(slices.Values(s.sources.names())))
}

// unreadable reports whether the operator has merged the very config that the
// model refuses, which makes the fault the model's.
func (s *standing) unreadable(fault *mco.RenderError) bool {
	return s != nil && s.real != nil && s.fault != nil && *s.fault == *fault && s.degraded == "" && s.held == "" &&
		(slices.Contains(s.listed, fault.Config) || fault.Config == "" && !s.behind())
}

// noteSelfCheck says why the model's render of a pool proves nothing, if that is so.
func (r *run) noteSelfCheck(s *standing) (proven bool) {
	name := s.pool.Name
	finding := plan.Finding{Code: plan.CodeSelfCheck, Severity: plan.Warning, Pools: []string{name}}
	switch {
	case s.absent:
		finding.Summary = fmt.Sprintf("The prediction for pool %s could not be checked", name)
		finding.Detail = fmt.Sprintf("Its rendered config %s is missing, so poolform compares its own render before the change with its own after.", s.real.Name)
		finding.Fix = "Include the rendered MachineConfigs in the snapshot."
	case s.holds:
		return len(s.redacted) == 0 // the snapshot's reader has said that
	case s.real == nil:
		return s.pool.Spec.Configuration.Name == ""
	case s.own == nil:
		finding.Summary = fmt.Sprintf("poolform cannot render pool %s as it stands", name)
		finding.Detail = s.fault.Error() + "."
	default:
		finding.Summary = fmt.Sprintf("poolform's render of pool %s differs from %s", name, s.real.Name)
		finding.Detail = r.mismatch(s)
		finding.Fix = "If the pool's MachineConfigs changed moments ago, plan again. Apply checks the real render before any node moves."
	}
	r.note(finding)
	return false
}

// mismatch says what differs between the two renders, and what it would cost if the model's is the true one.
func (r *run) mismatch(s *standing) string {
	parts := r.present.Differences(s.real, s.own)
	if len(parts) == 0 {
		return "They differ in order, or in fields that no node acts on."
	}
	names, cost := make([]string, len(parts)), plan.Live
	for i, part := range parts {
		names[i] = partName(part)
		cost = worse(cost, r.present.Cost(part).Action)
	}
	detail := "They differ in " + some(names) + ". "
	switch {
	case s.held != "" || s.degraded != "":
		detail += "The operator is not rendering the pool at present."
	case s.behind():
		detail += "The pool selects other MachineConfigs than its last render took."
	default:
		detail += "The plan shows only the difference between poolform's own render before the change and its own after."
	}
	if cost == plan.Reboot {
		detail += " If the operator has yet to render this difference, the pool's nodes reboot when it does."
	}
	return detail
}
