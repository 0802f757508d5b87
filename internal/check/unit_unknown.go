package check

import (
	"path"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// hostUnits are units that RHCOS, or one of its extensions, is known to ship.
var hostUnits = strings.Fields(`
	NetworkManager.service NetworkManager-wait-online.service NetworkManager-dispatcher.service afterburn.service auditd.service
	chronyd.service chrony-wait.service clevis-luks-askpass.path corosync.service cpupower.service crio.service crio-wipe.service
	dnsmasq.service fstrim.service fstrim.timer getty@.service gssproxy.service ip6tables.service ipsec.service iptables.service
	irqbalance.service iscsi.service iscsi-init.service iscsid.service iscsid.socket iscsiuio.service kdump.service kubelet.service
	logrotate.service logrotate.timer lvm2-monitor.service mdmonitor.service multipathd.service multipathd.socket
	nfs-client.target nfs-server.service nftables.service nmstate.service nvmefc-boot-connections.service nvmf-autoconnect.service
	openvswitch.service ovs-vswitchd.service ovsdb-server.service pacemaker.service pcsd.service podman.service podman.socket
	podman-auto-update.timer podman-restart.service qemu-guest-agent.service rpc-statd.service rpcbind.service rpcbind.socket
	rpm-ostreed.service serial-getty@.service sshd.service sshd.socket sssd.service stalld.service sysstat.service
	sysstat-collect.timer sysstat-summary.timer tmp.mount usbguard.service vmtoolsd.service`)

// unitUnknown finds units that the change enables, but that nothing is known to supply.
func unitUnknown(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, mc := range v.writtenConfigs() {
		for _, unit := range v.config(mc).Systemd.Units {
			if !ptr.Deref(unit.Enabled, false) || ptr.Deref(unit.Contents, "") != "" {
				continue
			}
			if lacking := lists.Filter(v.poolsOf(mc), func(p *pool) bool { return !v.hasUnit(p, unit.Name) }); len(lacking) > 0 {
				finding := plan.Finding{
					Code: plan.CodeUnitUnknown, Severity: plan.Warning, Source: v.source(configRef(mc), plan.Part{Kind: plan.PartUnit, Name: unit.Name}),
					Summary: unit.Name + " is enabled, but has no contents and is not known to be on the host",
					Detail:  "If the host lacks it, the node reboots for nothing or, on older releases, turns Degraded.",
					Fix:     "Give the unit its contents, or check the name with `systemctl list-unit-files` on a node.",
				}
				if closest := words.Closest(unit.Name, hostUnits); closest != "" {
					finding.Fix += " Did you mean " + closest + "?"
				}
				findings = append(findings, about(finding, lacking...))
			}
		}
	}
	return merged(findings)
}

func (v *view) hasUnit(p *pool, name string) bool {
	if old := v.unit(p.from, name); old != nil && ptr.Deref(old.Enabled, false) && ptr.Deref(old.Contents, "") == "" {
		return true // the nodes have taken it before
	}
	names := []string{name}
	if stem, _, isInstance := strings.Cut(name, "@"); isInstance {
		names = append(names, stem+"@"+path.Ext(name))
	}
	return strings.HasPrefix(name, "systemd-") || slices.ContainsFunc(names, func(name string) bool {
		return slices.Contains(hostUnits, name) || p.suppliers["/etc/systemd/system/"+name] != nil ||
			slices.ContainsFunc(p.sources, func(source *mcfgv1.MachineConfig) bool {
				unit := v.unit(source, name)
				// A unit that the operator's templates name exists on the host.
				return unit != nil && (ptr.Deref(unit.Contents, "") != "" || mco.MadeByOperator(source))
			})
	})
}
