package sandbox

import (
	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/poolform/poolform/internal/kube"
)

// NewClusterID makes state another cluster than the one that it was read from.
func NewClusterID(state *kube.State) {
	for _, version := range kube.ClusterVersions.List(state) {
		version = version.DeepCopy()
		version.Spec.ClusterID = configv1.ClusterID(uuid.NewUUID())
		kube.ClusterVersions.Put(state, version)
	}
}
