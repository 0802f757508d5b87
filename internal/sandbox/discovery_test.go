package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/nfd"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
)

const (
	fastNIC   = "feature.node.kubernetes.io/fast-nic"
	intelCard = "feature.node.kubernetes.io/pci-0200_8086.present"
)

func instance(t *testing.T, spec string) *kube.Object {
	return parse(t, `{"apiVersion":"nfd.openshift.io/v1","kind":"NodeFeatureDiscovery","metadata":{"namespace":"openshift-nfd","name":"nfd"},"spec":`+spec+`}`)
}

func fastNICRule(t *testing.T, group string) *kube.Object {
	return parse(t, fmt.Sprintf(`{"apiVersion":"%s/v1alpha1","kind":"NodeFeatureRule","metadata":{"namespace":"openshift-nfd","name":"nic"},"spec":{"rules":[
		{"name":"nic","labels":{"fast-nic":"true"},"matchFeatures":[{"feature":"pci.device","matchExpressions":{"vendor":{"op":"In","value":["15b3"]}}}]}]}}`, group))
}

// labelled lists the nodes that have a label, once the cluster has settled.
func (a admin) labelled(key string) string {
	var names []string
	for _, node := range kube.Nodes.List(a.settle()) {
		if _, has := node.Labels[key]; has {
			names = append(names, node.Name)
		}
	}
	return strings.Join(names, " ")
}

func (a admin) installAndUseARule() {
	a.t.Helper()
	a.create(instance(a.t, `{"operand":{}}`))
	a.settle()
	thaw := a.Freeze(sandbox.DiscoveryMaster)
	rule := a.create(fastNICRule(a.t, "nfd.openshift.io"))
	want(a.t, "settled before the master has run", nfd.Settled(a.settle()).Done, false)
	thaw()
	want(a.t, "labelled", a.labelled(fastNIC), "worker-2 worker-3")
	want(a.t, "progress", nfd.Settled(a.settle()), kube.Progress{Done: true})
	want(a.t, "copies of the rule", len(kube.FeatureRules.List(a.settle())), 1)
	a.delete(rule.Ref())
	want(a.t, "labelled once the rule is gone", a.labelled(fastNIC), "")
}

func TestARuleLabelsTheNodesWithTheHardware(t *testing.T) {
	load(t, fixture.Cluster(fixture.Options{})).installAndUseARule()
}

func TestTheStandInsAlsoRunOnTheOperatorsRealCRDs(t *testing.T) {
	var files []string
	for _, pattern := range []string{"nfd-openshift.io_*", "nfd-k8s-sigs.io_*", "*.openshift.io.yaml"} {
		matches := fixture.Glob(t, recorded.Path(t, "crds", pattern))
		files = append(files, matches...)
	}
	want(t, "CRD files", len(files), 8)
	sb, err := sandbox.Start(sandbox.Options{CRDs: files})
	if err != nil {
		t.Fatal(err)
	}
	a := drive(t, sb)
	t.Cleanup(func() { a.must(sb.Stop()) })
	a.must(sb.Load(t.Context(), fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Lag: sandboxtest.Lag}))
	a.installAndUseARule()
	a.create(parse(t, `{"apiVersion":"tuned.openshift.io/v1","kind":"Tuned","metadata":{"namespace":"`+kube.TuningNamespace+`","name":"quiet"},"spec":{
		"profile":[{"name":"quiet","data":"[main]\ninclude=openshift-node\n[bootloader]\ncmdline_quiet=audit=0\n"}],
		"recommend":[{"profile":"quiet","priority":20,"machineConfigLabels":{"machineconfiguration.openshift.io/role":"worker"}}]}}`))
	want(t, "NTO's config", a.has("50-nto-worker"), true)
}

func TestCrashingWorkersLabelNothing(t *testing.T) {
	a := load(t, twoWorkers(), sandbox.DiscoveryCrash)
	a.create(instance(t, `{}`))
	a.create(fastNICRule(t, "nfd.k8s-sigs.io"))
	want(t, "labelled", a.labelled(fastNIC), "")
	progress := nfd.Settled(a.settle())
	want(t, "failed, with the node named in "+progress.Message, progress.Failed && strings.Contains(progress.Message, "on worker-1"), true)
	a.SetFault(sandbox.DiscoveryCrash, false)
	want(t, "labelled once healed", a.labelled(fastNIC), "worker-0 worker-1")
}

func TestNewWorkerSettingsLandAtTheNextRestartFrom418(t *testing.T) {
	for release, atOnce := range map[string]string{"4.17.0": "worker-0 worker-1", "4.20.0": ""} {
		a := load(t, fixture.Cluster(fixture.Options{Release: release, Workers: 2}))
		ref := a.create(instance(t, `{}`)).Ref()
		a.settle()
		a.patch(ref, `{"spec":{"workerConfig":{"configData":%q}}}`, `sources: {pci: {deviceClassWhitelist: ["02"]}}`)
		want(t, "labelled at once on "+release, a.labelled(intelCard), atOnce)
		a.create(file("one", "worker"))
		want(t, "labelled after a reboot on "+release, a.labelled(intelCard), "worker-0 worker-1")
	}
}

func TestLabelsOutliveNFDUnlessItPrunes(t *testing.T) {
	for spec, left := range map[string]string{`{}`: "worker-0 worker-1", `{"prunerOnDelete":true}`: ""} {
		a := load(t, twoWorkers())
		ref := a.create(instance(t, spec)).Ref()
		a.create(fastNICRule(t, "nfd.k8s-sigs.io"))
		want(t, "labelled", a.labelled(fastNIC), "worker-0 worker-1")
		a.delete(ref)
		want(t, "labelled after deleting "+spec, a.labelled(fastNIC), left)
		want(t, "NodeFeatures", len(kube.NodeFeatures.List(a.settle())), 0)
	}
}
