package changeset_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco/generate"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

var (
	configs  = kube.MachineConfigs.KindInfo
	pools    = kube.Pools.KindInfo
	nodes    = kube.Nodes.KindInfo
	kubelets = kube.KubeletConfigs.KindInfo
	runtimes = kube.RuntimeConfigs.KindInfo
	policies = kube.MachineConfigurations.KindInfo
)

const (
	workerRole     = "metadata: {labels: {machineconfiguration.openshift.io/role: worker}}\n"
	selectsWorkers = `machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: ""}}`
	selectsMasters = `machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/master: ""}}`
)

// object declares an object whose other fields are given as YAML.
func object(form plan.Form, kind *kube.KindInfo, name, body string) plan.Object {
	raw, err := yaml.YAMLToJSON([]byte(body))
	if err != nil {
		panic(err)
	}
	m := jsonobj.Of(raw)
	m["apiVersion"], m["kind"] = kind.APIVersion(), kind.Name
	jsonobj.Set(m, name, "metadata", "name")
	return plan.Object{
		Ref: kind.Ref(jsonobj.StringAt(m, "metadata", "namespace"), name), JSON: jsonobj.Encode(m), Form: form,
		Origin: plan.Origin{Address: "block." + name, Source: plan.Source{File: "main.hcl", Line: 1}},
	}
}

func at(o plan.Object, address string, line int) plan.Object {
	o.Origin = plan.Origin{Address: address, Source: plan.Source{File: "main.hcl", Line: line}}
	return o
}

// files declares a worker MachineConfig from pairs of a path and a source.
func files(form plan.Form, name string, pairs ...string) plan.Object {
	var entries []string
	for pair := range slices.Chunk(pairs, 2) {
		entries = append(entries, fmt.Sprintf("{path: %q, contents: {source: %q}}", pair[0], pair[1]))
	}
	return object(form, configs, name, workerRole+"spec: {config: {ignition: {version: 3.2.0}, storage: {files: ["+strings.Join(entries, ",")+"]}}}")
}

func customPool(name, more string) plan.Object {
	return object(plan.Whole, pools, name, fmt.Sprintf(`
metadata: {labels: {pools.operator.machineconfiguration.openshift.io/%[1]s: ""}}
spec:
  machineConfigSelector: {matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, %[1]s]}]}
  nodeSelector: {matchLabels: {node-role.kubernetes.io/%[1]s: ""}}
  %[2]s`, name, more))
}

func role(node, pool string) plan.Object {
	return object(plan.Keys, nodes, node, `metadata: {labels: {node-role.kubernetes.io/`+pool+`: ""}}`)
}

func fragment(line int, settings string, pools ...string) plan.Object {
	o := at(object(plan.Fragment, kubelets, "", "spec: {kubeletConfig: {"+settings+"}}"), fmt.Sprintf("kubelet.k%d", line), line)
	o.Pools = pools
	return o
}

func owned(objects ...plan.Object) *plan.Desired {
	return &plan.Desired{Name: "prod", Objects: objects}
}

func plain(objects ...plan.Object) *plan.Desired { return &plan.Desired{Objects: objects} }

// cluster is a made-up cluster whose operators catch up after each apply.
type cluster struct {
	*testing.T
	state *kube.State
}

func newCluster(t *testing.T) *cluster { return &cluster{t, fixture.Cluster(fixture.Options{})} }

func (c *cluster) plan(desired *plan.Desired) changeset.Result {
	c.Helper()
	result, err := changeset.Changes(desired, c.state)
	if err != nil {
		c.Fatal(err)
	}
	return result
}

// apply also holds every test to the rule that a second plan is empty.
func (c *cluster) apply(desired *plan.Desired) changeset.Result {
	c.Helper()
	result := c.plan(desired)
	for _, finding := range result.Findings {
		if finding.Severity == plan.Error {
			c.Fatalf("%s: %s: %s", finding.Code, finding.Summary, finding.Detail)
		}
	}
	next := result.After.Clone()
	generate.Predict(c.state, next.Mutable())
	if err := fixture.Settle(next); err != nil {
		c.Fatal(err)
	}
	c.state = next
	if len(desired.Forget) == 0 {
		c.wantChanges(c.plan(desired))
	}
	return result
}

func (c *cluster) mistake(desired *plan.Desired, words ...string) {
	c.Helper()
	_, err := changeset.Changes(desired, c.state)
	var diagnostics plan.Diagnostics
	if !errors.As(err, &diagnostics) {
		c.Fatalf("got %v, want mistakes", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			c.Errorf("%q lacks %q", err, word)
		}
	}
}

func (c *cluster) get(kind *kube.KindInfo, name string, path ...string) jsonobj.Value {
	c.Helper()
	o := c.state.Get(kind.Ref("", name))
	if o == nil {
		c.Fatalf("the cluster has no %s/%s", kind.Name, name)
	}
	return jsonobj.Get(jsonobj.Of(o.JSON), path...)
}

// edit changes an object as a person with oc would.
func (c *cluster) edit(kind *kube.KindInfo, name string, value jsonobj.Value, path ...string) {
	c.Helper()
	m := c.get(kind, name).(jsonobj.Map)
	jsonobj.Set(m, value, path...)
	c.put(plan.Object{JSON: jsonobj.Encode(m)})
}

func (c *cluster) put(o plan.Object) {
	c.Helper()
	parsed, err := kube.Parse(o.JSON)
	if err != nil {
		c.Fatal(err)
	}
	c.state.Put(parsed)
}

func (c *cluster) want(got, want any) {
	c.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		c.Errorf("(-want +got)\n%s", diff)
	}
}

func (c *cluster) wantChanges(result changeset.Result, want ...string) {
	c.Helper()
	var got []string
	for _, change := range result.Changes {
		got = append(got, string(change.Action)+" "+change.Ref.String())
	}
	c.want(got, want)
}

func (c *cluster) wantFindings(result changeset.Result, want ...string) {
	c.Helper()
	var got []string
	for _, finding := range result.Findings {
		got = append(got, string(finding.Severity)+" "+string(finding.Code))
	}
	c.want(got, want)
}

func (c *cluster) rendered() jsonobj.Value {
	return c.get(pools, "worker", "spec", "configuration", "name")
}

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
