package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

// latentKubeletReboot finds custom pools that still use the worker pool's kubelet.conf. When the controller next
// starts it generates one for the pool itself, which takes precedence and reboots the nodes.
func latentKubeletReboot(v *view) []plan.Finding {
	var findings []plan.Finding
	var restarted *kube.State
	for _, p := range v.pools {
		own := "98-" + p.Name + "-generated-kubelet"
		supplier := p.winner(generate.KubeletConfPath)
		if !mco.Custom(p.Name) || len(p.nodes) == 0 || supplier == nil || kube.MachineConfigs.Get(v.After, own) != nil {
			continue
		}
		if restarted == nil {
			var err error
			if restarted, err = generate.Restart(v.After); err != nil {
				return nil
			}
		}
		next := last(v.suppliersOf(v.after.With(restarted).Sources(p.MachineConfigPool))[generate.KubeletConfPath])
		if next == nil || next == supplier || v.sameFile(next, supplier, generate.KubeletConfPath) {
			continue
		}
		now, then := v.kubeletOf(supplier), v.kubeletOf(next)
		lost := lists.Filter(slices.Sorted(maps.Keys(now)), func(key string) bool { return now[key] != then[key] })
		if len(lost) == 0 {
			continue // only the spelling differs, which is more likely the model's doing
		}
		findings = append(findings, about(plan.Finding{
			Code: plan.CodeLatentReboot, Severity: plan.Warning, Source: v.source(kube.Pools.Ref("", p.Name), plan.Part{}),
			Summary: fmt.Sprintf("Pool %s will reboot by itself, and lose %s, when the Machine Config Controller next restarts", p.Name, some(lost)),
			Detail: fmt.Sprintf("It inherits kubelet.conf from %s. The controller will then write %s, which hides that file. "+
				"It restarts whenever its node is drained, and does the same on an edit to the Node or APIServer config.", v.author(supplier), own),
			Fix: fmt.Sprintf("Give pool %s a KubeletConfig of its own with the same settings.", p.Name),
		}, p))
	}
	return findings
}
