package check_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/tuning"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

const (
	isolatingProfile = "[main]\ninclude=openshift-node,cpu-partitioning\n[variables]\nisolated_cores=4-15\n"
	auditProfile     = "[bootloader]\ncmdline=audit=0\n"
	sysctlProfile    = "[sysctl]\nvm.swappiness=10\n"
	forWorkers       = "machineConfigLabels: {" + kube.RoleLabel + ": worker}"
	matchingWorkers  = "match: [{label: " + kube.NodeRolePrefix + "worker}]"
)

// tunedWith is a Tuned with one profile of its own name. More is added to its metadata.
func tunedWith(name, selector, text, more string) string {
	return fmt.Sprintf(`{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {name: %s, namespace: %s%s},
  spec: {profile: [{name: %[1]s, data: %[4]q}], recommend: [{profile: %[1]s, priority: 20, %[5]s}]}}`, name, kube.TuningNamespace, more, text, selector)
}

func workersTuned(text string) string { return tunedWith("own", forWorkers, text, "") }

func performanceWith(cpu, more string) []string {
	return list(fmt.Sprintf(`{apiVersion: performance.openshift.io/v2, kind: PerformanceProfile, metadata: {name: fast},
  spec: {nodeSelector: {%sworker: ""}, cpu: {%s}, %s}}`, kube.NodeRolePrefix, cpu, more))
}

// tunedAlready puts objects into the cluster and lets the Node Tuning Operator act on them.
func tunedAlready(documents ...string) alteration {
	return func(t *testing.T, state *kube.State) {
		before := state.Clone()
		having(documents...)(t, state)
		tuning.Predict(before, state.Mutable())
		if err := fixture.Settle(state); err != nil {
			t.Fatal(err)
		}
	}
}

var oneLargerWorker = onNodes("worker-3", func(node *corev1.Node) { node.Status.Capacity[corev1.ResourceCPU] = resource.MustParse("32") })

func TestNodesThatComputeDifferentArgumentsAreFound(t *testing.T) {
	expect(t, "mixed-hardware",
		scenario{name: "a larger node", then: oneLargerWorker, change: list(workersTuned(isolatingProfile)), want: plan.Error, says: list("worker-3 (32 CPUs", "+tuned.non_isolcpus=ffff000f")},
		scenario{name: "as it stands", then: all(oneLargerWorker, tunedAlready(workersTuned(isolatingProfile))), want: plan.Warning},
		scenario{name: "nodes of one size", change: list(workersTuned(isolatingProfile))},
		scenario{name: "arguments that ignore the size", then: oneLargerWorker, change: list(workersTuned(auditProfile))},
		scenario{name: "a node that has not reported yet", then: all(tunedAlready(workersTuned(auditProfile)),
			onNodes("worker-3", func(node *corev1.Node) { node.Annotations[kube.BootCmdlineAnnotation] = "" }))},
	)
}

func TestArgumentsThatTheOperatorStopsUpdatingAreFound(t *testing.T) {
	audited := tunedAlready(workersTuned(auditProfile))
	expect(t, "tuning-frozen",
		scenario{name: "beside a custom pool", given: list(customPool("rt")), change: list(workersTuned(auditProfile)), want: plan.Error, says: list("never reach pools rt and worker")},
		scenario{name: "a pool that sorts first", then: audited, change: list(customPool("infra")), want: plan.Error, says: list("delete 50-nto-worker")},
		scenario{name: "a pool that sorts later", then: audited, change: list(customPool("worker-rt")), want: plan.Warning, says: list("will not update")},
		scenario{name: "match takes over", then: audited, change: list(tunedWith("first", matchingWorkers, sysctlProfile, "")), want: plan.Error, says: list("through match")},
		scenario{name: "no custom pool", change: list(workersTuned(auditProfile))},
		scenario{name: "sysctls beside a custom pool", given: list(customPool("infra")), change: list(workersTuned(sysctlProfile))},
		scenario{name: "the Tuned is deleted with the pool's creation", then: audited, change: list(customPool("infra")), delete: list("Tuned/own")},
	)
}

func TestArgumentsThatLandAtTheNextRestartAreFound(t *testing.T) {
	const deferred = ", annotations: {" + tuning.DeferredAnnotation + ": always}"
	unbalanced := tunedAlready(workersTuned(isolatingProfile + "no_balance_cores=4"))
	expect(t, "latent-reboot",
		scenario{name: "a deleted variable", then: unbalanced, change: list(workersTuned(isolatingProfile)), want: plan.Warning, says: list("-isolcpus=4")},
		scenario{name: "deferred arguments", change: list(tunedWith("own", forWorkers, auditProfile, deferred)), want: plan.Warning, says: list("+audit=0")},
		scenario{name: "an edited variable", then: unbalanced, change: list(workersTuned(isolatingProfile + "no_balance_cores=5"))},
		scenario{name: "deferred sysctls", change: list(tunedWith("own", forWorkers, sysctlProfile, deferred))},
	)
}

func TestARebootThatChangesWhatTuneDSeesIsFound(t *testing.T) {
	expect(t, "second-reboot",
		scenario{name: "offlined CPUs", change: performanceWith("reserved: 0-3, isolated: 4-13, offlined: 14-15", ""), want: plan.Warning, says: list("cpu.offlined", "+systemd.cpu_affinity=0,1,2,3)")},
		scenario{name: "nosmt", change: performanceWith("reserved: 0-3, isolated: 4-15", "additionalKernelArgs: [nosmt]"), want: plan.Warning, says: list("nosmt", "will refuse")},
		scenario{name: "all CPUs stay", change: performanceWith("reserved: 0-3, isolated: 4-15", "")},
		scenario{name: "nosmt in a line that counts no CPUs", change: list(workersTuned("[bootloader]\ncmdline=nosmt"))},
	)
}

func TestCPUsThatNodesLackAreFound(t *testing.T) {
	expect(t, "cpus-missing",
		scenario{name: "reserved", change: performanceWith(`reserved: "0-3,16-17", isolated: 4-15`, ""), want: plan.Error, says: list("16-17", "within 0-15")},
		scenario{name: "all there", change: performanceWith("reserved: 0-3, isolated: 4-15", "")},
	)
}

func TestTuningThatDoesNotComeOutAsWrittenIsFound(t *testing.T) {
	const cpus, pages = "reserved: 0-3, isolated: 4-15", "pages: [{size: 1G, count: 4}]"
	expect(t, "setting-ignored",
		scenario{name: "pages without a default size", change: performanceWith(cpus, "hugepages: {"+pages+"}"), want: plan.Warning, says: list("defaultHugepagesSize")},
		scenario{name: "a misspelt variable", change: list(workersTuned("[bootloader]\ncmdline=a=${b}")), want: plan.Warning, says: list("a=${b}")},
		scenario{name: "arguments through match", change: list(tunedWith("own", matchingWorkers, auditProfile, "")), want: plan.Warning, says: list("never reach")},
		scenario{name: "pages with a default size", change: performanceWith(cpus, "hugepages: {defaultHugepagesSize: 1G, "+pages+"}")},
		scenario{name: "sysctls through match", change: list(tunedWith("own", matchingWorkers, sysctlProfile, ""))},
	)
}

func TestATuningProfileThatAnotherOutranksIsFound(t *testing.T) {
	profile := performanceWith("reserved: 0-3, isolated: 4-15", "")
	first := func(text string) alteration { return tunedAlready(tunedWith("first", forWorkers, text, "")) }
	expect(t, "setting-shadowed",
		scenario{name: "outranked", then: first(sysctlProfile), change: profile, want: plan.Warning, says: list("PerformanceProfile/fast", "Profile first")},
		scenario{name: "included", then: first("[main]\ninclude=-openshift-node-performance-fast"), change: profile},
	)
}

func TestAChangeToTunedArgumentsIsStoppedOnlyIfTheOperatorUndoesIt(t *testing.T) {
	const name = "50-nto-worker"
	audited, deleted := tunedAlready(workersTuned(auditProfile)), list("MachineConfig/"+name)
	holding := func(words string) string { return machineConfig(name, "worker", "kernelArguments: ["+words+"]") }
	unread := func(_ *testing.T, state *kube.State) { state.Delete(kube.Tuneds.Ref(kube.TuningNamespace, "own")) }
	expect(t, "operator-config-edited",
		scenario{name: "edited", then: audited, change: list(holding("a")), want: plan.Error, says: list("Tuned/", "own instead")},
		scenario{name: "deleted", then: audited, delete: deleted, want: plan.Error, says: list("deletes " + name)},
		scenario{name: "deleted, and its Tuned was not read", then: all(audited, unread), delete: deleted, want: plan.Error},
		scenario{name: "made beside a profile without arguments", then: tunedAlready(workersTuned(sysctlProfile)), change: list(holding("a")), want: plan.Error},
		scenario{name: "deleted with its Tuned", then: audited, delete: append(list("Tuned/own"), deleted...)},
		scenario{name: "made with its Tuned", change: list(holding("audit=0"), workersTuned(auditProfile))},
		scenario{name: "made ahead and deleted", given: list(holding("a")), delete: deleted},
		scenario{name: "edited while frozen", then: all(audited, having(customPool("worker-rt")), settled), change: list(holding("a"))},
	)
}
