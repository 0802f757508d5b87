package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/edit"
	"github.com/poolform/poolform/internal/ignition"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/internal/mco/generate"
	"github.com/poolform/poolform/plan"
)

// conclude cleans up, unpauses the pools that are not held, confirms the effect
// and leaves in the journal only what is held.
func (r *run) conclude(ctx context.Context) error {
	j := r.journal
	r.enter(StageCleanUp, "Cleaning up")
	if err := r.writeLater(ctx); err != nil {
		return err
	}
	free := slices.DeleteFunc(sortedKeys(j.Pools), func(name string) bool { return j.Pools[name].Held })
	for _, pool := range kube.Pools.List(r.state()) {
		// Whoever unpauses a held pool by hand leaves our mark, which would claim their next pause.
		if _, known := j.Pools[pool.Name]; !known && !pool.Spec.Paused && pool.Annotations[kube.PauseAnnotation] != "" {
			free = append(free, pool.Name)
		}
	}
	if err := r.lift(ctx, free); err != nil {
		return err
	}
	if err := r.awaitRest(ctx, free); err != nil {
		return err
	}
	unconfirmed, err := r.confirmCapacity(ctx)
	if err != nil {
		return err
	}

	j.Applies = slices.DeleteFunc(j.Applies, func(apply journal.Apply) bool {
		return !slices.ContainsFunc(sortedKeys(apply.Before), func(name string) bool { return j.Pools[name].Held })
	})
	if n := len(j.Applies); n > 0 {
		j.Applies[n-1].Later = r.later
	} else {
		for _, w := range r.later {
			r.warn("", "Not done, since nodes of a paused pool still need it: %s. Apply again when they have moved", w)
		}
	}
	members := mco.Membership(r.state())
	maps.DeleteFunc(j.Nodes, func(name string, _ journal.Node) bool { return !j.Pools[members[name].Pool].Held })
	j.Unfinished = false
	if err := r.save(ctx); err != nil {
		return err
	}
	r.result.Held = sortedKeys(j.Pools)
	return unconfirmed
}

// writeLater makes the writes that no node needs to wait for any more, and leaves the others in r.later.
func (r *run) writeLater(ctx context.Context) error {
	var left []journal.Write
	deletedPool := false
	for _, w := range r.later {
		state := r.state()
		if state.Get(w.Object()) == nil {
			continue
		}
		if needed(w, state) {
			left = append(left, w)
			continue
		}
		if _, err := r.write(ctx, []journal.Write{w}); err != nil {
			return err
		}
		deletedPool = deletedPool || deletesPool(w)
	}
	r.later = left
	// Which pools exist decides whose kernel arguments the Node Tuning Operator writes.
	if state := r.state(); deletedPool && len(state.List(kube.TunedProfiles.KindInfo)) > 0 {
		_, err := r.settle(ctx, expectation{pools: sortedKeys(r.targets), untouched: func(*kube.State, string) bool { return true }})
		return err
	}
	return nil
}

// needed reports whether a node would be stranded by a write, or have a worse update.
func needed(w journal.Write, state *kube.State) bool {
	if deletesPool(w) {
		return len(dependents(state, w.Ref.Name)) > 0
	}
	after := state.Clone()
	if err := imagine(after, w); err != nil {
		return true
	}
	with, without := stepsOf(state), stepsOf(after)
	for i := range with {
		if without[i].Exceeds(with[i]) || with[i].Exceeds(without[i]) {
			return true
		}
	}
	return false
}

// lift ends our pause on pools, each only if it is still headed for what was verified.
func (r *run) lift(ctx context.Context, pools []string) error {
	var last *kube.Object
	for _, name := range pools {
		t, stay := r.targets[name], r.journal.Pools[name].StayPaused
		for lifted := false; !lifted; {
			if t != nil && !stay && pauseOf(kube.Pools.Get(r.mirror.State(), name)) != PausedByOther {
				if err := r.reprove(ctx, t); err != nil {
					return err
				}
				if intruders := t.intruders(r.state()); len(intruders) > 0 {
					return errIntruders(t, intruders)
				}
			}
			r.unguard(name, false)
			lifted = true
			pool, err := r.editPool(ctx, name, func(pool *mcfgv1.MachineConfigPool) (edit.Object, error) {
				switch {
				case pool.Annotations[kube.PauseAnnotation] == "":
					return nil, nil
				case t != nil && !stay && pool.Spec.Paused && pool.Spec.Configuration.Name != t.rendered:
					lifted = false
					return nil, nil
				}
				return unmarking(stay), nil
			})
			if err == nil && !lifted {
				r.guard(pool)
				err = r.seen(ctx, pool)
			}
			if err != nil {
				return fmt.Errorf("unpausing pool %s: %w", name, err)
			}
			if pool != nil && (last == nil || laterThan(pool, last)) {
				last = pool
			}
		}
		delete(r.journal.Pools, name)
	}
	return r.seen(ctx, last)
}

func errIntruders(t *target, nodes []string) error {
	return fmt.Errorf("someone else has moved %s into pool %s, and no plan has shown what that costs", listed(nodes), t.pool)
}

// awaitRest gives the operator a moment to take its taints off and to forget the
// markers. Nothing depends on it, so it is no failure if that takes longer.
func (r *run) awaitRest(ctx context.Context, pools []string) error {
	_, err := r.wait(ctx, "", limit{min(r.options.OperatorTimeout, time.Minute), "--operator-timeout"}, func(state *kube.State) (string, error) {
		members := nodesByPool(state)
		for _, name := range pools {
			pool := kube.Pools.Get(state, name)
			if pool == nil || pool.Spec.Paused || !r.rolled(name) {
				continue
			}
			for _, node := range members[name] {
				if mco.DesiredConfig(node) == pool.Spec.Configuration.Name &&
					slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == updateTaint }) {
					return fmt.Sprintf("the taint %s to be taken off %s", updateTaint, node.Name), nil
				}
			}
			if pool.Status.ObservedGeneration < pool.Generation {
				return "the status of pool " + name + " to catch up", nil
			}
		}
		return "", nil
	})
	if errors.As(err, &timeoutError{}) {
		r.warn("", "All nodes are done, but poolform %v", err)
		return nil
	}
	return err
}

func (r *run) rolled(pool string) bool { return r.table.waves[pool] > 0 }

// unconfirmedError says that nodes took an update and do not show its effect.
type unconfirmedError struct{ lines []string }

func (e unconfirmedError) Error() string {
	return "the nodes are updated, but their kubelets do not report the new pod capacity:" + indented(e.lines)
}

// confirmCapacity checks that nodes whose kubelet got another limit on pods report it.
func (r *run) confirmCapacity(ctx context.Context) (unconfirmed, err error) {
	state := r.state()
	model, expected := mco.NewModel(state), map[string]int64{}
	limits := map[string]podLimits{}
	capacity := func(node *corev1.Node, config string) int64 {
		if _, known := limits[config]; !known {
			limits[config] = podLimitsOf(model, kube.MachineConfigs.Get(state, config))
		}
		return limits[config].on(node)
	}
	for name, row := range r.table.rows {
		node, had := kube.Nodes.Get(state, name), r.journal.Nodes[name]
		if node == nil || had.Pods == 0 || row.Action != plan.Reboot && row.Action != plan.Unchanged {
			continue
		}
		if want := capacity(node, mco.CurrentConfig(node)); want != 0 && want != capacity(node, had.Config) {
			expected[name] = want
		}
	}
	if len(expected) == 0 {
		return nil, nil
	}
	var (
		wrong   []string
		reacted bool
	)
	_, err = r.wait(ctx, "", limit{r.options.Quiet, "--quiet-period"}, func(state *kube.State) (string, error) {
		wrong = nil
		for _, name := range sortedKeys(expected) {
			node := kube.Nodes.Get(state, name)
			if node == nil {
				continue
			}
			got := node.Status.Capacity.Pods().Value()
			if reacted = reacted || got != r.journal.Nodes[name].Pods; got != expected[name] {
				wrong = append(wrong, fmt.Sprintf("%s has room for %d pods, and its config says %d", name, got, expected[name]))
			}
		}
		if len(wrong) > 0 {
			return "the kubelets to report: " + wrong[0], nil
		}
		return "", nil
	})
	switch {
	case err == nil:
		r.notice("", "Confirmed the new pod capacity on %s", listed(sortedKeys(expected)))
	case !errors.As(err, &timeoutError{}):
		return nil, err
	case reacted:
		return unconfirmedError{wrong}, nil
	default: // no report at all proves less than a wrong one
		r.warn("", "Not confirmed: %v", unconfirmedError{wrong})
	}
	return nil, nil
}

// podLimits is the part of kubelet.conf that decides a node's pod capacity.
type podLimits struct {
	MaxPods     int64 `json:"maxPods"`
	PodsPerCore int64 `json:"podsPerCore"`
}

func podLimitsOf(model *mco.Model, config *mcfgv1.MachineConfig) podLimits {
	var limits podLimits
	if config == nil {
		return limits
	}
	// What cannot be read sets no limit that could be confirmed.
	parsed, _ := model.Config(config)
	if file := ignition.Find(parsed, generate.KubeletConfPath); file != nil {
		contents, _ := ignition.Contents(*file)
		_ = yaml.Unmarshal(contents, &limits)
	}
	return limits
}

func (l podLimits) on(node *corev1.Node) int64 {
	if byCores := l.PodsPerCore * node.Status.Capacity.Cpu().Value(); byCores > 0 {
		return min(l.MaxPods, byCores)
	}
	return l.MaxPods
}
