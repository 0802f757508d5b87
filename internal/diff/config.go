package diff

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/plan"
)

// config is a MachineConfig's spec with its Ignition part decoded.
type config struct {
	spec     mcfgv1.MachineConfigSpec
	ignition ignition.Config
}

// configOf decodes a MachineConfig, and reports whether its Ignition part can be read.
func configOf(o *kube.Object) (config, bool) {
	machineConfig := kube.MachineConfigs.Of(o)
	if machineConfig == nil {
		return config{}, true
	}
	parsed, err := ignition.Parse(machineConfig.Spec.Config.Raw, ignition.Newest)
	return config{machineConfig.Spec, parsed}, err == nil
}

// inConfig reports whether configs covers the field.
func inConfig(path string) bool { return strings.HasPrefix(path, "spec.") }

func configs(before, after config, readable bool, mask Mask) []plan.Diff {
	var diffs []plan.Diff
	add := func(part plan.Part, before, after string) {
		if diff, differs := compare(part, unlessEmpty(before), unlessEmpty(after)); differs {
			diffs = append(diffs, diff)
		}
	}
	if readable {
		diffs = slices.Concat(
			files(before.ignition.Storage.Files, after.ignition.Storage.Files, mask),
			units(before.ignition.Systemd.Units, after.ignition.Systemd.Units),
			users(before.ignition.Passwd.Users, after.ignition.Passwd.Users),
		)
		oldRest, newRest := otherSections(before.ignition), otherSections(after.ignition)
		for _, path := range lists.Keys(oldRest, newRest) {
			add(plan.Part{Kind: plan.PartField, Name: path}, oldRest[path], newRest[path])
		}
	} else if !bytes.Equal(before.spec.Config.Raw, after.spec.Config.Raw) {
		diffs = append(diffs, plan.Diff{
			Part: plan.Part{Kind: plan.PartField, Name: "spec.config"}, Action: plan.Update,
			Notes: []string{"not shown: it is not a valid Ignition config"},
		})
	}
	old, updated := before.spec, after.spec
	add(plan.Part{Kind: plan.PartKernelArguments}, lines(old.KernelArguments), lines(updated.KernelArguments))
	add(plan.Part{Kind: plan.PartKernelType}, kernelType(old), kernelType(updated))
	add(plan.Part{Kind: plan.PartExtensions}, lines(old.Extensions), lines(updated.Extensions))
	add(plan.Part{Kind: plan.PartOSImage}, old.OSImageURL, updated.OSImageURL)
	add(plan.Part{Kind: plan.PartField, Name: "spec.baseOSExtensionsContainerImage"},
		old.BaseOSExtensionsContainerImage, updated.BaseOSExtensionsContainerImage)
	add(plan.Part{Kind: plan.PartField, Name: "spec.fips"}, ifTrue(old.FIPS, "true"), ifTrue(updated.FIPS, "true"))
	return diffs
}

// otherSections flattens what is neither a file, a unit nor a user.
func otherSections(config ignition.Config) map[string]string {
	config.Ignition.Version = ""
	config.Storage.Files, config.Systemd.Units, config.Passwd.Users = nil, nil, nil
	// A remote config's headers and a volume's key file are credentials.
	config.Ignition.Config = types.IgnitionConfig{}
	config.Storage.Luks = slices.Clone(config.Storage.Luks)
	for i := range config.Storage.Luks {
		config.Storage.Luks[i].KeyFile = types.Resource{}
	}
	raw, err := ignition.Encode(config)
	if err != nil {
		return nil
	}
	return flatten("spec.config", raw)
}

func units(before, after []ignition.Unit) []plan.Diff {
	name := func(unit ignition.Unit) string { return unit.Name }
	return each(before, after, name, func(name string, old, updated *ignition.Unit) plan.Diff {
		diff, _ := compare(plan.Part{Kind: plan.PartUnit, Name: name}, unitText(old), unitText(updated))
		was, is := ptr.Deref(old, ignition.Unit{}), ptr.Deref(updated, ignition.Unit{})
		if updated != nil {
			diff.Notes = slices.Concat(
				setting("enabled", was.Enabled, is.Enabled, old == nil),
				setting("mask", was.Mask, is.Mask, old == nil),
			)
		}
		if diff.Action == plan.Update && diff.Before == diff.After && len(diff.Notes) == 0 {
			diff.Notes = []string{"the same text, declared differently"}
		}
		return diff
	})
}

// unitText shows a unit with its drop-ins, as systemctl cat does.
func unitText(unit *ignition.Unit) *string {
	if unit == nil {
		return nil
	}
	text := ptr.Deref(unit.Contents, "")
	for _, dropin := range unit.Dropins {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += "# " + unit.Name + ".d/" + dropin.Name + "\n" + ptr.Deref(dropin.Contents, "")
	}
	return &text
}

func users(before, after []types.PasswdUser) []plan.Diff {
	name := func(user types.PasswdUser) string { return user.Name }
	return each(before, after, name, func(name string, old, updated *types.PasswdUser) plan.Diff {
		diff, _ := compare(plan.Part{Kind: plan.PartUser, Name: name}, keys(old), keys(updated))
		was, is := ptr.Deref(old, types.PasswdUser{}), ptr.Deref(updated, types.PasswdUser{})
		if !ptr.Equal(was.PasswordHash, is.PasswordHash) {
			diff.Notes = []string{"the password hash changes"}
		} else if diff.Before == diff.After {
			diff.Notes = []string{"fields other than SSH keys change"}
		}
		return diff
	})
}

// keys lists a user's SSH keys, cut down to what tells them apart: the type,
// the end of the key and its comment.
func keys(user *types.PasswdUser) *string {
	if user == nil {
		return nil
	}
	var shown []string
	for _, entry := range user.SSHAuthorizedKeys {
		for key := range strings.Lines(string(entry)) {
			words := strings.Fields(key)
			for i, word := range words {
				if len(word) > 40 && strings.HasPrefix(word, "AAAA") {
					words[i] = "..." + word[len(word)-16:]
				}
			}
			shown = append(shown, strings.Join(words, " "))
		}
	}
	return ptr.To(lines(shown))
}

// each describes the entries that differ between two lists, matched and sorted by name.
func each[T any](before, after []T, name func(T) string, describe func(name string, old, updated *T) plan.Diff) []plan.Diff {
	index := func(list []T) map[string]T {
		byName := make(map[string]T, len(list))
		for _, entry := range list {
			byName[name(entry)] = entry
		}
		return byName
	}
	oldByName, newByName := index(before), index(after)
	var diffs []plan.Diff
	for _, name := range lists.Keys(oldByName, newByName) {
		if old, updated := lookup(oldByName, name), lookup(newByName, name); !reflect.DeepEqual(old, updated) {
			diffs = append(diffs, describe(name, old, updated))
		}
	}
	return diffs
}

func kernelType(spec mcfgv1.MachineConfigSpec) string {
	return ifTrue(cmp.Or(spec.KernelType, "default") != "default", spec.KernelType)
}

func lines(list []string) string { return ifTrue(len(list) > 0, strings.Join(list, "\n")+"\n") }

func ifTrue(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
