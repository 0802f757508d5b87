package executor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/plan"
)

// install serves another operator's kind, and creates default/theirs for as long as the test lasts.
func (w *world) install(kind unpauserKind, body string) {
	w.Helper()
	group, version, _ := strings.Cut(kind.group, "/")
	post := func(path, text string) error {
		_, err := w.client.Do(w.Context(), kubeclient.Request{Method: http.MethodPost, Path: path, Body: must(yaml.YAMLToJSON([]byte(text)))})
		return err
	}
	err := post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{metadata: {name: %[1]s.%[2]s}, spec: {group: %[2]s, scope: Namespaced,
		names: {kind: %[3]s, plural: %[1]s}, versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		kind.resource, group, kind.name, version))
	if !apierrors.IsAlreadyExists(err) {
		w.check(err)
	}
	path := "/apis/" + kind.group + "/namespaces/default/" + kind.resource
	object := fmt.Sprintf("apiVersion: %s\nkind: %s\n%s", kind.group, kind.name, body)
	for err = post(path, object); apierrors.IsNotFound(err); err = post(path, object) {
		time.Sleep(50 * time.Millisecond)
	}
	w.check(err)
	w.Cleanup(func() {
		_, err := w.client.Do(context.WithoutCancel(w.Context()), kubeclient.Request{Method: http.MethodDelete, Path: path + "/theirs"})
		w.check(err)
	})
}

func TestAHoldThatAnotherOperatorWouldLiftIsRefusedAndAnApplyIsWarned(t *testing.T) {
	const theirs = "metadata: {name: theirs}\n"
	suite := func(metadata, auto, role string) string {
		return metadata + "spec: {autoApplyRemediations: " + auto + `, scans: [{name: platform}, {nodeSelector: {node-role.kubernetes.io/` + role + `: ""}}]}`
	}
	policy := func(action, how, name, spec string) string {
		return theirs + fmt.Sprintf("spec: {remediationAction: %s, object-templates: [{complianceType: %s, objectDefinition: {kind: MachineConfigPool, metadata: {name: %q}, spec: {%s}}}]}", action, how, name, spec)
	}
	raw := func(name string) string {
		return theirs + fmt.Sprintf("spec: {remediationAction: enforce, object-templates-raw: %q}",
			"- complianceType: musthave\n  objectDefinition:\n    kind: MachineConfigPool\n    metadata:\n      name: "+name+"\n    spec:\n      paused: false\n")
	}
	base := plain(t)
	for name, test := range map[string]struct {
		kind unpauserKind
		body string
		want plan.Severity
	}{
		"a suite that applies remediations": {complianceSuites, suite(theirs, "true", "worker"), plan.Error},
		"a suite that is asked to":          {complianceSuites, suite("metadata: {name: theirs, annotations: {compliance.openshift.io/apply-remediations: \"\"}}\n", "false", "worker"), plan.Error},
		"a suite that only scans":           {complianceSuites, suite(theirs, "false", "worker"), ""},
		"a suite for another pool":          {complianceSuites, suite(theirs, "true", "master"), ""},
		"a policy with paused false":        {configurationPolicies, policy("enforce", "musthave", "worker", "paused: false"), plan.Error},
		"a policy with mustonlyhave":        {configurationPolicies, policy("Enforce", "mustonlyhave", "worker", "maxUnavailable: 2"), plan.Error},
		"a policy as one string":            {configurationPolicies, raw("worker"), plan.Error},
		"a policy with a template":          {configurationPolicies, raw("{{ .Pool | lower }}-{{ .Zone }}"), plan.Warning},
		"a policy that is silent on it":     {configurationPolicies, policy("enforce", "musthave", "worker", "maxUnavailable: 2"), ""},
		"a policy that only informs":        {configurationPolicies, policy("inform", "musthave", "worker", "paused: false"), ""},
		"a policy for another pool":         {configurationPolicies, policy("enforce", "mustonlyhave", "master", "paused: false"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{T: t, sb: base.sb, client: base.client}
			w.install(test.kind, test.body)
			severity := func(hold bool, blocks ...string) plan.Severity {
				result, err := w.executor(Options{}).Apply(t.Context(), Request{Desired: w.config(blocks...), Hold: hold, Confirm: decline})
				if !plan.HasFinding(result.Plan.Findings, "hold-not-kept") {
					return ""
				}
				finding := w.finding(result.Plan, "hold-not-kept")
				w.says(finding.Summary, test.kind.name+" default/theirs", "pool worker")
				w.equal("refused", errors.Is(err, ErrFindings), finding.Severity == plan.Error)
				return finding.Severity
			}
			warned := map[bool]plan.Severity{true: plan.Warning}[test.want != ""]
			w.equal("a hold", severity(true, oneFile), test.want)
			w.equal("an apply", severity(false, oneFile), warned)
			w.equal("a hold that allows it", severity(true, oneFile, "guard {\n allow = [\"hold-not-kept\"]\n}"), warned)
		})
	}
	base.matches()
}

func (w *world) sriov(paused bool) {
	state := map[bool]string{true: "Paused", false: "Idle"}[paused]
	w.patch(kube.Pools.Ref("", "worker"), fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}},"spec":{"paused":%t}}`, sriovAnnotation, state, paused))
}

func TestApplyWaitsForAPauseOfTheSRIOVOperator(t *testing.T) {
	w := plain(t)
	w.sriov(true)
	w.settled()
	_, err := w.executor(Options{NodeTimeout: 100 * time.Millisecond}).Apply(t.Context(), Request{Desired: w.config(oneFile)})
	w.refused(err, "--node-timeout", "the SR-IOV operator to finish with pool worker")
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests(rackLabel)}))

	e := w.executor(Options{OnEvent: on("Waiting for the SR-IOV operator", func() {
		w.equal("written early", kube.MachineConfigs.Get(w.settled(), "99-worker-a") != nil, false)
		w.sriov(false)
	})})
	w.ended(Held)(e.Apply(t.Context(), Request{Desired: w.config(oneFile), Hold: true}))
	w.equal("pauses", w.pauses(), map[string]PauseKind{"worker": PausedByHold})
	w.rebooted()
}

func TestAPauseOfTheSRIOVOperatorOnTopOfOursIsWaitedForToo(t *testing.T) {
	w := plain(t)
	arrives, leaves := on("Saving what", func() { w.sriov(true); w.settled() }), on("Waiting for the SR-IOV operator", func() {
		w.equal("written early", kube.MachineConfigs.Get(w.settled(), "99-worker-a") != nil, false)
		w.sriov(false)
	})
	w.ended(Done)(w.executor(Options{OnEvent: func(event Event) { arrives(event); leaves(event) }}).Apply(t.Context(), Request{Desired: w.config(oneFile)}))
	w.says(w.log(), "Waiting for the SR-IOV operator")
	w.rebooted(workers...)
	w.tidy()
}
