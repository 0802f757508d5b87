package planner

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// suggestedPolicy is what makes a well-known file take effect without a reboot.
type suggestedPolicy struct {
	paths []string // files, or directories above them
	// verb is restart or reload. It is empty for a file that is read anew on each use.
	verb, service string
	// onlyAdds is set when the service does not undo what a removed file had done.
	onlyAdds bool
}

var suggestedPolicies = []suggestedPolicy{
	{paths: []string{"/etc/chrony.conf", "/etc/chrony.d", "/etc/chrony.keys", "/etc/sysconfig/chronyd"}, verb: "restart", service: "chronyd.service"},
	{paths: []string{"/etc/ssh/sshd_config", "/etc/ssh/sshd_config.d"}, verb: "restart", service: "sshd.service"},
	{paths: []string{"/etc/sysctl.conf", "/etc/sysctl.d"}, verb: "restart", service: "systemd-sysctl.service", onlyAdds: true},
	{paths: []string{"/etc/modules-load.d"}, verb: "restart", service: "systemd-modules-load.service", onlyAdds: true},
	{paths: []string{"/etc/rsyslog.conf", "/etc/rsyslog.d"}, verb: "restart", service: "rsyslog.service"},
	{paths: []string{"/etc/systemd/journald.conf", "/etc/systemd/journald.conf.d"}, verb: "restart", service: "systemd-journald.service"},
	{paths: []string{"/etc/containers/registries.conf.d"}, verb: "reload", service: "crio.service"},
	{paths: []string{
		"/etc/motd", "/etc/motd.d", "/etc/issue", "/etc/issue.d", "/etc/issue.net", "/etc/profile.d", "/etc/logrotate.conf",
		"/etc/logrotate.d", "/etc/sudoers.d", "/etc/ssh/ssh_config", "/etc/ssh/ssh_config.d", "/etc/containers/certs.d",
	}},
}

// noteAvoidableReboots reports reboots that change nothing, and those that a disruption policy would spare.
func (r *run) noteAvoidableReboots() {
	advice := map[[2]*mcfgv1.MachineConfig]plan.Finding{}
	r.noteNodes(func(n *nodePlan) plan.Finding {
		if n.Added != plan.Reboot || n.start == nil || n.now == nil || n.now.target == nil {
			return plan.Finding{}
		}
		var causes []plan.Reason
		for _, reason := range n.next.Reasons {
			switch {
			case reason.Part.Kind == plan.PartUnknown:
				return plan.Finding{}
			case reason.Action == plan.Reboot && reason.Part.Kind != plan.PartPool &&
				(len(causes) == 0 || causes[len(causes)-1].Part != reason.Part):
				causes = append(causes, reason)
			}
		}
		key := [2]*mcfgv1.MachineConfig{n.start, n.now.target}
		finding, ok := advice[key]
		if !ok && len(causes) > 0 {
			if finding = r.encodingOnlyReboot(causes, n.start, n.now.target); finding.Code == "" {
				finding = r.policyFor(causes, n.now.target)
			}
			finding.Source = causes[0].Origin.Source
			advice[key] = finding
		}
		return finding
	})
}

// encodingOnlyReboot returns a finding if every cause is only another way to write the same thing.
func (r *run) encodingOnlyReboot(causes []plan.Reason, from, to *mcfgv1.MachineConfig) plan.Finding {
	old, _ := r.rollout.Config(from)
	next, _ := r.rollout.Config(to)
	var what []string
	for _, cause := range causes {
		switch part := cause.Part; {
		case part.Kind == plan.PartFile && sameOnDisk(ignition.Find(old, part.Name), ignition.Find(next, part.Name)):
			what = append(what, "the encoding of "+part.Name)
		case part.Kind == plan.PartKernelArguments && sameArguments(from.Spec.KernelArguments, to.Spec.KernelArguments):
			what = append(what, "the order or grouping of the kernel arguments")
		case part.Kind == plan.PartExtensions && sets.New(from.Spec.Extensions...).Equal(sets.New(to.Spec.Extensions...)):
			what = append(what, "the order of the extensions")
		default:
			return plan.Finding{}
		}
	}
	return plan.Finding{
		Code: plan.CodeNeedlessReboot, Severity: plan.Warning,
		Summary: "Nodes reboot although all that changes is " + some(what),
		Detail:  "The operator compares how things are written, not what they mean. Lists are joined in the order of the MachineConfigs' names.",
		Fix:     "Keep the encoding, the order and the names that the cluster has.",
	}
}

// sameOnDisk reports whether two entries give a node the same file.
func sameOnDisk(a, b *ignition.File) bool {
	if a == nil || b == nil {
		return false
	}
	old, oldErr := ignition.Contents(*a)
	next, nextErr := ignition.Contents(*b)
	mode := func(file *ignition.File) int { return *cmp.Or(file.Mode, new(0o644)) }
	return oldErr == nil && nextErr == nil && (bytes.Equal(old, next) || redact.Same(old, next)) && !redact.IsRedacted(old) &&
		mode(a) == mode(b) && reflect.DeepEqual(a.User, b.User) && reflect.DeepEqual(a.Group, b.Group)
}

// sameArguments reports whether two lists give the kernel the same settings.
// Repeats of one key keep their order, and so do huge page sizes and counts,
// since the kernel reads those in sequence.
func sameArguments(a, b []string) bool {
	key := func(argument string) string {
		name, _, _ := strings.Cut(argument, "=")
		if strings.Contains(name, "hugepages") {
			return "hugepages"
		}
		return name
	}
	settings := func(list []string) []string {
		arguments := strings.Fields(strings.Join(list, " "))
		slices.SortStableFunc(arguments, func(a, b string) int { return cmp.Compare(key(a), key(b)) })
		return slices.Compact(arguments)
	}
	return slices.Equal(settings(a), settings(b))
}

// policyFor returns a finding if policies for well-known files would cover every cause.
func (r *run) policyFor(causes []plan.Reason, to *mcfgv1.MachineConfig) plan.Finding {
	if !r.rollout.HasPolicies() {
		return plan.Finding{}
	}
	next, _ := r.rollout.Config(to)
	var paths []string
	var block, manifest strings.Builder
	for _, cause := range causes {
		path := cause.Part.Name
		at := slices.IndexFunc(suggestedPolicies, func(policy suggestedPolicy) bool { return policy.covers(path) })
		// A policy that asks for the reboot is the admin's own choice.
		if cause.Part.Kind != plan.PartFile || at < 0 || r.rollout.Cost(cause.Part).Policy != "" ||
			suggestedPolicies[at].onlyAdds && ignition.Find(next, path) == nil {
			return plan.Finding{}
		}
		paths = append(paths, path)
		block.WriteString(suggestedPolicies[at].block(path))
		manifest.WriteString(suggestedPolicies[at].manifest(path))
	}
	finding := plan.Finding{
		Code: plan.CodePolicyAvailable, Severity: plan.Info,
		Summary: "A disruption policy for " + some(paths) + " would avoid the reboot",
		Fix:     "Add this block. It takes effect in the same apply.",
		Snippet: "disruption_policy {\n" + block.String() + "}\n",
	}
	if r.desired.IsManifests() {
		finding.Fix = "Add these entries to spec.nodeDisruptionPolicy.files of MachineConfiguration/cluster, and keep those that it has."
		finding.Snippet = manifest.String()
	}
	return finding
}

func (policy suggestedPolicy) covers(file string) bool {
	return slices.ContainsFunc(policy.paths, func(path string) bool { return file == path || strings.HasPrefix(file, path+"/") })
}

func (policy suggestedPolicy) block(path string) string {
	label := strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("%q", path))
	if policy.verb == "" {
		return fmt.Sprintf("  file %s {}\n", label)
	}
	return fmt.Sprintf("  file %s {\n    %s = [%q]\n  }\n", label, policy.verb, policy.service)
}

func (policy suggestedPolicy) manifest(path string) string {
	entry := fmt.Sprintf("- path: %q\n  actions:\n  - type: ", path)
	if policy.verb == "" {
		return entry + "None\n"
	}
	return entry + fmt.Sprintf("%s\n    %s:\n      serviceName: %s\n", words.Capitalize(policy.verb), policy.verb, policy.service)
}
