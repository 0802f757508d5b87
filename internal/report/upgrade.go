package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// upgradeLines describes a previewed upgrade in whole sentences. It has none for any other plan.
func upgradeLines(p *plan.Plan) []string {
	if p.Upgrade == nil {
		return nil
	}
	lines := []string{Clean(fmt.Sprintf("From %s to %s, with %s in all. This is only a preview.",
		p.Cluster.Release, strings.Join(p.Upgrade.Releases, ", then "), words.Count(p.Upgrade.Reboots, "reboot")))}
	if saving := p.Upgrade.ControlPlaneOnly; saving != nil {
		pools := strings.Join(saving.Pools, ", ")
		lines = append(lines, fmt.Sprintf("A control-plane-only upgrade saves %d of them, and takes about %s.", saving.Saves, words.Estimate(saving.Estimate)))
		for _, pause := range saving.Pauses {
			lines = append(lines, Clean(fmt.Sprintf("For that, pause %s on %s, and release on %s before you go further.", pools, pause.PauseOn, pause.ReleaseOn)))
		}
	}
	return lines
}

// upgradeFindings lists what stops or changes the clusters' upgrades, each once, with the clusters that it is about.
func (f Fleet) upgradeFindings() []plan.Finding {
	var findings []plan.Finding
	clusters := map[string][]string{}
	for _, member := range f {
		if member.Err != nil {
			continue
		}
		for _, finding := range member.Plan.Findings {
			if finding.Code != plan.CodeUpgradeBlocked && finding.Code != plan.CodeUpgradeChanges || finding.Severity == plan.Info {
				continue
			}
			key := finding.Summary + finding.Detail
			if clusters[key] = append(clusters[key], member.Name); len(clusters[key]) == 1 {
				finding.Nodes = nil
				findings = append(findings, finding)
			}
		}
	}
	for i, finding := range findings {
		findings[i].Detail += " Clusters: " + words.List(clusters[finding.Summary+finding.Detail]) + "."
	}
	slices.SortStableFunc(findings, func(a, b plan.Finding) int { return a.Severity.Compare(b.Severity) })
	return findings
}

type upgradeJSON struct {
	To               string                `json:"to"`
	Releases         []string              `json:"releases"`
	Reboots          int                   `json:"reboots"`
	ControlPlaneOnly *controlPlaneOnlyJSON `json:"control_plane_only"`
}

type controlPlaneOnlyJSON struct {
	Pools   []string           `json:"pools"`
	Pauses  []upgradePauseJSON `json:"pauses"`
	Saves   int                `json:"saves"`
	Seconds int                `json:"seconds"`
}

type upgradePauseJSON struct {
	PauseOn   string `json:"pause_on"`
	ReleaseOn string `json:"release_on"`
}

func upgradeToJSON(u *plan.Upgrade) *upgradeJSON {
	if u == nil {
		return nil
	}
	result := &upgradeJSON{To: u.To(), Releases: u.Releases, Reboots: u.Reboots}
	if saving := u.ControlPlaneOnly; saving != nil {
		pauses := lists.Map(saving.Pauses, func(pause plan.UpgradePause) upgradePauseJSON { return upgradePauseJSON(pause) })
		result.ControlPlaneOnly = &controlPlaneOnlyJSON{saving.Pools, pauses, saving.Saves, int(saving.Estimate.Seconds())}
	}
	return result
}
