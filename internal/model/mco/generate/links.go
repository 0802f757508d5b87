package generate

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/BurntSushi/toml"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/effect"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

// Link ties a KubeletConfig or ContainerRuntimeConfig to its MachineConfig for one pool.
type Link struct {
	Ref  plan.Ref
	Pool string
	// Config names the MachineConfig, whether or not it exists.
	Config string
	// Want is what the controller would write now. It is nil if that cannot be worked out.
	Want *mcfgv1.MachineConfig
	// Live is nil if the MachineConfig is missing.
	Live *mcfgv1.MachineConfig
	// Differs lists what the object declares and Live lacks: kubelet keys, or paths of files.
	Differs []string
	// Stale is set when the object no longer selects the pool. Want is then nil.
	Stale bool
}

// Broken reports whether the MachineConfig does not say what the object declares.
func (l Link) Broken() bool { return l.Live == nil || l.Stale || len(l.Differs) > 0 }

// Links returns the links of every object that the controller has accepted.
func Links(state *kube.State) []Link {
	g, all := newGenerator(state, state), inputsOf(state)
	var links []Link
	for _, in := range all {
		links = append(links, g.links(in, all)...)
	}
	return links
}

// Failures returns the objects that the controller has refused, with its words.
func Failures(state *kube.State) []effect.Refusal {
	var failures []effect.Refusal
	for _, in := range inputsOf(state) {
		if in.observed && in.failure != "" {
			failures = append(failures, effect.Refusal{Ref: in.ref(), Message: in.failure})
		}
	}
	return failures
}

func (g *generator) links(in *input, all []*input) []Link {
	suffix, _, err := g.suffixOf(in, all)
	if !in.succeeded() || in.GetDeletionTimestamp() != nil || err != nil {
		return nil
	}
	var links []Link
	for _, pool := range g.selected(in.selector) {
		link := Link{Ref: in.ref(), Pool: pool.Name, Config: in.configName(pool.Name, suffix)}
		if _, recorded := in.suffix(); !recorded {
			for number := range maxSuffix + 1 {
				if name := in.configName(pool.Name, formatSuffix(number)); slices.Contains(in.GetFinalizers(), name) {
					link.Config = name
				}
			}
		}
		link.Live = kube.MachineConfigs.Get(g.state, link.Config)
		link.Want, _ = g.generate(in, pool.Name, suffix)
		if link.Live != nil && link.Want != nil && !g.withheld(link.Live) {
			link.Differs = g.missingSettings(in, link.Want, link.Live)
		}
		links = append(links, link)
	}
	for _, name := range in.GetFinalizers() {
		live := kube.MachineConfigs.Get(g.state, name)
		if live == nil || !ownedBy(live, in.kind, in.GetName()) || slices.ContainsFunc(links, func(l Link) bool { return l.Config == name }) {
			continue
		}
		// What was made for a pool that is gone harms nobody.
		if pool := live.Labels[kube.RoleLabel]; kube.Pools.Get(g.state, pool) != nil {
			links = append(links, Link{Ref: in.ref(), Pool: pool, Config: name, Live: live, Stale: true})
		}
	}
	return links
}

// withheld reports whether a snapshot has a placeholder for one of the files.
func (g *generator) withheld(mc *mcfgv1.MachineConfig) bool {
	return slices.ContainsFunc(g.config(mc).Storage.Files, func(entry ignition.File) bool {
		data, _ := ignition.Contents(entry)
		return redact.IsPlaceholder(data)
	})
}

// missingSettings lists what the object declares and its MachineConfig lacks. It ignores all other settings, so that a
// newer template or a small error of the model is not reported as a lost setting.
func (g *generator) missingSettings(in *input, want, live *mcfgv1.MachineConfig) []string {
	var lost []string
	for _, entry := range g.config(want).Storage.Files {
		wanted, _ := g.contents(want, entry.Path)
		got, there := g.contents(live, entry.Path)
		switch kc, _ := in.Object.(*mcfgv1.KubeletConfig); {
		case kc != nil && entry.Path == KubeletConfPath:
			wantedKeys, gotKeys := ConfSettings(wanted), ConfSettings(got)
			for _, key := range slices.Sorted(maps.Keys(Declared(&kc.Spec))) {
				if wantedKeys[key] != gotKeys[key] {
					lost = append(lost, key)
				}
			}
		case !there, entry.Path == StoragePath && storageSize(wanted) != storageSize(got),
			entry.Path != StoragePath && !bytes.Equal(bytes.TrimSpace(wanted), bytes.TrimSpace(got)):
			lost = append(lost, entry.Path)
		}
	}
	return lost
}

// Declared returns the Settings of a KubeletConfig, with the TLS version that its profile stands for.
func Declared(spec *mcfgv1.KubeletConfigSpec) map[string]string {
	settings := Settings(rawSettings(spec))
	// Tools that encode the kubelet's Go type write these for what they leave unset.
	maps.DeleteFunc(settings, func(_, value string) bool { return value != "false" && isZero([]byte(value)) })
	if spec.TLSSecurityProfile != nil {
		profile := profileSpec(spec.TLSSecurityProfile)
		version, _ := json.Marshal(profile.MinTLSVersion) // strings always encode
		if settings["tlsMinVersion"] == "" {
			settings["tlsMinVersion"] = string(version)
		}
	}
	return settings
}

// ConfSettings returns the Settings of a kubelet.conf. One that cannot be read has none.
func ConfSettings(conf []byte) map[string]string {
	raw, _ := yaml.YAMLToJSON(conf)
	return Settings(raw)
}

func storageSize(conf []byte) string {
	var decoded struct {
		Storage struct{ Options struct{ Size string } }
	}
	_ = toml.Unmarshal(conf, &decoded) // what cannot be read has no size
	return decoded.Storage.Options.Size
}

// PodLimits is the part of kubelet.conf that decides a node's pod capacity.
type PodLimits struct {
	MaxPods     int64 `json:"maxPods"`
	PodsPerCore int64 `json:"podsPerCore"`
}

// PodLimitsOf reads the limits in a config, which may be nil. It reports false if the config has no readable kubelet.conf.
func PodLimitsOf(model *mco.Model, config *mcfgv1.MachineConfig) (limits PodLimits, known bool) {
	if config == nil {
		return limits, false
	}
	parsed, _ := model.Config(config) // one that does not parse has no files
	file := ignition.Find(parsed, KubeletConfPath)
	if file == nil {
		return limits, false
	}
	contents, err := ignition.Contents(*file)
	known = err == nil && yaml.Unmarshal(contents, &limits) == nil
	return limits, known
}

// On returns the pod capacity that a node reports under the limits.
func (l PodLimits) On(node *corev1.Node) int64 {
	if byCores := l.PodsPerCore * node.Status.Capacity.Cpu().Value(); byCores > 0 {
		return min(l.MaxPods, byCores)
	}
	return l.MaxPods
}

// IsZero reports whether one of the values of Settings is the zero value of its type.
func IsZero(value string) bool { return isZero([]byte(value)) }
