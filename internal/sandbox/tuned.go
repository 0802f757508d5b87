package sandbox

import (
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

func init() { register(standIn{name: TuneD, share: 1.5, start: startTuneDs}) }

// tuneDaemon is one node's TuneD. It computes its line with the planner's model.
type tuneDaemon struct {
	host    tuned.Host
	bootID  string
	profile string            // the last that it was told to load
	active  string            // the last that it did load
	texts   map[string]string // what it was sent
	library *tuned.Library
	result  *tuned.Result
	line    string
}

// madeUpHost fills in what a Node does not tell: one socket, and the first
// processor that gives the line which the node reports.
func madeUpHost(node *corev1.Node, profile *kube.TunedProfile) tuned.Host {
	host := tuning.HostOf(node)
	variants := tuned.Variants(host.Architecture)
	host.Sockets, host.Variant = 1, variants[0]
	if reported := node.Annotations[kube.BootCmdlineAnnotation]; reported != "" && profile != nil {
		for _, variant := range variants {
			trial := tuneDaemon{host: host}
			trial.host.Variant = variant
			if trial.load(profile); trial.line == reported {
				return trial.host
			}
		}
	}
	return host
}

// receive takes a Profile's texts, and reports whether the daemon sees a reason to reload.
func (d *tuneDaemon) receive(profile *kube.TunedProfile) (noticed bool) {
	texts, lists := map[string]string{}, map[string][]string{}
	for _, text := range profile.Spec.Profile {
		texts[text.Name], lists[text.Name] = text.Data, []string{text.Data}
	}
	name := profile.Spec.Config.TunedProfile
	noticed = name != d.profile || slices.ContainsFunc(slices.Collect(maps.Keys(d.library.Watched(name, d.host))), func(watched string) bool {
		return texts[watched] != d.texts[watched]
	})
	d.texts, d.library = texts, tuned.NewLibrary(lists)
	return noticed
}

func (d *tuneDaemon) load(profile *kube.TunedProfile) {
	d.receive(profile)
	d.profile = profile.Spec.Config.TunedProfile
	if d.result = d.library.Load(d.profile, d.host, d.result); d.result.Refusal == "" {
		d.active = d.profile
		d.line = tuned.Fill(d.result.Line, func(identity string) string { return "made-up-" + identity[:min(len(identity), 6)] })
	}
}

// status keeps the Profile's own unless the name or the condition changes, so an
// edit leaves it as it was. Upstream: updateTunedProfileStatus.
func (d *tuneDaemon) status(profile *kube.TunedProfile, deferred bool, release releases.Rules) kube.TunedProfileStatus {
	applied := kube.TunedCondition{Type: tuning.AppliedCondition, Status: corev1.ConditionFalse, LastTransitionTime: now()}
	switch {
	case deferred:
		applied.Reason = tuning.ReasonDeferred
	case d.result.Refusal != "":
		applied.Reason, applied.Message = tuning.ReasonFailed, d.result.Refusal
	default:
		applied.Status, applied.Reason = corev1.ConditionTrue, "AsExpected"
	}
	if profile.Status.TunedProfile == d.active && slices.ContainsFunc(profile.Status.Conditions, func(c kube.TunedCondition) bool {
		return c.Type == applied.Type && c.Reason == applied.Reason
	}) {
		return profile.Status
	}
	status := kube.TunedProfileStatus{TunedProfile: d.active, Conditions: []kube.TunedCondition{applied}}
	if release.ObservedGeneration {
		status.ObservedGeneration = profile.Generation
	}
	return status
}

// tuneDaemons plays TuneD and the operator's agent on every node.
type tuneDaemons struct {
	*world
	queue   *queue
	release releases.Rules
	daemons map[string]*tuneDaemon
	// deferred holds the nodes with a change that waits for their next boot.
	deferred map[string]bool
	// spelled holds the lines that loaded nodes report, by the model's. Their TuneD may be another version.
	spelled map[string]string
}

func startTuneDs(w *world, q *queue) handlers {
	t := &tuneDaemons{
		world: w, queue: q, release: releases.Of(w.loaded),
		daemons: map[string]*tuneDaemon{}, deferred: map[string]bool{}, spelled: map[string]string{},
	}
	for _, node := range kube.Nodes.List(w.loaded) {
		profile := tuning.ProfileOf(w.loaded, node.Name)
		if profile == nil {
			continue
		}
		daemon := t.daemonOf(node, profile)
		daemon.load(profile)
		t.deferred[node.Name] = slices.ContainsFunc(profile.Status.Conditions, func(c kube.TunedCondition) bool { return c.Reason == tuning.ReasonDeferred })
		reported := node.Annotations[kube.BootCmdlineAnnotation]
		if daemon.line != "" && reported != "" && !t.deferred[node.Name] {
			t.spelled[daemon.line] = reported
		}
		if reported != "" {
			daemon.line = reported
		} else if daemon.line != "" {
			q.add(node.Name)
		}
	}
	return handlers{changed: t.changed, sync: t.sync}
}

func (t *tuneDaemons) daemonOf(node *corev1.Node, profile *kube.TunedProfile) *tuneDaemon {
	if t.daemons[node.Name] == nil {
		t.daemons[node.Name] = &tuneDaemon{host: madeUpHost(node, profile), bootID: node.Status.NodeInfo.BootID}
	}
	return t.daemons[node.Name]
}

func (t *tuneDaemons) changed(before, after *kube.Object) {
	if was, is := kube.Nodes.Of(before), kube.Nodes.Of(after); was != nil && is != nil && !kube.KubeletReady(was) && kube.KubeletReady(is) {
		t.queue.add(is.Name)
	}
	was, is := kube.TunedProfiles.Of(before), kube.TunedProfiles.Of(after)
	if is == nil || !respecified(before, after) && maps.Equal(was.Annotations, is.Annotations) {
		return
	}
	// Each node takes between one lag and two, so that a pool's reports are spread out.
	delay := t.queue.lag + t.queue.lag*time.Duration(crc32.ChecksumIEEE([]byte(is.Name))%5)/4
	if t.fault(TuningFlip, "") && (was == nil || was.Spec.Config.TunedProfile != is.Spec.Config.TunedProfile) {
		delay += 6 * t.lag // time enough for the pool to render and pick a node
	}
	t.queue.addAfter(is.Name, delay)
}

// sync mirrors upstream's changeSyncerTuneD and updateTunedProfile.
func (t *tuneDaemons) sync(ctx context.Context, name string) error {
	state, writer := t.state(), t.as(tuningManager)
	node, profile := kube.Nodes.Get(state, name), tuning.ProfileOf(state, name)
	if node == nil || profile == nil || !kube.KubeletReady(node) {
		return nil
	}
	ref := kube.Nodes.Ref("", name)
	if dependencies := profile.Annotations[tuning.DependenciesAnnotation]; dependencies != node.Annotations[tuning.DependenciesAnnotation] {
		t.queue.add(name) // the echo comes before the reload
		return writer.annotate(ctx, ref, fields{tuning.DependenciesAnnotation: dependencies})
	}
	daemon := t.daemonOf(node, profile)
	if t.reloads(daemon, node, profile) {
		if daemon.load(profile); t.spelled[daemon.line] != "" {
			daemon.line = t.spelled[daemon.line]
		}
	}
	if reported, has := node.Annotations[kube.BootCmdlineAnnotation]; !has || reported != daemon.line {
		t.logf("%s reports the arguments %q", name, daemon.line)
		if err := writer.annotate(ctx, ref, fields{kube.BootCmdlineAnnotation: daemon.line}); err != nil {
			return err
		}
	}
	status := daemon.status(profile, t.deferred[name], t.release)
	if status.TunedProfile == profile.Status.TunedProfile && slices.Equal(status.Conditions, profile.Status.Conditions) {
		return nil
	}
	return writer.merge(ctx, kube.TunedProfiles.Ref(kube.TuningNamespace, name), fields{"status": status}, "status")
}

// reloads decides whether a daemon loads its Profile now, and notes a change that has to wait.
func (t *tuneDaemons) reloads(daemon *tuneDaemon, node *corev1.Node, profile *kube.TunedProfile) bool {
	restarted := daemon.result == nil || daemon.bootID != node.Status.NodeInfo.BootID
	switched := daemon.profile != profile.Spec.Config.TunedProfile
	due := restarted || daemon.receive(profile) || t.deferred[node.Name]
	if restarted {
		daemon.bootID, daemon.result = node.Status.NodeInfo.BootID, nil
	}
	t.deferred[node.Name] = due && !restarted && tuning.Deferral(profile.Annotations[tuning.DeferredAnnotation]).Holds(switched)
	return due && !t.deferred[node.Name]
}
