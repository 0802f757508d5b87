package kube

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NodeFeatureDiscovery is the part of nfd.openshift.io/v1 NodeFeatureDiscovery,
// one installation of NFD, that decides which labels nodes get.
type NodeFeatureDiscovery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec DiscoverySpec `json:"spec"`
}

// DiscoverySpec holds the settings of NFD's master and workers.
type DiscoverySpec struct {
	Operand        DiscoveryOperand      `json:"operand"`
	WorkerConfig   DiscoveryWorkerConfig `json:"workerConfig,omitzero"`
	ExtraLabelNs   []string              `json:"extraLabelNs,omitempty"`
	LabelWhiteList string                `json:"labelWhiteList,omitempty"`
	ResourceLabels []string              `json:"resourceLabels,omitempty"`
	PrunerOnDelete bool                  `json:"prunerOnDelete,omitempty"`
}

// DiscoveryOperand says what runs, and where.
type DiscoveryOperand struct {
	Image              string            `json:"image,omitempty"`
	WorkerNodeSelector map[string]string `json:"workerNodeSelector,omitempty"`
}

// DiscoveryWorkerConfig holds the workers' settings, as YAML text.
type DiscoveryWorkerConfig struct {
	ConfigData string `json:"configData"`
}
