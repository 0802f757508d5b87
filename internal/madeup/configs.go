package madeup

import (
	"encoding/json"
	"fmt"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/ignition"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
)

// File returns a file as the operator's generators write one.
func File(path, contents string) ignition.File {
	file := ignition.File{Node: types.Node{Path: path, Overwrite: new(true)}}
	file.Mode = new(0o644)
	file.Contents = types.Resource{Source: new(ignition.DataURL([]byte(contents))), Compression: new("")}
	return file
}

// Config returns a MachineConfig that holds the files.
func Config(name, role string, files ...ignition.File) *mcfgv1.MachineConfig {
	return config(name, role, ignition.Config{Storage: types.Storage{Files: files}})
}

func config(name, role string, contents ignition.Config) *mcfgv1.MachineConfig {
	made := &mcfgv1.MachineConfig{ObjectMeta: named(name)}
	made.Labels = map[string]string{kube.RoleLabel: role}
	contents.Ignition.Version = string(ignition.V34)
	made.Spec.Config.Raw = must(ignition.Encode(contents))
	return made
}

func must(encoded []byte, err error) []byte {
	if err != nil {
		panic(fmt.Sprint("encoding a made-up config: ", err))
	}
	return encoded
}

// templates are the configs that the operator and the installer give a role,
// cut down to the files that generators start from.
func templates(role string, release mco.Release) []*mcfgv1.MachineConfig {
	kubelet := File("/etc/kubernetes/kubelet.conf", kubeletConf(release))
	configs := []*mcfgv1.MachineConfig{
		config("00-"+role, role, ignition.Config{
			Storage: types.Storage{Files: []ignition.File{
				File("/etc/containers/storage.conf", "[storage]\ndriver = \"overlay\"\nrunroot = \"/run/containers/storage\"\ngraphroot = \"/var/lib/containers/storage\"\n"),
				File("/etc/node-sizing-enabled.env", "NODE_SIZING_ENABLED=false\nSYSTEM_RESERVED_MEMORY=1Gi\nSYSTEM_RESERVED_CPU=500m\nSYSTEM_RESERVED_ES=1Gi\n"),
				File("/var/lib/kubelet/config.json", `{"auths":{}}`),
			}},
			Systemd: types.Systemd{Units: []ignition.Unit{{
				Name: "kubelet.service", Enabled: new(true),
				Contents: new("[Service]\nExecStart=/usr/bin/kubelet --config=/etc/kubernetes/kubelet.conf\n\n[Install]\nWantedBy=multi-user.target\n"),
			}}},
		}),
		Config("01-"+role+"-container-runtime", role,
			File(mco.RegistriesFile, "unqualified-search-registries = [\"registry.example.com\"]\n"),
			File("/etc/containers/policy.json", `{"default":[{"type":"insecureAcceptAnything"}],"transports":{"docker-daemon":{"":[{"type":"insecureAcceptAnything"}]}}}`),
		),
		Config("01-"+role+"-kubelet", role, kubelet),
		Config("97-"+role+"-generated-kubelet", role, kubelet),
		Config("98-"+role+"-generated-kubelet", role, kubelet),
		Config("99-"+role+"-generated-registries", role),
	}
	configs[3].Spec.KernelArguments = []string{"systemd.unified_cgroup_hierarchy=1"}
	for _, made := range configs {
		made.Annotations = map[string]string{kube.GeneratedByAnnotation: "made-up"}
	}
	return append(configs, config("99-"+role+"-ssh", role, ignition.Config{Passwd: types.Passwd{Users: []types.PasswdUser{
		{Name: "core", SSHAuthorizedKeys: []types.SSHAuthorizedKey{"ssh-ed25519 AAAAmadeup installer@example.com"}},
	}}}))
}

func kubeletConf(release mco.Release) string {
	settings := kubeletv1beta1.KubeletConfiguration{
		TypeMeta:     metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration"},
		CgroupDriver: "systemd", ClusterDNS: []string{"172.30.0.10"}, ClusterDomain: "cluster.local",
		StaticPodPath: "/etc/kubernetes/manifests", MaxPods: 250, PodPidsLimit: new(int64(4096)),
		ProtectKernelDefaults: true, RotateCertificates: true,
	}
	if release.KubeletYAML {
		return string(must(yaml.Marshal(settings)))
	}
	return string(must(json.MarshalIndent(settings, "", "  "))) + "\n"
}
