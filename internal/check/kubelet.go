package check

import (
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolform/poolform/internal/model/mco/generate"
)

// kubeletSettings are the settings of a kubelet.conf, as generate.Settings gives them.
type kubeletSettings map[string]string

// kubeletOf returns the settings in a config's kubelet.conf. They are empty if it has none.
func (v *view) kubeletOf(mc *mcfgv1.MachineConfig) kubeletSettings {
	settings, done := v.kubelets[mc]
	if !done {
		text, _ := v.text(mc, generate.KubeletConfPath)
		settings = generate.ConfSettings([]byte(text))
		v.kubelets[mc] = settings
	}
	return settings
}

func (s kubeletSettings) text(key string) string { return strings.Trim(s[key], `"`) }

// number is 0 for a setting that is missing or no whole number.
func (s kubeletSettings) number(key string) int64 {
	number, _ := strconv.ParseInt(s[key], 10, 64)
	return number
}

// podCapacity is what the kubelet reports as the node's capacity for pods, or 0 if unknown.
func (s kubeletSettings) podCapacity(n *node) int64 {
	return generate.PodLimits{MaxPods: s.number("maxPods"), PodsPerCore: s.number("podsPerCore")}.On(n.Node)
}
