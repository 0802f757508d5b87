package planfile

import (
	"strings"
	"testing"

	"github.com/poolform/poolform/plan"
)

func approved() Outcome {
	return Outcome{
		Cluster: Cluster{ID: "one", Release: "4.20.1"},
		Changes: []Change{{Action: plan.Update, Ref: Ref{Kind: "MachineConfig", Name: "a"}, Parts: []Part{{plan.PartFile, "/etc/a"}}, Before: "old", After: "new"}},
		Pools:   []Pool{{Name: "master", RenderedBefore: "m1", Digest: "m"}, {Name: "worker", RenderedBefore: "w1", Digest: "w", Moves: true, MaxUnavailable: 1}},
		Nodes: []Node{
			{Name: "master-0", Pool: "master", Action: plan.Reboot, Drain: true},
			{Name: "worker-0", Pool: "worker", Action: plan.Live, Services: []string{"restart a"}, Caused: true},
		},
	}
}

func TestOnlyWhatThePlanDoesMakesItStale(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Outcome)
		// says is empty for no difference. begun is whether it also counts for an apply that has begun.
		says  string
		begun bool
	}{
		"another's rollout ends":    {func(o *Outcome) { o.Nodes[0].Action, o.Pools[0].Digest = plan.Unchanged, "m2" }, "", false},
		"an untouched node joins":   {func(o *Outcome) { o.Nodes = append(o.Nodes, Node{Name: "x", Action: plan.Unchanged}) }, "", false},
		"a snapshot had no digest":  {func(o *Outcome) { o.Pools[1].Digest = "" }, "", false},
		"another cluster":           {func(o *Outcome) { o.Cluster.ID = "two" }, "another cluster: one, and this is two", true},
		"a worse action":            {func(o *Outcome) { o.Nodes[1].Action = plan.Reboot }, "node worker-0: planned live (restart a)", true},
		"another service":           {func(o *Outcome) { o.Nodes[1].Services = []string{"restart b"} }, "now live (restart b)", true},
		"other content":             {func(o *Outcome) { o.Pools[1].Digest = "w2" }, "pool worker: it would render other content", true},
		"another change":            {func(o *Outcome) { o.Changes[0].Ref.Name = "b" }, "update MachineConfig/b (/etc/a): not in the plan", true},
		"a change is done":          {func(o *Outcome) { o.Changes = nil }, "no longer needed", false},
		"a node is done":            {func(o *Outcome) { o.Nodes[1] = Node{Name: "worker-0", Pool: "worker", Action: plan.Unchanged} }, "now unchanged", false},
		"an edit by hand":           {func(o *Outcome) { o.Changes[0].Parts[0].Name = "/etc/b" }, "now update MachineConfig/a (/etc/b)", false},
		"an edit of the same part":  {func(o *Outcome) { o.Changes[0].Before = "edited" }, "MachineConfig/a has changed since the plan was made", true},
		"the write is already made": {func(o *Outcome) { o.Changes[0].Before = "new" }, "has changed since", false},
		"the pool has moved to what the plan renders anyway": {func(o *Outcome) { o.Pools[1].RenderedBefore = "w2" }, "", false},
		"a faster pace":            {func(o *Outcome) { o.Pools[1].MaxUnavailable = 3 }, "planned 1 at a time, now 3", false},
		"an unsure pool has moved": {func(o *Outcome) { o.Pools[1].Digest, o.Pools[1].RenderedBefore = "", "w2" }, "moved from w1 to w2", false},
	} {
		now := approved()
		test.change(&now)
		got := strings.Join(Differences(approved(), now), "\n")
		if !strings.Contains(got, test.says) || (got == "") != (test.says == "") {
			t.Errorf("%s: got %q, want %q", name, got, test.says)
		}
		if excess := Excess(approved(), now); (len(excess) > 0) != test.begun {
			t.Errorf("%s, once begun: got %q", name, excess)
		}
	}
}

func TestAPlanThatDoesNotSayWhatItOverwritesIsStaleOnceItsPoolHasMoved(t *testing.T) {
	saved, now := approved(), approved()
	saved.Changes[0].Before, saved.Changes[0].After = "", ""
	if got := Differences(saved, now); len(got) > 0 {
		t.Errorf("with nothing changed: %q", got)
	}
	now.Changes[0].Before, now.Pools[1].RenderedBefore = "edited", "w2"
	if got := strings.Join(Differences(saved, now), "\n"); got != "pool worker: it has moved from w1 to w2" {
		t.Errorf("got %q", got)
	}
}
