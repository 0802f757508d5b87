package check

import (
	"cmp"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// upgradeInProgress finds a cluster that is between two releases.
func upgradeInProgress(v *view) []plan.Finding {
	version := kube.ClusterVersions.Get(v.Before, "version")
	// The first entry of the history is the newest. The only one is the installation.
	if version == nil || len(version.Status.History) < 2 || version.Status.History[0].State != configv1.PartialUpdate {
		return nil
	}
	moved := filter(v.nodes, (*node).moved)
	return []plan.Finding{{
		Code: "upgrade-in-progress", Severity: errorIf(len(moved) > 0), Source: cause(moved),
		Summary: "The cluster is upgrading to " + cmp.Or(version.Status.History[0].Version, "another release"),
		Detail:  "The upgrade changes every pool's config in ways that this plan cannot show, and a pause holds it up.",
		Fix:     "Wait until `oc adm upgrade` says that it is complete.",
	}}
}
