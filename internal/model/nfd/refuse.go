package nfd

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/releases"
)

// refuse finds the writes that would stop NFD, and the rules that it would skip with no sign but a line in its log.
func (p *prediction) refuse() {
	for _, r := range p.will.rules {
		if !p.written(r.ref) {
			continue
		}
		if err := r.fault(); err != nil {
			p.Refuse(r.ref, fmt.Sprintf("the rule %q would be skipped: %v", r.Name, err))
		} else if p.will.Instance != nil && slices.ContainsFunc(r.terms(), term.upstreamOnly) {
			p.Refuse(r.ref, fmt.Sprintf(
				"the rule %q uses Ge, Le, GeLe or a type, which OpenShift's NFD lacks: use Gt, Lt or GtLt on integers", r.Name))
		}
	}
	if p.instance == nil || p.will.Instance == nil {
		return
	}
	for _, fault := range instanceFaults(p.will.release, p.will.spec) {
		p.Refuse(p.instance[0], fault)
	}
}

func (t term) upstreamOnly() bool {
	return t.byName != nil && t.byName.upstreamOnly() || slices.ContainsFunc(t.names, func(name string) bool { return t.expressions[name].upstreamOnly() })
}

func instanceFaults(r releases.Rules, spec kube.DiscoverySpec) (faults []string) {
	if len(spec.ResourceLabels) > 0 && r.ResourceLabelsGone {
		faults = append(faults, "its master would not start with resourceLabels: use extendedResources in a rule")
	}
	if _, err := regexp.Compile(spec.LabelWhiteList); err != nil {
		faults = append(faults, fmt.Sprintf("its master would not start with this labelWhiteList: %v", err))
	}
	if _, err := ParseSettings(spec.WorkerConfig.ConfigData); err != nil {
		faults = append(faults, fmt.Sprintf("its workers would not start with this configData: %v", err))
	}
	return faults
}
