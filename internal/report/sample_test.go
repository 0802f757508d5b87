package report

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/poolform/poolform/plan"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

// sample has something of everything that a report shows.
func sample() *plan.Plan {
	chrony := plan.Origin{Address: "machine_config.chrony", Source: plan.Source{File: "time.hcl", Line: 4}}
	rt := plan.Origin{Address: "pool.worker-rt", Source: plan.Source{File: "pools.hcl", Line: 9}}
	tuning := plan.Origin{Address: "tuning_profile.realtime", Source: plan.Source{File: "tuning.hcl", Line: 1}}
	file := plan.Part{Kind: plan.PartFile, Name: "/etc/chrony.conf"}
	arguments := plan.Part{Kind: plan.PartKernelArguments}
	edit := []plan.Diff{{Part: file, Action: plan.Update, Before: "server ntp1 iburst\nrtcsync\n", After: "server ntp2 iburst\nrtcsync\n"}}
	field := func(name, value string) []plan.Diff {
		return []plan.Diff{{Part: plan.Part{Kind: plan.PartField, Name: name}, Action: plan.Create, After: value}}
	}
	join := func(name string) plan.Change {
		return plan.Change{
			Action: plan.Update, Ref: plan.Ref{Kind: "Node", Name: name}, Origin: rt, Write: plan.Write{Shared: true},
			Diffs: field("metadata.labels.node-role.kubernetes.io/worker-rt", `""`),
		}
	}
	restart := plan.Reason{Part: file, Action: plan.Live, Config: "99-worker-chrony", Origin: chrony}
	live := func(name, pool string) plan.Node {
		return plan.Node{
			Name: name, Zone: "a", PoolBefore: pool, Pool: pool, Action: plan.Live, Caused: true,
			Services: []string{"restart chronyd.service"}, Reasons: []plan.Reason{restart},
		}
	}
	reboot := func(name, zone string) plan.Node {
		return plan.Node{
			Name: name, Zone: zone, PoolBefore: "worker", Pool: "worker-rt", Action: plan.Reboot, Drain: true, Caused: true,
			Immediate: []string{"tuning profile realtime"}, LabelsGained: []string{"node-role.kubernetes.io/worker-rt="},
			Reasons: []plan.Reason{restart, {Part: arguments, Action: plan.Reboot, Config: "50-nto-worker-rt", Origin: tuning}},
		}
	}
	return &plan.Plan{
		Name: "prod", Cluster: plan.Cluster{ID: "id", Name: "lab", Release: "4.20.0"},
		Changes: []plan.Change{
			{Action: plan.Create, Ref: plan.Ref{Kind: "MachineConfigPool", Name: "worker-rt"}, Origin: rt, Diffs: field("spec.machineConfigSelector.matchExpressions", "[]")},
			{Action: plan.Update, Ref: plan.Ref{Kind: "MachineConfig", Name: "99-master-chrony"}, Origin: chrony, Diffs: edit},
			{Action: plan.Update, Ref: plan.Ref{Kind: "MachineConfig", Name: "99-worker-chrony"}, Origin: chrony, Diffs: edit},
			{Action: plan.Create, Ref: plan.Ref{Kind: "Tuned", Name: "realtime"}, Origin: tuning, Diffs: field("spec.profile[realtime].data", "[main]\ninclude=realtime\n")},
			{Action: plan.Delete, Ref: plan.Ref{Kind: "MachineConfig", Name: "99-edge-token"}, Diffs: []plan.Diff{
				{Part: plan.Part{Kind: plan.PartFile, Name: "/etc/token"}, Action: plan.Delete, Secret: true},
			}},
			join("worker-2"), join("worker-3"),
		},
		Pools: []plan.Pool{
			{Name: "edge", Changed: true, Certainty: plan.Exact, Rendered: new("rendered-edge-1")},
			{Name: "master", Changed: true, Certainty: plan.Exact, MaxUnavailable: 1, Waves: [][]string{{"master-0"}}, Diffs: edit},
			{Name: "worker", Changed: true, Certainty: plan.Likely, MaxUnavailable: 2, Waves: [][]string{{"worker-0", "worker-1"}}, Diffs: edit},
			{
				Name: "worker-rt", Changed: true, Certainty: plan.Exact, MaxUnavailable: 1, Waves: [][]string{{"worker-3"}, {"worker-2"}},
				KernelArguments: plan.KernelArguments{Unknown: true},
				Diffs:           []plan.Diff{edit[0], {Part: arguments, Action: plan.Create, After: "nosoftlockup\n"}},
			},
		},
		Nodes: []plan.Node{
			live("master-0", "master"), {Name: "windows-0", Action: plan.Unchanged}, live("worker-0", "worker"), live("worker-1", "worker"),
			reboot("worker-2", "a"), reboot("worker-3", "b"),
		},
		Findings: []plan.Finding{{
			Code: "static-pod", Severity: plan.Warning, Summary: "A pod will start on 2 nodes", Detail: "The kubelet runs it.",
			Fix: "Move the file.", Snippet: "guard {\n}\n", Nodes: []string{"worker-0", "worker-1"}, Source: chrony.Source,
		}},
		Outputs:  []plan.Output{{Name: "pool", Value: json.RawMessage(`"worker-rt"`)}, {Name: "token", Sensitive: true}},
		Estimate: 22 * time.Minute, NodeTime: 10 * time.Minute,
	}
}

// attack is text that means something to a terminal, a CI runner, Markdown and HTML.
const attack = "x\x1b[2J\r\n::error::y\n# h | ```\n</details></pre></script><img src=x onerror=alert(1)> [l](http://example.com) www.example.com @all *b* \u202e\u009b"

// hostile has the attack in every place that a user or a cluster fills.
func hostile() *plan.Plan {
	origin := plan.Origin{Address: attack, Source: plan.Source{File: attack, Line: 1}}
	diffs := []plan.Diff{
		{Part: plan.Part{Kind: plan.PartFile, Name: attack}, Action: plan.Update, Before: attack + "\na\n", After: attack + "\nb\n", Notes: []string{attack}},
		{Part: plan.Part{Kind: plan.PartField, Name: attack}, Action: plan.Create, After: attack},
	}
	return &plan.Plan{
		Name: attack, Cluster: plan.Cluster{Name: attack, Release: attack},
		Changes: []plan.Change{{Action: plan.Update, Ref: plan.Ref{Kind: "MachineConfig", Name: attack}, Origin: origin, Note: attack, Diffs: diffs}},
		Pools:   []plan.Pool{{Name: attack, Waves: [][]string{{attack}}, Diffs: append(diffs, plan.Diff{Part: plan.Part{Kind: plan.PartUnit, Name: attack}, After: attack})}},
		Nodes: []plan.Node{
			{Name: attack, Zone: attack, Pool: attack, Action: plan.Reboot, Immediate: []string{attack}, Reasons: []plan.Reason{
				{Part: diffs[0].Part, Action: plan.Reboot, Config: attack, Origin: origin, Detail: attack},
			}},
			{Name: "other", Pool: attack, Action: plan.Live, Services: []string{attack}},
		},
		Findings: []plan.Finding{{
			Code: "code", Severity: plan.Error, Summary: attack, Detail: attack, Fix: attack, Snippet: attack, Nodes: []string{attack}, Source: origin.Source,
		}},
		Outputs: []plan.Output{{Name: attack, Value: json.RawMessage(`"\u202e"`)}},
	}
}

// large has that many workers in three zones, of which every other pool reboots.
func large(nodes int) *plan.Plan {
	p := sample()
	template := p.Nodes[4]
	p.Nodes, p.Pools = nil, nil
	for i := range 4 {
		p.Pools = append(p.Pools, plan.Pool{Name: fmt.Sprint("pool-", i), Certainty: plan.Exact, MaxUnavailable: 1, Diffs: sample().Pools[3].Diffs})
	}
	for i := range nodes {
		node, pool := template, &p.Pools[i%4]
		node.Name, node.Zone, node.Pool = fmt.Sprintf("node-%04d", i), fmt.Sprint("zone-", i%3), pool.Name
		if i%2 == 1 {
			node.Action, node.Reasons = plan.Live, node.Reasons[:1]
		}
		p.Nodes, pool.Waves = append(p.Nodes, node), append(pool.Waves, []string{node.Name})
	}
	return p
}

func printed(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}
