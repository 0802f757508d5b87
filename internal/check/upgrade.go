package check

import (
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
)

// upgradeInProgress finds a cluster that is between two releases.
func upgradeInProgress(v *view) []plan.Finding {
	upgrade := kube.UpgradeOf(v.Before)
	if upgrade == nil || upgrade.Installation {
		return nil
	}
	moved := lists.Filter(v.nodes, (*node).moved)
	return []plan.Finding{{
		Code: plan.CodeUpgradeInProgress, Severity: errorIf(len(moved) > 0), Source: cause(moved),
		Summary: "The cluster is upgrading to " + upgrade.To,
		Detail:  "The upgrade changes every pool's config in ways that this plan cannot show, and a pause holds it up.",
		Fix:     "Wait until `oc adm upgrade` says that it is complete.",
	}}
}
