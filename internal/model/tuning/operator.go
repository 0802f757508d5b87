package tuning

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
)

// The operator's annotations.
const (
	// DeferredAnnotation, on a Tuned and on the Profiles made from it, holds a Deferral.
	DeferredAnnotation = "tuned.openshift.io/deferred"
	// GeneratedAnnotation marks the MachineConfigs that the operator prunes.
	GeneratedAnnotation = "tuned.openshift.io/generated-by-controller-version"
	// DependenciesAnnotation, on a Profile and then on its Node, lists the generation of every Tuned.
	DependenciesAnnotation = "tuned.openshift.io/bootcmdline-deps"
)

// Deferral says which changes wait for a node's next boot.
type Deferral string

// The deferrals.
const (
	DeferNothing Deferral = ""
	DeferEdits   Deferral = "update" // a switch of profile does not wait
	DeferAlways  Deferral = "always"
)

// Holds reports whether a change waits. Upstream: treatAsImmediate.
func (d Deferral) Holds(switched bool) bool { return d == DeferAlways || d == DeferEdits && !switched }

// Choice is the profile that a node is given.
type Choice struct {
	Profile string
	Tuned   string // the object that recommends it
	// Labels is set if it was chosen through machineConfigLabels, the only way
	// in which its kernel arguments reach a MachineConfig.
	Labels   map[string]string
	Deferred Deferral
	// Assumed is set if the choice rests on pods that were not read.
	Assumed bool
	// KeepsSysctls is set if TuneD does not apply the sysctl files again after the profile.
	KeepsSysctls bool

	pools []string // those that select Labels, by name
}

// Operator answers as the operator would in one state.
type Operator struct {
	Release releases.Rules
	// Unmanaged is set if the default Tuned tells the operator to do nothing.
	Unmanaged bool
	// Duplicate names a profile that has two texts, if that stops selection.
	Duplicate string

	state   *kube.State
	tuneds  map[string]*kube.Tuned
	entries []entry
	texts   map[string][]string // by profile name
	holders map[string][]string // the Tuneds that hold each profile
	members map[string]mco.Member
	nodes   []*corev1.Node
	pods    map[string][]map[string]string // the labels of each node's pods; nil unless all were read
}

// entry is a recommend entry with what follows from its place.
type entry struct {
	kube.TunedRecommend
	choice Choice
}

// NewOperator reads a state's Tuned objects. It assumes the default one if that is missing.
func NewOperator(state *kube.State) *Operator { return newOperator(state, nil) }

// newOperator lets the modelled Tuneds take the place of those in the state.
func newOperator(state *kube.State, modelled []*kube.Tuned) *Operator {
	o := &Operator{
		Release: releases.Of(state), state: state, members: mco.Membership(state), nodes: kube.Nodes.List(state),
		texts: map[string][]string{}, holders: map[string][]string{},
	}
	o.tuneds = map[string]*kube.Tuned{DefaultName: DefaultTuned(o.Release)}
	for _, t := range append(kube.Tuneds.List(state), modelled...) {
		// Up to 4.15 the operator copied all profiles into a Tuned called rendered.
		if t.Namespace == kube.TuningNamespace && t.Name != "rendered" {
			o.tuneds[t.Name] = t
		}
	}
	management := o.tuneds[DefaultName].Spec.ManagementState
	o.Unmanaged = management == "Unmanaged" || management == "Removed"
	for _, name := range slices.Sorted(maps.Keys(o.tuneds)) {
		o.addTexts(o.tuneds[name])
		o.addEntries(o.tuneds[name])
	}
	// Upstream: TunedRecommend.
	slices.SortStableFunc(o.entries, func(a, b entry) int { return cmp.Compare(a.rank(), b.rank()) })
	if state.Access(kube.Pods.KindInfo) == kube.Listed && slices.ContainsFunc(o.entries, func(e entry) bool { return testsPods(e.Match) }) {
		o.pods = map[string][]map[string]string{}
		for object := range state.Each(kube.Pods.KindInfo) {
			pod := kube.Pods.Of(object)
			o.pods[pod.Spec.NodeName] = append(o.pods[pod.Spec.NodeName], pod.Labels)
		}
	}
	return o
}

func (e entry) rank() uint64 { return *cmp.Or(e.Priority, new(uint64(math.MaxUint64))) }

// addTexts mirrors upstream's tunedProfilesGet.
func (o *Operator) addTexts(t *kube.Tuned) {
	for _, text := range t.Spec.Profile {
		o.holders[text.Name] = append(o.holders[text.Name], t.Name)
		if slices.Contains(o.texts[text.Name], text.Data) {
			continue
		}
		if o.texts[text.Name] = append(o.texts[text.Name], text.Data); len(o.texts[text.Name]) > 1 && o.Release.DuplicatesStop {
			o.Duplicate = text.Name
		}
	}
}

func (o *Operator) addEntries(t *kube.Tuned) {
	deferred := Deferral(t.Annotations[DeferredAnnotation])
	if !o.Release.DeferredUpdates || !deferred.Holds(false) {
		deferred = DeferNothing
	}
	for _, recommend := range t.Spec.Recommend {
		o.entries = append(o.entries, entry{recommend, Choice{
			Profile: recommend.Profile, Tuned: t.Name, Deferred: deferred, KeepsSysctls: !*cmp.Or(recommend.Operand.Config.ReapplySysctl, new(true)),
			Labels: recommend.MachineConfigLabels, pools: o.poolsSelecting(recommend.MachineConfigLabels),
		}})
	}
}

// poolsSelecting mirrors upstream's getPoolsForMachineConfigLabels.
func (o *Operator) poolsSelecting(labels map[string]string) []string {
	var names []string
	for _, pool := range kube.Pools.List(o.state) {
		if labelsSelect(labels, pool) {
			names = append(names, pool.Name)
		}
	}
	return names
}

// SelectsPool reports whether a Tuned recommends a profile for a pool by machineConfigLabels, which lets it set the pool's kernel arguments.
func SelectsPool(t *kube.Tuned, pool *mcfgv1.MachineConfigPool) bool {
	return slices.ContainsFunc(t.Spec.Recommend, func(entry kube.TunedRecommend) bool { return labelsSelect(entry.MachineConfigLabels, pool) })
}

func labelsSelect(labels map[string]string, pool *mcfgv1.MachineConfigPool) bool {
	return len(labels) > 0 && mco.Selects(pool.Spec.MachineConfigSelector, labels)
}

// Texts returns the profiles that every node is sent, by name.
func (o *Operator) Texts() []kube.TunedText {
	var texts []kube.TunedText
	for _, name := range slices.Sorted(maps.Keys(o.texts)) {
		texts = append(texts, kube.TunedText{Name: name, Data: o.texts[name][len(o.texts[name])-1]})
	}
	return texts
}

// Dependencies is what a node echoes once it has the present Tuned objects. Upstream: BootcmdlineDeps.
func (o *Operator) Dependencies() string {
	parts := []string{releases.Of(o.state).Version}
	for _, name := range slices.Sorted(maps.Keys(o.tuneds)) {
		parts = append(parts, name+":"+strconv.FormatInt(o.tuneds[name].Generation, 10))
	}
	return strings.Join(parts, ",")
}

// selects reports whether the operator gives nodes their profiles at all.
func (o *Operator) selects() bool { return !o.Unmanaged && o.Duplicate == "" }

// Choose returns a node's profile. It reports false if the operator leaves the
// node's Profile as it is. Upstream: calculateProfile.
func (o *Operator) Choose(node *corev1.Node) (Choice, bool) {
	if !o.selects() || node.Labels[corev1.LabelOSStable] == "windows" {
		return Choice{}, false
	}
	assumed := false
	for _, e := range o.entries {
		choice := e.choice
		if e.Match != nil || e.MachineConfigLabels == nil {
			// Where pods were not read, the node's present Profile tells how their test came out.
			unread := o.pods == nil && testsPods(e.Match)
			profile := ProfileOf(o.state, node.Name)
			assumed = assumed || unread && o.matches(e.Match, node, true) != o.matches(e.Match, node, false)
			if o.matches(e.Match, node, unread && profile != nil && profile.Spec.Config.TunedProfile == e.Profile) {
				choice.Labels, choice.pools, choice.Assumed = nil, nil, assumed
				return choice, true
			}
		}
		if slices.ContainsFunc(o.poolsOf(node), func(pool string) bool { return slices.Contains(choice.pools, pool) }) {
			choice.Assumed = assumed
			return choice, true
		}
	}
	return Choice{}, false
}

// poolsOf counts a node of a custom pool as a worker too. Upstream: getPoolsForNode.
func (o *Operator) poolsOf(node *corev1.Node) []string {
	member := o.members[node.Name]
	if member.Pool != "" && slices.Contains(member.Matches, kube.WorkerPool) && slices.ContainsFunc(member.Matches, mco.Custom) {
		return []string{member.Pool, kube.WorkerPool}
	}
	return []string{member.Pool}
}

// matches mirrors upstream's profileMatches. Tests of pods that were not read come out as unread.
func (o *Operator) matches(siblings []kube.TunedMatch, node *corev1.Node, unread bool) bool {
	return len(siblings) == 0 || slices.ContainsFunc(siblings, func(m kube.TunedMatch) bool {
		has := func(labels map[string]string) bool {
			value, set := labels[m.Label]
			return set && (m.Value == nil || *m.Value == value)
		}
		holds := has(node.Labels)
		if m.Type == "pod" {
			holds = unread || slices.ContainsFunc(o.pods[node.Name], has)
		}
		return holds && o.matches(m.Match, node, unread)
	})
}

// GoesByPods reports whether any Tuned picks profiles by the labels of pods.
func GoesByPods(state *kube.State) bool {
	return slices.ContainsFunc(kube.Tuneds.List(state), func(t *kube.Tuned) bool {
		return slices.ContainsFunc(t.Spec.Recommend, func(r kube.TunedRecommend) bool { return testsPods(r.Match) })
	})
}

func testsPods(siblings []kube.TunedMatch) bool {
	return slices.ContainsFunc(siblings, func(m kube.TunedMatch) bool { return m.Type == "pod" || testsPods(m.Match) })
}

// ProfileOf returns the Profile object of a node, or nil.
func ProfileOf(state *kube.State, node string) *kube.TunedProfile {
	return kube.TunedProfiles.GetIn(state, kube.TuningNamespace, node)
}

// The condition by which a node says that it runs its profile, and its reasons for not doing so.
const (
	AppliedCondition = "Applied"
	ReasonDeferred   = "Deferred"
	ReasonFailed     = "Failed"
)

// appliedOf returns a Profile's Applied condition. It is zero if there is none.
func appliedOf(profile *kube.TunedProfile) kube.TunedCondition {
	if profile != nil {
		for _, condition := range profile.Status.Conditions {
			if condition.Type == AppliedCondition {
				return condition
			}
		}
	}
	return kube.TunedCondition{}
}

// Applied reports whether a node's Profile says that it runs the named profile.
func Applied(profile *kube.TunedProfile, name string) bool {
	return appliedOf(profile).Status == corev1.ConditionTrue && profile.Status.TunedProfile == name
}

// ProviderOf returns the name by which profiles know a node's cloud. Upstream: GetProviderName.
func ProviderOf(node *corev1.Node) string {
	provider, _, _ := strings.Cut(node.Spec.ProviderID, "://")
	return provider
}
