package kube

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KataConfig is the part of kataconfiguration.openshift.io/v1 KataConfig that decides which nodes get sandboxed containers.
type KataConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec struct {
		PoolSelector         *metav1.LabelSelector `json:"kataConfigPoolSelector,omitempty"`
		CheckNodeEligibility bool                  `json:"checkNodeEligibility,omitempty"`
		EnablePeerPods       bool                  `json:"enablePeerPods,omitempty"`
	} `json:"spec"`
}
