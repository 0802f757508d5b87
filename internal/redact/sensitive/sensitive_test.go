package sensitive_test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact/sensitive"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func TestMarksAreAddedOnceAndReadBack(t *testing.T) {
	file := plan.Part{Kind: plan.PartFile, Name: "/etc/a:b"}
	annotation := sensitive.WithParts(`["unit:x.service"]`, []plan.Part{file, file})
	if marked := sensitive.Marked(annotation); annotation != `["file:/etc/a:b","unit:x.service"]` || len(marked) != 2 || marked[0] != file {
		t.Errorf("%s was read as %v", annotation, marked)
	}
}

func TestARenderedConfigIsMarkedWhereverASensitiveValueWent(t *testing.T) {
	rendered := fixture.Config("rendered-worker-1", "worker",
		fixture.File("/etc/kubernetes/kubelet.conf", "maxPods: 77\n"), fixture.File("/etc/token", "t"), fixture.File("/etc/motd", "Room 77\n"))
	rendered.Spec.KernelArguments = []string{"quiet", "site.key=k-93bd41", "a=1"}
	model := mco.NewModel(kube.NewState())
	const config, tuned = "machineconfiguration.openshift.io/v1", "tuned.openshift.io/v1"
	for name, c := range map[string]struct{ apiVersion, kind, mark, spec, want string }{
		"a file":                   {config, "MachineConfig", "file:/etc/token", "{}", "[{file /etc/token}]"},
		"a file that is not there": {config, "MachineConfig", "file:/etc/other", "{}", "[]"},
		"a short kernel argument":  {config, "MachineConfig", string(plan.PartKernelArguments) + ":", "{kernelArguments: [a=1]}", "[{kernel_argument 2}]"},
		"a short kubelet setting, only in its own file": {
			config, "KubeletConfig", "field:spec.kubeletConfig.maxPods", "{kubeletConfig: {maxPods: 77}}", "[{file /etc/kubernetes/kubelet.conf}]",
		},
		"a TuneD variable": {
			tuned, "Tuned", "field:spec.profile", `{profile: [{name: quiet, data: "[variables]\nkey=k-93bd41\n"}]}`, "[{kernel_argument 1}]",
		},
	} {
		raw, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{apiVersion: %s, kind: %s, metadata: {name: x, annotations: {%s: '["%s"]'}}, spec: %s}`,
			c.apiVersion, c.kind, kube.SensitiveAnnotation, c.mark, c.spec))
		if err != nil {
			t.Fatal(err)
		}
		o, err := kube.Parse(raw)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(sensitive.InRendered(model, o, rendered)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
