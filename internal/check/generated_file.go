package check

import (
	"strings"

	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/plan"
)

// generatedFrom says what the operator makes each file from.
var generatedFrom = map[string]string{
	generate.KubeletConfPath:  "a KubeletConfig",
	generate.NodeSizingPath:   "a KubeletConfig's systemReserved or autoSizingReserved",
	generate.StoragePath:      "a ContainerRuntimeConfig",
	mco.RegistriesFile:        "mirror sets and Image/cluster",
	generate.PolicyPath:       "Image/cluster and image policies",
	generate.SearchDropInPath: "Image/cluster",
	mco.PullSecretFile:        "the Secret openshift-config/pull-secret",
	mco.CABundleFile:          "the ConfigMap openshift-config/user-ca-bundle",
}

// generatedFileReplaced finds raw files that take the place of one that the operator keeps.
func generatedFileReplaced(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, added := range v.additions {
		from := generatedFrom[added.name]
		if strings.HasPrefix(added.name, generate.RuntimeDropIn) {
			from = "a ContainerRuntimeConfig"
		}
		if from != "" && !mco.MadeByOperator(added.config) {
			findings = append(findings, added.finding(plan.Finding{
				Code: plan.CodeGeneratedFileReplaced, Severity: plan.Warning,
				Summary: "A raw file replaces the operator's " + added.name,
				Detail:  "The two are not merged. Whichever config sorts last supplies the whole file, so either upgrades and later settings stop reaching it, or this copy is dropped.",
				Fix:     "Make the change through " + from + ".",
			}))
		}
	}
	return findings
}
