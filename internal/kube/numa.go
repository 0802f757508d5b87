package kube

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NUMAOperator is the part of nodetopology.openshift.io/v1 NUMAResourcesOperator that decides which pools get a MachineConfig.
type NUMAOperator struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec struct {
		NodeGroups []NUMANodeGroup `json:"nodeGroups,omitempty"`
	} `json:"spec"`
}

// NUMANodeGroup picks pools by name or by their labels.
type NUMANodeGroup struct {
	PoolName     string                `json:"poolName,omitempty"`
	PoolSelector *metav1.LabelSelector `json:"machineConfigPoolSelector,omitempty"`
	Annotations  map[string]string     `json:"annotations,omitempty"`
}
