package sandbox

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/nfd"
)

func init() { register(standIn{name: DiscoveryMaster, share: 0.5, start: startDiscoveryMaster}) }

// discoveryMaster plays nfd-master, which turns NodeFeatures and rules into labels whether or not a pool is paused.
type discoveryMaster struct {
	*world
	mu sync.Mutex
	// reported holds the nodes whose NodeFeature has come or gone. Others keep
	// the labels that they were loaded with: a dump may just lack their NodeFeature.
	reported map[string]bool
	// removed is the instance, once it has been deleted.
	removed *kube.NodeFeatureDiscovery
}

func startDiscoveryMaster(w *world, q *queue) handlers {
	m := &discoveryMaster{world: w, reported: map[string]bool{}}
	note := func(o *kube.Object) {
		if kube.NodeFeatures.Of(o) != nil {
			m.reported[o.Meta.GetName()] = true
		}
	}
	for _, o := range slices.Concat(w.loaded.List(kube.NodeFeatures.KindInfo), w.loaded.List(kube.ForkNodeFeatures.KindInfo)) {
		note(o)
	}
	return handlers{
		changed: func(before, after *kube.Object) {
			o := either(before, after)
			if !slices.Contains(DiscoveryKinds(), o.Kind) || !respecified(before, after) {
				return
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			if note(o); o.Kind == kube.Discoveries.KindInfo {
				if m.removed = nil; after == nil {
					m.removed = kube.Discoveries.Of(before)
				}
			}
			q.add(singleton)
		},
		sync: m.sync,
	}
}

func (m *discoveryMaster) sync(ctx context.Context, _ string) error {
	state := m.state()
	m.mu.Lock()
	reported, removed := maps.Clone(m.reported), m.removed
	m.mu.Unlock()
	master := nfd.Read(state)
	prune := removed != nil && removed.Spec.PrunerOnDelete
	if !prune && (removed != nil || !master.Running) {
		return nil
	}
	for _, node := range kube.Nodes.List(state) {
		labels := master.Labels(node)
		switch {
		case prune:
			labels = nil
		case !reported[node.Name] && master.Covers(node):
			for _, key := range nfd.Owned(node) {
				if _, given := labels[key]; !given {
					labels[key] = node.Labels[key]
				}
			}
		}
		relabelled := nfd.Relabel(node, labels)
		metadata := fields{"labels": changes(node.Labels, relabelled.Labels), "annotations": changes(node.Annotations, relabelled.Annotations)}
		if maps.Equal(node.Labels, relabelled.Labels) && maps.Equal(node.Annotations, relabelled.Annotations) {
			continue
		}
		if err := m.as("nfd-master").patch(ctx, kube.Nodes.Ref("", node.Name), fields{"metadata": metadata}); err != nil {
			return err
		}
		m.logf("NFD relabelled %s", node.Name)
	}
	return nil
}

// changes is the merge patch from one map to another.
func changes(from, to map[string]string) fields {
	patch := fields{}
	for key := range from {
		if _, stays := to[key]; !stays {
			patch[key] = nil
		}
	}
	for key, value := range to {
		if was, had := from[key]; !had || was != value {
			patch[key] = value
		}
	}
	return patch
}
