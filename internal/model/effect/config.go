package effect

import (
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
)

const unknownTextMark = "# An operator writes this text.\n"

// UnknownText takes the place of a text that only an operator can write. It changes whenever the values that the real
// text is made from do.
func UnknownText(madeFrom ...string) string {
	text := unknownTextMark
	for _, value := range madeFrom {
		if value != "" {
			text += "# It is made from " + strings.TrimSuffix(value, "\n") + "\n"
		}
	}
	return text
}

// HasUnknownText reports whether a file or a unit holds a text from [UnknownText].
func HasUnknownText(text string) bool { return strings.Contains(text, unknownTextMark) }

// SetFile gives a config a file with the text.
func SetFile(config *ignition.Config, path, text string, mode int) {
	file := ignition.File{Node: types.Node{Path: path}}
	file.Mode, file.Contents.Source = &mode, new(ignition.DataURL([]byte(text)))
	config.Storage.Files = lists.Upsert(config.Storage.Files, file, func(f ignition.File) bool { return f.Path == path })
}

// SetUnit gives a config a unit with the text.
func SetUnit(config *ignition.Config, name, text string, enabled bool) {
	unit := ignition.Unit{Name: name, Contents: &text}
	if enabled {
		text += "[Install]\nWantedBy=multi-user.target\n"
		unit.Enabled = new(true)
	}
	config.Systemd.Units = lists.Upsert(config.Systemd.Units, unit, func(u ignition.Unit) bool { return u.Name == name })
}

// Config outlines a MachineConfig that an operator makes. Of its files and units only the names are known.
type Config struct {
	Name   string
	Labels map[string]string
	// DropIns gives the name of one drop-in for each unit.
	DropIns                  map[string]string
	Files, Units, Extensions []string
}

// Role returns the labels of a MachineConfig for a role.
func Role(role string) map[string]string { return map[string]string{kube.RoleLabel: role} }

// Add creates a MachineConfig because of an object, unless it exists.
func (e *Effects) Add(state kube.Mutable, from plan.Ref, outline Config) {
	if kube.MachineConfigs.Get(state.State, outline.Name) != nil {
		return
	}
	var config ignition.Config
	config.Ignition.Version = "3.2.0"
	for _, path := range outline.Files {
		SetFile(&config, path, UnknownText(), 0o644)
	}
	for _, name := range outline.Units {
		SetUnit(&config, name, UnknownText(), true)
	}
	for _, unit := range lists.Keys(outline.DropIns) {
		dropIn := types.Dropin{Name: outline.DropIns[unit], Contents: new(UnknownText())}
		config.Systemd.Units = append(config.Systemd.Units, ignition.Unit{Name: unit, Dropins: []types.Dropin{dropIn}})
	}
	mc := &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: outline.Name, Labels: outline.Labels}}
	mc.Spec.Extensions = outline.Extensions
	e.Rewrite(state, from, mc, config)
}

// Rewrite stores a MachineConfig with a new Ignition config, which is not known exactly.
func (e *Effects) Rewrite(state kube.Mutable, from plan.Ref, mc *mcfgv1.MachineConfig, config ignition.Config) {
	mc = mc.DeepCopy()
	mc.Spec.Config.Raw, _ = ignition.Encode(config) // plain data always encodes
	kube.MachineConfigs.Put(state.State, mc)
	e.From[mc.Name] = append(e.From[mc.Name], from)
	for _, pool := range kube.Pools.List(state.State) {
		if mco.Selects(pool.Spec.MachineConfigSelector, mc.Labels) {
			e.Doubts[pool.Name] = "only the operator of " + from.String() + " knows the exact contents of the MachineConfigs that it makes"
		}
	}
}

// Remove deletes a MachineConfig because of an object, if it exists.
func (e *Effects) Remove(state kube.Mutable, from plan.Ref, name string) {
	if kube.MachineConfigs.Get(state.State, name) != nil {
		state.Delete(kube.MachineConfigs.Ref("", name))
		e.From[name] = append(e.From[name], from)
	}
}
