package apiserver

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolform/poolform/internal/kube"
)

// ownTypes give every field of the kinds whose types in package kube have only those that the models read.
var ownTypes = map[*kube.KindInfo]reflect.Type{
	kube.Tuneds.KindInfo:              reflect.TypeFor[withSpec[tunedSpec]](),
	kube.PerformanceProfiles.KindInfo: reflect.TypeFor[withSpec[kube.PerformanceSpec]](),
	kube.Discoveries.KindInfo:         reflect.TypeFor[withSpec[discoverySpec]](),
	kube.TunedProfiles.KindInfo:       reflect.TypeFor[withSpec[runtime.RawExtension]](),
}

type withSpec[T any] struct {
	metav1.TypeMeta `json:",inline"`
	Spec            T `json:"spec"`
}

type tunedSpec struct {
	ManagementState string           `json:"managementState"`
	Profile         []kube.TunedText `json:"profile"`
	Recommend       []struct {
		Profile             string            `json:"profile"`
		Priority            int64             `json:"priority"`
		MachineConfigLabels map[string]string `json:"machineConfigLabels"`
		Match               []struct {
			Label string                 `json:"label"`
			Value string                 `json:"value"`
			Type  string                 `json:"type"`
			Match []runtime.RawExtension `json:"match"` // the schema stops here
		} `json:"match"`
		Operand struct {
			Debug       bool `json:"debug"`
			Verbosity   int  `json:"verbosity"`
			TunedConfig struct {
				ReapplySysctl bool `json:"reapply_sysctl"`
			} `json:"tunedConfig"`
		} `json:"operand"`
	} `json:"recommend"`
}

type discoverySpec struct {
	Instance        string   `json:"instance"`
	LabelWhiteList  string   `json:"labelWhiteList"`
	ExtraLabelNs    []string `json:"extraLabelNs"`
	ResourceLabels  []string `json:"resourceLabels"`
	EnableTaints    bool     `json:"enableTaints"`
	PrunerOnDelete  bool     `json:"prunerOnDelete"`
	TopologyUpdater bool     `json:"topologyUpdater"`
	WorkerConfig    struct {
		ConfigData string `json:"configData"`
	} `json:"workerConfig"`
	// CustomConfig is in the schemas of older operators only.
	CustomConfig runtime.RawExtension `json:"customConfig"`
	Operand      struct {
		Image               string              `json:"image"`
		ImagePullPolicy     string              `json:"imagePullPolicy"`
		ServicePort         int                 `json:"servicePort"`
		MasterEnvs          []corev1.EnvVar     `json:"masterEnvs"`
		MasterTolerations   []corev1.Toleration `json:"masterTolerations"`
		WorkerEnvs          []corev1.EnvVar     `json:"workerEnvs"`
		WorkerTolerations   []corev1.Toleration `json:"workerTolerations"`
		WorkerNodeSelector  map[string]string   `json:"workerNodeSelector"`
		WorkerPriorityClass string              `json:"workerPriorityClassName"`
		GCTolerations       []corev1.Toleration `json:"gcTolerations"`
		GCNodeSelector      map[string]string   `json:"gcNodeSelector"`
	} `json:"operand"`
}
