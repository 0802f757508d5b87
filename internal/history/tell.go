package history

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// teller holds one call of Tell.
type teller struct {
	*view
	source  Source
	runs    []runlog.Run
	events  []*corev1.Event // oldest first
	members map[string][]*corev1.Node
}

// Tell gives the story of a node or a pool, or of every pool if the subject is zero. It leaves out the entries before
// since, except for the one that explains a node's last boot.
func Tell(source Source, subject Subject, since time.Time) *Story {
	t := &teller{view: newView(source.State), source: source, events: kube.Events.List(source.State), members: mco.NodesByPool(source.State)}
	slices.SortFunc(t.events, func(a, b *corev1.Event) int {
		return cmp.Or(lastSeen(a).Compare(lastSeen(b)), cmp.Compare(kube.Revision(a.ResourceVersion), kube.Revision(b.ResourceVersion)))
	})
	story := &Story{Since: since, Gaps: slices.Clone(source.Gaps)}
	log, err := runlog.Of(source.State)
	if t.runs = log.Runs; err != nil {
		story.Gaps = append(story.Gaps, words.Capitalize(words.Sentence(err.Error())))
	}
	node, pools := (*corev1.Node)(nil), PoolsOf(source.State, subject)
	if subject.Kind == NodeSubject {
		node = kube.Nodes.Get(source.State, subject.Name)
		story.Node = &NodeStory{Name: node.Name, Pool: mco.Membership(source.State)[node.Name].Pool, Current: mco.CurrentConfig(node), Desired: mco.DesiredConfig(node)}
	}
	var entries [][]Entry
	for _, pool := range pools {
		entries = append(entries, t.entries(pool, node))
	}
	if node != nil {
		own := slices.Index(pools, kube.RenderedFor(story.Node.Current))
		story.Node.Boot = t.boot(node, slices.Concat(entries[max(own, 0):own+1]...))
	}
	for i, pool := range pools {
		story.Pools = append(story.Pools, t.timeline(pool, entries[i], story))
	}
	story.Runs = lists.Filter(t.runs, func(run runlog.Run) bool {
		return !run.Ended.Before(since) && (subject.Kind == "" || slices.ContainsFunc(run.Pools, func(p runlog.Pool) bool { return slices.Contains(pools, p.Name) }))
	})
	return story
}

// PoolsOf lists the pools in a subject's story. A node that is changing pools has two.
func PoolsOf(state *kube.State, subject Subject) []string {
	switch subject.Kind {
	case PoolSubject:
		return []string{subject.Name}
	case NodeSubject:
		pools := []string{kube.RenderedFor(mco.CurrentConfig(kube.Nodes.Get(state, subject.Name))), mco.Membership(state)[subject.Name].Pool}
		return slices.DeleteFunc(slices.Compact(pools), func(pool string) bool { return pool == "" })
	}
	return kube.Names(kube.Pools.List(state))
}

// Taken returns the latest time that a state mentions, which is about when a snapshot was taken.
func Taken(state *kube.State) (latest time.Time) {
	note := func(t time.Time) {
		if t.After(latest) {
			latest = t
		}
	}
	for _, o := range state.All() {
		note(cmp.Or(lastWrite(o.Meta), o.Meta.GetCreationTimestamp().Time))
		if node := kube.Nodes.Of(o); node != nil {
			for _, condition := range node.Status.Conditions {
				note(condition.LastHeartbeatTime.Time)
			}
		}
	}
	return latest
}

func (t *teller) timeline(pool string, entries []Entry, story *Story) Timeline {
	timeline := Timeline{Pool: pool}
	if live := kube.Pools.Get(t.state, pool); live != nil {
		timeline.Target = live.Spec.Configuration.Name
	}
	explains := -1
	if story.Node != nil {
		explains = entryFor(entries, story.Node.Boot.Config, story.Node.Boot.Time)
	}
	for i, e := range entries {
		if recent := !e.Time.Before(story.Since) || e.Time.IsZero() && i == len(entries)-1; recent || i == explains {
			timeline.Entries = append(timeline.Entries, e)
		} else {
			timeline.Earlier++
		}
	}
	return timeline
}

// entryFor returns the index of the entry under which a pool had a config at some time, or -1 if it never had it.
func entryFor(entries []Entry, config string, when time.Time) int {
	found := -1
	for i := range entries {
		if entries[i].Config == config && (found < 0 || when.IsZero() || !entries[i].Time.Truncate(time.Second).After(when)) {
			found = i
		}
	}
	return found
}

// entries returns all of a pool's entries. Their costs and updates are those of the node, if that is not nil.
func (t *teller) entries(name string, node *corev1.Node) []Entry {
	entries := t.sequence(name)
	previous := -1
	for i := range entries {
		if e := &entries[i]; !e.Missing {
			if previous >= 0 {
				e.Previous, e.Skipped = entries[previous].Config, lists.Map(entries[previous+1:i], func(skipped Entry) string { return skipped.Config })
			}
			previous = i
		}
	}
	typical := node
	if members := t.members[name]; node == nil && len(members) > 0 {
		typical = members[0]
	}
	// Each processor takes a stretch of the entries, with a model of its own.
	var workers sync.WaitGroup
	stretch := max(len(entries)/runtime.GOMAXPROCS(0)+1, 20)
	for start := 0; start < len(entries); start += stretch {
		v := t.view
		if start > 0 {
			v = newView(t.state)
		}
		workers.Go(func() {
			v.addSteps(kube.Pools.Get(v.state, name), typical, entries, start, min(start+stretch, len(entries)))
		})
	}
	workers.Wait()
	t.addNodes(name, entries, node)
	return entries
}

// addSteps fills in the steps of the entries from start up to end.
func (v *view) addSteps(pool *mcfgv1.MachineConfigPool, node *corev1.Node, entries []Entry, start, end int) {
	var last *outline
	for i := start; i < end; i++ {
		e := &entries[i]
		if e.Previous == "" {
			continue
		}
		from, to := kube.MachineConfigs.Get(v.state, e.Previous), kube.MachineConfigs.Get(v.state, e.Config)
		if last == nil {
			last = outlineOf(from)
		}
		next := outlineOf(to)
		p, when := newPair(from, to, last, next), span{after: entries[i-1-len(e.Skipped)].Time, before: e.Time, run: e.Run}
		last, e.Step = next, new(v.step(node, p))
		for j := range e.Step.Changes {
			e.Step.Changes[j].Causes = v.causesInPast(pool, p, e.Step.Changes[j].Part, when)
		}
		if !e.WentBack {
			e.Upgrade = v.upgrade(from, to)
		}
		e.Vanished = v.vanished(pool, p, e)
	}
}

// upgrade names the release that rendered a config, if another release or another build of it rendered the one before.
func (v *view) upgrade(from, to *mcfgv1.MachineConfig) string {
	was, is := from.Annotations[kube.ReleaseAnnotation], to.Annotations[kube.ReleaseAnnotation]
	if was != is && was != "" {
		return is
	}
	if version := kube.ClusterVersions.Get(v.state, "version"); version != nil && from.Spec.OSImageURL != to.Spec.OSImageURL {
		for _, update := range version.Status.History {
			if from.CreationTimestamp.Before(&update.StartedTime) && !to.CreationTimestamp.Before(&update.StartedTime) &&
				(update.CompletionTime == nil || to.CreationTimestamp.Before(update.CompletionTime)) {
				return update.Version
			}
		}
	}
	return ""
}

// addNodes says which nodes took each config, and which run it now.
func (t *teller) addNodes(pool string, entries []Entry, only *corev1.Node) {
	type visit struct {
		entry int
		node  string
	}
	known := map[visit]bool{}
	add := func(config string, update Update) {
		if kube.RenderedFor(config) != pool || only != nil && update.Node != only.Name {
			return
		}
		if at := entryFor(entries, config, update.Time); at >= 0 && !known[visit{at, update.Node}] {
			known[visit{at, update.Node}], entries[at].Updates = true, append(entries[at].Updates, update)
		}
	}
	for _, run := range t.runs {
		for _, n := range run.Nodes {
			if n.Action != plan.Unchanged {
				add(n.To, Update{Node: n.Name, Time: n.Started, Action: n.Action, Run: run.ID, Gate: n.Gate})
			}
		}
	}
	for _, event := range t.events {
		if kube.TellsOfBoot(event) && event.Reason == kube.EventReboot {
			add(kube.RenderedNameIn(event.Message), Update{Node: event.InvolvedObject.Name, Time: lastSeen(event), Action: plan.Reboot})
		}
	}
	latest := map[string]int{}
	for i := range entries {
		latest[entries[i].Config] = i
	}
	for _, node := range kube.Nodes.List(t.state) {
		if at, has := latest[mco.CurrentConfig(node)]; has && (only == nil || node == only) {
			entries[at].Running = append(entries[at].Running, node.Name)
		}
	}
}
