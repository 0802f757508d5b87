package check

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/poolform/poolform/plan"
)

// writableFolders are those that an RHCOS host can write to. The rest of /usr is
// the read-only image, and nothing new can be made in / itself.
var writableFolders = []string{
	"/etc/", "/var/", "/usr/local/", "/usr/tmp/", "/opt/", "/home/", "/root/", "/srv/", "/mnt/", "/media/", "/run/", "/tmp/",
}

// hostFiles are files of the host that people take for folders, and hostFolders the reverse.
var (
	hostFiles = []string{
		"/etc/chrony.conf", "/etc/fstab", "/etc/hostname", "/etc/hosts", "/etc/motd", "/etc/multipath.conf", "/etc/profile",
		"/etc/resolv.conf", "/etc/ssh/sshd_config", "/etc/sudoers", "/etc/sysctl.conf", "/etc/systemd/journald.conf", "/etc/systemd/system.conf",
	}
	hostFolders = []string{
		"/etc/modprobe.d", "/etc/modules-load.d", "/etc/motd.d", "/etc/ssh", "/etc/ssh/sshd_config.d", "/etc/sysctl.d",
		"/etc/systemd/system", "/etc/udev/rules.d", "/usr/local/bin", staticPodFolder,
	}
)

const failsAfterDrain = "The operator accepts this. The first node then fails to write the file after its drain, and turns Degraded."

// pathReadOnly finds files that a node cannot write.
func pathReadOnly(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, added := range v.additions {
		if added.isFile() && !slices.ContainsFunc(writableFolders, func(folder string) bool { return strings.HasPrefix(added.name, folder) }) {
			findings = append(findings, added.finding(plan.Finding{
				Code: plan.CodePathReadOnly, Severity: plan.Error, Detail: failsAfterDrain,
				Summary: added.name + " is on a part of the host that cannot be written to",
				Fix:     "Put programs in /usr/local/bin, configuration and units under /etc, and data under /var or /opt.",
			}))
		}
	}
	return findings
}

// pathConflict finds paths that would have to be a file and a folder at once.
func pathConflict(v *view) []plan.Finding {
	var findings []plan.Finding
	folders := map[*pool]map[string]bool{}
	for _, added := range v.additions {
		for _, p := range added.pools {
			if folders[p] == nil {
				folders[p] = foldersOf(p)
			}
			if summary := conflictOf(added, p, folders[p]); summary != "" {
				findings = append(findings, about(plan.Finding{
					Code: plan.CodePathConflict, Severity: plan.Error, Source: added.source, Summary: summary, Detail: failsAfterDrain,
					Fix: "Correct the path. Many programs read drop-ins from a folder whose name ends in .d.",
				}, p))
			}
		}
	}
	return merged(findings)
}

func foldersOf(p *pool) map[string]bool {
	folders := map[string]bool{}
	for name := range p.suppliers {
		for folder := path.Dir(name); len(folder) > 1 && !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return folders
}

func conflictOf(added *addition, p *pool, folders map[string]bool) string {
	if !added.isFile() {
		return ""
	}
	if folders[added.name] || slices.Contains(hostFolders, added.name) {
		return added.name + " is a folder on the host, and cannot be a file too"
	}
	for folder := path.Dir(added.name); len(folder) > 1; folder = path.Dir(folder) {
		if p.suppliers[folder] != nil || slices.Contains(hostFiles, folder) {
			return fmt.Sprintf("%s is under %s, which is a file", added.name, folder)
		}
	}
	return ""
}
