// Package network models the two settings of the Cluster Network Operator that reach MachineConfigs: IPsec and the
// migration to another MTU. Start at [Predict]. The rules were read in upstream's release-4.20.
package network

import (
	"cmp"
	"encoding/json"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/effect"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
)

const (
	migrationScript = "/usr/local/bin/mtu-migration.sh"
	migrationUnit   = "mtu-migration.service"
)

var (
	ref   = kube.NetworkOperators.Ref("", "cluster")
	roles = []string{kube.MasterPool, kube.WorkerPool}
)

type prediction struct {
	effect.Effects
	state kube.Mutable
	// was is nil if the object was not read. The MachineConfigs then show how things stand.
	was, now *operatorv1.Network
}

// Predict changes the MachineConfigs in after as the operator would.
func Predict(before *kube.State, after kube.Mutable) effect.Effects {
	p := prediction{effect.New(), after, kube.NetworkOperators.Of(before.Get(ref)), kube.NetworkOperators.Of(after.Get(ref))}
	if p.now != nil && p.now != p.was {
		p.followIPsec()
		p.followMigration()
	}
	return p.Effects
}

func ovnOf(network *operatorv1.Network) *operatorv1.OVNKubernetesConfig {
	if network == nil {
		return &operatorv1.OVNKubernetesConfig{}
	}
	return cmp.Or(network.Spec.DefaultNetwork.OVNKubernetesConfig, &operatorv1.OVNKubernetesConfig{})
}

// wantsIPsec mirrors GetIPsecMode, for which an empty ipsecConfig means Full.
func wantsIPsec(network *operatorv1.Network) bool {
	config := ovnOf(network).IPsecConfig
	return config != nil && config.Mode != operatorv1.IPsecModeDisabled
}

// followIPsec mirrors shouldRenderIPsec.
func (p *prediction) followIPsec() {
	if p.was != nil && wantsIPsec(p.was) == wantsIPsec(p.now) || p.was == nil && ovnOf(p.now).IPsecConfig == nil {
		return
	}
	for _, role := range roles {
		name := "80-ipsec-" + role + "-extensions"
		if !wantsIPsec(p.now) {
			p.Remove(p.state, ref, name)
		} else if !p.usersBringIPsec() {
			p.Add(p.state, ref, effect.Config{Name: name, Labels: effect.Role(role), Extensions: []string{"ipsec"}, Units: []string{"ipsecenabler.service"}})
		}
	}
}

// usersBringIPsec reports whether both roles have an admin's own MachineConfig in place of the operator's.
func (p *prediction) usersBringIPsec() bool {
	configs := kube.MachineConfigs.List(p.state.State)
	return !slices.ContainsFunc(roles, func(role string) bool {
		return !slices.ContainsFunc(configs, func(mc *mcfgv1.MachineConfig) bool {
			return mc.Labels[kube.RoleLabel] == role && mc.Annotations["user-ipsec-machine-config"] == "true"
		})
	})
}

// migrationOf returns the MTU migration as JSON, or nothing if there is none.
func migrationOf(network *operatorv1.Network) string {
	if network == nil || network.Spec.Migration == nil || network.Spec.Migration.MTU == nil {
		return ""
	}
	encoded, _ := json.Marshal(network.Spec.Migration.MTU) // plain data always encodes
	return string(encoded)
}

// runningMigration is migrationOf for the cluster before the plan. The operator copies it to the config object's status.
func (p *prediction) runningMigration() string {
	if config := kube.Networks.Get(p.state.State, ref.Name); p.was == nil && config != nil && config.Status.Migration != nil && config.Status.Migration.MTU != nil {
		encoded, _ := json.Marshal(config.Status.Migration.MTU)
		return string(encoded)
	}
	return migrationOf(p.was)
}

// followMigration gives the Machine Config Operator's templates the script and the unit of a migration, or takes them away.
func (p *prediction) followMigration() {
	was, now := p.runningMigration(), migrationOf(p.now)
	if old, next := ovnOf(p.was).MTU, ovnOf(p.now).MTU; was == "" && now == "" && old != nil && next != nil && *old != *next {
		p.Refuse(ref, "the MTU cannot change without a migration in spec.migration.mtu") // isOVNKubernetesChangeSafe
	}
	if was == now {
		return
	}
	for _, pool := range kube.Pools.List(p.state.State) {
		if !kube.BuiltInPool(pool.Name) {
			continue
		}
		template := kube.MachineConfigs.Get(p.state.State, "00-"+pool.Name)
		if template == nil {
			p.giveUp(pool.Name)
			continue
		}
		config, err := ignition.Parse(template.Spec.Config.Raw, ignition.Newest)
		if err != nil {
			p.giveUp(pool.Name)
			continue
		}
		config.Storage.Files = slices.DeleteFunc(config.Storage.Files, func(file ignition.File) bool { return file.Path == migrationScript })
		config.Systemd.Units = slices.DeleteFunc(config.Systemd.Units, func(unit ignition.Unit) bool { return unit.Name == migrationUnit })
		if now != "" {
			effect.SetFile(&config, migrationScript, effect.UnknownText(now), 0o755)
			effect.SetUnit(&config, migrationUnit, effect.UnknownText(), true)
		}
		p.Rewrite(p.state, ref, template, config)
	}
}

func (p *prediction) giveUp(role string) {
	for _, pool := range kube.Pools.List(p.state.State) {
		if mco.Selects(pool.Spec.MachineConfigSelector, effect.Role(role)) {
			p.Unknown[pool.Name] = "an MTU migration changes the template 00-" + role + ", which cannot be read"
		}
	}
}
