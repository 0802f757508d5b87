package executor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

func (w *world) notRestored(p *plan.Plan) string {
	var summaries []string
	for _, finding := range p.Findings {
		if finding.Code == "not-restored" {
			summaries = append(summaries, finding.Summary)
		}
	}
	return strings.Join(summaries, "\n")
}

func TestRollbackKeepsAConfigThatAFinishedApplyHasChangedSince(t *testing.T) {
	w := plain(t)
	w.hold(file("worker", "w", "1"), file("master", "m", "1"))
	w.release("worker")
	w.apply(file("worker", "w", "2"), file("master", "m", "1"))
	result := w.ended(Done)(w.executor(Options{}).Rollback(t.Context(), RollbackRequest{}))
	w.equal("not restored", w.notRestored(result.Plan), "Not restored: MachineConfig/99-worker-w, because it has been changed since the apply wrote it")
	w.equal("reboots of the two applies", w.reboots(), times(2, workers...))
	w.matches(file("worker", "w", "2"))
}

func TestRollbackKeepsHandEditsAndForgottenObjectsAndRollsNeitherOut(t *testing.T) {
	w := plain(t)
	w.apply(file("worker", "edited", "1"), file("worker", "deleted", "1"))
	before := w.reboots()
	blocks := []string{file("worker", "edited", "2"), file("worker", "deleted", "2"), file("worker", "forgotten", "1"), file("worker", "plain", "1"), file("master", "m", "1")}
	w.hold(blocks...)
	w.patch(kube.MachineConfigs.Ref("", "99-worker-edited"), `{"spec":{"kernelArguments":["by-hand"]}}`)
	w.delete(kube.MachineConfigs.Ref("", "99-worker-deleted"))
	w.settled()
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), w.forgetting(blocks, "machine_config.forgotten")))

	result, err := w.executor(Options{}).Rollback(t.Context(), RollbackRequest{})
	w.stopped(err, "the old config has not returned", "99-worker-edited", "Pools left paused: worker.")
	w.says(w.notRestored(result.Plan), "99-worker-edited, because it has been changed", "99-worker-deleted, because it has been deleted",
		"99-worker-forgotten, because it has been forgotten", "Pool worker will not return")
	w.equal("nodes that its plan moves", result.Plan.MovesNodes(), false)
	state := w.settled()
	w.equal("the edit", kube.MachineConfigs.Get(state, "99-worker-edited").Spec.KernelArguments, []string{"by-hand"})
	for name, exists := range map[string]bool{"99-worker-forgotten": true, "99-worker-deleted": false, "99-worker-plain": false, "99-master-m": false} {
		w.equal(name+" exists", kube.MachineConfigs.Get(state, name) != nil, exists)
	}
	w.equal("pauses", w.pauses(), map[string]PauseKind{"worker": PausedByHold})
	if _, err := w.executor(Options{}).Release(t.Context(), ReleaseRequest{}); !errors.Is(err, ErrFindings) {
		t.Errorf("a release gave %v", err)
	}
	w.equal("reboots", w.reboots(), before)
	w.ended(Done)(w.executor(Options{}).Release(t.Context(), ReleaseRequest{Allow: []string{"hold-changed"}}))
	w.tidy()
}

func TestRollbackRestoresEachKeyOfASharedObjectThatIsAsItWasLeft(t *testing.T) {
	w := plain(t)
	labels := "apiVersion: v1\nkind: Node\nmetadata:\n  name: worker-1\n  labels: {rack: a, row: b}\n---\n"
	w.ended(Held)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests(labels + string(stranger.JSON)), Hold: true}))
	w.patch(kube.Nodes.Ref("", "worker-1"), `{"metadata":{"labels":{"row":"by-hand","other":"theirs"}}}`)
	w.patch(stranger.Ref(), `{"metadata":{"annotations":{"note":"no change to what it declares"}}}`)
	result := w.ended(Done)(w.executor(Options{}).Rollback(t.Context(), RollbackRequest{}))
	w.equal("not restored", w.notRestored(result.Plan), "Not restored: Node/worker-1's metadata.labels.row, because it has been changed since the apply wrote it")
	now := kube.Nodes.Get(w.tidy(), "worker-1").Labels
	w.equal("labels", []string{now["rack"], now["row"], now["other"]}, []string{"", "by-hand", "theirs"})
	w.rebooted()
}

func TestNoOtherApplyRollsOutWhatARollbackWasUndoing(t *testing.T) {
	w := plain(t)
	w.killWhileOpen(1, Options{}, oneFile)
	w.expireLock()
	w.create(stranger)
	w.settled()
	_, err := w.executor(Options{}).Rollback(t.Context(), RollbackRequest{})
	w.stopped(err, "the old config has not returned")
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests(rackLabel)}))
	w.rebooted("worker-0")

	w.delete(stranger.Ref())
	w.rollback()
	w.equal("reboots there and back", w.reboots(), times(2, "worker-0"))
	w.matches()
}

func TestAnApplyThatJoinsAHoldDoesNotAcceptAStrangersChange(t *testing.T) {
	w := plain(t)
	w.hold(oneFile, "guard {\n allow = [\"hold-changed\"]\n}")
	w.create(stranger)
	w.settled()
	refused := func() {
		t.Helper()
		result, err := w.executor(Options{}).Release(t.Context(), ReleaseRequest{})
		if !errors.Is(err, ErrFindings) {
			t.Fatalf("got %v, want the error hold-changed", err)
		}
		w.equal("detail", w.finding(result.Plan, "hold-changed").Detail, "Someone else has changed MachineConfig 99-worker-stranger.")
	}
	joined := w.ended(Held)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.config(oneFile, file("worker", "b", "1"))}))
	w.says(strings.Join(joined.Warnings, "\n"), "Someone else has changed 99-worker-stranger")
	refused()
	w.hold(oneFile, file("worker", "b", "2"), maxPods("worker", 300))
	refused()
	w.rebooted()

	w.delete(stranger.Ref())
	w.settled()
	w.release()
	w.rebooted(workers...)
}

func TestAnApplyThatJoinsAHoldDoesNotAcceptAWorseUpdateOfAStrangersMaking(t *testing.T) {
	w := plain(t)
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests(`{"apiVersion":"operator.openshift.io/v1","kind":"MachineConfiguration","metadata":{"name":"cluster"},
		"spec":{"nodeDisruptionPolicy":{"files":[{"path":"/etc/a.conf","actions":[{"type":"None"}]}]}}}`)}))
	w.hold(oneFile)
	w.patch(kube.MachineConfigurations.Ref("", "cluster"), `{"spec":{"nodeDisruptionPolicy":null}}`)
	w.settled()
	w.hold(oneFile, "pool \"worker\" {\n max_unavailable = 2\n labels = { tier = \"a\" }\n}")
	result, err := w.executor(Options{}).Release(t.Context(), ReleaseRequest{})
	if !errors.Is(err, ErrFindings) {
		t.Fatalf("got %v, want the error hold-changed", err)
	}
	w.says(w.finding(result.Plan, "hold-changed").Detail, "node worker-0: planned live")
}

func TestTheOlderOfTwoSavedPlansDoesNotRevertTheNewer(t *testing.T) {
	secret := func(first, second string) string {
		return fmt.Sprintf("variable \"token\" {\n default = \"s3cr3t-value\"\n sensitive = true\n}\n"+
			"machine_config \"a\" {\n pools = [\"worker\"]\n file \"/etc/a.conf\" {\n content = \"%s\\n%s\\n${var.token}\\n\"\n }\n}", first, second)
	}
	label := func(value string) string {
		return "manifest \"rack\" {\n content = \"{apiVersion: v1, kind: Node, metadata: {name: worker-1, labels: {rack: " + value + "}}}\"\n}"
	}
	for object, versions := range map[string][3]string{
		"MachineConfig/99-worker-a": {secret("a", "b"), secret("first", "b"), secret("a", "second")},
		"KubeletConfig/test-worker": {maxPods("worker", 300), maxPods("worker", 310), maxPods("worker", 320)},
		"Node/worker-1":             {label("a"), label("b"), label("c")},
	} {
		t.Run(object, func(t *testing.T) {
			w := plain(t)
			w.apply(versions[0])
			first, second := w.saved(versions[1]), w.saved(versions[2])
			w.patch(kube.Nodes.Ref("", "worker-1"), `{"metadata":{"labels":{"noise":"yes"}}}`)
			w.ended(Done)(w.executor(Options{}).Apply(t.Context(), second))
			_, err := w.executor(Options{}).Apply(t.Context(), first)
			if stale, ok := errors.AsType[*StaleError](err); !ok || !slices.ContainsFunc(stale.Differences, func(line string) bool { return strings.HasPrefix(line, object+" has changed since") }) {
				t.Errorf("got %v", err)
			}
			w.matches(versions[2])
		})
	}
}
