package executor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/lock"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

// cutOff runs an operation that loses the cluster for good after some writes,
// as one that is killed does. It reports false if the operation makes fewer.
func (w *world) cutOff(writes int, operate func(context.Context, *Executor) (Result, error)) bool {
	w.Helper()
	p := must(proxy.Start(w.sb.Config(), proxy.Options{CutAfterWrites: writes}))
	ctx, kill := context.WithCancel(w.Context())
	defer kill()
	go func() {
		select {
		case <-p.Cut():
			kill()
		case <-ctx.Done():
		}
	}()
	e := w.via(p.Config(), Options{})
	e.cleanupTimeout = time.Millisecond
	_, err := operate(ctx, e)
	p.Stop()
	cut := p.Writes() >= writes
	if !cut {
		w.check(err)
	}
	w.expireLock()
	return cut
}

// expireLock spares the next run the wait for a dead run's lock, if there is one.
func (w *world) expireLock() {
	_, _ = w.client.Patch(w.Context(), kube.Leases.Ref(namespace, lock.Name), types.MergePatchType,
		[]byte(`{"spec":{"renewTime":"2020-01-01T00:00:00.000000Z"}}`), kubeclient.WriteOptions{})
}

// afterOpening passes requests on until a pool has been unpaused a number of times. Then it calls opened, and lets fate answer in the server's place.
type afterOpening struct {
	http.RoundTripper
	left   *atomic.Int32
	opened func()
	fate   func(*http.Request) (*http.Response, error)
}

func (a afterOpening) RoundTrip(request *http.Request) (*http.Response, error) {
	if a.left.Load() <= 0 {
		if answer, err := a.fate(request); answer != nil || err != nil {
			return answer, err
		}
	}
	answer, err := a.RoundTripper.RoundTrip(request)
	if opens(request) && err == nil && answer.StatusCode == http.StatusOK && a.left.Add(-1) == 0 {
		a.opened()
	}
	return answer, err
}

func (w *world) afterOpening(opening int32, opened func(), fate func(*http.Request) (*http.Response, error)) *rest.Config {
	config, left := w.sb.Config(), new(atomic.Int32)
	left.Store(opening)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return afterOpening{next, left, opened, fate} })
	return config
}

// killWhileOpen runs an apply that dies just after it has unpaused a pool for the given time. It leaves its lock.
func (w *world) killWhileOpen(opening int32, options Options, blocks ...string) {
	w.Helper()
	ctx, kill := context.WithCancel(w.Context())
	defer kill()
	e := w.via(w.afterOpening(opening, kill, func(*http.Request) (*http.Response, error) { return nil, context.Canceled }), options)
	e.cleanupTimeout = time.Millisecond
	_, err := e.Apply(ctx, Request{Desired: w.config(blocks...)})
	w.stopped(err)
}

func TestARunThatIsKilledWhileAPoolIsOpenLetsOnlyThatWaveGo(t *testing.T) {
	start := beforeTheChange(t)
	order := []string{"worker-1", "worker-2", "worker-0"} // pool rt goes first
	for waves := range int32(len(order)) {
		for _, next := range []string{"rerun", "rollback"} {
			t.Run(fmt.Sprintf("wave %d, then a %s", waves+1, next), func(t *testing.T) {
				w, gated := load(t, start, sandbox.Behaviour{}), Options{GateCommand: "true"}
				w.killWhileOpen(waves+1, gated, blocksAfter...)
				w.rebooted(order[:waves+1]...)
				w.equal("paused pools of two", len(w.pauses()), 1)
				w.expireLock()
				if next == "rollback" {
					w.rollback()
					w.equal("reboots there and back", w.reboots(), times(2, order[:waves+1]...))
					w.matches(blocksBefore...)
					return
				}
				w.equal("ungated nodes", w.ended(Done)(w.executor(gated).Apply(t.Context(), Request{Desired: w.config(blocksAfter...)})).Ungated, []string(nil))
				w.rebooted(threeWorkers...)
				w.matches(blocksAfter...)
			})
		}
	}
}

// everyWrite calls try with 1, 2, 3 and so on, until it reports that the operation ended uncut.
func everyWrite(t *testing.T, atLeast int, try func(t *testing.T, writes int) (cut bool)) {
	writes := 1
	for cut := true; cut && !t.Failed(); writes++ {
		cut = false
		t.Run(fmt.Sprint("after ", writes), func(t *testing.T) { cut = try(t, writes) })
	}
	if writes < atLeast && !t.Failed() {
		t.Errorf("only %d writes were tried", writes)
	}
}

// The change makes a pool, moves nodes into it, edits the kubelet's settings and deletes a config.
var (
	blocksBefore = []string{file("worker", "old", "1"), maxPods("worker", 300)}
	blocksAfter  = []string{pool("rt", "worker-1", "worker-2"), file("rt", "new", "1"), maxPods("worker", 400)}
	threeWorkers = workers[:3]
)

func beforeTheChange(t *testing.T) *kube.State {
	w := load(t, fixture.Cluster(fixture.Options{Masters: 3, Workers: 3}), sandbox.Behaviour{})
	w.apply(blocksBefore...)
	return w.snapshot()
}

func (w *world) cutOffTheChange(writes int) bool {
	desired := w.config(blocksAfter...)
	return w.cutOff(writes, func(ctx context.Context, e *Executor) (Result, error) { return e.Apply(ctx, Request{Desired: desired}) })
}

func TestARerunFinishesAnApplyThatWasCutOffAfterAnyWrite(t *testing.T) {
	start := beforeTheChange(t)
	everyWrite(t, 40, func(t *testing.T, writes int) bool {
		w := load(t, start, sandbox.Behaviour{})
		cut := w.cutOffTheChange(writes)
		// The operator has all the time that it wants, and takes no node that the run had not released.
		w.settled()
		progress := must(journal.Open(t.Context(), w.client, namespace)).Progress()
		for name := range w.reboots() {
			if node, known := progress.Nodes[name]; known && node.Sent != "" && node.Gate == journal.NotMoved && !slices.Contains(progress.Pools[node.Pool].Wave, name) {
				t.Errorf("%s has rebooted without being released", name)
			}
		}
		result, err := w.executor(Options{}).Apply(t.Context(), Request{Desired: w.config(blocksAfter...)})
		w.check(err)
		w.equal("ungated nodes", result.Ungated, []string(nil))
		w.rebooted(threeWorkers...)
		w.matches(blocksAfter...)
		return cut
	})
}

func TestARollbackUndoesAnApplyThatWasCutOffAfterAnyWrite(t *testing.T) {
	start := beforeTheChange(t)
	everyWrite(t, 40, func(t *testing.T, writes int) bool {
		w := load(t, start, sandbox.Behaviour{})
		cut := w.cutOffTheChange(writes)
		moved := w.reboots()
		result, err := w.executor(Options{}).Rollback(t.Context(), RollbackRequest{})
		w.check(err)
		if result.Outcome == NothingToDo && len(moved) == len(threeWorkers) { // the journal was gone: the apply was complete
			w.matches(blocksAfter...)
			return cut
		}
		if result.Plan != nil {
			w.equal("reboots that the rollback announced", result.Plan.Count(plan.Reboot), len(moved))
		}
		w.equal("reboots there and back", w.reboots(), times(2, lists.Keys(moved)...))
		w.equal("renders", renders(w.settled()), renders(start))
		w.matches(blocksBefore...)
		return cut
	})
}

func TestARollbackThatWasCutOffAfterAnyWriteIsFinishedByTheNext(t *testing.T) {
	start := beforeTheChange(t)
	everyWrite(t, 12, func(t *testing.T, writes int) bool {
		w := load(t, start, sandbox.Behaviour{})
		w.hold(blocksAfter...)
		cut := w.cutOff(writes, func(ctx context.Context, e *Executor) (Result, error) { return e.Rollback(ctx, RollbackRequest{}) })
		_, err := w.executor(Options{}).Rollback(t.Context(), RollbackRequest{})
		w.check(err)
		w.rebooted()
		w.matches(blocksBefore...)
		return cut
	})
}

func (w *world) forgetting(blocks []string, addresses ...string) Request {
	desired := w.config(blocks...)
	desired.Forget = addresses
	return Request{Desired: desired}
}

func TestARerunFinishesAForgetThatWasCutOffAfterAnyWrite(t *testing.T) {
	blocks := []string{file("worker", "a", "1"), file("worker", "b", "1"), file("worker", "c", "1")}
	w := load(t, fixture.Cluster(fixture.Options{Masters: 3, Workers: 1}), sandbox.Behaviour{})
	w.apply(blocks...)
	start := w.snapshot()
	everyWrite(t, 5, func(t *testing.T, writes int) bool {
		w := load(t, start, sandbox.Behaviour{})
		request := w.forgetting(blocks, "machine_config.a", "machine_config.b")
		cut := w.cutOff(writes, func(ctx context.Context, e *Executor) (Result, error) { return e.Apply(ctx, request) })
		_, err := w.executor(Options{}).Apply(t.Context(), w.forgetting(blocks, "machine_config.typo"))
		if err == nil {
			t.Error("a name that was never owned passed")
		}
		finished := must(journal.Open(t.Context(), w.client, namespace)).Summary() == nil && !w.plan(w.config(blocks[2])).HasChanges()
		if _, err = w.executor(Options{}).Apply(t.Context(), request); finished {
			w.refused(err, "owns nothing called")
		} else {
			w.check(err)
		}
		w.rebooted()
		w.matches(blocks[2])
		if kube.MachineConfigs.Get(w.settled(), "99-worker-b") == nil {
			t.Error("a forgotten config is gone")
		}
		return cut
	})
}

func TestHalfOfAnotherInputsChangeIsNotRolledOut(t *testing.T) {
	w := plain(t)
	ctx, interrupt := context.WithCancel(t.Context())
	_, err := w.executor(Options{OnEvent: on("Created MachineConfig/99-worker-a", interrupt)}).Apply(ctx, Request{
		Desired: w.config(file("worker", "a", "1"), file("worker", "b", "1")),
	})
	if w.stopped(err, "interrupted"); !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not say that its context ended", err)
	}
	_, err = w.executor(Options{}).Apply(t.Context(), Request{Desired: w.manifests(string(stranger.JSON))})
	w.refused(err, "before it could create MachineConfig/99-worker-b")
	_, err = w.executor(Options{}).Apply(t.Context(), w.forgetting([]string{file("worker", "a", "1"), file("worker", "b", "1")}, "machine_config.a"))
	w.refused(err, "before it could create MachineConfig/99-worker-b")
	_, err = w.executor(Options{}).Release(t.Context(), ReleaseRequest{})
	w.refused(err, "before its writes were verified")
	w.rebooted()
}
