package manifest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/manifest"
	"github.com/poolform/poolform/plan"
)

const acm = "apiVersion: policy.open-cluster-management.io/v1, "

func flow(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, kind, metadata, rest)
}

func argument(name, value string) string {
	return flow("machineconfiguration.openshift.io/v1", "MachineConfig", "name: "+name, fmt.Sprintf("spec: {kernelArguments: [%q]}", value))
}

func mustHave(object string) string {
	return "object-templates: [{complianceType: MustHave, objectDefinition: " + object + "}]"
}

func policy(name, settings, inner string) string {
	return fmt.Sprintf("---\n{%skind: Policy, metadata: {name: %s}, spec: {%spolicy-templates: [{objectDefinition: {%[1]skind: ConfigurationPolicy, metadata: {name: c}, spec: {%[4]s}}}]}}\n",
		acm, name, settings, inner)
}

func rawPolicy(text string) string {
	return policy("raw", "", fmt.Sprintf("object-templates-raw: %q", text))
}

func syncSet(name, spec string) string {
	return "---\n" + flow("hive.openshift.io/v1", "SelectorSyncSet", "name: "+name, "spec: {"+spec+"}") + "\n"
}

func template(parameters, object string) string {
	return "---\n" + flow("template.openshift.io/v1", "Template", "name: t", "parameters: "+parameters+", objects: ["+object+"]") + "\n"
}

func compliance(kind, name, rest string) string {
	return "---\n" + flow("compliance.openshift.io/v1alpha1", kind, "name: "+name, rest) + "\n"
}

// contents sums up what an input comes to: "method Kind/name" for a delivery, "? name" for what cannot be predicted,
// and "delete Kind/name".
func contents(desired *plan.Desired) string {
	var all []string
	for _, d := range desired.Deliveries {
		all = append(all, string(d.Method)+" "+d.Ref.String())
	}
	for _, u := range desired.Unpredictable {
		all = append(all, "? "+u.Origin.Address)
	}
	for _, ref := range desired.Delete {
		all = append(all, "delete "+ref.String())
	}
	return strings.Join(all, ", ")
}

func TestWrappersGiveWhatMayReachANodeAndNothingElse(t *testing.T) {
	plain, templated := argument("a", "quiet"), argument("a", "{{hub .X hub}}")
	secret := func(metadata string) string { return flow("v1", "Secret", metadata, `data: {a: "{{ .X }}"}`) }
	const entry = "- complianceType: musthave\n  objectDefinition:\n"
	for name, c := range map[string]struct{ text, want string }{
		"a policy":                   {policy("p", "", mustHave(plain)), "musthave MachineConfig/a"},
		"a disabled policy":          {policy("p", "disabled: true, ", mustHave(plain)), ""},
		"informonly":                 {policy("p", "remediationAction: enforce, ", "remediationAction: InformOnly, "+mustHave(plain)), ""},
		"mustnothave":                {policy("p", "", strings.Replace(mustHave(plain), "MustHave", "Mustnothave", 1)), "remove MachineConfig/a"},
		"an unknown compliance type": {policy("p", "", strings.Replace(mustHave(plain), "MustHave", "shouldhave", 1)), "? Policy/p"},
		"no name":                    {policy("p", "", mustHave(flow("v1", "Node", "", "status: {}"))), ""},
		"a selector":                 {policy("p", "", "object-templates: [{complianceType: musthave, objectSelector: {}, objectDefinition: {apiVersion: v1, kind: Node}}]"), "musthave Node/"},
		"a template":                 {policy("p", "", mustHave(templated)), "? Policy/p"},
		"templates turned off": {
			strings.Replace(policy("p", "", mustHave(templated)), "{name: c}", "{name: c, annotations: {policy.open-cluster-management.io/disable-templates: 'true'}}", 1),
			"musthave MachineConfig/a",
		},
		"a templated kind":           {policy("p", "", mustHave(flow("v1", "'{{ .Kind }}'", "name: a", "spec: {}"))), "? Policy/p"},
		"a templated group":          {policy("p", "", mustHave(flow("'{{ .API }}'", "KubeletConfig", "name: a", "spec: {}"))), "? Policy/p"},
		"a harmless kind in one":     {policy("p", "", mustHave(flow("'{{ .API }}'", "BackupSchedule", "name: a", "spec: {}"))), ""},
		"a templated application":    {policy("p", "", mustHave(flow("apps/v1", "Deployment", "name: '{{ .X }}'", "spec: {}"))), ""},
		"a templated pull secret":    {policy("p", "", mustHave(secret("name: pull-secret, namespace: '{{ .X }}'"))), "? Policy/p"},
		"a secret that is copied":    {policy("p", "", mustHave(secret("name: '{{ .X }}', namespace: '{{ .Y }}'"))), "? Policy/p"},
		"a copy under another name":  {policy("p", "", mustHave(secret("name: '{{ .X }}-tls', namespace: '{{ .Y }}'"))), ""},
		"a copy to a known place":    {policy("p", "", mustHave(secret("name: '{{ .X }}', namespace: shop"))), ""},
		"a ConfigMap that is copied": {policy("p", "", mustHave(flow("v1", "ConfigMap", "name: '{{ .X }}', namespace: '{{ .Y }}'", "data: {}"))), "? Policy/p"},
		"a selected namespace":       {policy("p", "", "namespaceSelector: {include: ['openshift-*']}, "+mustHave(secret("name: pull-secret"))), "? Policy/p"},
		"raw and plain":              {rawPolicy(entry + "    " + plain), "musthave MachineConfig/a"},
		"raw with a condition":       {rawPolicy("{{- if .X }}\n" + entry + "    " + plain + "\n{{- end }}"), "? Policy/raw"},
		"raw and harmless":           {rawPolicy("{{ range $n := .X }}\n" + entry + "    apiVersion: v1\n    kind: Namespace\n    metadata:\n      name: {{ $n }}\n      {{ .More }}\n{{ end }}"), ""},
		"raw from elsewhere":         {rawPolicy(`{{hub fromConfigMap "" "a" "b" hub}}`), "? Policy/raw"},
		"raw with two kinds":         {rawPolicy(entry + "    apiVersion: v1\n{{ if .X }}\n    kind: Node\n{{ else }}\n    kind: Pod\n{{ end }}"), "? Policy/raw"},
		"raw that is not yet YAML":   {rawPolicy("{{ .X }}: [\n  kind: KubeletConfig"), "? Policy/raw"},
		"a sync set":                 {syncSet("s", "resources: ["+plain+"]"), "apply MachineConfig/a"},
		"braces in a sync set":       {syncSet("s", "applyBehavior: CreateOnly, resources: ["+templated+"]"), "create-only MachineConfig/a"},
		"a sync set with templates":  {syncSet("s", "enableResourceTemplates: true, resources: ["+templated+"]"), "? SelectorSyncSet/s"},
		"a sync set's patch":         {syncSet("s", "patches: [{apiVersion: v1, kind: Node, name: w, patchType: json, patch: '[]'}]"), "json-patch Node/w"},
		"a sync set's pull secret":   {syncSet("s", "secretMappings: [{targetRef: {name: pull-secret, namespace: openshift-config}}, {targetRef: {name: a, namespace: b}}]"), "? SelectorSyncSet/s"},
		"a Template":                 {template("[{name: A, value: b}, {name: B, required: true}]", argument("'${A}'", "quiet")), "apply MachineConfig/b"},
		"a missing parameter":        {template("[{name: A, generate: expression}]", argument("a", "${A}")), "? Template/t"},
		"a sync set in a Template":   {template("[{name: A, required: true}]", flow("hive.openshift.io/v1", "SyncSet", "name: s, labels: {a: '${A}'}", "spec: {resources: ["+plain+"]}")), "apply MachineConfig/a"},
		"a remediation":              {compliance("ComplianceRemediation", "r", "spec: {apply: true, current: {object: "+plain+"}}"), "remediate MachineConfig/75-r"},
		"a remediation turned off":   {compliance("ComplianceRemediation", "r", "spec: {apply: false}"), "remove MachineConfig/75-r"},
		"a scan that only reports":   {compliance("ScanSettingBinding", "b", "settingsRef: {name: default}"), ""},
		"a scan that remediates":     {compliance("ScanSettingBinding", "b", "settingsRef: {name: s}") + compliance("ScanSetting", "s", "autoApplyRemediations: true"), "? ScanSettingBinding/b"},
		"a harmless setting":         {compliance("ScanSettingBinding", "b", "settingsRef: {name: s}") + compliance("ScanSetting", "s", "roles: []"), ""},
		"an unseen setting":          {compliance("ScanSettingBinding", "b", "settingsRef: {name: s}"), "? ScanSettingBinding/b"},
		"an unknown wrapper":         {flow("work.open-cluster-management.io/v1", "ManifestWork", "name: w", "spec: {workload: {manifests: ["+plain+"]}}"), "? ManifestWork/w"},
	} {
		if got := contents(read(t, piped(c.text))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestATemplateFillsInItsParametersAndLabelsAndLeavesShellVariables(t *testing.T) {
	object := flow("machineconfiguration.openshift.io/v1", "MachineConfig", "name: a", `spec: {fips: "${{ON}}", kernelArguments: ["${ON}${EMPTY}${HOME}"]}`)
	text := strings.Replace(template("[{name: 'ON', value: 'true'}, {name: EMPTY}]", object), "objects:", "labels: {role: '${ON}'}, objects:", 1)
	const want = `"metadata":{"labels":{"role":"true"},"name":"a"},"spec":{"fips":true,"kernelArguments":["true${HOME}"]}`
	if got := string(read(t, piped(text)).Deliveries[0].JSON); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
	huge := template(fmt.Sprintf("[{name: A, value: %s}]", strings.Repeat("x", 1<<20)), argument("a", strings.Repeat("${A}", 1000)))
	if _, err := manifest.Read(piped(huge)); err == nil || !strings.Contains(err.Error(), "expand to more than 32 MiB") {
		t.Errorf("a gigabyte of parameters gave %.200v", err)
	}
}

func TestTheBaseDecidesWhatIsDeletedAndWhatIsThisRevisionsDoing(t *testing.T) {
	plain, templated := argument("a", "quiet"), policy("p", "", mustHave(argument("a", "{{ .X }}")))
	pullSecret := func(value string) string {
		return "---\n" + flow("v1", "Secret", "name: pull-secret, namespace: openshift-config", "data: {.dockerconfigjson: '"+value+"'}") + "\n"
	}
	own := object("config.openshift.io/v1", "APIServer", "", "cluster") + object("machineconfiguration.openshift.io/v1", "MachineConfigPool", "", "worker") +
		object("operator.openshift.io/v1", "Network", "", "cluster") + pullSecret("e30=")
	for name, c := range map[string]struct {
		base, head, want string
		objects          int
	}{
		"the cluster's own objects": {own + object("machineconfiguration.openshift.io/v1", "MachineConfigPool", "", "infra"), "", "delete MachineConfigPool/infra", 0},
		"a policy":                  {policy("p", "", mustHave(plain)), "", "", 0},
		"a policy that prunes":      {policy("p", "remediationAction: enforce, ", "pruneObjectBehavior: DeleteAll, "+mustHave(plain)), "", "remove MachineConfig/a", 0},
		"an upserting set":          {syncSet("s", "resources: ["+plain+"]"), "", "", 0},
		"a syncing set":             {syncSet("s", "resourceApplyMode: Sync, resources: ["+plain+"]"), "", "remove MachineConfig/a", 0},
		"moved into a policy":       {plain, policy("p", "", mustHave(plain)), "musthave MachineConfig/a", 0},
		"the same template":         {templated, templated, "", 0},
		"an edited template":        {templated, strings.Replace(templated, ".X", ".Y", 1), "? Policy/p", 0},
		"a template now enforced":   {templated, strings.Replace(templated, "policy-templates", "remediationAction: enforce, policy-templates", 1), "? Policy/p", 0},
		"the same placeholder":      {pullSecret("<path:a#b>"), pullSecret("<path:a#b>"), "", 0},
		"another placeholder":       {pullSecret("<path:a#b>"), pullSecret("<path:a#c>"), "", 1},
		"the same real secret":      {pullSecret("e30="), pullSecret("e30="), "", 1},
	} {
		inFolder(t, map[string]string{"base.yaml": c.base, "head.yaml": c.head + object("v1", "Namespace", "", "a")})
		desired := read(t, manifest.Options{Paths: []string{"head.yaml"}, Base: []string{"base.yaml"}})
		if got := contents(desired); got != c.want || len(desired.Objects) != c.objects {
			t.Errorf("%s: got %q and %d objects, want %q and %d", name, got, len(desired.Objects), c.want, c.objects)
		}
	}
}

func TestExcludedObjectsAreListedAndNeverDeleted(t *testing.T) {
	inFolder(t, map[string]string{
		"base.yaml": config("gone"),
		"head.yaml": config("kept") + policy("site-a", "", mustHave(argument("a", "1"))) + policy("site-b", "", mustHave(argument("b", "1"))) + syncSet("s", "resources: ["+argument("c", "1")+"]"),
	})
	desired := read(t, manifest.Options{Paths: []string{"head.yaml"}, Base: []string{"base.yaml"}, Exclude: []string{"mc/gone", "policies/*-b", "MachineConfig/c", "tuned"}})
	want := []string{"warning left-out: Left out with --exclude: MachineConfig/c, Policy/site-b", "info left-out: Nothing matches --exclude tuned"}
	if got := findings(desired); contents(desired) != "musthave MachineConfig/a" || len(desired.Objects) != 1 || !slices.Equal(got[1:], want) {
		t.Errorf("got %q with %q", contents(desired), got)
	}
}

func TestHelmsCommentNamesTheTemplate(t *testing.T) {
	desired := read(t, piped("---\n# Source: nodes/templates/motd.yaml\n"+motd+"---\n# Source: a colleague\n"+argument("z", "1")))
	if a, b := desired.Objects[0], desired.Objects[1]; a.Origin.Source.String() != "nodes/templates/motd.yaml" || len(a.Parts) > 0 || b.Origin.Source.String() != "<stdin>:22" {
		t.Errorf("got %v with %v, and %v", a.Origin, a.Parts, b.Origin)
	}
}
