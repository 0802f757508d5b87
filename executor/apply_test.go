package executor

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func TestSeveralChangesCostOneRebootANodeAndASecondApplyWritesNothing(t *testing.T) {
	for _, release := range []string{"4.16.0", "4.20.0"} {
		t.Run(release, func(t *testing.T) {
			w := load(t, fixture.Cluster(fixture.Options{Release: release}), sandbox.Behaviour{
				Lags: map[sandbox.StandIn]time.Duration{sandbox.KubeletController: 300 * time.Millisecond},
			})
			blocks := []string{file("worker", "a", "1"), maxPods("worker", 500), pool("rt", "worker-3"), maxPods("rt", 400)}
			result := w.apply(blocks...)
			w.rebooted(workers...)
			w.matches(blocks...)
			w.equal("nodes updated", len(result.Updated), 4)
			w.equal("warnings", result.Warnings, []string(nil))
			w.says(w.log(), "Confirmed the new pod capacity on worker-0, worker-1, worker-2, worker-3")

			p := w.proxy(proxy.Options{})
			w.ended(NothingToDo)(w.via(p.Config(), Options{}).Apply(t.Context(), Request{Desired: w.config(blocks...)}))
			w.equal("writes", p.Writes(), 0)
		})
	}
}

func TestEventsTellEachNodesWaveAndPhasesWithTheControlPlaneLast(t *testing.T) {
	w := plain(t)
	var waves []string
	phases := map[string][]Phase{}
	e := w.executor(w.lockstep(Options{OnEvent: func(event Event) {
		switch event.Kind {
		case EventWave:
			waves = append(waves, event.Message)
		case EventNode:
			if phases[event.Node.Name] = append(phases[event.Node.Name], event.Node.Phase); event.Node.Phase == PhaseWaiting && event.Remaining != 5*10*time.Minute {
				t.Errorf("%s: %s remain at the start, want five waves of ten minutes", event.Node.Name, event.Remaining)
			}
		}
	}}))
	w.ended(Done)(e.Apply(t.Context(), Request{Desired: w.config(file("master", "m", "1"), file("worker", "w", "1"), "pool \"worker\" {\n max_unavailable = 2\n}")}))
	w.equal("number of waves", len(waves), 5)
	w.equal("first waves", waves[:2], []string{"Pool worker, wave 1 of 2: worker-0, worker-1", "Pool worker, wave 2 of 2: worker-2, worker-3"})
	w.says(waves[4], "Pool master, wave 3 of 3")
	for node, seen := range phases {
		if len(seen) < 4 || seen[0] != PhaseWaiting || !slices.Equal(seen[len(seen)-2:], []Phase{PhaseChecking, PhaseDone}) {
			t.Errorf("%s went through %v", node, seen)
		}
	}
	w.equal("nodes told of", len(phases), 7)
}

func TestParallelPoolsAreUnderWayAtTheSameTime(t *testing.T) {
	w := plain(t)
	thaw, begun := w.sb.Freeze(sandbox.Daemon), sets.New[string]()
	e := w.executor(Options{Parallel: true, OnEvent: func(event Event) {
		if event.Kind == EventWave { // no node can finish until both pools have one out
			if begun.Insert(event.Pool); len(begun) == 2 {
				thaw()
			}
		}
	}})
	w.ended(Done)(e.Apply(t.Context(), Request{Desired: w.config(file("master", "m", "1"), file("worker", "w", "1"))}))
	w.rebooted(append([]string{"master-0", "master-1", "master-2"}, workers...)...)
	w.tidy()
}

func TestAChangeThatMovesNoNodePausesNoPool(t *testing.T) {
	w := plain(t)
	p := w.proxy(proxy.Options{})
	label := "apiVersion: v1\nkind: Node\nmetadata:\n  name: worker-1\n  labels: {rack: a}\n"
	w.ended(Done)(w.via(p.Config(), Options{}).Apply(t.Context(), Request{Desired: w.manifests(label)}))
	w.equal("label", kube.Nodes.Get(w.tidy(), "worker-1").Labels["rack"], "a")
	for _, request := range p.Requests() {
		if request.IsWrite() && strings.Contains(request.Path, "machineconfig") {
			t.Errorf("%s %s was not needed", request.Method, request.Path)
		}
	}
}

func TestRemovingACustomPoolCostsWhatThePlanSaid(t *testing.T) {
	for name, block := range map[string]string{
		"by node labels": pool("rt", "worker-2"),
		"by selector":    "pool \"rt\" {\n node_selector = { \"kubernetes.io/hostname\" = \"worker-2\" }\n}",
	} {
		t.Run(name, func(t *testing.T) {
			w := plain(t)
			w.apply(block, file("rt", "a", "1"))
			w.equal("planned reboots", w.apply().Plan.Count(plan.Reboot), 1)
			w.equal("reboots there and back", w.reboots(), times(2, "worker-2"))
			w.matches()
			w.equal("pools", lists.Keys(renders(w.settled())), []string{"master", "worker"})
		})
	}
}

func TestRemovingAFileTogetherWithItsPolicyRebootsNothing(t *testing.T) {
	w := plain(t)
	w.apply(file("worker", "a", "1"), policy("a"))
	result := w.apply()
	w.equal("planned live updates", result.Plan.Count(plan.Live), 4)
	w.equal("nodes updated", len(result.Updated), 4)
	w.rebooted()
	w.matches()
	w.equal("policies", len(kube.MachineConfigurations.Get(w.settled(), "cluster").Spec.NodeDisruptionPolicy.Files), 0)
}

func TestAPolicyWhoseStatusNobodyWritesDoesNotHoldUpTheVerifying(t *testing.T) {
	w := plain(t)
	thaw := w.sb.Freeze(sandbox.PolicyController)
	e := w.executor(Options{QuietPeriod: 2 * time.Second, OnEvent: on("Rolling out", thaw)})
	w.ended(Done)(e.Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"), policy("a"))}))
	w.rebooted()
}

func TestPlainManifestsAreAppliedAndDeleted(t *testing.T) {
	w := plain(t)
	before := renders(w.settled())
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests(string(stranger.JSON))}))
	w.ended(Done)(w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests("", "MachineConfig/99-worker-stranger")}))
	w.equal("reboots", w.reboots(), times(2, workers...))
	w.equal("renders", renders(w.tidy()), before)
}

func TestALostKubeletSettingIsRepairedWithOneRebootAndConfirmed(t *testing.T) {
	w := plain(t)
	w.apply(maxPods("worker", 750))
	w.delete(kube.MachineConfigs.Ref("", "99-worker-generated-kubelet"))
	w = load(t, w.snapshot(), sandbox.Behaviour{})
	w.equal("capacity once it is lost", kube.Nodes.Get(w.settled(), "worker-0").Status.Capacity.Pods().Value(), int64(250))

	w.apply(maxPods("worker", 750))
	w.rebooted(workers...)
	w.says(w.log(), "Confirmed the new pod capacity")
	w.equal("capacity", kube.Nodes.Get(w.settled(), "worker-0").Status.Capacity.Pods().Value(), int64(750))
	w.matches(maxPods("worker", 750))
}

func TestAPodCapacityThatOneKubeletDoesNotReportIsNoSuccess(t *testing.T) {
	w := plain(t)
	e := w.executor(Options{QuietPeriod: 3 * time.Second, OnEvent: on("Cleaning up", func() {
		w.settled()
		w.patchStatus(kube.Nodes.Ref("", "worker-1"), `{"status":{"capacity":{"pods":"250"}}}`)
	})})
	_, err := e.Apply(t.Context(), Request{Desired: w.config(maxPods("worker", 750))})
	w.stopped(err, "worker-1 has room for 250 pods, and its config says 750", "Nothing is left to roll out")
	w.tidy()
}

func TestNothingIsWrittenForAPlanThatIsStoppedDeclinedOrMistaken(t *testing.T) {
	w := plain(t)
	p := w.proxy(proxy.Options{})
	e := w.via(p.Config(), Options{})

	result, err := e.Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"), "guard {\n max_reboots = 1\n}"), Confirm: func(*plan.Plan) (bool, error) {
		t.Error("a plan with an error was offered")
		return true, nil
	}})
	if !errors.Is(err, ErrFindings) || !result.Plan.Stopped() {
		t.Errorf("got %v, want ErrFindings and the plan", err)
	}
	w.ended(Declined)(e.Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1")), Confirm: func(*plan.Plan) (bool, error) { return false, nil }}))
	if _, err = e.Apply(t.Context(), Request{Desired: w.config(file("wroker", "a", "1"))}); !errors.As(err, &plan.Diagnostics{}) {
		t.Errorf("got %v, want the planner's mistakes", err)
	}
	_, err = w.via(p.Config(), Options{Until: time.Now()}).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"))})
	w.refused(err, "window has closed")
	w.ended(NothingToDo)(e.Release(t.Context(), ReleaseRequest{}))
	w.ended(NothingToDo)(e.Rollback(t.Context(), RollbackRequest{}))
	w.equal("writes", p.Writes(), 0)
}

func TestApplyRefusesToStartDuringAnUpgrade(t *testing.T) {
	state := fixture.Cluster(fixture.Options{})
	version := kube.ClusterVersions.Get(state, "version").DeepCopy()
	version.Status.Desired.Version = "4.21.1"
	version.Status.Conditions = []configv1.ClusterOperatorStatusCondition{{Type: configv1.OperatorProgressing, Status: configv1.ConditionTrue, LastTransitionTime: version.CreationTimestamp}}
	kube.ClusterVersions.Put(state, version)
	w := load(t, state, sandbox.Behaviour{Still: true})
	p := w.proxy(proxy.Options{})
	desired := w.config(file("worker", "a", "1"))
	for _, finding := range w.plan(desired).Findings {
		desired.Guard.Allow = append(desired.Guard.Allow, string(finding.Code))
	}
	_, err := w.via(p.Config(), Options{}).Apply(t.Context(), Request{Desired: desired})
	w.refused(err, "upgrading to 4.21.1")
	w.equal("writes", p.Writes(), 0)
}

// refusing stands in for an admission webhook that refuses the writes whose body has the text, and quotes it.
type refusing struct {
	http.RoundTripper
	text      string
	inDryRuns bool
}

func (r refusing) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost || request.URL.Query().Has("dryRun") && !r.inDryRuns ||
		!strings.Contains(string(must(io.ReadAll(must(request.GetBody())))), r.text) {
		return r.RoundTripper.RoundTrip(request)
	}
	status := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":400,"message":"the webhook denies %s"}`, r.text)
	return &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader(status))}, nil
}

func (w *world) refusing(text string, inDryRuns bool) *Executor {
	config := w.sb.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return refusing{next, text, inDryRuns} })
	return w.via(config, Options{})
}

func TestOneRefusalInTheDryRunMeansThatNothingIsWrittenAndNoSecretIsShown(t *testing.T) {
	w := plain(t)
	before := w.settled()
	const token = "token=s3cr3t-value"
	desired := w.config(file("worker", "a", "1"), fmt.Sprintf("machine_config \"b\" {\n pools = [\"worker\"]\n kernel_arguments = [%q]\n}", token))
	desired.Sensitive = []string{token}
	_, err := w.refusing(token, true).Apply(t.Context(), Request{Desired: desired})
	w.refused(err, "refused the dry run", "create MachineConfig/99-worker-b: the webhook denies (sensitive)")
	if strings.Contains(err.Error()+w.log(), token) {
		t.Errorf("the sensitive value is shown: %v", err)
	}
	after := w.tidy()
	w.equal("the pool's generation", kube.Pools.Get(after, "worker").Generation, kube.Pools.Get(before, "worker").Generation)
	w.matches()
}

func TestAWriteThatIsRefusedAfterAllUndoesTheOthers(t *testing.T) {
	w := plain(t)
	_, err := w.refusing("/etc/b.conf", false).Apply(t.Context(), Request{Desired: w.config(file("worker", "a", "1"), file("worker", "b", "1"))})
	w.stopped(err, "stopped during write", "the webhook denies", "The writes were undone")
	w.rebooted()
	w.matches()
}

func TestAnOutcomeThatChangesWhileAPersonThinksIsShownAgain(t *testing.T) {
	w := plain(t)
	var reboots []int
	w.ended(Declined)(w.executor(Options{}).Apply(t.Context(), Request{
		Desired: w.config(pool("rt", "worker-3"), file("rt", "a", "1")),
		Confirm: func(p *plan.Plan) (bool, error) {
			if reboots = append(reboots, p.Count(plan.Reboot)); len(reboots) == 1 {
				w.patch(kube.Nodes.Ref("", "worker-0"), `{"metadata":{"labels":{"node-role.kubernetes.io/rt":""}}}`)
			}
			return len(reboots) == 1, nil
		},
	}))
	w.equal("reboots shown", reboots, []int{1, 2})
	w.tidy()
}
