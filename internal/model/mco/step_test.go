package mco_test

import (
	"strings"
	"testing"

	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

// told is a step in few words: its action, a ! if it drains, and its services.
func told(step mco.Step) string {
	action := string(step.Action)
	if step.Drain {
		action += "!"
	}
	return strings.Join(append([]string{action}, step.Services...), ", ")
}

const (
	unit   = "config: {ignition: {version: 3.4.0}, systemd: {units: [{name: a.service, dropins: [{name: a.conf, contents: '[Unit]'}]}]}}"
	sshKey = "config: {ignition: {version: 3.4.0}, passwd: {users: [{name: core, sshAuthorizedKeys: [new]}]}}"
)

func TestWhatAChangedFileCostsInEachRelease(t *testing.T) {
	const (
		reboot, live, reload = "reboot!", "live", "live, reload crio.service"
		trust, kubelet       = "live, restart coreos-update-ca-trust.service, restart crio.service", "live, restart kubelet.service"
	)
	states := []*kube.State{release("4.16.0"), release("4.17.0"), release("4.18.0"), release("4.22.0")}
	for path, want := range map[string][4]string{
		"/etc/chrony.conf":                                        {reboot, reboot, reboot, reboot},
		mco.PullSecretFile:                                        {live, live, live, live},
		"/etc/kubernetes/kubelet-ca.crt":                          {live, reboot, reboot, reboot},
		"/etc/nmstate/openshift/a.yml":                            {live, live, live, live},
		"/etc/nmstate/openshift/sub/a.yml":                        {reboot, live, live, live},
		"/etc/nmstate/openshift-2/a.yml":                          {reboot, reboot, reboot, reboot},
		"/etc/containers/policy.json":                             {reload, reload, reload, reload},
		"/etc/containers/registries.d/a":                          {reload, reload, reload, reload},
		"/etc/containers/registries.d/a/b":                        {reboot, reload, reload, reload},
		"/etc/containers/registries.conf.d/a.conf":                {reboot, reboot, reboot, reboot},
		"/etc/crio/policies/a.json":                               {reboot, reboot, reload, reload},
		"/etc/machine-config-daemon/no-reboot/containers-gpg.pub": {reload, reload, reload, reload},
		mco.CABundleFile:                                          {"live, restart crio.service", trust, trust, trust},
		"/etc/kubernetes/credential-providers/a.yaml":             {reboot, reboot, reboot, kubelet},
	} {
		for i, state := range states {
			if got := told(stepBetween(t, state, "", file(path, "new"))); got != want[i] {
				t.Errorf("%s on %s: got %q, want %q", path, releases.Of(state).Version, got, want[i])
			}
		}
	}
}

func TestWhatOtherChangesCost(t *testing.T) {
	two := func(a, b string) string {
		return section("storage: {files: [{path: " + a + ", contents: {source: 'data:,'}}, {path: " + b + ", contents: {source: 'data:,'}}]}")
	}
	for _, test := range []struct{ name, release, from, to, want string }{
		{"nothing", "4.20.0", unit, unit, "unchanged"},
		{"files reordered", "4.20.0", two("/a", "/b"), two("/b", "/a"), "live"},
		{"a file removed", "4.20.0", file("/a", "x"), "", "reboot!"},
		{"another encoding", "4.20.0", file("/a", "x"), section("storage: {files: [{path: /a, contents: {source: 'data:,x'}}]}"), "reboot!"},
		{"arguments reordered", "4.20.0", "kernelArguments: [a, b]", "kernelArguments: [b, a]", "reboot!"},
		{"arguments joined", "4.20.0", "kernelArguments: [a, b]", "kernelArguments: [a b]", "reboot!"},
		{"an extension repeated", "4.20.0", "extensions: [ipsec]", "extensions: [ipsec, ipsec]", "reboot!"},
		{"the kernel", "4.20.0", "", "kernelType: realtime", "reboot!"},
		{"the OS image", "4.20.0", "", "osImageURL: other", "reboot!"},
		{"the extensions image", "4.20.0", "", "baseOSExtensionsContainerImage: other", "live"},
		{"a drop-in", "4.20.0", "", unit, "reboot!"},
		{"a drop-in", "4.16.0", "", unit, "reboot!"},
		{"an SSH key", "4.20.0", "", sshKey, "live"},
		{"an SSH key", "4.16.0", "", sshKey, "live"},
		{"a restart replaces a reload", "4.16.0", "", two(mco.CABundleFile, "/etc/containers/policy.json"), "live, restart crio.service"},
		{"a remote source", "4.20.0", "", section("storage: {files: [{path: /a, contents: {source: 'https://example.com/a'}}]}"), "blocked!"},
		{"a remote source that needs no drain", "4.20.0", "", section("storage: {files: [{path: /etc/nmstate/openshift/a, contents: {source: 'https://example.com/a'}}]}"), "blocked"},
		{"an unknown extension", "4.20.0", "", "extensions: [emacs]", "blocked!"},
		{"large pages on amd64", "4.20.0", "", "kernelType: 64k-pages", "blocked!"},
		{"fips", "4.20.0", "", "fips: true", "blocked"},
		{"invalid TOML", "4.20.0", "", file(mco.RegistriesFile, "[["), "blocked"},
		{"invalid TOML beside a reboot", "4.20.0", "", "kernelType: realtime, " + file(mco.RegistriesFile, "[["), "reboot!"},
	} {
		if got := told(stepBetween(t, release(test.release), test.from, test.to)); got != test.want {
			t.Errorf("%s on %s: got %q, want %q", test.name, test.release, got, test.want)
		}
	}
}

func TestPoliciesDecideByLongestPathAndExactUnit(t *testing.T) {
	state := release("4.20.0")
	setPolicy(t, state, `
		files: [
			{path: /etc/a/, actions: [{type: Reload, reload: {serviceName: a.service}}]},
			{path: /etc/a/tls, actions: [{type: Drain}, {type: Restart, restart: {serviceName: a.service}}]},
			{path: /etc/a/boot, actions: [{type: Reboot}]},
			{path: /etc/containers/policy.json, actions: [{type: None}]}],
		units: [{name: a.service, actions: [{type: DaemonReload}]}],
		sshkey: {actions: [{type: Drain}]}`)
	for spec, want := range map[string]string{
		file("/etc/a/x", ""):                     "live, reload a.service",
		file("/etc/a/tls/key", ""):               "drain!, restart a.service",
		file("/etc/a/tls2", ""):                  "live, reload a.service",
		file("/etc/a/boot", ""):                  "reboot!",
		file("/etc/ab", ""):                      "reboot!",
		file("/etc/containers/policy.json", "x"): "live",
		unit:                                     "live, daemon-reload",
		sshKey:                                   "drain!",
		file("/etc/systemd/system/a.service.d/a.conf", ""): "reboot!",
		"kernelArguments: [a], " + file("/etc/a/x", ""):    "reboot!",
	} {
		if got := told(stepBetween(t, state, "", spec)); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestDefaultsComeBackAndTheClustersOwnStay(t *testing.T) {
	state := release("4.20.0")
	operator := kube.MachineConfigurations.Get(state, "cluster").DeepCopy()
	status := &operator.Status.NodeDisruptionPolicyStatus.ClusterPolicies
	status.Files = append(status.Files, operatorv1.NodeDisruptionPolicyStatusFile{
		Path: "/etc/backported", Actions: []operatorv1.NodeDisruptionPolicyStatusAction{{Type: operatorv1.NoneStatusAction}},
	})
	kube.MachineConfigurations.Put(state, operator)
	setPolicy(t, state, "files: [{path: /etc/mine, actions: [{type: None}]}, {path: "+mco.PullSecretFile+", actions: [{type: Reboot}]}], sshkey: {actions: [{type: Reboot}]}")
	setPolicy(t, state, "")
	for part, want := range map[plan.Part]plan.NodeAction{
		{Kind: plan.PartFile, Name: "/etc/backported"}:  plan.Live,
		{Kind: plan.PartFile, Name: mco.PullSecretFile}: plan.Live,
		{Kind: plan.PartFile, Name: "/etc/mine"}:        plan.Reboot,
		{Kind: plan.PartUser}:                           plan.Live,
	} {
		if got := mco.NewModel(state).Cost(part).Action; got != want {
			t.Errorf("%v: got %s, want %s", part, got, want)
		}
	}
}

func TestASingleNodeNeverDrains(t *testing.T) {
	state := fixture.Cluster(fixture.Options{Masters: 1})
	setPolicy(t, state, "files: [{path: /etc/a, actions: [{type: Drain}]}]")
	for spec, want := range map[string]string{file("/etc/a", ""): "live", file("/etc/b", ""): "reboot", "extensions: [emacs]": "blocked"} {
		if got := told(stepBetween(t, state, "", spec)); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestOnlySafeRegistryChangesSkipTheDrain(t *testing.T) {
	const (
		search   = "unqualified-search-registries = ['a', 'b']\n"
		registry = "[[registry]]\nlocation = 'r'\n"
		digests  = "[[registry.mirror]]\nlocation = 'm'\npull-from-mirror = 'digest-only'\n"
		tags     = "[[registry.mirror]]\nlocation = 'm'\npull-from-mirror = 'tag-only'\n"
		other    = "[[registry.mirror]]\nlocation = 'n'\npull-from-mirror = 'digest-only'\n"
	)
	state := release("4.20.0")
	for _, test := range []struct {
		name, from, to string
		drains         bool
	}{
		{"a search registry at the end", search, "unqualified-search-registries = ['a', 'b', 'c']", false},
		{"search registries reordered", search, "unqualified-search-registries = ['b', 'a']", true},
		{"a search registry removed", search, "unqualified-search-registries = ['a']", true},
		{"a new digest mirror", "", registry + digests, false},
		{"a new blocked registry with a digest mirror", "", registry + "blocked = true\n" + digests, false},
		{"a new blocked registry", "", registry + "blocked = true\n", true},
		{"a new tag mirror", "", registry + tags, true},
		{"a registry removed", registry + digests, "", true},
		{"a second digest mirror", registry + tags, registry + tags + other, false},
		{"a second mirror for tags", registry + other, registry + other + tags, true},
		{"mirrors reordered", registry + tags + other, registry + other + tags, false},
		{"a mirror removed", registry + digests + other, registry + digests, true},
		{"a mirror narrowed to digests", registry + tags, registry + digests, false},
		{"a mirror turned to tags", registry + digests, registry + tags, true},
		{"a registry blocked", registry + digests, registry + "blocked = true\n" + digests, true},
		{"a registry made insecure", registry + digests, registry + "insecure = true\n" + digests, true},
		{"a prefix given", registry + digests, registry + "prefix = 'r'\n" + digests, true},
	} {
		want := map[bool]string{false: "live, reload crio.service", true: "drain!, reload crio.service"}[test.drains]
		if got := told(stepBetween(t, state, file(mco.RegistriesFile, test.from), file(mco.RegistriesFile, test.to))); got != want {
			t.Errorf("%s: got %q, want %q", test.name, got, want)
		}
	}
}

func TestTheOverrideConfigMapSkipsRegistryDrainsBefore420(t *testing.T) {
	for version, want := range map[string]plan.NodeAction{"4.16.0": plan.Live, "4.19.0": plan.Live, "4.20.0": plan.Drain} {
		state := release(version)
		kube.ConfigMaps.Put(state, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: kube.MCONamespace, Name: mco.DrainOverrideName}})
		if got := stepBetween(t, state, "", file(mco.RegistriesFile, "")).Action; got != want {
			t.Errorf("%s: got %s, want %s", version, got, want)
		}
	}
}
