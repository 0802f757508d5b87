package tuning_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/testutil/fixture"
)

// remarks sums up an Result in sorted words.
func remarks(o tuning.Result) string {
	var words []string
	add := func(word string, count int) { words = append(words, slices.Repeat([]string{word}, min(count, 1))...) }
	add("unknown", len(o.UnknownArguments))
	add("doubt", len(o.Doubts))
	add("refused", len(o.Refusals))
	add("conflict", len(o.Conflicts))
	add("second", len(o.SecondReboots))
	add("misfit", len(o.MissingCPUs))
	for _, freeze := range o.Freezes {
		add([]string{"shared", "pruned", "matched", "unmanaged", "duplicated", "held"}[freeze.Cause], 1)
	}
	for _, late := range o.Late {
		add([]string{"", "deferred", "unwatched", "leftover", "unexplained"}[late.Cause], 1)
	}
	for _, loss := range o.Losses {
		add([]string{"cut", "unexpanded", "unwritten", "namespace", "paused", "outranked"}[loss.Cause], 1)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

const kept = "(as it was)"

type story struct {
	name    string
	release string
	// steps make the cluster, with the operator acting. Then it is patched without.
	steps, patch, plan []edit
	pool               string // if not worker
	line               string // ... stands for any text
	remarks            string
}

func (s story) run(t *testing.T) {
	before := with(cluster(t, s.release, s.steps...), s.patch...)
	after, outcome := predict(before, s.plan...)
	name := s.pool
	if name == "" {
		name = "worker"
	}
	got := lineOf(after, name)
	if ref := kube.MachineConfigs.Ref("", tuning.ConfigName(name)); got != absent && before.Get(ref) == after.Get(ref) {
		got = kept
	}
	if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(s.line), `\.\.\.`, ".*") + "$").MatchString(got) {
		t.Errorf("arguments are %q, want %q", got, s.line)
	}
	if got := remarks(outcome); got != s.remarks {
		t.Errorf("remarks are %q, want %q: %+v", got, s.remarks, outcome)
	}
	if again, _ := predict(after); !slices.Equal(again.All(), after.All()) {
		t.Error("predicting from the prediction changes something")
	}
}

func tell(t *testing.T, stories ...story) {
	for _, s := range stories {
		t.Run(s.name, s.run)
	}
}

func edits(list ...edit) []edit { return list }

func byMatch(t *kube.Tuned) {
	t.Spec.Recommend[0] = kube.TunedRecommend{Profile: t.Name, Priority: new(uint64(10)), Match: []kube.TunedMatch{{Label: kube.NodeRolePrefix + "worker"}}}
}

func TestTheLifeOfAPoolsMachineConfig(t *testing.T) {
	audit, rt := tune("a", "worker", arguments("audit=0")), all(pool("rt", "worker-0", "worker-1"), tune("a", "rt", partitioned))
	tell(t,
		story{name: "created", plan: edits(audit), line: "audit=0"},
		story{name: "not created for sysctls", plan: edits(tune("a", "worker", sysctl)), line: absent},
		story{name: "not created for an empty pool", plan: edits(pool("rt"), tune("a", "rt", arguments("x"))), pool: "rt", line: absent},
		story{name: "kept for new spacing", steps: edits(tune("a", "worker", arguments("a b"))), plan: edits(tune("a", "worker", arguments("a   b"))), line: kept},
		story{name: "updated for a new order", steps: edits(tune("a", "worker", arguments("a b"))), plan: edits(tune("a", "worker", arguments("b a"))), line: "b a"},
		story{name: "kept when renamed", steps: edits(audit), plan: edits(untune("a"), tune("b", "worker", arguments("audit=0"))), line: kept},
		story{name: "emptied", steps: edits(audit), plan: edits(tune("a", "worker", sysctl)), line: ""},
		story{name: "pruned with its Tuned", steps: edits(audit), plan: edits(untune("a")), line: absent},
		story{name: "pruned by a pool that sorts first", steps: edits(audit), plan: edits(pool("infra")), line: absent, remarks: "pruned"},
		story{name: "frozen by a pool that sorts later", steps: edits(audit), plan: edits(pool("worker-rt"), tune("a", "worker", arguments("x"))), line: kept, remarks: "shared"},
		story{name: "never written beside a custom pool", steps: edits(pool("rt", "worker-0")), plan: edits(audit), line: absent, remarks: "shared"},
		story{name: "sysctls beside a custom pool", steps: edits(pool("infra", "worker-0")), plan: edits(tune("a", "worker", sysctl)), line: absent},
		story{
			name: "released when that pool goes", steps: edits(pool("rt"), audit), line: "audit=0",
			plan: edits(func(state *kube.State) { state.Delete(kube.Pools.Ref("", "rt")) }),
		},
		story{name: "kept when match takes over", steps: edits(audit), plan: edits(tune("b", "x", arguments("y"), byMatch)), line: kept, remarks: "matched outranked"},
		story{name: "never written through match", plan: edits(tune("b", "x", arguments("y"), byMatch)), line: absent, remarks: "unwritten"},
		story{name: "kept when the last node leaves", steps: edits(rt), plan: edits(leave("rt", "worker")), pool: "rt", line: kept},
		story{name: "kept when a node joins", steps: edits(rt), plan: edits(pool("rt", "worker-2")), pool: "rt", line: kept},
		story{name: "frozen when a larger node joins", steps: edits(rt, cpus("worker-2", "32")), plan: edits(pool("rt", "worker-2")), pool: "rt", line: kept, remarks: "conflict"},
		story{name: "sizes do not matter to a plain line", steps: edits(cpus("worker-2", "32")), plan: edits(audit), line: "audit=0"},
		story{
			name: "released when the odd node leaves", steps: edits(cpus("worker-1", "32"), rt), plan: edits(leave("rt", "worker-1")),
			pool: "rt", line: "...0000000f intel_pstate=disable nosoftlockup",
		},
		story{
			name: "released when a silent node leaves", steps: edits(rt), patch: edits(holds("rt", "old"), reports("worker-1", "")),
			plan: edits(leave("rt", "worker-1")), pool: "rt", line: "...nosoftlockup", remarks: "doubt",
		},
		story{
			name: "corrected when it was created ahead", steps: edits(pool("rt"), tune("a", "rt", arguments("right"))), patch: edits(holds("rt", "wrong")),
			plan: edits(pool("rt", "worker-0")), pool: "rt", line: "right",
		},
		story{name: "kept when TuneD refuses", steps: edits(audit), plan: edits(tune("a", "worker", "[main]\ninclude=gone")), line: kept, remarks: "refused"},
		story{
			name: "kept when a parent is deleted", steps: edits(all(tune("b", "", arguments("x")), tune("a", "worker", "[main]\ninclude=b"))),
			plan: edits(untune("b")), line: kept, remarks: "refused",
		},
		story{name: "an old refusal is not the plan's", steps: edits(tune("a", "worker", "junk")), plan: edits(tune("b", "master", sysctl)), line: absent},
		story{name: "written when a refusal is mended", steps: edits(tune("a", "worker", "junk")), plan: edits(audit), line: "audit=0"},
		story{name: "a profile without a name", steps: edits(management("Unmanaged")), plan: edits(management(""), tune("", "worker", sysctl)), line: absent, remarks: "refused"},
		story{name: "another namespace", plan: edits(tune("a", "worker", arguments("x"), func(t *kube.Tuned) { t.Namespace = "default" })), line: absent, remarks: "namespace"},
		story{name: "cut at a line break", plan: edits(tune("a", "worker", arguments("one two\n three"))), line: "one tw", remarks: "cut"},
		story{name: "a misspelt variable", plan: edits(tune("a", "worker", arguments("a=${x}"))), line: "a=${x}", remarks: "unexpanded"},
	)
}

func TestAnOperatorThatSelectsNothingMovesNothing(t *testing.T) {
	audit := tune("a", "worker", arguments("audit=0"))
	twin := func(text string) edit {
		return tune("twin", "", text, func(t *kube.Tuned) { t.Spec.Profile[0].Name = "a" })
	}
	tell(t,
		story{name: "Unmanaged", steps: edits(audit, management("Unmanaged")), plan: edits(untune("a")), line: kept, remarks: "unmanaged"},
		story{name: "Managed again", steps: edits(management("Unmanaged"), audit), plan: edits(management("Managed")), line: "audit=0"},
		story{name: "Managed again, and pruning", steps: edits(audit, management("Unmanaged"), untune("a")), plan: edits(management("")), line: absent},
		story{name: "two texts", steps: edits(audit), plan: edits(twin(sysctl)), line: kept, remarks: "refused"},
		story{name: "one text twice", steps: edits(audit), plan: edits(twin(arguments("audit=0"))), line: kept},
		story{name: "two texts already", steps: edits(audit, twin(sysctl)), plan: edits(tune("b", "master", sysctl)), line: kept, remarks: "duplicated"},
		story{name: "one text again", steps: edits(all(audit, twin(sysctl))), plan: edits(untune("twin")), line: "audit=0"},
		story{name: "two texts on 4.18", release: "4.18.0", steps: edits(audit), plan: edits(twin(sysctl)), line: "<unknown>", remarks: "unknown"},
		story{
			name: "no operator", patch: edits(func(state *kube.State) { state.SetAccess(kube.Tuneds.KindInfo, kube.NotServed) }),
			plan: edits(audit), line: absent,
		},
	)
}

func TestUnknownArgumentsRebootOnlyIfTheyMayChange(t *testing.T) {
	command, vendor := arguments("a=${f:exec:cat:/a} b"), arguments("${f:lscpu_check:GenuineIntel:intel:other}")
	seen := func(line string) []edit { return edits(reports("worker", line), holds("worker", line)) }
	tell(t,
		story{name: "new", plan: edits(tune("a", "worker", command)), line: "a=<unknown> b", remarks: "unknown"},
		story{name: "a sysctl added", steps: edits(tune("a", "worker", command)), patch: seen("a=1 b"), plan: edits(tune("a", "worker", command+sysctl)), line: kept},
		story{name: "another command", steps: edits(tune("a", "worker", command)), patch: seen("a=1 b"), plan: edits(tune("a", "worker", arguments("a=${f:exec:cat:/b} b"))), line: "a=<unknown> b", remarks: "unknown"},
		story{
			name: "a node joins", steps: edits(all(pool("rt", "worker-0"), tune("a", "rt", command))), patch: edits(reports("worker-0", "a=1 b"), holds("rt", "a=1 b")),
			plan: edits(pool("rt", "worker-1")), pool: "rt", line: kept,
		},
		story{
			name: "nodes report different results", steps: edits(tune("a", "worker", command)), patch: append(seen("a=1 b"), reports("worker-2", "a=2 b")),
			line: kept, remarks: "conflict",
		},
		story{name: "sockets on two sizes", steps: edits(cpus("worker-2", "32")), plan: edits(tune("a", "worker", "[main]\ninclude=realtime")), line: "...nosoftlockup", remarks: "conflict unknown"},
		story{name: "the vendor", plan: edits(tune("a", "worker", vendor)), line: "<unknown>", remarks: "unknown"},
		story{name: "the vendor, seen before", steps: edits(tune("a", "worker", vendor)), patch: seen("other"), plan: edits(tune("a", "worker", vendor+"cmdline_b=b")), line: "other b"},
		story{
			name: "the vendor, from its label", plan: edits(tune("a", "worker", vendor)), line: "intel",
			steps: edits(nodes("worker", func(node *corev1.Node) { node.Labels["feature.node.kubernetes.io/cpu-model.vendor_id"] = "Intel" })),
		},
		story{name: "a virtual machine's parent", steps: edits(tune("a", "worker", arguments(""))), plan: edits(tune("virtual-guest", "", "[bootloader]\ncmdline=v")), line: "<unknown>", remarks: "unknown"},
		story{name: "a scrubbed text comes again", steps: edits(tune("a", "worker", arguments("x"))), patch: edits(tune("a", "worker", string(redact.Scrub([]byte(arguments("x")))))), plan: edits(tune("a", "worker", arguments("x"))), line: kept},
	)
}

func TestTheModelIsCheckedAgainstTheNodes(t *testing.T) {
	const drifted = "x rcutree.nohz_full_patience_delay=1000"
	own, drift := tune("a", "rt", arguments("x")), edits(reports("worker-0", drifted), holds("rt", drifted))
	steps, dump := edits(pool("rt", "worker-0"), own), edits(untune("a"), untune(tuning.DefaultName))
	tell(t,
		story{name: "a sysctl under another TuneD", steps: steps, patch: drift, plan: edits(tune("a", "rt", arguments("x")+sysctl)), pool: "rt", line: kept, remarks: "doubt"},
		story{name: "a node joins under another TuneD", steps: steps, patch: drift, plan: edits(pool("rt", "worker-1")), pool: "rt", line: kept, remarks: "doubt"},
		story{name: "an edit under another TuneD", steps: steps, patch: drift, plan: edits(tune("a", "rt", arguments("y"))), pool: "rt", line: "y", remarks: "doubt"},
		story{name: "arguments from nowhere", steps: steps, patch: edits(reports("worker-0", "x y"), holds("rt", "x y")), pool: "rt", line: kept, remarks: "doubt unexplained"},
		story{name: "a dump without Tuneds", steps: steps, patch: dump, plan: edits(pool("rt", "worker-1")), pool: "rt", line: kept},
		story{name: "a dump without the plan's own Tuned", steps: steps, patch: dump, plan: edits(own), pool: "rt", line: kept},
		story{name: "a dump without the Tuned that is replaced", steps: steps, patch: dump, plan: edits(tune("b", "rt", sysctl)), pool: "rt", line: "", remarks: "doubt"},
		story{name: "the infra trap in such a dump", steps: edits(tune("a", "worker", arguments("x"))), patch: dump, plan: edits(pool("infra")), line: absent, remarks: "pruned"},
		story{
			name: "pods that were not read", plan: edits(tune("a", "worker", arguments("x"))), line: "x", remarks: "doubt",
			steps: edits(tune("pods", "x", sysctl, byMatch, func(t *kube.Tuned) { t.Spec.Recommend[0].Match[0].Type = "pod" })),
		},
	)
}

func TestChangesThatLandLateRebootNothingNow(t *testing.T) {
	child := func(include string) edit {
		return all(tune("b", "", arguments("x")), tune("a", "worker", "[main]\ninclude="+include+"\n"))
	}
	x, parent := tune("a", "worker", arguments("x")), tune("b", "", arguments("y"))
	always, update := tune("a", "worker", arguments("y"), deferred("always")), tune("a", "worker", arguments("y"), deferred("update"))
	tell(t,
		story{name: "a watched parent", steps: edits(child("openshift-node,b")), plan: edits(parent), line: "y"},
		story{name: "an unwatched parent", steps: edits(child("openshift-node, b")), plan: edits(parent), line: kept, remarks: "unwatched"},
		story{name: "an unwatched parent, earlier", steps: edits(child("openshift-node;b"), parent), line: kept, remarks: "unwatched"},
		story{
			name: "any reload lands it", steps: edits(child("openshift-node, b"), parent),
			plan: edits(tune("a", "worker", "[main]\ninclude=openshift-node, b\n"+sysctl)), line: "y",
		},
		story{name: "a deleted variable", steps: edits(tune("a", "worker", partitioned+"no_balance_cores=4")), plan: edits(tune("a", "worker", partitioned)), line: kept, remarks: "leftover"},
		story{name: "an emptied variable", steps: edits(tune("a", "worker", partitioned+"no_balance_cores=4")), plan: edits(tune("a", "worker", partitioned+"no_balance_cores=")), line: "...nosoftlockup"},
		story{name: "an edit deferred always", steps: edits(x), plan: edits(always), line: kept, remarks: "deferred"},
		story{name: "an edit deferred on update", steps: edits(x), plan: edits(update), line: kept, remarks: "deferred"},
		story{name: "a switch deferred always", plan: edits(always), line: absent, remarks: "deferred"},
		story{name: "a switch is not deferred on update", plan: edits(update), line: "y"},
		story{name: "deferred sysctls", plan: edits(tune("a", "worker", sysctl, deferred("always"))), line: absent},
		story{name: "the deferral is lifted", steps: edits(x, always), plan: edits(tune("a", "worker", arguments("y"))), line: "y"},
		story{name: "4.16 defers nothing", release: "4.16.0", steps: edits(x), plan: edits(always), line: "y"},
	)
}

func TestPerformanceProfilesBeyondTheRecordedEdits(t *testing.T) {
	type profile = kube.PerformanceProfile
	base, arm := performanceProfile(), nodes("worker", func(node *corev1.Node) { node.Status.NodeInfo.Architecture = "arm64" })
	extra := func(p *profile) { p.Spec.AdditionalKernelArgs = []string{"audit=0"} }
	paused := func(p *profile) { p.Annotations["performance.openshift.io/pause-reconcile"] = "true" }
	offline := func(p *profile) { p.Spec.CPU.Isolated, p.Spec.CPU.Offlined = "4-7,10-15", new("8-9") }
	onARM := edits(arm, base)
	tell(t,
		story{name: "new, on an unknown vendor", plan: edits(base), line: "...<unknown>", remarks: "doubt unknown"},
		story{name: "deleted", steps: onARM, plan: edits(func(state *kube.State) { state.Delete(kube.PerformanceProfiles.Ref("", "fast")) }), line: absent},
		story{name: "paused", steps: onARM, plan: edits(performanceProfile(extra, paused)), line: kept, remarks: "paused"},
		story{name: "unpaused", steps: append(onARM, performanceProfile(extra, paused)), plan: edits(performanceProfile(extra)), line: "...audit=0"},
		story{name: "unpaused with nothing held", steps: append(onARM, performanceProfile(paused)), plan: edits(base), line: kept},
		story{name: "a child's keys go last", steps: onARM, line: "...rcutree.kthread_prio=11 z", plan: edits(
			tune("child", "worker", "[main]\ninclude=openshift-node-performance-fast\n[bootloader]\ncmdline_a=z"))},
		story{name: "4.18 passes the IOMMU through on arm64", release: "4.18.0", steps: edits(arm), plan: edits(base), line: "...iommu.passthrough=1...", remarks: "doubt"},
		story{name: "reserved CPUs that do not exist", steps: onARM, plan: edits(performanceProfile(func(p *profile) { p.Spec.CPU.Reserved = "0-3,32" })), line: kept, remarks: "doubt misfit"},
		story{name: "no pool for its nodes", plan: edits(performanceProfile(func(p *profile) { p.Spec.NodeSelector = map[string]string{"a/b": ""} })), line: absent, remarks: "refused"},
		story{name: "CPUs go offline", steps: onARM, plan: edits(performanceProfile(offline)), line: "...systemd.cpu_affinity=0,1,2,3,8,9 ...", remarks: "doubt second"},
		story{
			name: "CPUs are offline", steps: edits(arm, cpus("worker", "14"), all(performanceProfile(offline))), line: kept,
			patch: edits(nodes("worker", func(node *corev1.Node) { delete(node.Annotations, kube.BootCmdlineAnnotation) }), holds("worker",
				"skew_tick=1 tsc=reliable rcupdate.rcu_normal_after_boot=1 nohz=on rcu_nocbs=4-7,10-15 tuned.non_isolcpus=0000000f systemd.cpu_affinity=0,1,2,3"+
					" isolcpus=managed_irq,4-7,10-15 nohz_full=4-7,10-15 nosoftlockup skew_tick=1 rcutree.kthread_prio=11")),
		},
		story{name: "4.22 holds the products of a frozen pool", release: "4.22.0", steps: edits(arm, pool("worker-rt")), plan: edits(base), line: absent, remarks: "held shared"},
		story{name: "nosmt under a plain line", plan: edits(tune("a", "worker", arguments("nosmt"))), line: "nosmt"},
		story{
			name: "nosmt from a MachineConfig", steps: edits(tune("a", "worker", strings.Replace(partitioned, "4-15", "2-7", 1))), line: kept, remarks: "second",
			plan: edits(func(state *kube.State) {
				mc := fixture.Config("99-smt", "worker")
				mc.Spec.KernelArguments = []string{"nosmt"}
				kube.MachineConfigs.Put(state, mc)
			}),
		},
	)
}

func TestTheRealTimeHintChangesFilesOnlyBefore420(t *testing.T) {
	for release, want := range map[string]bool{"4.16.0": true, "4.19.0": true, "4.20.0": false} {
		before := cluster(t, release, performanceProfile())
		after, _ := predict(before, performanceProfile(func(p *kube.PerformanceProfile) { p.Spec.WorkloadHints.RealTime = new(false) }))
		ref := kube.MachineConfigs.Ref("", "50-performance-fast")
		equal(t, release, before.Get(ref) != after.Get(ref), want)
	}
}

func TestOnlyTuningThatNeedsNoRebootIsImmediate(t *testing.T) {
	before := cluster(t, "", tune("a", "worker", arguments("x")))
	_, outcome := predict(before, tune("a", "worker", arguments("x")+sysctl))
	equal(t, "nodes", slices.Sorted(maps.Keys(outcome.Immediate)), []string{"worker-0", "worker-1", "worker-2", "worker-3"})
	equal(t, "text", outcome.Immediate["worker-0"], []string{"tuning profile a"})
	for name, change := range map[string]edit{
		"arguments":         tune("a", "worker", arguments("y")),
		"a comment":         tune("a", "worker", arguments("x")+"# note"),
		"a deferred sysctl": tune("a", "worker", arguments("x")+sysctl, deferred("update")),
		"an unused profile": tune("b", "", sysctl),
	} {
		_, outcome := predict(before, change)
		equal(t, name, outcome.Immediate, nil)
	}
}

func TestAChangeIsTracedToTheObjectThatThePlanWrites(t *testing.T) {
	before := cluster(t, "", all(tune("b", "", arguments("x")), tune("a", "worker", "[main]\ninclude=b")))
	for want, change := range map[string]edit{
		"Tuned/b": tune("b", "", arguments("y")), "Tuned/a": untune("a"), "MachineConfigPool/infra": pool("infra"),
		"PerformanceProfile/fast": all(untune("a"), performanceProfile()),
	} {
		_, outcome := predict(before, change)
		equal(t, "the first source", outcome.From["50-nto-worker"][0].String(), want)
	}
}

func BenchmarkPredict(b *testing.B) {
	for _, workers := range []int{200, 2000} {
		before := fixture.Cluster(fixture.Options{Masters: 3, Workers: workers})
		before, _ = predict(before, tune("a", "worker", partitioned))
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			for b.Loop() {
				predict(before, tune("a", "worker", partitioned+sysctl))
			}
		})
	}
}
