package report

import (
	"fmt"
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

// upgradeResult says in a few words what a previewed upgrade costs.
func upgradeResult(p *plan.Plan) string {
	text := fmt.Sprintf("%s to reach %s", words.Count(p.Upgrade.Reboots, "reboot"), Clean(p.Upgrade.To()))
	if saving := p.Upgrade.ControlPlaneOnly; saving != nil {
		text += fmt.Sprintf(", or %d with paused pools", p.Upgrade.Reboots-saving.Saves)
	}
	if changes := lists.Filter(p.Findings, func(f plan.Finding) bool { return f.Code == plan.CodeUpgradeChanges && f.Severity == plan.Warning }); len(changes) > 0 {
		text += "; " + words.Count(len(changes), "change") + " of meaning"
	}
	return text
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
