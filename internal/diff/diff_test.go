package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/plan"
)

func object(t *testing.T, text string) *kube.Object {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	o, err := kube.Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// machineConfig takes the members of its Ignition config, and other members of its spec, in YAML's flow style.
func machineConfig(t *testing.T, config string, spec ...string) *kube.Object {
	t.Helper()
	return object(t, fmt.Sprintf(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: a},
 spec: {config: {ignition: {version: 3.4.0}, %s}, %s}}`, config, strings.Join(spec, ", ")))
}

func withFile(path, contents string, more ...string) string {
	return fmt.Sprintf(`storage: {files: [{path: %s, contents: {source: %q}, %s}]}`, path, ignition.DataURL([]byte(contents)), strings.Join(more, ", "))
}

func TestDifferencesBetweenMachineConfigs(t *testing.T) {
	file := func(name string) plan.Part { return plan.Part{Kind: plan.PartFile, Name: name} }
	for name, test := range map[string]struct {
		before, after *kube.Object
		want          []plan.Diff
	}{
		"a file is decoded": {
			machineConfig(t, withFile("/a", "1\n", "mode: 420")), machineConfig(t, withFile("/a", "2\n", "mode: 384")),
			[]plan.Diff{{Part: file("/a"), Action: plan.Update, Before: "1\n", After: "2\n", Notes: []string{"mode 0644 -> 0600"}, Private: true}},
		},
		"another encoding is named": {
			machineConfig(t, withFile("/a", "1")), machineConfig(t, `storage: {files: [{path: /a, contents: {source: "data:,1"}}]}`),
			[]plan.Diff{{Part: file("/a"), Action: plan.Update, Notes: []string{"the same bytes in another encoding"}}},
		},
		"a move is one": {
			machineConfig(t, withFile("/a", "1")), machineConfig(t, withFile("/b", "1")),
			[]plan.Diff{
				{Part: file("/a"), Action: plan.Delete, Notes: []string{"moved to /b"}},
				{Part: file("/b"), Action: plan.Create, Notes: []string{"moved from /a"}},
			},
		},
		"binary contents are described": {
			nil, machineConfig(t, withFile("/a", "\x00")),
			[]plan.Diff{{Part: file("/a"), Action: plan.Create, Notes: []string{"after: binary, 1 bytes, sha256 6e340b9cffb3"}}},
		},
		"a unit shows its drop-ins": {
			machineConfig(t, `systemd: {units: [{name: a.service}]}`),
			machineConfig(t, `systemd: {units: [{name: a.service, mask: true, dropins: [{name: b.conf, contents: "[Unit]"}]}]}`),
			[]plan.Diff{{
				Part: plan.Part{Kind: plan.PartUnit, Name: "a.service"}, Action: plan.Update,
				After: "# a.service.d/b.conf\n[Unit]", Notes: []string{"mask unset -> true"},
			}},
		},
		"kernel arguments keep their order": {
			machineConfig(t, "", "kernelArguments: [a, b]", "kernelType: default"), machineConfig(t, "", "kernelArguments: [b, a]"),
			[]plan.Diff{{Part: plan.Part{Kind: plan.PartKernelArguments}, Action: plan.Update, Before: "a\nb\n", After: "b\na\n"}},
		},
		"a password hash is only said to change": {
			machineConfig(t, `passwd: {users: [{name: core}]}`), machineConfig(t, `passwd: {users: [{name: core, passwordHash: x}]}`),
			[]plan.Diff{{Part: plan.Part{Kind: plan.PartUser, Name: "core"}, Action: plan.Update, Notes: []string{"the password hash changes"}}},
		},
		"the pull secret is withheld": {
			machineConfig(t, withFile("/var/lib/kubelet/config.json", "old")), machineConfig(t, withFile("/var/lib/kubelet/config.json", "new")),
			[]plan.Diff{{Part: file("/var/lib/kubelet/config.json"), Action: plan.Update, Secret: true}},
		},
		"nothing is nothing": {machineConfig(t, withFile("/a", "1")), machineConfig(t, withFile("/a", "1")), nil},
	} {
		if diff := cmp.Diff(test.want, Objects(test.before, test.after, Mask{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestFieldsAreFollowedByNameAndBookkeepingIsLeftOut(t *testing.T) {
	const tuned = `{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {name: a, %s}, spec: {profile: [%s]}}`
	before := object(t, fmt.Sprintf(tuned, `resourceVersion: "1"`, `{name: b, data: same}`))
	after := object(t, fmt.Sprintf(tuned, `labels: {`+kube.OwnerLabel+`: x}`, `{name: a, data: "[main]\n"}, {name: b, data: same}`))
	want := []plan.Diff{{Part: plan.Part{Kind: plan.PartField, Name: "spec.profile[a].data"}, Action: plan.Create, After: "[main]\n"}}
	if diff := cmp.Diff(want, Objects(before, after, Mask{})); diff != "" {
		t.Error(diff)
	}
}

func TestASensitiveValueStaysSecretAfterItsBlockIsGone(t *testing.T) {
	live := kube.MachineConfigs.Of(machineConfig(t, withFile("/a", "hunter2"), "kernelArguments: [key=swordfish]")).DeepCopy()
	live.Annotations = map[string]string{kube.SensitiveAnnotation: `["file:/a","kernel_arguments:"]`}
	before := kube.MachineConfigs.New(live)
	mask := NewMask(&plan.Desired{}, kube.NewState(before))
	diffs := Objects(before, nil, mask)
	if len(diffs) != 2 || !diffs[0].Secret || !diffs[1].Secret || diffs[0].Before+diffs[1].Before != "" {
		t.Errorf("shown: %+v", diffs)
	}
	if got := mask.Text("quiet key=swordfish"); got != "quiet (sensitive)" {
		t.Errorf("got %q", got)
	}
}

func TestAFileWithASensitiveValueIsWithheldWithItsOldText(t *testing.T) {
	desired := &plan.Desired{Sensitive: []string{"hunter3"}}
	diffs := Objects(machineConfig(t, withFile("/a", "is hunter2")), machineConfig(t, withFile("/a", "is hunter3")), NewMask(desired))
	if len(diffs) != 1 || !diffs[0].Secret || diffs[0].Before+diffs[0].After != "" {
		t.Errorf("shown: %+v", diffs)
	}
}

func TestHoldsSecretsLooksInsideFiles(t *testing.T) {
	holding := func(config string) bool {
		return HoldsSecrets(&plan.Desired{Objects: []plan.Object{{JSON: machineConfig(t, config).JSON}}})
	}
	if holding(withFile("/etc/motd", "hello")) {
		t.Error("a greeting counts as a secret")
	}
	if !holding(withFile("/var/lib/kubelet/config.json", "{}")) || !holding(`passwd: {users: [{name: core, passwordHash: "$6$saltsalt$abcdefghijklmnopqrstuvwxyz"}]}`) {
		t.Error("a secret goes unnoticed")
	}
}

func TestWhatAnOperatorMakesOfASensitiveFieldIsWithheldHoweverShort(t *testing.T) {
	const conf = "/etc/kubernetes/kubelet.conf"
	mark := kube.SensitiveAnnotation + `: '["field:spec.kubeletConfig.maxPods"]'`
	live := object(t, `{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: a, annotations: {`+mark+`}}}`)
	part := plan.DeclaredPart{Part: plan.Part{Kind: plan.PartField, Name: "spec.kubeletConfig.maxPods"}, Sensitive: true}
	for name, mask := range map[string]Mask{
		"declared": NewMask(&plan.Desired{Objects: []plan.Object{{Ref: live.Ref(), Parts: []plan.DeclaredPart{part}}}}),
		"applied":  NewMask(nil, kube.NewState(live)),
	} {
		diffs := Objects(machineConfig(t, withFile(conf, "maxPods: 9")), machineConfig(t, withFile(conf, "maxPods: 8")), mask)
		if len(diffs) != 1 || !diffs[0].Secret {
			t.Errorf("%s: shown: %+v", name, diffs)
		}
	}
}

func TestTheKernelArgumentsOfASensitiveProfileAreWithheld(t *testing.T) {
	live := object(t, `{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {name: a, annotations: {`+kube.SensitiveAnnotation+`: '["field:spec.profile"]'}},
 spec: {profile: [{name: a, data: "[variables]\nv = swordfish\n[bootloader]\ncmdline_a = +pin=7 key=${v}\n"}]}}`)
	if got := NewMask(nil, kube.NewState(live)).Text("quiet pin=7 key=swordfish"); got != "quiet (sensitive) key=(sensitive)" {
		t.Errorf("got %q", got)
	}
}

func TestAShortValueIsWithheldWhereItStandsAlone(t *testing.T) {
	got := NewMask(&plan.Desired{Sensitive: []string{"2", "437"}}).Text(`"2" and 437.0 GiB, not 4370, on worker-2`)
	if want := "(sensitive) and (sensitive).0 GiB, not 4370, on worker-2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
