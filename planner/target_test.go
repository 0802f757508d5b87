package planner_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// fromHCL loads the configuration "lab". The module in ./child makes a config for the pool that it is given, and a pool of its own.
func fromHCL(t testing.TB, text string, targets ...string) *plan.Desired {
	t.Helper()
	dir := t.TempDir()
	for name, contents := range map[string]string{
		"main.hcl": "poolform {\n name = \"lab\"\n}\n" + text,
		"child/main.hcl": `variable "pool" {}
variable "unused" { default = "" }
machine_config "inner" {
  pools = [var.pool]
  kernel_arguments = ["inner=1"]
}
pool "spare" { nodes = ["worker-0"] }
output "pool" { value = pool.spare.name }
`,
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	desired, err := hcl.Load(dir, hcl.Options{Targets: targets})
	if err != nil {
		t.Fatal(err)
	}
	return desired
}

func fileBlock(name, pool, contents string) string {
	return fmt.Sprintf("machine_config %q {\n pools = [%s]\n file \"/etc/%s.conf\" { content = %q }\n}\n", name, pool, name, contents)
}

func kubeletBlock(name, pool string, settings ...string) string {
	return fmt.Sprintf("kubelet %q {\n pools = [%q]\n %s\n}\n", name, pool, strings.Join(settings, "\n "))
}

const infraPool = "pool \"infra\" { nodes = [\"worker-3\"] }\n"

func changesOf(p *plan.Plan) string {
	return strings.Join(lists.Map(p.Changes, func(c plan.Change) string { return string(c.Action) + " " + c.Ref.String() }), ", ")
}

func leftOutOf(p *plan.Plan) string {
	return strings.Join(lists.Map(p.Targeting.LeftOut, func(l plan.LeftOut) string { return fmt.Sprint(l.Action, " ", l.Ref, " ", l.Address) }), ", ")
}

func kubeletSettings(state *kube.State, pool string) string {
	o := state.Get(kube.KubeletConfigs.Ref("", "lab-"+pool))
	if o == nil {
		return "none"
	}
	return string(jsonobj.Encode(jsonobj.Get(jsonobj.Of(o.JSON), "spec", "kubeletConfig")))
}

func TestATargetLeavesOtherChangesAndDeletionsOutAndListsThem(t *testing.T) {
	const w = `"worker"`
	state := applied(t, lab(), fromHCL(t, fileBlock("edited", w, "1")+fileBlock("removed", w, "1")+infraPool))
	next := fileBlock("edited", w, "2") + fileBlock("urgent", `"master"`, "1")

	r := planned(t, state, fromHCL(t, next, "machine_config.urgent"))
	equal(t, "changes", changesOf(r.Plan), "create MachineConfig/99-master-urgent")
	equal(t, "reboots", r.Count(plan.Reboot), 3)
	equal(t, "left out", leftOutOf(r.Plan), "update MachineConfig/99-worker-edited machine_config.edited, update Node/worker-3 pool.infra, "+
		"delete MachineConfig/99-worker-removed machine_config.removed, delete MachineConfigPool/infra pool.infra")
	contains(t, r.finds("targeted", plan.Warning).Detail, "Left out: delete MachineConfig/99-worker-removed (machine_config.removed)")

	equal(t, "a block that is gone", changesOf(planned(t, state, fromHCL(t, next, "machine_config.removed")).Plan), "delete MachineConfig/99-worker-removed")
	equal(t, "a pool that is gone", changesOf(planned(t, state, fromHCL(t, next, "pool.infra")).Plan), "update Node/worker-3, delete MachineConfigPool/infra")
	all := planned(t, state, fromHCL(t, next, "pool.infra", "machine_config.removed", "machine_config.edited", "machine_config.urgent"))
	equal(t, "all targets", changesOf(all.Plan), changesOf(planned(t, state, fromHCL(t, next)).Plan))
	all.finds("targeted", plan.Info)
}

func TestATargetBringsInWhatItDependsOn(t *testing.T) {
	const policies = `
disruption_policy {
  file "/etc/agent.conf" { restart = ["agent.service"] }
}
disruption_policy {
  file "/etc/kubernetes/kubelet.conf" { restart = ["kubelet.service"] }
}
`
	const call = "module \"m\" {\n source = \"./child\"\n pool = %s\n unused = %s\n}\n"
	for name, test := range map[string]struct{ text, target, needed string }{
		"a reference":                {infraPool + fileBlock("a", "pool.infra.name", "1"), "machine_config.a", "pool.infra"},
		"a reference through locals": {infraPool + "locals {\n x = local.y\n y = pool.infra.name\n}\n" + fileBlock("a", "local.x", "1"), "machine_config.a", "pool.infra"},
		"a new pool by its name":     {infraPool + fileBlock("a", `"infra"`, "1"), "machine_config.a", "pool.infra"},
		"not what depends on it":     {infraPool + fileBlock("a", "pool.infra.name", "1"), "pool.infra", ""},
		"a module's argument":        {infraPool + fmt.Sprintf(call, "pool.infra.name", `""`), "module.m", "pool.infra"},
		"not an unused argument":     {infraPool + fmt.Sprintf(call, `"worker"`, "pool.infra.name"), "module.m.machine_config.inner", ""},
		"a module's output":          {fmt.Sprintf(call, `"worker"`, `""`) + fileBlock("a", "module.m.pool", "1"), "machine_config.a", "module.m.pool.spare"},
		"the policy for its file":    {policies + fileBlock("agent", `"worker"`, "1"), "machine_config.agent", `disruption_policy["/etc/agent.conf"]`},
		"the policy for a generated": {policies + kubeletBlock("a", "worker", "max_pods = 300"), "kubelet.a", `disruption_policy["/etc/kubernetes/kubelet.conf"]`},
	} {
		t.Run(name, func(t *testing.T) {
			r := planned(t, lab(), fromHCL(t, test.text, test.target))
			equal(t, "needed", strings.Join(r.Targeting.Needed, " "), test.needed)
			equal(t, "stopped", r.Stopped(), false)
			if strings.HasPrefix(test.needed, "disruption_policy") {
				equal(t, "reboots", r.Count(plan.Reboot), 0)
			}
		})
	}
}

func TestATargetCanBeOneInstanceAndAReferenceRemovesNone(t *testing.T) {
	pools := func(names string) string {
		return fmt.Sprintf("pool \"zone\" {\n for_each = {%s}\n name = each.key\n nodes = [each.value]\n}\n", names)
	}
	both := pools(`a = "worker-0", b = "worker-1"`)
	equal(t, "one instance", changesOf(planned(t, lab(), fromHCL(t, both, `pool.zone["a"]`)).Plan), "create MachineConfigPool/a, update Node/worker-0")
	state := applied(t, lab(), fromHCL(t, both))
	next := pools(`a = "worker-0"`) + fileBlock("x", `pool.zone["a"].name`, "1")
	equal(t, "a reference", changesOf(planned(t, state, fromHCL(t, next, "machine_config.x")).Plan), "create MachineConfig/99-a-x")
	equal(t, "the block", changesOf(planned(t, state, fromHCL(t, next, "pool.zone")).Plan), "update Node/worker-1, delete MachineConfigPool/b")
}

func TestATargetThatNamesNothingIsRefusedWithASuggestion(t *testing.T) {
	for target, want := range map[string]string{
		"machine_config.chrnoy": `Did you mean "machine_config.chrony"?`,
		"machine_config":        "There are machine_config.chrony",
		"module.n":              `Did you mean "module.m"?`,
	} {
		_, err := planner.Plan(fromHCL(t, fileBlock("chrony", `"worker"`, "1")+"module \"m\" {\n source = \"./child\"\n pool = \"worker\"\n}\n", target), lab(), planner.Options{})
		contains(t, fmt.Sprint(err), want)
	}
}

func TestATargetedKubeletBlockKeepsTheOthersSettingsAsTheyAre(t *testing.T) {
	pods, pids := kubeletBlock("pods", "worker", "max_pods = 300"), kubeletBlock("pids", "worker", "pod_pids_limit = 5000")
	state := applied(t, lab(), fromHCL(t, pods+pids))
	for name, test := range map[string]struct{ text, target, pool, want string }{
		"the other is edited":  {kubeletBlock("pods", "worker", "max_pods = 400") + kubeletBlock("pids", "worker", "pod_pids_limit = 6000"), "kubelet.pods", "worker", `{"maxPods":400,"podPidsLimit":5000}`},
		"the other is removed": {kubeletBlock("pods", "worker", "max_pods = 400"), "kubelet.pods", "worker", `{"maxPods":400,"podPidsLimit":5000}`},
		"both are removed":     {"", "kubelet.pods", "worker", `{"podPidsLimit":5000}`},
		"a new pool":           {kubeletBlock("pods", "worker", "max_pods = 400") + pids + infraPool, "pool.infra", "infra", `{"maxPods":300,"podPidsLimit":5000}`},
		"a new pool's block":   {pods + infraPool + kubeletBlock("own", "infra", "max_pods = 100"), "kubelet.own", "infra", `{"maxPods":100,"podPidsLimit":5000}`},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "settings", kubeletSettings(applied(t, state.Clone(), fromHCL(t, test.text, test.target)), test.pool), test.want)
		})
	}
}

// An object that was applied before its marks said whose each setting is.
func TestWithoutARecordOfItsOwnerASettingStaysAndPlansNoChange(t *testing.T) {
	pids := kubeletBlock("pids", "worker", "pod_pids_limit = 5000")
	before := kubeletBlock("pods", "worker", "max_pods = 300", "pods_per_core = 20") + pids
	state := applied(t, lab(), fromHCL(t, before))
	config := kube.KubeletConfigs.Get(state, "lab-worker").DeepCopy()
	record := jsonobj.Of([]byte(config.Annotations["poolform.io/applied"]))
	equal(t, "it has a record", record["settings"] != nil, true)
	config.Annotations["poolform.io/applied"], _, _ = strings.Cut(config.Annotations["poolform.io/applied"], `,"settings"`)
	config.Annotations["poolform.io/applied"] += "}"
	kube.KubeletConfigs.Put(state, config)
	equal(t, "changes", changesOf(planned(t, state, fromHCL(t, before)).Plan), "")

	next := fromHCL(t, kubeletBlock("pods", "worker", "max_pods = 400")+pids, "kubelet.pods")
	equal(t, "left out in part", planned(t, state, next).Targeting.LeftOut[0].Partly, true)
	equal(t, "settings", kubeletSettings(applied(t, state, next), "worker"), `{"maxPods":400,"podPidsLimit":5000,"podsPerCore":20}`)
}

func TestAPerformanceProfileAndItsKubeletBlocksGoTogether(t *testing.T) {
	const profile = "performance_profile \"rt\" {\n pools = [\"infra\"]\n cpu = { reserved = \"0-1\", isolated = \"2-15\" }\n}\n"
	without := infraPool + kubeletBlock("own", "infra", "max_pods = 100")
	state := applied(t, lab(), fromHCL(t, without))
	r := planned(t, state, fromHCL(t, without+profile, "performance_profile.rt"))
	equal(t, "changes", changesOf(r.Plan), "create PerformanceProfile/rt, delete KubeletConfig/lab-infra")
	state = applied(t, state, fromHCL(t, without+profile))
	equal(t, "changes", changesOf(planned(t, state, fromHCL(t, without, "performance_profile.rt")).Plan), "create KubeletConfig/lab-infra, delete PerformanceProfile/rt")
}

// Each block has settings of its own, so what any mix of old and new blocks should give is known.
func TestTargetingBlocksOneByOneGivesEachMixOfOldAndNew(t *testing.T) {
	fields := map[string][]string{"a": {"max_pods", "pods_per_core"}, "b": {"pod_pids_limit"}, "c": {"max_pods", "pod_pids_limit"}}
	pools := map[string]string{"a": "worker", "b": "worker", "c": "infra"}
	text := func(blocks map[string]string) string {
		return infraPool + strings.Join(slices.Sorted(maps.Values(blocks)), "")
	}
	write := func(state *kube.State, desired *plan.Desired) *kube.State {
		result, err := changeset.Changes(desired, state)
		if err != nil {
			t.Fatal(err)
		}
		return result.After
	}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 16))
		draw := func() map[string]string {
			blocks := map[string]string{}
			for _, name := range lists.Keys(fields) {
				var settings []string
				for _, field := range fields[name] {
					if random.IntN(3) > 0 {
						settings = append(settings, fmt.Sprint(field, " = ", 1024+random.IntN(2)))
					}
				}
				if blocks[name] = ""; len(settings) > 0 {
					blocks[name] = kubeletBlock(name, pools[name], settings...)
				}
			}
			return blocks
		}
		mix, next := draw(), draw()
		state, order := write(lab(), fromHCL(t, text(mix))), lists.Keys(fields)
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, name := range order {
			if mix[name]+next[name] == "" {
				continue
			}
			state, mix[name] = write(state, fromHCL(t, text(next), "kubelet."+name)), next[name]
			want := write(lab(), fromHCL(t, text(mix)))
			for _, pool := range []string{"worker", "infra"} {
				equal(t, fmt.Sprintf("seed %d, pool %s after %s", seed, pool, name), kubeletSettings(state, pool), kubeletSettings(want, pool))
			}
		}
	}
}
