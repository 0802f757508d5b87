package mco_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

func TestWorkerConfigsMergeBeforeAllOthersAndThenByName(t *testing.T) {
	for version, first := range map[string]string{"4.16.0": "00-infra", "4.17.0": "00-worker"} {
		state := release(version)
		put(t, state, "55-worker", "worker", "kernelArguments: [b, b]")
		put(t, state, "100-worker", "worker", "kernelArguments: [a]")
		put(t, state, "00-infra", "infra", "kernelArguments: ['c d']")
		rendered, err := mco.NewModel(state).Render(fixture.Pool("infra"))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{"a", "b", "b", "systemd.unified_cgroup_hierarchy=1", "c d"}, rendered.Config.Spec.KernelArguments); diff != "" {
			t.Errorf("%s (-want +got):\n%s", version, diff)
		}
		if rendered.Sources[0] != first {
			t.Errorf("%s lists %s first, want %s", version, rendered.Sources[0], first)
		}
	}
}

func TestTheNameDependsOnContentAlone(t *testing.T) {
	state := release("4.20.0")
	worker, infra := merged(t, state, "worker").Name, merged(t, state, "infra").Name
	if strings.TrimPrefix(worker, "rendered-worker") != strings.TrimPrefix(infra, "rendered-infra") {
		t.Errorf("%s and %s have the same content", worker, infra)
	}
	put(t, state, "50-empty", "worker", "kernelType: default")
	if got := merged(t, state, "worker").Name; got != worker {
		t.Errorf("an empty config renamed %s to %s", worker, got)
	}
	put(t, state, "50-file", "worker", file("/etc/a", "a"))
	if merged(t, state, "worker").Name == worker {
		t.Error("a new file left the name alone")
	}
}

func TestAPlainFileInheritsCompressionBefore420(t *testing.T) {
	for version, inherits := range map[string]bool{"4.19.0": true, "4.20.0": false} {
		state := release(version)
		put(t, state, "50-a", "worker", section("storage: {files: [{path: /etc/a, mode: 384, contents: {source: 'data:,x', compression: gzip}}]}"))
		put(t, state, "60-a", "worker", file("/etc/a", "plain"))
		config, err := mco.NewModel(state).Config(merged(t, state, "worker"))
		if err != nil {
			t.Fatal(err)
		}
		got := ignition.Find(config, "/etc/a")
		if (got.Contents.Compression != nil) != inherits || *got.Mode != 0o600 || !*got.Overwrite {
			t.Errorf("%s: got %+v", version, got)
		}
	}
}

func TestAnImageOverrideMustSortAfterTheTemplatesBefore421(t *testing.T) {
	for version, want := range map[string]string{"4.20.0": "template", "4.22.0": "mine"} {
		state := release(version)
		template := kube.MachineConfigs.Get(state, "01-worker-kubelet").DeepCopy()
		template.Spec.OSImageURL = "template"
		kube.MachineConfigs.Put(state, template)
		put(t, state, "00-a", "worker", "osImageURL: mine")
		if got := merged(t, state, "worker").Spec.OSImageURL; got != want {
			t.Errorf("%s: got %s, want %s", version, got, want)
		}
	}
}

func TestWithoutAControllerConfigTheImagesComeFromAPoolThatOverridesNone(t *testing.T) {
	state := release("4.22.0")
	want := merged(t, state, "master").Name
	put(t, state, "99-image", "master", "osImageURL: mine, baseOSExtensionsContainerImage: mine")
	if err := fixture.Settle(state); err != nil {
		t.Fatal(err)
	}
	state.Delete(kube.ControllerConfigs.Ref("", mco.ControllerConfigName))
	after := state.Clone()
	after.Delete(kube.MachineConfigs.Ref("", "99-image"))
	rendered, err := mco.NewModel(state).With(after).Render(kube.Pools.Get(state, "master"))
	if err != nil || rendered.Config.Name != want {
		t.Errorf("got %v, %v, want %s", rendered.Config, err, want)
	}
}

func TestWhatTheRenderControllerRefuses(t *testing.T) {
	for _, test := range []struct{ release, spec, want string }{
		{"4.20.0", "kernelType: fast", `kernel type "fast"`},
		{"4.20.0", "kernelType: realtime, extensions: [kernel-devel]", "kernel-devel"},
		{"4.20.0", "fips: true", "fips"},
		{"4.20.0", "extensions: [emacs]", ""},
		{"4.16.0", "extensions: [emacs]", "unknown extension"},
		{"4.20.0", "extensions: [emacs], " + section("storage: {}"), "unknown extension"},
		{"4.17.0", "extensions: [sysstat], " + section("storage: {}"), "unknown extension"},
		{"4.18.0", "extensions: [sysstat], " + section("storage: {}"), ""},
		{"4.22.0", "extensions: [wasm], " + section("storage: {}"), "unknown extension"},
		{"4.18.0", "config: {ignition: {version: 3.5.0}}", "3.0 to 3.4.0"},
		{"4.19.0", "config: {ignition: {version: 3.5.0}}", ""},
		{"4.20.0", section("storage: {files: [{path: /a, mode: 2541, contents: {source: 'data:,'}}]}"), "cannot exceed 0777"},
		{"4.20.0", section("storage: {files: [{path: /a}]}"), "overwrite"},
		{"4.20.0", section("storage: {files: [{path: /a, contents: {source: 'data:,'}, append: [{source: 'data:,'}]}]}"), "append"},
		{"4.20.0", file("/run/machine-config-daemon-force", ""), "cannot be written"},
		{"4.20.0", section("kernelArguments: {shouldExist: [a]}"), "kernelArguments"},
		{"4.20.0", section("storage: {disks: [{device: /dev/sdb}]}"), "storage.disks"},
		{"4.20.0", section("storage: {filesystems: [{device: /dev/sdb, format: xfs}]}"), "storage.filesystems"},
		{"4.20.0", section("storage: {raid: [{name: md, level: raid1, devices: [/dev/a]}]}"), "storage.raid"},
		{"4.20.0", section("storage: {directories: [{path: /a}]}"), "storage.directories"},
		{"4.20.0", section("storage: {links: [{path: /a, target: /b}]}"), "storage.links"},
		{"4.20.0", section("passwd: {groups: [{name: g}]}"), "passwd.groups"},
		{"4.20.0", section("passwd: {users: [{name: root, sshAuthorizedKeys: [k]}]}"), `"root"`},
		{"4.20.0", section("passwd: {users: [{name: core, shell: /bin/sh}]}"), "only the SSH keys"},
		{"4.20.0", section("passwd: {users: [{name: core, passwordHash: x}]}"), ""},
	} {
		state := release(test.release)
		put(t, state, "50-mine", "worker", test.spec)
		_, err := mco.NewModel(state).Render(kube.Pools.Get(state, "worker"))
		var refusal *mco.RenderError
		if errors.As(err, &refusal) != (test.want != "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s on %s: got %v, want %q", test.spec, test.release, err, test.want)
		}
		if refusal != nil && refusal.Config != "50-mine" && test.want != "overwrite" {
			t.Errorf("%s: %v does not name the config", test.spec, err)
		}
	}
}

func TestASelectorThatFitsRenderedConfigsIsRefused(t *testing.T) {
	pool := fixture.Pool("infra")
	pool.Spec.MachineConfigSelector.MatchExpressions[0].Operator = "NotIn"
	if _, err := mco.NewModel(release("4.20.0")).Render(pool); err == nil || !strings.Contains(err.Error(), "no labels") {
		t.Errorf("got %v", err)
	}
}

func TestAFirstRenderIsNotComparedAndLinksMayGo(t *testing.T) {
	state := release("4.20.0")
	put(t, state, "50-disk", "storage", section("storage: {disks: [{device: /dev/sdb}]}"))
	if _, err := mco.NewModel(state).Render(fixture.Pool("storage")); err != nil {
		t.Error(err)
	}
	if step := stepBetween(t, state, section("storage: {links: [{path: /a, target: /b}]}"), ""); step.Refusal != "" {
		t.Error(step.Refusal)
	}
}

func TestAConfigFromAnotherControllerVersionIsRefused(t *testing.T) {
	state := release("4.20.0")
	after, foreign := state.Clone(), fixture.Config("50-exported", "worker")
	foreign.Annotations = map[string]string{kube.GeneratedByAnnotation: "another"}
	kube.MachineConfigs.Put(after, foreign)
	if _, err := mco.NewModel(state).With(after).Render(fixture.Pool("worker")); err == nil {
		t.Error("it was merged")
	}
}

func TestAScrubbedConfigHasTheDigestOfTheRealOne(t *testing.T) {
	const source = "data:,private"
	spec := func(source, text string) string {
		return "kernelArguments: ['" + text + "'], " + section("storage: {files: [{path: /a, contents: {source: '"+source+"'}}]}, "+
			"systemd: {units: [{name: a.service, dropins: [{name: a.conf, contents: '"+text+"'}]}]}, passwd: {users: [{name: core, passwordHash: '"+text+"'}]}")
	}
	digest := func(spec string) string {
		state := release("4.20.0")
		put(t, state, "50-a", "worker", spec)
		return mco.Digest(merged(t, state, "worker"))
	}
	plain, scrubbed := spec(source, "#x"), spec(redact.ScrubSource(source, []byte("private"), false), string(redact.Scrub([]byte("#x"))))
	if digest(plain) != digest(scrubbed) {
		t.Error("the digests differ")
	}
	if step := stepBetween(t, release("4.20.0"), scrubbed, plain); len(step.Reasons) > 0 {
		t.Errorf("a daemon would see %v", step.Reasons)
	}
	if slices.Contains([]string{digest(spec(source, "#y")), digest(spec("data:,privat%65", "#x"))}, digest(plain)) {
		t.Error("other content has the same digest")
	}
}

func TestOperatorsConfigsAreToldFromAdmins(t *testing.T) {
	for name, want := range map[string]bool{
		"00-worker": true, "01-master-kubelet": true, "00-override-worker-generated-crio-default-ulimits": true,
		"50-master-auto-sizing-disabled": true, "50-nto-worker": true, "99-infra-generated-kubelet-2": true,
		"rendered-worker-" + strings.Repeat("0", 32): true,
		"99-worker-ssh": false, "00-worker-chrony": false, "99-installer-ignition-worker": false,
	} {
		if got := mco.MadeByOperator(fixture.Config(name, "worker")); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
