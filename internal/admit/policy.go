package admit

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/secret"
	"github.com/poolform/poolform/internal/tree"
)

// arbiterSince is the release from which a pool may select the role arbiter.
const arbiterSince = 19

// checkMetadata checks names, labels and annotations, which have the right types.
func checkMetadata(kind *kube.KindInfo, object tree.Map) []string {
	var faults []string
	add := func(field, why string) {
		if why != "" {
			faults = append(faults, field+": "+why)
		}
	}
	if version := tree.StringAt(object, "apiVersion"); version != kind.APIVersion() && ownTypes[kind] == nil {
		add("apiVersion", "must be "+kind.APIVersion())
	}
	if len(validation.IsDNS1123Subdomain(tree.StringAt(object, "metadata", "name"))) > 0 {
		add("metadata.name", "must be at most 253 lower-case letters, digits, - and ., and start and end with a letter or digit")
	}
	if namespace := tree.StringAt(object, "metadata", "namespace"); namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		add("metadata.namespace", "must be at most 63 lower-case letters, digits and -")
	}
	labels := tree.MapAt(object, "metadata", "labels")
	for _, name := range tree.Keys(labels) {
		add("metadata.labels."+name, labelKey(server{}, name))
		add("metadata.labels."+name, labelValue(server{}, labels[name]))
	}
	annotations, size := tree.MapAt(object, "metadata", "annotations"), 0
	for _, name := range tree.Keys(annotations) {
		add("metadata.annotations."+name, labelKey(server{}, strings.ToLower(name)))
		size += len(name) + len(tree.StringAt(annotations, name))
	}
	if size > apivalidation.TotalAnnotationSizeLimitB {
		why := fmt.Sprintf("%d KiB is more than the %d KiB allowed", size>>10, apivalidation.TotalAnnotationSizeLimitB>>10)
		if annotations[corev1.LastAppliedConfigAnnotation] != nil {
			why += ". Client-side apply copies the whole manifest there: split it, compress its files, or declare it in HCL"
		}
		add("metadata.annotations", why)
	}
	return faults
}

func labelKey(_ server, value tree.Value) string {
	if text, _ := value.(string); len(validation.IsQualifiedName(text)) == 0 {
		return ""
	}
	return "the key must be at most 63 letters, digits, -, _ and ., start and end with a letter or digit, and may have a prefix such as example.com/"
}

func labelValue(_ server, value tree.Value) string {
	if text, _ := value.(string); len(validation.IsValidLabelValue(text)) == 0 {
		return ""
	}
	return "the value must be at most 63 letters, digits, -, _ and ., and start and end with a letter or digit"
}

func pullSecretIsJSON(_ server, object tree.Value) string {
	if tree.StringAt(object, "type") != string(corev1.SecretTypeDockerConfigJson) {
		return ""
	}
	data, _ := base64.StdEncoding.DecodeString(tree.StringAt(object, "data", corev1.DockerConfigJsonKey))
	if secret.IsStandIn(data) || json.Unmarshal(data, &tree.Map{}) == nil {
		return ""
	}
	return "a pull secret needs a JSON object under the key " + corev1.DockerConfigJsonKey
}

// policies applies the admission policies, and the rules that compare with the
// old object, which is nil for a creation. None of them excuses an unchanged value.
func (s server) policies(kind *kube.KindInfo, before, object tree.Map) []string {
	switch kind {
	case kube.Pools.KindInfo:
		if s.poolPolicy && !s.inheritsRole(tree.MapAt(object, "spec", "machineConfigSelector")) {
			return []string{"spec.machineConfigSelector: a custom pool must also select the worker configs, as with `" + kube.RoleLabel + " In (worker, <pool>)`"}
		}
	case kube.MachineConfigurations.KindInfo:
		if s.minor >= 17 && tree.StringAt(object, "metadata", "name") != "cluster" {
			return []string{"metadata.name: the only MachineConfiguration is named cluster"}
		}
	case kube.FeatureGates.KindInfo:
		if strings.HasSuffix(tree.StringAt(before, "spec", "featureSet"), "NoUpgrade") {
			return immutable(before, object, "spec.featureSet")
		}
	case kube.Nodes.KindInfo:
		return immutable(before, object, "spec.podCIDR", "spec.podCIDRs", "spec.providerID")
	case kube.Secrets.KindInfo:
		return immutable(before, object, "type")
	}
	return nil
}

// immutable is for fields that cannot change once they are set.
func immutable(before, object tree.Map, fields ...string) []string {
	var faults []string
	for _, field := range fields {
		path := strings.Split(field, ".")
		if was := tree.Get(before, path...); was != nil && !tree.Equal(was, tree.Get(object, path...)) {
			faults = append(faults, field+": cannot change once it is set")
		}
	}
	return faults
}

// inheritsRole mirrors the policy custom-machine-config-pool-selector.
func (s server) inheritsRole(selector tree.Map) bool {
	switch role := tree.StringAt(selector, "matchLabels", kube.RoleLabel); {
	case role == kube.MasterPool, role == kube.WorkerPool, role == "arbiter" && s.minor >= arbiterSince:
		return true
	}
	return slices.ContainsFunc(tree.ListAt(selector, "matchExpressions"), func(expression tree.Value) bool {
		values := tree.ListAt(expression, "values")
		if values == nil || tree.StringAt(expression, "key") != kube.RoleLabel {
			return false
		}
		worker := slices.ContainsFunc(values, func(value tree.Value) bool { return value == kube.WorkerPool })
		operator := tree.StringAt(expression, "operator")
		return operator == "In" && worker || operator == "NotIn" && !worker
	})
}
