package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/plan"
)

// edited is a small plan that reboots that many workers for a file with that text.
func edited(workers int, text string) *plan.Plan {
	origin := plan.Origin{Address: "machine_config.chrony", Source: plan.Source{File: "time.hcl", Line: 4}}
	file := plan.Part{Kind: plan.PartFile, Name: "/etc/chrony.conf"}
	diffs := []plan.Diff{{Part: file, Action: plan.Update, Before: "server old\n", After: text + "\n"}}
	p := &plan.Plan{
		Cluster: plan.Cluster{Release: "4.20.0"},
		Changes: []plan.Change{{Action: plan.Update, Ref: plan.Ref{Kind: "MachineConfig", Name: "99-worker-chrony"}, Origin: origin, Diffs: diffs}},
		Pools:   []plan.Pool{{Name: "worker", Changed: true, Certainty: plan.Exact, MaxUnavailable: workers, Diffs: diffs}},
	}
	for i := range workers {
		name := fmt.Sprint("worker-", i)
		p.Pools[0].Waves = append(p.Pools[0].Waves, []string{name})
		p.Nodes = append(p.Nodes, plan.Node{
			Name: name, PoolBefore: "worker", Pool: "worker", Action: plan.Reboot, Drain: true, Caused: true,
			Reasons: []plan.Reason{{Part: file, Action: plan.Reboot, Config: "99-worker-chrony", Origin: origin}},
		})
	}
	return p
}

func sampleMembers() []Member {
	stopped := edited(2, "server a")
	stopped.Findings = []plan.Finding{{Code: "quorum-at-risk", Severity: plan.Error, Summary: "etcd would lose its quorum"}}
	return []Member{
		{Name: "canary", Stage: new(1), Plan: edited(2, "server a")},
		{Name: "east", Stage: new(2), Plan: edited(5, "server a")},
		{Name: "west", Stage: new(2), Plan: edited(3, "server b")},
		{Name: "lab", Stage: new(2), Plan: &plan.Plan{Cluster: plan.Cluster{Release: "4.21.0"}}},
		{Name: "edge", Stage: new(3), Plan: stopped},
		{Name: "north", Stage: new(3), Err: errors.New("cannot reach it\nmore")},
	}
}

func fleetOf(members ...Member) *Fleet {
	var f Fleet
	for _, m := range members {
		f.Add(m)
	}
	return &f
}

func fleetAsJSON(w io.Writer, members []Member) error {
	f, document := &Fleet{}, NewFleetJSON(w)
	for _, m := range members {
		if err := document.Plan(m, f.Add(m)); err != nil {
			return err
		}
	}
	return document.EndPlans(f)
}

func hostileFleet() *Fleet {
	return fleetOf(Member{Name: attack, Plan: hostile()}, Member{Name: "b", Err: errors.New(attack)})
}

func TestClustersWithTheSameOutcomeShareARowAndTheOddOnesComeFirst(t *testing.T) {
	f := fleetOf(sampleMembers()...)
	golden(t, "clusters.txt", printed(t, func(w io.Writer) error { return f.Text(w, Style{}) }))
	golden(t, "clusters.md", printed(t, f.Markdown))

	var document struct {
		Clusters []struct{ Group int }
		Groups   []struct {
			Group    int
			Clusters []string
		}
	}
	if err := json.Unmarshal([]byte(printed(t, func(w io.Writer) error { return fleetAsJSON(w, sampleMembers()) })), &document); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(document), "{[{1} {1} {1} {2} {3} {4}] [{4 [north]} {3 [edge]} {2 [lab]} {1 [canary east west]}]}"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhatTellsOutcomesApart(t *testing.T) {
	for name, change := range map[string]func(*plan.Plan){
		"another action":  func(p *plan.Plan) { p.Nodes[0].Action = plan.Drain },
		"another pool":    func(p *plan.Plan) { p.Nodes[0].Pool = "master" },
		"another object":  func(p *plan.Plan) { p.Changes[0].Ref.Name = "other" },
		"a deletion":      func(p *plan.Plan) { p.Changes[0].Action = plan.Delete },
		"a paused pool":   func(p *plan.Plan) { p.Nodes[0].Deferred = true },
		"a guess":         func(p *plan.Plan) { p.Pools[0].Certainty = plan.Unknown },
		"a label at once": func(p *plan.Plan) { p.Nodes[0].LabelsGained = []string{"a=b"} },
		"a warning":       func(p *plan.Plan) { p.Findings = []plan.Finding{{Code: "static-pod", Severity: plan.Warning}} },
	} {
		odd := edited(2, "server a")
		change(odd)
		if fleetOf(Member{Name: "usual", Plan: edited(2, "server a")}).Add(Member{Name: "odd", Plan: odd}) != 2 {
			t.Errorf("a cluster with %s does not stand out", name)
		}
	}
}

func TestARowSaysThatItsRebootsWaitForARelease(t *testing.T) {
	p := edited(1, "server a")
	p.Nodes[0].Deferred = true
	if text := printed(t, func(w io.Writer) error { return fleetOf(Member{Name: "a", Plan: p}).Text(w, Style{}) }); !strings.Contains(text, "reboot: worker (once released)\n") {
		t.Errorf("got:\n%s", text)
	}
}

func TestForeignTextAddsNoMarkupToAFleetsReports(t *testing.T) {
	tags, page := elements(t, printed(t, hostileFleet().Markdown))
	if tags["<img"]+tags["<a"]+tags["<h1"] > 0 || tags["<details"] != tags["</details"] || tags["<tr"] != 3 {
		t.Errorf("the comment has %v:\n%s", tags, page)
	}
	if page := printed(t, hostileFleet().HTML); strings.Contains(page, "<img") || !strings.Contains(page, "&lt;img") {
		t.Errorf("the page is:\n%s", page)
	}
}

func TestAFleetsPublishedReportsWithholdPrivateFiles(t *testing.T) {
	p := edited(1, "hunter2")
	p.Changes[0].Diffs[0].Private = true
	f := fleetOf(Member{Name: "a", Plan: p})
	if text := printed(t, func(w io.Writer) error { return f.Text(w, Style{}) }); !strings.Contains(text, "+ hunter2") {
		t.Errorf("the text lacks the file:\n%s", text)
	}
	if published := printed(t, f.Markdown) + printed(t, f.HTML); strings.Contains(published, "hunter2") {
		t.Errorf("the private file is in:\n%s", published)
	}
}

func TestTheCommentOnAThousandOddClustersFitsAndCountsThemAll(t *testing.T) {
	var f Fleet
	for i := range 1000 {
		p := edited(2, strings.Repeat("a line\n", 50))
		p.Changes[0].Ref.Name = fmt.Sprint("config-", i)
		p.Findings = []plan.Finding{{Code: "static-pod", Severity: plan.Warning, Summary: fmt.Sprint("A pod starts in ", i)}}
		f.Add(Member{Name: fmt.Sprint("site-", i), Plan: p})
	}
	text := printed(t, f.Markdown)
	if len(text) > 65_536 || !strings.Contains(text, "2000 reboots in 1000 of 1000 clusters") || !strings.Contains(text, "Cut to fit a comment") {
		t.Errorf("%d bytes, from %s to %s", len(text), text[:200], text[len(text)-200:])
	}
}

func TestAFleetAnnotatesEachLineOnce(t *testing.T) {
	mistake := plan.Diagnostics{{Summary: "Missing variable pods", Source: plan.Source{File: "fleet.hcl", Line: 7}}}
	var annotations FleetAnnotations
	for _, m := range []Member{{Name: "a", Plan: edited(2, "a")}, {Name: "b", Plan: edited(2, "b")}, {Name: "c", Err: mistake}} {
		annotations.Add(m)
	}
	var got []string
	for _, annotation := range annotations.List() {
		got = append(got, fmt.Sprint(annotation.Source, " ", annotation.Summary, ": ", annotation.Detail))
	}
	want := []string{"fleet.hcl:7 Missing variable pods: Clusters: c.", "time.hcl:4 This reboots 2 nodes: worker-0, worker-1\nClusters: a, b."}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
