package executor

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

var everyNode = slices.Concat([]string{"master-0", "master-1", "master-2"}, workers)

// onWorkers returns a file of the config that the workers run.
func (w *world) onWorkers(path string) string {
	w.Helper()
	state := w.tidy()
	file := ignition.Find(must(mco.NewModel(state).Config(renderedOf(state, kube.WorkerPool))), path)
	if file == nil {
		return ""
	}
	return string(must(ignition.Contents(*file)))
}

func TestTheClustersSettingsAreAppliedAsPlanned(t *testing.T) {
	setting := func(kind, spec string) string {
		return fmt.Sprintf("{apiVersion: config.openshift.io/v1, kind: %s, metadata: {name: cluster}, spec: {%s}}\n", kind, spec)
	}
	const inConfig, kubeletConf = "namespace: openshift-config}, ", "/etc/kubernetes/kubelet.conf"
	certificate := fixture.PEM("CERTIFICATE", "corporate")
	w, reboots := newest(t), map[string]int{}
	w.createNamespace(kube.ConfigNamespace)
	for _, step := range []struct {
		manifest, path, holds string
		rebooted              []string
	}{
		{setting("Proxy", "httpProxy: 'http://proxy.example.com:3128'"), "/etc/mco/proxy.env", "HTTP_PROXY=http://proxy.example.com:3128\n", everyNode},
		{setting("Proxy", "httpProxy: 'http://proxy.example.com:3128', noProxy: a.example.com"), "/etc/mco/proxy.env", ",a.example.com,", everyNode},
		{fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: user-ca-bundle, %sdata: {ca-bundle.crt: %q}}", inConfig, certificate), mco.CABundleFile, certificate, nil},
		{"{apiVersion: v1, kind: Secret, metadata: {name: pull-secret, " + inConfig + `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{"auths": {"a.example.com": {}}}'}}`,
			mco.PullSecretFile, `{"auths":{"a.example.com":{}}}`, nil},
		{setting("APIServer", "tlsSecurityProfile: {type: Old, old: {}}"), kubeletConf, "VersionTLS10", everyNode},
		{setting("Node", "workerLatencyProfile: MediumUpdateAverageReaction"), kubeletConf, "nodeStatusUpdateFrequency: 20s", workers},
		{setting("CRIOCredentialProviderConfig", "matchImages: [a.example.com]"), "/etc/kubernetes/credential-providers/generic-credential-provider.yaml", "- a.example.com", nil},
	} {
		w.ended(Done)(w.executor(Options{QuietPeriod: hasty}).Apply(t.Context(), Request{Desired: w.manifests("---\n" + step.manifest)}))
		w.says(w.onWorkers(step.path), step.holds)
		for _, node := range step.rebooted {
			reboots[node]++
		}
		w.equal("reboots after "+step.manifest, w.reboots(), reboots)
	}
}

func TestSignaturesPinnedImagesAndAStreamShareOneApply(t *testing.T) {
	w := newest(t)
	w.createNamespace("payments")
	key := fmt.Sprintf("public_key = %q", fixture.PEM("PUBLIC KEY", "a"))
	blocks := []string{
		"signature_policy \"apps\" {\n scopes = [\"apps.example.com\"]\n " + key + "\n}",
		"signature_policy \"payments\" {\n namespace = \"payments\"\n scopes = [\"pay.example.com\"]\n " + key + "\n}",
		fmt.Sprintf("pinned_images \"app\" {\n pools = [\"worker\"]\n images = [%q]\n}", fixture.Image("app")),
		"pool \"worker\" {\n os_stream = \"rhel-10\"\n}",
	}
	w.apply(blocks...)
	w.rebooted(workers...)
	w.matches(blocks...)
	w.says(w.onWorkers("/etc/crio/policies/payments.json"), "apps.example.com", "pay.example.com")
	w.equal("OS image", renderedOf(w.settled(), kube.WorkerPool).Spec.OSImageURL, fixture.Image("rhel-10"))

	w.apply(blocks[3])
	w.rebooted(workers...)
	w.equal("the namespace's policy once it is removed", w.onWorkers("/etc/crio/policies/payments.json"), "")
}

func (w *world) createNamespace(name string) {
	w.Helper()
	_, err := w.client.Do(w.Context(), kubeclient.Request{
		Method: http.MethodPatch, Path: "/api/v1/namespaces/" + name, Query: url.Values{"fieldManager": {"someone"}}, ContentType: string(types.ApplyPatchType),
		Body: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, name),
	})
	w.check(err)
}
