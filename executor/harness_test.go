package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/executor/internal/admission"
	"github.com/poolform/poolform/hcl"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/manifest"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// world is a sandbox, with what a test does to it and asks of it.
type world struct {
	*testing.T
	sb     *sandbox.Sandbox
	client *kubeclient.Client

	mutex  sync.Mutex
	events []Event
}

func load(t *testing.T, state *kube.State, behaviour sandbox.Behaviour) *world {
	t.Helper()
	w := &world{T: t, sb: sandboxtest.Load(t, state, behaviour)}
	w.client = must(kubeclient.New(w.sb.Config()))
	if !behaviour.Still {
		w.settled()
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the executor's log:\n" + w.log())
		}
	})
	return w
}

// plain is a cluster of three masters and four workers.
func plain(t *testing.T, faults ...sandbox.Fault) *world {
	t.Helper()
	return load(t, fixture.Cluster(fixture.Options{}), sandbox.Behaviour{Faults: faults})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// hasty is for a test that expects something to count as wrong, and need not wait long for that.
const hasty = 500 * time.Millisecond

// via makes an executor that connects with config. Its limits suit a very busy machine.
func (w *world) via(config *rest.Config, options Options) *Executor {
	if options.QuietPeriod == 0 {
		options.QuietPeriod = 10 * time.Second
	}
	for _, limit := range []*time.Duration{&options.NodeTimeout, &options.OperatorTimeout, &options.OutageTimeout} {
		if *limit == 0 {
			*limit = sandboxtest.Timeout
		}
	}
	tell := options.OnEvent
	options.OnEvent = func(event Event) {
		w.mutex.Lock()
		w.events = append(w.events, event)
		w.mutex.Unlock()
		if tell != nil {
			tell(event)
		}
	}
	return must(New(must(cluster.FromConfig(config)), options))
}

func (w *world) executor(options Options) *Executor { return w.via(w.sb.Config(), options) }

func (w *world) proxy(options proxy.Options) *proxy.Proxy {
	p := must(proxy.Start(w.sb.Config(), options))
	w.Cleanup(p.Stop)
	return p
}

// lockstep lets nodes update only while the executor waits for them, so that it
// always pauses again in time, however busy the machine is.
func (w *world) lockstep(options Options) Options {
	thaw, tell := w.sb.Freeze(sandbox.Daemon), options.OnEvent
	w.Cleanup(thaw)
	options.OnEvent = func(event Event) {
		if tell != nil {
			tell(event)
		}
		switch {
		case event.Kind == EventWave:
			thaw()
		case event.Kind == EventNode && event.Node.Phase == PhaseDone:
			w.sb.Freeze(sandbox.Daemon)
		}
	}
	return options
}

// on returns an OnEvent that acts once, at the first event whose message has the text.
func on(text string, act func()) func(Event) {
	once := sync.OnceFunc(act)
	return func(event Event) {
		if strings.Contains(event.Message, text) {
			once()
		}
	}
}

func (w *world) log() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	var text strings.Builder
	for _, event := range w.events {
		fmt.Fprintf(&text, "%s %-8s %s\n", event.Time.Format("05.000"), event.Stage, event.Message)
	}
	return text.String()
}

// config loads HCL blocks as the configuration "test".
func (w *world) config(blocks ...string) *plan.Desired {
	w.Helper()
	dir := w.TempDir()
	w.check(os.WriteFile(filepath.Join(dir, "main.hcl"), []byte("poolform {\n name = \"test\"\n}\n"+strings.Join(blocks, "\n")+"\n"), 0o600))
	desired, err := hcl.Load(dir, hcl.Options{})
	w.check(err)
	return desired
}

// targeted is config with --target.
func (w *world) targeted(target string, blocks ...string) *plan.Desired {
	w.Helper()
	desired := w.config(blocks...)
	desired.Targets = []string{target}
	return desired
}

func (w *world) manifests(text string, deletions ...string) *plan.Desired {
	w.Helper()
	options := manifest.Options{Delete: deletions, Stdin: strings.NewReader(text)}
	if text != "" {
		options.Paths = []string{"-"}
	}
	desired, err := manifest.Read(options)
	w.check(err)
	return desired
}

// file is a block that puts /etc/<name>.conf on a pool, which reboots it.
func file(pool, name, content string) string {
	return fmt.Sprintf("machine_config %q {\n pools = [%q]\n file \"/etc/%s.conf\" {\n content = %q\n }\n}", name, pool, name, content)
}

// policy is a block that makes a change of /etc/<name>.conf restart a service.
func policy(name string) string {
	return fmt.Sprintf("disruption_policy {\n file \"/etc/%s.conf\" {\n restart = [\"%s.service\"]\n }\n}", name, name)
}

func maxPods(pool string, pods int) string {
	return fmt.Sprintf("kubelet %q {\n pools = [%q]\n max_pods = %d\n}", pool, pool, pods)
}

func pool(name string, nodes ...string) string {
	return fmt.Sprintf("pool %q {\n nodes = [\"%s\"]\n}", name, strings.Join(nodes, `", "`))
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) ended(want Outcome) func(Result, error) Result {
	return func(result Result, err error) Result {
		w.Helper()
		if errors.Is(err, ErrFindings) {
			w.Fatalf("%v: %+v", err, result.Plan.Findings)
		}
		if w.check(err); result.Outcome != want {
			w.Fatalf("the run ended as %q, want %q", result.Outcome, want)
		}
		return result
	}
}

func (w *world) apply(blocks ...string) Result {
	w.Helper()
	return w.ended(Done)(w.executor(Options{}).Apply(w.Context(), Request{Desired: w.config(blocks...)}))
}

func (w *world) hold(blocks ...string) Result {
	w.Helper()
	return w.ended(Held)(w.executor(Options{}).Apply(w.Context(), Request{Desired: w.config(blocks...), Hold: true}))
}

func (w *world) release(pools ...string) Result {
	w.Helper()
	return w.ended(Done)(w.executor(Options{}).Release(w.Context(), ReleaseRequest{Pools: pools}))
}

func (w *world) rollback() {
	w.Helper()
	w.ended(Done)(w.executor(Options{}).Rollback(w.Context(), RollbackRequest{}))
}

// stopped demands a run that stopped part way, and said each of the things.
func (w *world) stopped(err error, things ...string) StoppedError {
	w.Helper()
	var stopped *StoppedError
	if !errors.As(err, &stopped) {
		w.Fatalf("got error %v, want a run that stopped part way", err)
	}
	w.says(err.Error(), things...)
	return *stopped
}

// refused demands a run that did not begin, and said each of the things.
func (w *world) refused(err error, things ...string) {
	w.Helper()
	if stopped := new(*StoppedError); err == nil || errors.As(err, stopped) {
		w.Fatalf("got error %v, want a refusal", err)
	}
	w.says(err.Error(), things...)
}

func (w *world) says(text string, things ...string) {
	w.Helper()
	for _, thing := range things {
		if !strings.Contains(text, thing) {
			w.Errorf("missing %q in:\n%s", thing, text)
		}
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if difference := cmp.Diff(want, got, cmpopts.EquateEmpty()); difference != "" {
		w.Errorf("%s (-want +got):\n%s", what, difference)
	}
}

func (w *world) settled() *kube.State {
	w.Helper()
	return sandboxtest.Settle(w, w.sb)
}

func (w *world) reboots() map[string]int {
	w.Helper()
	w.settled()
	return must(w.sb.Reboots(w.Context()))
}

var workers = []string{"worker-0", "worker-1", "worker-2", "worker-3"}

func times(n int, nodes ...string) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		counts[node] = n
	}
	return counts
}

// rebooted demands that these nodes have rebooted once, and no other at all.
func (w *world) rebooted(nodes ...string) {
	w.Helper()
	w.equal("reboots", w.reboots(), times(1, nodes...))
}

func (w *world) pauses() map[string]PauseKind {
	w.Helper()
	pauses := map[string]PauseKind{}
	for _, pause := range Pauses(w.settled()) {
		pauses[pause.Pool] = pause.Kind
	}
	return pauses
}

func (w *world) plan(desired *plan.Desired) *plan.Plan {
	w.Helper()
	p, err := planner.Plan(desired, must(must(cluster.FromConfig(w.sb.Config())).Read(w.Context())), planner.Options{})
	w.check(err)
	return p
}

// tidy demands that nothing of poolform's is left, and that every node runs its pool's config.
func (w *world) tidy() *kube.State {
	w.Helper()
	state := w.settled()
	for _, pool := range kube.Pools.List(state) {
		if pool.Spec.Paused || slices.ContainsFunc(pauseAnnotations, func(key string) bool { return pool.Annotations[key] != "" }) {
			w.Errorf("pool %s is left paused or marked: %v", pool.Name, pool.Annotations)
		}
		for _, node := range mco.NodesByPool(state)[pool.Name] {
			if !mco.Done(node) || mco.CurrentConfig(node) != pool.Spec.Configuration.Name || len(node.Spec.Taints) > 0 && node.Spec.Taints[0].Key == updateTaint {
				w.Errorf("%s runs %s with taints %v, and its pool has %s", node.Name, mco.CurrentConfig(node), node.Spec.Taints, pool.Spec.Configuration.Name)
			}
		}
	}
	for _, selection := range []kubeclient.Selection{
		{Kind: kube.MachineConfigs.KindInfo, Labels: kube.MarkerLabel},
		{Kind: kube.Secrets.KindInfo, Namespace: namespace},
		{Kind: kube.ConfigMaps.KindInfo, Namespace: namespace, Fields: "metadata.name!=" + kube.RunLog.Name},
		{Kind: kube.Leases.KindInfo, Namespace: namespace},
	} {
		for _, o := range must(w.client.List(w.Context(), selection)).Objects {
			w.Errorf("%s is left behind", o.Ref())
		}
	}
	w.holdsNothingBack()
	return state
}

// holdsNothingBack demands that the admission policy and its labels are gone.
func (w *world) holdsNothingBack() {
	w.Helper()
	if policy := w.policy(); policy != nil {
		w.Errorf("the admission policy is left behind: %+v", policy)
	}
	for _, node := range must(w.client.List(w.Context(), kubeclient.Selection{Kind: kube.Nodes.KindInfo, Labels: kube.ReleasedLabel})).Objects {
		w.Errorf("%s is left labelled", node.Ref())
	}
}

func (w *world) policy() *admission.Installed {
	return must(admission.New(w.client, "").Read(w.Context()))
}

// matches is tidy, and demands that there is nothing left to plan.
func (w *world) matches(blocks ...string) {
	w.Helper()
	w.tidy()
	if p := w.plan(w.config(blocks...)); p.HasChanges() {
		var left []string
		for _, change := range p.Changes {
			left = append(left, fmt.Sprint(change.Action, " ", change.Ref, " ", change.Note, change.Diffs))
		}
		w.Errorf("a second plan is not empty: %q, findings %+v", left, p.Findings)
	}
}

// renders returns each pool's rendered config.
func renders(state *kube.State) map[string]string {
	names := map[string]string{}
	for _, pool := range kube.Pools.List(state) {
		names[pool.Name] = pool.Spec.Configuration.Name
	}
	return names
}

// The helpers below act as someone else would. They may run on any goroutine.

func (w *world) patch(ref plan.Ref, patch string) {
	if _, err := w.client.Patch(context.WithoutCancel(w.Context()), ref, types.MergePatchType, []byte(patch), kubeclient.WriteOptions{FieldManager: "someone"}); err != nil {
		w.Error(err)
	}
}

func (w *world) pauseWorkers(paused bool) {
	w.patch(kube.Pools.Ref("", kube.WorkerPool), fmt.Sprintf(`{"spec":{"paused":%t}}`, paused))
}

func (w *world) create(o *kube.Object) {
	if _, err := w.client.Create(w.Context(), o.Ref(), o.JSON, kubeclient.WriteOptions{FieldManager: "someone"}); err != nil {
		w.Error(err)
	}
}

func (w *world) delete(ref plan.Ref) {
	if err := w.client.Delete(w.Context(), ref, kubeclient.DeleteOptions{}); err != nil {
		w.Error(err)
	}
}

var stranger = kube.MachineConfigs.New(fixture.Config("99-worker-stranger", kube.WorkerPool, fixture.File("/etc/stranger.conf", "uninvited\n")))

// snapshot returns a settled cluster to load again and again, with no reboots counted.
func (w *world) snapshot() *kube.State {
	state := w.settled().Clone()
	for _, node := range kube.Nodes.List(state) {
		node = node.DeepCopy()
		maps.DeleteFunc(node.Annotations, func(key, _ string) bool { return key == sandbox.RebootsAnnotation })
		kube.Nodes.Put(state, node)
	}
	return state
}

func (w *world) patchStatus(ref plan.Ref, patch string) {
	if _, err := w.client.Patch(w.Context(), ref, types.MergePatchType, []byte(patch), kubeclient.WriteOptions{Subresource: "status"}); err != nil {
		w.Error(err)
	}
}

// thaw ends lockstep.
func (w *world) thaw() { w.sb.Freeze(sandbox.Daemon)() }

func decline(*plan.Plan) (bool, error) { return false, nil }

// finding demands a finding with the code.
func (w *world) finding(p *plan.Plan, code string) plan.Finding {
	w.Helper()
	at := slices.IndexFunc(p.Findings, func(f plan.Finding) bool { return string(f.Code) == code })
	if at < 0 {
		w.Fatalf("no finding %s among %+v", code, p.Findings)
	}
	return p.Findings[at]
}

// answering refuses some requests in the server's place.
type answering struct {
	http.RoundTripper
	code int
	when func(*http.Request) bool
}

func (a answering) RoundTrip(request *http.Request) (*http.Response, error) {
	if !a.when(request) {
		return a.RoundTripper.RoundTrip(request)
	}
	return &http.Response{StatusCode: a.code, Status: http.StatusText(a.code), Body: http.NoBody}, nil
}

// opens reports whether a request unpauses a pool.
func opens(request *http.Request) bool {
	return request.Method == http.MethodPatch && strings.Contains(string(must(io.ReadAll(must(request.GetBody())))), `"paused":false`)
}
