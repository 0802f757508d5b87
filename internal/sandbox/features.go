package sandbox

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nfdv1alpha1 "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/nfd"
)

// madeUpFeatures is what a worker finds on a node. All have an Intel network card,
// and the last two workers by name also a Mellanox one (vendor 15b3) with SR-IOV.
func madeUpFeatures(cluster *kube.State, node *corev1.Node) nfdv1alpha1.NodeFeatureSpec {
	card := func(attributes map[string]string) nfdv1alpha1.InstanceFeature {
		attributes["class"] = "0200"
		return nfdv1alpha1.InstanceFeature{Attributes: attributes}
	}
	devices := []nfdv1alpha1.InstanceFeature{card(map[string]string{"vendor": "8086", "device": "1521"})}
	workers := slices.DeleteFunc(kube.Nodes.List(cluster), func(other *corev1.Node) bool {
		_, worker := other.Labels[kube.NodeRolePrefix+kube.WorkerPool]
		return !worker
	})
	if slices.ContainsFunc(workers[max(len(workers)-2, 0):], func(other *corev1.Node) bool { return other.Name == node.Name }) {
		devices = append(devices, card(map[string]string{"vendor": "15b3", "device": "101d", "sriov_totalvfs": "8"}))
	}
	kernel := cmp.Or(node.Status.NodeInfo.KernelVersion, "5.14.0")
	numbers := append(strings.Split(kernel, "."), "0")

	spec := nfdv1alpha1.NewNodeFeatureSpec()
	spec.Features.Instances["pci.device"] = nfdv1alpha1.NewInstanceFeatures(devices...)
	spec.Features.Flags["cpu.cpuid"] = nfdv1alpha1.NewFlagFeatures("AESNI", "AVX2")
	spec.Features.Flags["kernel.loadedmodule"] = nfdv1alpha1.NewFlagFeatures("overlay", "xfs")
	spec.Features.InsertAttributeFeatures("cpu", "model", map[string]string{"vendor_id": "Intel", "family": "6", "id": "106"})
	spec.Features.InsertAttributeFeatures("kernel", "version", map[string]string{"full": kernel, "major": numbers[0], "minor": numbers[1]})
	spec.Features.InsertAttributeFeatures("system", "name", map[string]string{"nodename": node.Name})
	spec.Labels = map[string]string{"cpu-cpuid.AESNI": "true", "cpu-cpuid.AVX2": "true", "cpu-model.vendor_id": "Intel", "kernel-version.major": numbers[0]}
	return *spec
}

// underSettings is what a worker with these settings reports of all that a node has.
func underSettings(all nfdv1alpha1.NodeFeatureSpec, settings nfd.Settings) nfdv1alpha1.NodeFeatureSpec {
	spec := nfdv1alpha1.NewNodeFeatureSpec()
	all.DeepCopy().Features.MergeInto(&spec.Features)
	dropSources(spec.Features.Flags, settings)
	dropSources(spec.Features.Attributes, settings)
	dropSources(spec.Features.Instances, settings)
	spec.Labels = settings.PCILabels(&spec.Features)
	for key, value := range all.Labels {
		if name := strings.TrimPrefix(key, nfdv1alpha1.FeatureLabelNs+"/"); settings.Publishes(name) && !strings.HasPrefix(name, "pci-") {
			spec.Labels[key] = value
		}
	}
	return *spec
}

func dropSources[V any](features map[string]V, settings nfd.Settings) {
	maps.DeleteFunc(features, func(name string, _ V) bool {
		source, _, _ := strings.Cut(name, ".")
		return !settings.Discovers(source)
	})
}
