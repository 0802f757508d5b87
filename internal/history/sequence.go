package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/runlog"
)

const (
	// clockSkew is how far the clock of a machine that runs poolform may be from the cluster's.
	clockSkew = 5 * time.Minute
	// staleView is how long after a render the node controller may still name the pool's previous config.
	staleView = 10 * time.Second
)

// sighting is a sign that a pool had a config at some time. A rendered config is created only once, so a pool's return
// to one shows only in events, in the record of runs, and in the pool itself.
type sighting struct {
	config   string
	time     time.Time
	revision uint64 // orders those of one second
	created  bool   // it is the config's creation
	run      *runlog.Run
}

// sequence returns the configs that a pool has had, oldest first, without their steps.
func (t *teller) sequence(name string) []Entry {
	sightings := t.creations(name)
	sightings = slices.Concat(sightings, t.inRuns(name, sightings), t.inEvents(name))
	slices.SortStableFunc(sightings, func(a, b sighting) int {
		return cmp.Or(a.time.Truncate(time.Second).Compare(b.time.Truncate(time.Second)), cmp.Compare(a.revision, b.revision))
	})
	var (
		entries   []Entry
		confirmed bool // something besides its creation has shown the last entry
	)
	for _, s := range sightings {
		last := len(entries) - 1
		switch {
		case last >= 0 && entries[last].Config == s.config:
			confirmed, entries[last].Run = true, cmp.Or(entries[last].Run, s.run)
			continue
		case last >= 1 && !s.created && s.run == nil && !confirmed && entries[last-1].Config == s.config && s.time.Sub(entries[last].Time) < staleView:
			continue
		}
		entries, confirmed = append(entries, Entry{Config: s.config, Time: s.time, TimeBasis: Recorded, Run: s.run}), !s.created
	}
	entries = t.withPresent(name, entries)
	seen := map[string]bool{}
	for i := range entries {
		e := &entries[i]
		config := kube.MachineConfigs.Get(t.state, e.Config)
		e.Missing, e.WentBack, seen[e.Config] = config == nil, seen[e.Config], true
		if e.WentBack && config != nil {
			e.FirstRendered = config.CreationTimestamp.Time
		}
	}
	return entries
}

func (t *teller) creations(pool string) (sightings []sighting) {
	for _, name := range t.source.Rendered[pool] {
		if mc := kube.MachineConfigs.Get(t.state, name); mc != nil {
			sightings = append(sightings, sighting{config: name, time: mc.CreationTimestamp.Time, revision: kube.Revision(mc.ResourceVersion), created: true})
		}
	}
	return sightings
}

// inRuns gives each creation the run that caused it, and returns what the other runs saw.
func (t *teller) inRuns(pool string, creations []sighting) (sightings []sighting) {
	index := map[string]int{}
	for i, s := range creations {
		index[s.config] = i
	}
	for i := range t.runs {
		run := &t.runs[i]
		for _, seen := range lists.Filter(run.Pools, func(p runlog.Pool) bool { return p.Name == pool }) {
			s := sighting{config: seen.To, time: seen.At, revision: kube.Revision(seen.Revision)}
			if seen.From != seen.To || run.Outcome == runlog.Undone {
				s.run = run
			}
			to, exists := index[seen.To]
			if from, known := index[seen.From]; exists && s.run != nil && creations[to].run == nil && (!known || from < to) &&
				creations[to].time.After(run.Started.Add(-clockSkew)) && creations[to].time.Before(run.Ended.Add(clockSkew)) {
				creations[to].run = run
				continue
			}
			// The clocks may differ, and a run that changed nothing must not look like a return because of that.
			if s.run != nil && (!exists || !s.time.Before(creations[to].time)) {
				sightings = append(sightings, s)
			}
		}
	}
	return sightings
}

func (t *teller) inEvents(pool string) (sightings []sighting) {
	for _, event := range t.events {
		config := kube.RenderedNameIn(event.Message)
		if !kube.TellsOfTarget(event) || event.InvolvedObject.Name != pool || kube.RenderedFor(config) != pool {
			continue
		}
		last := sighting{config: config, time: lastSeen(event), revision: kube.Revision(event.ResourceVersion)}
		// An event that stands for several has the message of only the last.
		if first := event.FirstTimestamp.Time; !first.IsZero() && first.Before(last.time) && !strings.HasPrefix(event.Message, "(combined") {
			sightings = append(sightings, sighting{config: config, time: first, revision: last.revision})
		}
		sightings = append(sightings, last)
	}
	return sightings
}

func lastSeen(event *corev1.Event) time.Time {
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}

// withPresent makes the entries agree with the pool as it is: they end in its target, and have every config that is in use.
func (t *teller) withPresent(name string, entries []Entry) []Entry {
	pool := kube.Pools.Get(t.state, name)
	if pool == nil {
		return entries
	}
	target := pool.Spec.Configuration.Name
	for _, config := range lists.Keys(t.state.NamedConfigs()) {
		if kube.RenderedFor(config) == name && config != target && !slices.ContainsFunc(entries, func(e Entry) bool { return e.Config == config }) {
			entries = slices.Insert(entries, 0, Entry{Config: config}) // pruning takes the oldest first
		}
	}
	if target == "" || len(entries) > 0 && entries[len(entries)-1].Config == target {
		return entries
	}
	entry := Entry{Config: target}
	if when := retargeted(pool); !when.IsZero() && (len(entries) == 0 || !when.Before(entries[len(entries)-1].Time.Truncate(time.Second))) {
		entry.Time, entry.TimeBasis = when, Inferred
	}
	return append(entries, entry)
}

// retargeted guesses when a pool got its target: when that field was last written, or when a rollout last began or ended.
func retargeted(pool *mcfgv1.MachineConfigPool) time.Time {
	if written := managerOf(pool, span{}, "f:spec", "f:configuration").Time; !written.IsZero() {
		return written
	}
	for _, condition := range pool.Status.Conditions {
		if condition.Type == mcfgv1.MachineConfigPoolUpdated {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Time{}
}
