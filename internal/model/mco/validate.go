package mco

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
)

const forceFile = "/run/machine-config-daemon-force"

var errUnknownExtension = errors.New("unknown extension")

// Validate returns why the render controller would refuse a source. Upstream: ValidateMachineConfig.
func (m *Model) Validate(mc *mcfgv1.MachineConfig) error {
	// As with a generated config that was exported from another cluster. Upstream: generateRenderedMachineConfig.
	if generated(mc) && len(m.versions) > 0 && !m.versions[mc.Annotations[kube.GeneratedByAnnotation]] {
		return fmt.Errorf("its annotation %s names another version of the controller", kube.GeneratedByAnnotation)
	}
	if kernel := kernelType(mc); kernel != defaultKernel && kernel != realtimeKernel && kernel != largePages {
		return fmt.Errorf("the kernel type %q is not %s, %s or %s", kernel, defaultKernel, realtimeKernel, largePages)
	}
	config, err := m.Config(mc)
	if err != nil {
		return fmt.Errorf("its Ignition config cannot be read: %w", err)
	}
	for _, file := range config.Storage.Files {
		if err := ignition.CheckMode(file.Path, file.Mode); err != nil {
			return err
		}
	}
	if mc.Spec.Config.Raw == nil && !m.Release.ChecksBareExtensions {
		return nil
	}
	return m.checkExtensions(mc)
}

func (m *Model) checkExtensions(mc *mcfgv1.MachineConfig) error {
	for _, extension := range mc.Spec.Extensions {
		if !slices.Contains(m.extensions, extension) {
			return fmt.Errorf("%w %q: %s has %s", errUnknownExtension, extension, m.Release.Modelled, strings.Join(m.Release.Extensions, ", "))
		}
	}
	return nil
}

// Accept returns a *RenderError if the render controller would not move a pool
// from its present config to next. Upstream: generateAndValidateRenderedMachineConfig.
func (m *Model) Accept(pool *mcfgv1.MachineConfigPool, present, next *mcfgv1.MachineConfig) error {
	err := m.reconcilable(present, next)
	if err == nil {
		return nil
	}
	refusal := &RenderError{Message: err.Error()}
	// A source is blamed if it is the only one that fails alone. If many fail, the cause is something that they all
	// lack.
	var suspects []string
	for _, source := range m.Sources(pool) {
		if m.reconcilable(present, source) != nil {
			suspects = append(suspects, source.Name)
		}
	}
	if len(suspects) == 1 {
		refusal.Config = suspects[0]
	}
	return refusal
}

// reconcilable returns why a running node cannot go from one config to another. Upstream: isConfigReconcilable.
func (m *Model) reconcilable(from, to *mcfgv1.MachineConfig) error {
	old, err := m.Config(from)
	if err != nil {
		return fmt.Errorf("the Ignition config of %s cannot be read: %w", from.Name, err)
	}
	next, err := m.Config(to)
	if err != nil {
		return fmt.Errorf("the merged Ignition config is invalid: %w", err)
	}
	if err := reconcilableUsers(placeholderPasswd(old.Passwd), placeholderPasswd(next.Passwd)); err != nil {
		return err
	}
	tolerates := func(section operatorv1.IrreconcilableValidationOverridesStorage) bool {
		return slices.Contains(m.tolerated, section)
	}
	for _, section := range []struct {
		name string
		same bool
	}{
		{"kernelArguments", reflect.DeepEqual(old.KernelArguments, next.KernelArguments)},
		{"storage.disks", reflect.DeepEqual(old.Storage.Disks, next.Storage.Disks) || tolerates(operatorv1.IrreconcilableValidationOverridesStorageDisks)},
		{"storage.filesystems", reflect.DeepEqual(old.Storage.Filesystems, next.Storage.Filesystems) || tolerates(operatorv1.IrreconcilableValidationOverridesStorageFileSystems)},
		{"storage.raid", reflect.DeepEqual(old.Storage.Raid, next.Storage.Raid) || tolerates(operatorv1.IrreconcilableValidationOverridesStorageRaid)},
		{"storage.directories", reflect.DeepEqual(old.Storage.Directories, next.Storage.Directories)},
		{"storage.links", reflect.DeepEqual(old.Storage.Links, next.Storage.Links) || len(next.Storage.Links) == 0},
	} {
		if !section.same {
			return fmt.Errorf("the Ignition section %s cannot change once a node is installed", section.name)
		}
	}
	for _, file := range next.Storage.Files {
		if len(file.Append) > 0 {
			return fmt.Errorf("%s uses append, which the operator does not support", file.Path)
		}
		if file.Path == forceFile {
			return fmt.Errorf("%s cannot be written by a MachineConfig", file.Path)
		}
	}
	if from.Spec.FIPS != to.Spec.FIPS {
		return errors.New("fips cannot change once a node is installed")
	}
	return nil
}

// Upstream: validatePasswdChanges.
func reconcilableUsers(old, next types.Passwd) error {
	if !reflect.DeepEqual(old.Groups, next.Groups) {
		return errors.New("the Ignition section passwd.groups cannot change once a node is installed")
	}
	if len(next.Users) == 0 || reflect.DeepEqual(old.Users, next.Users) {
		return nil
	}
	for _, user := range next.Users {
		if user.Name != ignition.CoreUser {
			return fmt.Errorf("the user %q is not supported: only %s is", user.Name, ignition.CoreUser)
		}
	}
	last := next.Users[len(next.Users)-1]
	if last.PasswordHash == nil && len(last.SSHAuthorizedKeys) == 0 {
		return errors.New("the user core needs an SSH key or a password hash")
	}
	last.Name, last.PasswordHash, last.SSHAuthorizedKeys = "", nil, nil
	if !reflect.DeepEqual(last, types.PasswdUser{}) {
		return errors.New("of the user core only the SSH keys and the password hash can change")
	}
	return nil
}
