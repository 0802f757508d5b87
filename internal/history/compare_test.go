package history

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func (p *past) compare(from, to string) *Comparison {
	p.Helper()
	comparison, err := Compare(p.source(), p.name(from), p.source(), p.name(to))
	if err != nil {
		p.Fatal(err)
	}
	return comparison
}

// Comparing narrows both configs first. That must never change the answer.
func TestAComparisonAgreesWithTheModelOnTheWholeConfigs(t *testing.T) {
	paths := []string{"/etc/a", "/etc/b", "/etc/containers/policy.json", "/var/lib/kubelet/config.json"}
	for seed := range uint64(40) {
		random, p := rand.New(rand.NewPCG(seed, 16)), newPast(t)
		for round := range 2 {
			var config ignition.Config
			config.Ignition.Version = "3.4.0"
			for _, path := range lists.Filter(paths, func(string) bool { return random.IntN(2) == 0 }) {
				config.Storage.Files = append(config.Storage.Files, fixture.File(path, fmt.Sprint(random.IntN(2))))
			}
			if random.IntN(3) == 0 {
				config.Systemd.Units = []ignition.Unit{{Name: "a.service", Enabled: new(random.IntN(2) == 0)}}
			}
			if random.IntN(6) == 0 {
				config.Storage.Directories = []types.Directory{{Node: types.Node{Path: "/etc/folder"}}}
			}
			mc := arguments("70-a", []string{"nosmt"}[:random.IntN(5)/4]...)
			mc.Spec.Config.Raw, _ = ignition.Encode(config)
			p.write("someone", float64(round), mc)
		}
		from, to := p.configs[max(len(p.configs)-2, 0)], p.configs[len(p.configs)-1]
		whole := mco.NewModel(p.state).Step(kube.Nodes.Get(p.state, "worker-0"), kube.MachineConfigs.Get(p.state, from), kube.MachineConfigs.Get(p.state, to))
		got := p.compare(p.letter(from), p.letter(to))
		diffs := diff.Objects(p.state.Get(kube.MachineConfigs.Ref("", from)), p.state.Get(kube.MachineConfigs.Ref("", to)), diff.Mask{})
		p.equal(fmt.Sprint("seed ", seed), []any{got.Action, got.Services, got.Refusal, lists.Map(got.Changes, func(c Change) plan.Diff { return c.Diff })},
			[]any{whole.Action, whole.Services, whole.Refusal, lists.Filter(diffs, func(d plan.Diff) bool { return !strings.HasPrefix(d.Part.Name, "metadata.") })})
	}
}

func TestRedactedContentsAreNeverAnEmptyDifference(t *testing.T) {
	redacted := func(lengths ...int) *past {
		p := newPast(t)
		p.state.Note(plan.Finding{Code: plan.CodeRedactedSnapshot})
		p.write("someone", 0, withFile("50-a", "first"))
		p.write("someone", 1, withFile("50-a", "other"))
		for i, letter := range []string{"B", "C"} {
			mc := kube.MachineConfigs.Get(p.state, p.name(letter)).DeepCopy()
			mc.Spec = withFile("", string(redact.Redacted(lengths[i]))).Spec
			kube.MachineConfigs.Put(p.state, mc)
		}
		return p
	}
	p := redacted(5, 5)
	same := p.compare("B", "C")
	p.equal("the same length", []any{same.Differs(), same.Action, same.Assumed, same.Redacted}, []any{true, plan.Reboot, true, []plan.Part{{Kind: plan.PartFile, Name: "/etc/a"}}})
	p.equal("one config", p.compare("B", "B").Differs(), false)
	other := redacted(5, 6).compare("B", "C")
	p.equal("another length", []any{other.Assumed, other.Changes[0].Notes}, []any{false, []string{"the must-gather has redacted the contents"}})
}

func TestANameThatStandsForNoConfigIsRefusedWithTheReason(t *testing.T) {
	p := newPast(t)
	p.write("someone", 0, arguments("70-a", "a=1"))
	p.state.Delete(kube.MachineConfigs.Ref("", p.name("B")))
	kube.Pools.Put(p.state, fixture.Pool("worker-1"))
	for name, want := range map[string]string{
		"worker-0":       "has been pruned",
		"worker-1":       "Write node/worker-1 or pool/worker-1",
		"mcp/worker-1":   "has no rendered config yet",
		"mastr":          `Did you mean "master"?`,
		p.name("A")[:22]: `Did you mean "` + p.name("A"),
		"":               "Its pools are master, worker",
	} {
		if _, err := Compare(p.source(), name, p.source(), "master"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}
