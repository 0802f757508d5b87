package executor

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/client"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// read takes a fresh look at all that a plan needs.
func (r *run) read(ctx context.Context, also ...plan.Ref) error {
	state, err := r.live.Read(ctx, also...)
	if err == nil {
		r.base = (*kube.State)(state)
	}
	return err
}

// selections lists what a run watches: all that it writes or waits for, as far as the cluster has it.
func selections(base *kube.State) []client.Selection {
	chosen := []client.Selection{{Kind: kube.Nodes.KindInfo}, {Kind: kube.Pools.KindInfo}, {Kind: kube.MachineConfigs.KindInfo}}
	for _, kind := range []*kube.KindInfo{
		kube.KubeletConfigs.KindInfo, kube.RuntimeConfigs.KindInfo, kube.ControllerConfigs.KindInfo, kube.MachineConfigurations.KindInfo,
		kube.DigestMirrorSets.KindInfo, kube.TagMirrorSets.KindInfo, kube.ContentSourcePolicies.KindInfo, kube.Images.KindInfo,
		kube.Tuneds.KindInfo, kube.TunedProfiles.KindInfo, kube.PerformanceProfiles.KindInfo,
		kube.Discoveries.KindInfo, kube.FeatureRules.KindInfo, kube.ForkFeatureRules.KindInfo,
		kube.NodeFeatures.KindInfo, kube.ForkNodeFeatures.KindInfo,
	} {
		if access := base.Access(kind); access != kube.NotServed && access != kube.Forbidden {
			chosen = append(chosen, client.Selection{Kind: kind, Optional: true})
		}
	}
	chosen = append(chosen,
		client.Selection{Kind: kube.Pods.KindInfo, Namespace: kube.EtcdNamespace, Optional: true},
		client.Selection{Kind: kube.Pods.KindInfo, Namespace: kube.MCONamespace, Labels: "k8s-app=machine-config-operator", Optional: true})
	for _, operand := range discoveryNamespaces(base) {
		chosen = append(chosen,
			client.Selection{Kind: kube.Pods.KindInfo, Namespace: operand, Optional: true},
			client.Selection{Kind: kube.DaemonSets.KindInfo, Namespace: operand, Optional: true})
	}
	return chosen
}

// discoveryNamespaces lists where NFD's workers run, or would.
func discoveryNamespaces(base *kube.State) []string {
	namespaces := set{}
	if base.Access(kube.Discoveries.KindInfo) != kube.NotServed {
		namespaces.add(kube.DiscoveryNamespace)
	}
	for _, kind := range []*kube.KindInfo{kube.Discoveries.KindInfo, kube.DaemonSets.KindInfo} {
		for _, o := range base.List(kind) {
			namespaces.add(o.Meta.GetNamespace())
		}
	}
	return namespaces.sorted()
}

// view returns the cluster as it is now, and a channel that is closed when that changes.
func (r *run) view() (*kube.State, <-chan struct{}) {
	watched, changed := r.mirror.Current()
	state := watched.Clone()
	for _, kind := range kube.Kinds() {
		state.SetNamespaced(kind, r.base.Namespaced(kind))
		if watched.Access(kind) == kube.Unread {
			state.SetAccess(kind, r.base.Access(kind))
			for _, o := range r.base.List(kind) {
				state.Put(o)
			}
		}
	}
	return state, changed
}

func (r *run) state() *kube.State {
	state, _ := r.view()
	return state
}

// blind reports whether a watch is down, so that the view may be out of date.
func (r *run) blind() bool { return r.mirror.Err() != nil }

// seen waits until the view holds a write, if it is of a kind that is watched.
func (r *run) seen(ctx context.Context, written *kube.Object) error {
	if written == nil || r.mirror.State().Access(written.Kind) != kube.Listed {
		return nil
	}
	ctx, done := context.WithTimeoutCause(ctx, r.options.Patience, fmt.Errorf("the watch on %s does not show the write to %s", written.Kind.Resource, written.Ref()))
	defer done()
	if err := r.mirror.Await(ctx, written); err != nil {
		return context.Cause(ctx)
	}
	return nil
}

// limit is how long a wait may last, and the flag that sets that.
type limit struct {
	time time.Duration
	flag string
}

func (r *run) forNodes() limit     { return limit{r.options.NodeTimeout, "--node-timeout"} }
func (r *run) forOperators() limit { return limit{r.options.OperatorTimeout, "--operator-timeout"} }

// timeoutError says what a wait was still waiting for.
type timeoutError struct {
	limit   limit
	awaited string
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("timed out after %s (%s) waiting for %s", e.limit.time, e.limit.flag, e.awaited)
}

// A condition says what is still awaited, as the object of "waiting for", or nothing.
type condition func(*kube.State) (string, error)

// wait asks the condition whenever the cluster changes, and as time passes,
// until nothing is awaited. It fails as soon as a pause has vanished. Time in
// which the API server is away counts against Patience, not against the limit.
func (r *run) wait(ctx context.Context, pool string, limit limit, awaits condition) (*kube.State, error) {
	tick := time.NewTicker(min(max(r.options.Quiet/10, 20*time.Millisecond), time.Second))
	defer tick.Stop()
	var (
		spent  time.Duration
		outage steady
		told   string
		toldAt = time.Now()
	)
	for last := time.Now(); ; {
		state, changed := r.view()
		if err := r.pausesHold(state); err != nil {
			return state, err
		}
		awaited, err := awaits(state)
		if awaited == "" || err != nil {
			return state, err
		}
		// Most waits are over in a moment, and need no line.
		if awaited != told && time.Since(toldAt) > time.Second {
			told, toldAt = awaited, time.Now()
			r.waiting(pool, awaited)
		}
		if blind := r.mirror.Err(); blind == nil || apierrors.IsForbidden(blind) {
			spent, outage = spent+time.Since(last), steady{}
		} else if outage.lasted("away") > r.options.Patience {
			return state, fmt.Errorf("%w for %s: %w", client.ErrUnavailable, r.options.Patience, blind)
		}
		if last = time.Now(); spent > limit.time {
			return state, timeoutError{limit, awaited}
		}
		select {
		case <-changed:
		case <-tick.C:
		case <-ctx.Done():
			return state, interruptedError{context.Cause(ctx), awaited}
		}
	}
}

// steady measures how long something has stayed the same.
type steady struct {
	what  string
	since time.Time
}

func (s *steady) lasted(what string) time.Duration {
	if what != s.what || s.since.IsZero() {
		s.what, s.since = what, time.Now()
	}
	return time.Since(s.since)
}

func opaque(state *kube.State) *cluster.State { return (*cluster.State)(state) }
