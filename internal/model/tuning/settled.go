package tuning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

// Settled says whether the operator has caught up with state. That covers the objects generated from
// PerformanceProfiles, the Profiles, the nodes' lines, each 50-nto-<pool> and the pools' renders. Earlier is the
// cluster before the writes. It helps to tell a node that has not reloaded yet from one whose TuneD differs from the
// model.
//
// It waits only for what is certain to happen. If a line cannot be predicted, or a node is down or has failed, the
// result is Done and Unconfirmed.
func Settled(earlier, state *kube.State) kube.Progress {
	if state.Access(kube.Tuneds.KindInfo) == kube.NotServed {
		return kube.Progress{Done: true}
	}
	w := &settleCheck{forecast: newForecast(NewOperator(earlier), NewOperator(state)), state: state}
	w.hasProfiles = len(state.List(kube.TunedProfiles.KindInfo)) > 0
	w.sync = w.after.Sync(func(node *corev1.Node, profile string) bool {
		return !w.hasProfiles || Applied(ProfileOf(state, node.Name), profile)
	})
	pools := w.pools()
	w.products(pools)
	for _, c := range pools {
		w.nodesOf(c)
	}
	w.machineConfigs(pools)
	w.renders()
	if w.awaited != nil {
		return *w.awaited
	}
	return kube.Progress{Done: true, Unconfirmed: w.unsure != "", Message: w.unsure}
}

// settleCheck is one run of Settled. It keeps the first message of each sort.
type settleCheck struct {
	*forecast
	state       *kube.State
	hasProfiles bool
	sync        Sync
	awaited     *kube.Progress
	unsure      string
}

func (w *settleCheck) await(step, format string, values ...string) {
	if w.awaited == nil {
		w.awaited = new(kube.Awaiting(step, format, values...))
	}
}

func (w *settleCheck) unconfirmed(format string, values ...any) {
	if w.unsure == "" {
		w.unsure = fmt.Sprintf(format, values...)
	}
}

// nodesOf waits for a pool's nodes. Their lines matter only if the pool's MachineConfig is made from them.
func (w *settleCheck) nodesOf(c *poolTuning) {
	tuned := c.tuned()
	for _, n := range c.after {
		if n.results == nil {
			continue // the operator leaves its Profile alone
		}
		if w.hasProfiles && !w.runsItsProfile(n, tuned) {
			continue
		}
		if tuned && n.after.applied {
			w.line(c, n)
		}
	}
}

// runsItsProfile waits for a node's Profile, and reports whether the node can be expected to report a new line.
func (w *settleCheck) runsItsProfile(n *nodeTuning, tuned bool) bool {
	name, choice := n.node.Name, n.after.choice
	profile := ProfileOf(w.state, name)
	applied := appliedOf(profile)
	switch {
	case !tuned && !n.touched:
	case profile == nil && reachable(n.node), profile != nil && !w.sent(n, profile):
		w.await("send-profile", "the Node Tuning Operator to send tuning profile %s to %s", choice.Profile, name)
	case !reachable(n.node):
		if tuned && n.touched {
			w.unconfirmed("%s is not ready, so it cannot report its kernel arguments", name)
		}
	case applied.Reason == ReasonDeferred && choice.Deferred != DeferNothing, !n.after.applied:
	case applied.Reason == ReasonFailed:
		w.unconfirmed("TuneD on %s has not applied profile %s", name, choice.Profile)
	case !Applied(profile, choice.Profile):
		w.await("apply-profile", "%s to apply tuning profile %s", name, choice.Profile)
	case w.after.Release.EchoesDependencies && n.node.Annotations[DependenciesAnnotation] != profile.Annotations[DependenciesAnnotation]:
		w.await("reload", "%s to take up the latest Tuned objects", name)
	default:
		return true
	}
	return false
}

// reachable reports whether a node's TuneD can be expected to answer. That takes a Ready condition, but a cordon does not matter.
func reachable(node *corev1.Node) bool {
	return len(node.Status.Conditions) > 0 && kube.KubeletReady(node)
}

// sent reports whether a Profile holds the node's choice and the present text of all that it reads.
func (w *settleCheck) sent(n *nodeTuning, profile *kube.TunedProfile) bool {
	if profile.Spec.Config.TunedProfile != n.after.choice.Profile {
		return false
	}
	if len(profile.Spec.Profile) == 0 {
		return true // up to 4.15 the texts travel in a Tuned
	}
	held := map[string]bool{}
	for _, text := range profile.Spec.Profile {
		// The default Tuned's text may be assumed, and need not be the operator's to the letter.
		if !slices.Contains(w.after.texts[text.Name], text.Data) && !slices.Equal(w.after.holders[text.Name], []string{DefaultName}) {
			return false
		}
		held[text.Name] = true
	}
	return len(held) == len(w.after.texts)
}

// line waits for a node's bootcmdline annotation.
func (w *settleCheck) line(c *poolTuning, n *nodeTuning) {
	name := n.node.Name
	reported, has := n.node.Annotations[kube.BootCmdlineAnnotation]
	unmoved := reported == *cmp.Or(n.live, new(""))
	switch held, _ := argumentsOf(w.state, c.pool); {
	case !has && !w.hasProfiles && dependsOn(n.after.lines) == "" && fits(n.after.lines, strings.Join(held, " ")):
		// No node reports anything here, and the pool has its arguments.
	case !has && !n.touched && (w.knowsTheChange() || !w.hasProfiles):
		w.unconfirmed("%s does not report its kernel arguments", name)
	case !has, unmoved && n.mustChangeLine(reported):
		w.await("report-arguments", "%s to report the kernel arguments of tuning profile %s", name, n.after.choice.Profile)
	case !fits(n.after.lines, reported):
		if !w.knowsTheChange() && (reported == "" || w.othersHaveMoved(c, held)) {
			w.await("report-arguments", "%s to report the kernel arguments of tuning profile %s", name, n.after.choice.Profile)
		}
		w.unconfirmed("%s reports other kernel arguments than poolform computes (%s)", name, Difference(shown(n.after.lines[:1]), tuned.Split(reported)))
	case dependsOn(n.after.lines) != "" && (n.changed() && unmoved || !w.knowsTheChange()):
		w.unconfirmed("the kernel arguments of %s depend on %s", name, dependsOn(n.after.lines))
	case n.late != onTime && !w.knowsTheChange():
		w.unconfirmed("%s may not have reloaded tuning profile %s yet", name, n.after.choice.Profile)
	}
}

// knowsTheChange reports whether the caller gave an earlier state.
func (w *settleCheck) knowsTheChange() bool { return w.before.state != w.state }

// othersHaveMoved reports whether a node of the pool reports the model's line, which the MachineConfig lacks.
func (w *settleCheck) othersHaveMoved(c *poolTuning, held []string) bool {
	return slices.ContainsFunc(c.after, func(n *nodeTuning) bool {
		reported, has := n.node.Annotations[kube.BootCmdlineAnnotation]
		return has && dependsOn(n.after.lines) == "" && fits(n.after.lines, reported) && !slices.Equal(tuned.Split(reported), held)
	})
}

// mustChangeLine reports whether a node cannot go on reporting its old line, on any
// version of TuneD: for each variant, the change adds an argument that the line
// lacks, drops one that it has, or starts from exactly that line.
func (n *nodeTuning) mustChangeLine(reported string) bool {
	have := tuned.Split(reported)
	for i, line := range n.after.lines {
		was, will := tuned.Split(n.before.lines[i]), tuned.Split(line)
		adds := slices.ContainsFunc(will, func(a string) bool {
			return tuned.Known(a) && !slices.Contains(was, a) && !slices.Contains(have, a)
		})
		drops := tuned.Known(line) && slices.ContainsFunc(was, func(a string) bool { return !slices.Contains(will, a) && slices.Contains(have, a) })
		reorders := tuned.Known(line) && slices.Equal(was, have) && !slices.Equal(was, will)
		if !adds && !drops && !reorders {
			return false
		}
	}
	return true
}

// machineConfigs waits for what the operator makes of the lines as they are.
func (w *settleCheck) machineConfigs(pools []*poolTuning) {
	for _, mc := range w.after.Orphans() {
		if w.hasProfiles || !w.given[mc.Name] {
			w.await("delete", "the Node Tuning Operator to delete %s", mc.Name)
		}
	}
	for _, mc := range w.sync.Write {
		i := slices.IndexFunc(pools, func(c *poolTuning) bool { return ConfigName(c.pool) == mc.Name })
		if w.after.Release.EchoesDependencies && slices.ContainsFunc(pools[i].after, func(n *nodeTuning) bool { return !reachable(n.node) }) {
			w.unconfirmed("%s waits for a node that is not ready", mc.Name)
			continue
		}
		w.await("write", "the Node Tuning Operator to write %s", mc.Name)
	}
	for _, c := range pools {
		if slices.Contains(w.sync.Conflicts, c.pool) && c.moves() && c.agreedAfter().reached() {
			w.unconfirmed("the nodes of pool %s report different kernel arguments", c.pool)
		}
	}
}

// renders waits until each pool that has or had tuned arguments is rendered with the present ones.
func (w *settleCheck) renders() {
	var model *mco.Model
	for _, pool := range kube.Pools.List(w.state) {
		name := ConfigName(pool.Name)
		listed := slices.ContainsFunc(pool.Spec.Configuration.Source, func(source corev1.ObjectReference) bool { return source.Name == name })
		if _, exists := argumentsOf(w.state, pool.Name); !exists && !listed || kube.RenderDegraded(pool) != nil {
			continue
		}
		if model == nil {
			model = mco.NewModel(w.state)
		}
		var want []string
		for _, source := range model.Sources(pool) {
			want = append(want, source.Spec.KernelArguments...)
		}
		if rendered := kube.MachineConfigs.Get(w.state, pool.Spec.Configuration.Name); rendered == nil || !slices.Equal(rendered.Spec.KernelArguments, want) {
			w.await("render", "pool %s to be rendered with the kernel arguments of %s", pool.Name, name)
		}
	}
}
