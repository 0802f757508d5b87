package apiserver

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func document(t *testing.T, kind *kube.KindInfo, body string) []byte {
	t.Helper()
	if body == "" {
		return nil
	}
	raw, err := yaml.YAMLToJSON([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	object := jsonobj.Of(raw)
	object["apiVersion"], object["kind"] = kind.APIVersion(), kind.Name
	jsonobj.Set(object, "cluster", "metadata", "name")
	return jsonobj.Encode(object)
}

func TestWhatIsRefusedDependsOnTheReleaseAndOnWhatTheServerHolds(t *testing.T) {
	const (
		policy   = "spec: {nodeDisruptionPolicy: {files: [{path: /a, actions: [{type: None}]}]}}"
		loneRole = "spec: {machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: edge}}}"
		runtime  = "spec: {containerRuntimeConfig: {defaultRuntime: kata}}"
		both     = "spec: {registrySources: {allowedRegistries: [a], blockedRegistries: [b]}}"
	)
	large := strings.Repeat("a", 300<<10)
	for _, test := range []struct {
		release             string
		kind                *kube.KindInfo
		before, after, want string
	}{
		{"4.16.0", kube.MachineConfigurations.KindInfo, "", policy, "needs OpenShift 4.17"},
		{"4.17.0", kube.MachineConfigurations.KindInfo, "", policy, ""},
		{"4.17.0", kube.Pools.KindInfo, "", loneRole, ""},
		{"4.18.0", kube.Pools.KindInfo, "", loneRole, "must also select the worker"},
		{"4.18.0", kube.Pools.KindInfo, loneRole, loneRole, "must also select the worker"},
		{"4.18.0", kube.RuntimeConfigs.KindInfo, "", runtime, ""},
		{"4.20.0", kube.RuntimeConfigs.KindInfo, "", runtime, "one of crun, runc"},
		{"4.20.0", kube.RuntimeConfigs.KindInfo, runtime, runtime, ""},
		{"4.18.0", kube.Images.KindInfo, "", both, ""},
		{"4.19.0", kube.Images.KindInfo, "", both, "only one of"},
		{"4.20.0", kube.KubeletConfigs.KindInfo, "", "spec: {logLevel: 11}", ""},
		{"4.22.0", kube.KubeletConfigs.KindInfo, "", "spec: {logLevel: 11}", "at most 10"},
		{"4.22.0", kube.MachineConfigs.KindInfo, "", "spec: {kernelArgument: [a]}", `spec.kernelArgument: unknown field. Did you mean "kernelArguments"?`},
		{"4.30.0", kube.MachineConfigs.KindInfo, "", "spec: {kernelArgument: [a]}", ""},
		{"4.20.0", kube.MachineConfigs.KindInfo, "", "spec: {osImageURL: " + large + "}", ""},
		{"4.20.0", kube.MachineConfigs.KindInfo, "", "spec: {osImageURL: " + strings.Repeat(large, 6) + "}", "etcd"},
		{"4.20.0", kube.MachineConfigs.KindInfo, "", "metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: " + large + "}}", "Client-side apply"},
		{"4.20.0", kube.FeatureGates.KindInfo, "spec: {featureSet: TechPreviewNoUpgrade}", "spec: {}", "cannot change"},
		{"4.20.0", kube.Secrets.KindInfo, "", "{type: kubernetes.io/dockerconfigjson, data: {.dockerconfigjson: YQ==}}", "needs a JSON object"},
		{"4.20.0", kube.Secrets.KindInfo, "", "{type: kubernetes.io/dockerconfigjson, data: {.dockerconfigjson: e30=}}", ""},
	} {
		got := strings.Join(Check(fixture.Cluster(fixture.Options{Release: test.release}), plan.Change{
			Ref:   test.kind.Ref("", "cluster"),
			Write: plan.Write{Before: document(t, test.kind, test.before), After: document(t, test.kind, test.after)},
		}), "\n")
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%s on %s, %.80s: got %q, want %q", test.kind.Name, test.release, test.after, got, test.want)
		}
	}
}
