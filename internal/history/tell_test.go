package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/plan"
)

func causesOf(e Entry) (causes []string) {
	for _, change := range e.Step.Changes {
		for _, c := range change.Causes {
			causes = append(causes, strings.TrimSpace(fmt.Sprint(c.Role, " ", c.Config, " ", c.Writer.Name, " ", c.Writer.Basis)))
		}
	}
	return causes
}

func TestAChangeIsPutDownOnlyToAConfigThatCanHaveBroughtIt(t *testing.T) {
	p := newPast(t)
	p.write("first", 0, withFile("50-base", "base"))
	p.write("second", 60, withFile("60-override", "one"))
	p.write("third", 120, withFile("60-override", "two"))
	p.write("fourth", 180, arguments("70-arguments", "nosmt"))
	p.remove(240, "60-override")
	p.write("fifth", 300, arguments("80-again", "nosmt", "audit=0"))
	p.equal("causes", lists.Map(p.entries()[1:], causesOf), [][]string{
		{"supplies 50-base first recorded"},
		nil, // its config is gone
		nil,
		{"supplies 70-arguments fourth recorded"},
		nil, // 50-base has this value, but had it all along
		{"supplies 80-again fifth recorded"},
	})

	p = newPast(t)
	p.write("first", 0, arguments("70-arguments", "hugepages=4"))
	p.write("second", 60, arguments("70-arguments", "hugepages=8"))
	p.equal("causes", lists.Map(p.entries()[1:], causesOf), [][]string{{"supplied 70-arguments second inferred"}, {"supplies 70-arguments second recorded"}})
	p.equal("another value is no loss", p.entries()[2].Vanished, []Vanished(nil))
}

func TestWithoutManagedFieldsAToolsMarksGiveAGuess(t *testing.T) {
	p := newPast(t)
	mc := arguments("70-arguments", "nosmt")
	mc.CreationTimestamp.Time, mc.Annotations = at(0), map[string]string{"argocd.argoproj.io/tracking-id": "nodes:group/MachineConfig:/70-arguments"}
	kube.MachineConfigs.Put(p.state, mc)
	p.render(0)
	p.equal("writer", p.entries()[1].Step.Changes[0].Causes[0].Writer, Writer{Kind: ArgoCD, Name: "nodes", Basis: Inferred})

	// Someone who edits the object by hand is not Argo CD.
	p.write("kubectl-edit", 0, mc.DeepCopy())
	p.equal("causes", causesOf(p.entries()[1]), []string{"supplies 70-arguments kubectl-edit recorded"})
}

func TestAReturnToAnEarlierConfigShowsInThePoolInEventsAndInRuns(t *testing.T) {
	flip := func() *past {
		p := newPast(t)
		p.write("someone", 0, arguments("70-arguments", "nosmt"))
		p.remove(60, "70-arguments")
		return p
	}
	p := flip()
	p.equal("by the pool alone", p.order(), []string{"A", "B", "A<"})
	p.equal("vanished", p.entries()[2].Vanished, []Vanished{{Part: plan.Part{Kind: plan.PartKernelArguments}, Setting: "nosmt"}})

	p = flip()
	p.write("someone", 120, arguments("70-arguments", "nosmt"))
	p.equal("a flip that left no trace", p.order(), []string{"A", "B"})
	p.targeted(1.0/60, "A")
	p.equal("the node controller was a moment behind", p.order(), []string{"A", "B"})
	p.targeted(60, "A")
	p.targeted(120, "B")
	p.equal("by events", p.order(), []string{"A", "B", "A<", "B<"})

	p = flip()
	p.write("poolform", 120, arguments("70-arguments", "nosmt"))
	p.run("one", -2, "A", "B") // its clock is behind
	p.run("two", 60, "B", "A")
	p.run("three", 120, "A", "B")
	p.run("a release", 180, "B", "B")
	p.equal("by runs", p.order(), []string{"A", "B one", "A< two", "B< three"})
	p.equal("a plan has shown that removal", p.entries()[2].Vanished, []Vanished(nil))
}

func TestAPrunedConfigIsNamedAndTheNextStepReachesOverIt(t *testing.T) {
	p := newPast(t)
	p.write("someone", 0, arguments("70-a", "a=1"))
	p.targeted(0, "B")
	p.write("someone", 60, arguments("71-b", "b=1"))
	p.state.Delete(kube.MachineConfigs.Ref("", p.name("B")))
	p.equal("order", p.order(), []string{"A", "B?", "C"})
	last := p.entries()[2]
	p.equal("the last step", []any{p.letter(last.Previous), last.Skipped, causesOf(last)},
		[]any{"A", []string{p.name("B")}, []string{"supplies 70-a someone recorded", "supplies 71-b someone recorded"}})
}

func TestSinceKeepsTheEntryThatExplainsTheLastBoot(t *testing.T) {
	p := newPast(t)
	p.write("someone", 0, arguments("70-a", "a=1"))
	p.editNode(func(node *corev1.Node) { node.Status.Conditions[0].LastTransitionTime.Time = at(10) })
	for subject, want := range map[Subject]int{{PoolSubject, "worker"}: 0, {NodeSubject, "worker-0"}: 1} {
		timeline := Tell(p.source(), subject, at(600)).Pools[0]
		p.equal(subject.Name, []int{len(timeline.Entries), timeline.Earlier}, []int{want, 2 - want})
	}
}

func TestWhyANodeLastBooted(t *testing.T) {
	const sshKey = `{"ignition":{"version":"3.4.0"},"passwd":{"users":[{"name":"core","sshAuthorizedKeys":["new"]}]}}`
	rebootInRun := func(p *past, bootID string) {
		p.run("one", 0, "A", "B", runlog.Node{Name: "worker-0", Action: plan.Reboot, To: p.name("B"), BootID: bootID})
	}
	nodeEvent := func(p *past, minutes float64, reason, message string) {
		p.event(minutes, kube.Nodes.KindInfo, "worker-0", reason, message)
	}
	for name, test := range map[string]struct {
		ready  float64 // when the node turned Ready. Its pool got B at 0
		setUp  func(*past)
		config string
		basis  Basis
		says   string
	}{
		"soon after a change": {ready: 20, config: "B", basis: Inferred, says: "probably"},
		"days after it":       {ready: 5000, basis: Inferred, says: "too long before"},
		"before it":           {ready: -600, basis: Inferred, says: "No config change explains"},
		"after a live update": {ready: 80, config: "B", basis: Inferred, says: "probably", setUp: func(p *past) {
			mc := arguments("71-key")
			mc.Spec.Config.Raw = []byte(sshKey)
			p.write("someone", 60, mc)
		}},
		"before the oldest config that is kept": {ready: 20, basis: Inferred, says: "is not known", setUp: func(p *past) {
			p.write("someone", 60, arguments("71-b", "b=1"))
			p.state.Delete(kube.MachineConfigs.Ref("", p.name("A")))
			p.state.Delete(kube.MachineConfigs.Ref("", p.name("B")))
		}},
		"days after the oldest config that is kept": {ready: 5000, basis: Inferred, says: "too long before", setUp: func(p *past) {
			p.state.Delete(kube.MachineConfigs.Ref("", p.name("A")))
		}},
		"after the update had ended": {ready: 200, basis: Inferred, says: "had finished its last update", setUp: func(p *past) {
			nodeEvent(p, 20, kube.EventNodeDone, "Setting node worker-0, currentConfig "+p.name("B")+" to Done")
		}},
		"by the daemon's managed fields": {ready: 200, basis: Inferred, says: "had finished its last update", setUp: func(p *past) {
			p.editNode(func(node *corev1.Node) {
				node.ManagedFields = []metav1.ManagedFieldsEntry{written("machine-config-daemon", 20, `{"f:metadata":{"f:annotations":{"f:`+kube.CurrentConfigAnnotation+`":{}}}}`)}
			})
		}},
		"a kubelet restart is no boot": {ready: 9000, config: "B", basis: Recorded, says: "rebooted it", setUp: func(p *past) {
			nodeEvent(p, 5, kube.EventReboot, "Node will reboot into config "+p.name("B"))
			nodeEvent(p, 9, kube.EventRebooted, "Node worker-0 has been rebooted, boot id: this-boot")
		}},
		"a second boot": {ready: 20, basis: Recorded, says: "has booted again", setUp: func(p *past) {
			nodeEvent(p, 5, kube.EventReboot, "Node will reboot into config "+p.name("B"))
			nodeEvent(p, 9, kube.EventRebooted, "Node worker-0 has been rebooted, boot id: earlier")
		}},
		"a run, weeks ago":   {ready: 50000, config: "B", basis: Recorded, says: "poolform's apply one", setUp: func(p *past) { rebootInRun(p, "this-boot") }},
		"a boot after a run": {ready: 20, basis: Recorded, says: "has booted again", setUp: func(p *past) { rebootInRun(p, "earlier") }},
		"a node that is new": {ready: 65, basis: Inferred, says: "joined the cluster", setUp: func(p *past) { p.editNode(func(n *corev1.Node) { n.CreationTimestamp.Time = at(60) }) }},
		"a node that is down": {ready: 20, basis: Inferred, says: "no update under way", setUp: func(p *past) {
			p.editNode(func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPast(t)
			if p.write("someone", 0, arguments("70-a", "a=1")); test.setUp != nil {
				test.setUp(p)
			}
			p.editNode(func(node *corev1.Node) {
				node.Status.Conditions[0].LastTransitionTime.Time, node.Status.NodeInfo.BootID = at(test.ready), "this-boot"
			})
			boot := Tell(p.source(), Subject{NodeSubject, "worker-0"}, time.Time{}).Node.Boot
			if p.letter(boot.Config) != test.config || boot.Basis != test.basis || !strings.Contains(boot.Why, test.says) {
				t.Errorf("got %q (%s): %s", p.letter(boot.Config), boot.Basis, boot.Why)
			}
		})
	}
}

func TestANodeThatSkippedAConfigHasItsOwnStep(t *testing.T) {
	p := newPast(t)
	p.event(-60, kube.Nodes.KindInfo, "worker-0", kube.EventNodeDone, "currentConfig "+p.name("A")+" to Done")
	p.write("someone", 0, arguments("70-a", "a=1"))
	p.write("someone", 1, arguments("71-b", "b=1"))
	p.event(5, kube.Nodes.KindInfo, "worker-0", kube.EventReboot, "Node will reboot into config "+p.name("C"))
	p.event(9, kube.Nodes.KindInfo, "worker-0", kube.EventNodeDone, "currentConfig "+p.name("C")+" to Done")
	p.editNode(func(node *corev1.Node) { node.Status.Conditions[0].LastTransitionTime.Time = at(8) })
	boot := Tell(p.source(), Subject{NodeSubject, "worker-0"}, time.Time{}).Node.Boot
	p.equal("its step", p.letter(boot.From)+p.letter(boot.Config), "AC")
}

func TestALongTimelineIsTheSameWhereTheProcessorsDivideIt(t *testing.T) {
	p := newPast(t)
	for i := range 45 {
		p.write("someone", float64(i), withFile("50-a", fmt.Sprint(i)))
	}
	for i, e := range p.entries()[2:] {
		p.equal("the change", []string{e.Step.Changes[0].Before, e.Step.Changes[0].After}, []string{fmt.Sprint(i), fmt.Sprint(i + 1)})
	}
}
