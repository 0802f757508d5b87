package performance

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

// Match says how a live product compares with its profile. The profile's status
// names no generation, so nothing else tells whether the operator has seen an edit.
type Match int

// The matches, from the best to the worst.
const (
	Current Match = iota
	// Differs means that the product is either stale or made by a release that differs from the model.
	Differs
	// Stale means that the product lacks what the known releases take straight from the profile.
	Stale
	Missing
)

// MatchMachineConfig compares the state's MachineConfig with the products.
func (p *Products) MatchMachineConfig(state *kube.State) Match {
	ref, _, _ := Refs(p.Profile.Name)
	live := kube.MachineConfigs.Get(state, ref.Name)
	if live == nil {
		return Missing
	}
	config, readable := configOf(live)
	if !readable || cmp.Or(live.Spec.KernelType, "default") != p.kernelType ||
		!labels.SelectorFromValidatedSet(p.labels).Matches(labels.Set(live.Labels)) {
		return Stale
	}
	write, remove := p.differences(config, nil)
	switch {
	case slices.ContainsFunc(remove, followsSpec),
		slices.ContainsFunc(write, func(e entry) bool { return followsSpec(e.name) || e.name == runtimesFile }):
		return Stale
	case len(remove) > 0 || slices.ContainsFunc(write, func(e entry) bool { return optional(e.name) }):
		return Differs
	}
	return Current
}

// MatchKubeletConfig compares the state's KubeletConfig with the products.
func (p *Products) MatchKubeletConfig(state *kube.State) Match {
	live := kube.KubeletConfigs.Get(state, p.Kubelet.Name)
	if live == nil {
		return Missing
	}
	have := kubeletFields(live)
	for name, want := range kubeletFields(p.Kubelet) {
		if value, set := have[name]; set && !bytes.Equal(value, want) {
			return Stale
		}
	}
	if !sameKubelet(live, p.Kubelet) {
		return Differs
	}
	return Current
}

// fromSpec starts the arguments that a field of the profile turns on or fills in.
var fromSpec = []string{
	"isolcpus=", "rcu_nocbs=", "nohz_full=", "default_hugepagesz=", "hugepagesz=", "hugepages=",
	"idle=poll", "processor.max_cstate=", "intel_pstate=passive", "amd_pstate=passive",
}

// MatchTuned compares the arguments of the state's Tuned with those of the products.
func (p *Products) MatchTuned(state *kube.State) Match {
	live := kube.Tuneds.GetIn(state, p.Tuned.Namespace, p.Tuned.Name)
	if live == nil {
		return Missing
	}
	match := Current
	for _, processor := range []tuned.Processor{tuned.IntelBeforeIceLake, tuned.AMD} {
		host := tuned.Host{Architecture: "amd64", Kernel: "5.14.0", Variant: tuned.Variant{Processor: processor}}
		host.CPUs = slices.Max(append(p.cpus.All().List(), 0)) + 1
		have, want := load(live, host), load(p.Tuned, host)
		switch {
		case have.Refusal == "" && tuned.Known(have.Line) && !slices.Equal(p.declared(have.Line), p.declared(want.Line)):
			return Stale
		case !slices.Equal(tuned.Split(have.Line), tuned.Split(want.Line)):
			match = Differs
		}
	}
	return match
}

func load(t *kube.Tuned, host tuned.Host) *tuned.Result {
	texts := map[string][]string{}
	for _, text := range t.Spec.Profile {
		texts[text.Name] = []string{text.Data}
	}
	return tuned.NewLibrary(texts).Load(t.Name, host, nil)
}

// declared returns the arguments of a line that come straight from the profile, as a sorted set.
func (p *Products) declared(line string) []string {
	extra := tuned.Split(strings.Join(p.Profile.Spec.AdditionalKernelArgs, " "))
	arguments := slices.DeleteFunc(tuned.Split(line), func(argument string) bool {
		return !slices.Contains(extra, argument) &&
			!slices.ContainsFunc(fromSpec, func(start string) bool { return strings.HasPrefix(argument, start) })
	})
	slices.Sort(arguments)
	return slices.Compact(arguments)
}
