package nfd

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/poolform/poolform/internal/kube"
)

// refuse finds the writes that would stop NFD, and the rules that it would skip with no sign but a line in its log.
func (p *prediction) refuse() {
	for _, r := range p.will.rules {
		if !p.written(r.ref) {
			continue
		}
		if err := r.fault(); err != nil {
			p.Refusals = append(p.Refusals, Refusal{r.ref, fmt.Sprintf("the rule %q would be skipped: %v", r.Name, err)})
		} else if p.will.Instance != nil && slices.ContainsFunc(r.terms(), term.upstreamOnly) {
			p.Refusals = append(p.Refusals, Refusal{r.ref, fmt.Sprintf(
				"the rule %q uses Ge, Le, GeLe or a type, which OpenShift's NFD lacks: use Gt, Lt or GtLt on integers", r.Name)})
		}
	}
	if p.instance == nil || p.will.Instance == nil {
		return
	}
	for _, fault := range p.will.release.faults(p.will.spec) {
		p.Refusals = append(p.Refusals, Refusal{p.instance[0], fault})
	}
}

func (t term) upstreamOnly() bool {
	return t.byName != nil && t.byName.upstreamOnly() || slices.ContainsFunc(t.names, func(name string) bool { return t.expressions[name].upstreamOnly() })
}

func (r release) faults(spec kube.DiscoverySpec) (faults []string) {
	if len(spec.ResourceLabels) > 0 && r.resourceLabelsGone {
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
