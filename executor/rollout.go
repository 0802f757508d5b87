package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/edit"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/internal/words"
)

// mostBlind is how long a pool stays open while a watch is down. The operator
// refills a slot 5 s after a node finishes, and the pause must land before that.
const mostBlind = 2 * time.Second

// rollOut takes paused, verified pools through their waves, and leaves them paused.
func (r *run) rollOut(ctx context.Context, pools []string, nodeTime time.Duration) error {
	pools = slices.Clone(pools)
	slices.SortStableFunc(pools, func(a, b string) int {
		return cmp.Compare(slices.Index(controlPlaneLast, a), slices.Index(controlPlaneLast, b))
	})
	if r.lay(r.state(), pools, nodeTime) == 0 {
		return nil
	}
	finished := make([]bool, len(pools))
	group, together := errgroup.WithContext(ctx)
	if !r.options.Parallel {
		group.SetLimit(1)
	}
	for i, name := range pools {
		group.Go(func() error {
			if together.Err() != nil {
				return context.Cause(together)
			}
			err := r.rollPool(together, r.targets[name])
			if finished[i] = err == nil; errors.Is(err, ErrWindowClosed) {
				return nil // the other pools' waves get to end
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || !slices.Contains(finished, false) {
		return err
	}
	var done []string
	for i, name := range pools {
		if finished[i] {
			done = append(done, name)
		}
	}
	if err := errors.Join(r.lift(ctx, done), r.save(ctx)); err != nil {
		return err
	}
	return fmt.Errorf("%w at %s", ErrWindowClosed, r.options.Until.Format(time.RFC3339))
}

var controlPlaneLast = []string{kube.ArbiterPool, kube.MasterPool}

func (r *run) windowClosed() bool {
	return !r.options.Until.IsZero() && time.Now().After(r.options.Until)
}

func (r *run) rollPool(ctx context.Context, t *target) error {
	for lastPick := time.Now(); ; {
		passed, err := r.finishWave(ctx, t)
		if err != nil {
			return err
		}
		if passed {
			lastPick = time.Now()
		}
		if err := r.reprove(ctx, t); err != nil {
			return err
		}
		state := r.state()
		pool := kube.Pools.Get(state, t.pool)
		if !t.stands(state) || len(r.follow(state, t)) > 0 {
			continue
		}
		if len(due(pool, nodesByPool(state)[t.pool])) == 0 {
			return nil
		}
		if time.Since(lastPick) > r.options.NodeTimeout+r.options.Patience {
			return fmt.Errorf("pool %s was unpaused again and again, and no node was picked", t.pool)
		}
		expected, err := r.awaitTurn(ctx, t)
		if err == nil && len(expected) > 0 {
			err = r.startWave(ctx, t, expected)
		}
		if err != nil {
			return err
		}
	}
}

// picks returns the nodes that the operator would take if the pool were unpaused now.
func picks(state *kube.State, pool *mcfgv1.MachineConfigPool, nodes []*corev1.Node) []*corev1.Node {
	unpaused := *pool
	unpaused.Spec.Paused = false
	return mco.PickAround(&unpaused, nodes, mco.OperatorNode(state))
}

// awaitTurn waits until a wave may start, and returns the nodes that it should
// take. It returns none if the pool has changed, and needs another look.
func (r *run) awaitTurn(ctx context.Context, t *target) ([]*corev1.Node, error) {
	var expected []*corev1.Node
	_, err := r.wait(ctx, t.pool, r.forNodes(), func(state *kube.State) (string, error) {
		if expected = nil; r.windowClosed() {
			return "", ErrWindowClosed
		}
		if !t.stands(state) {
			return "", nil
		}
		if intruders := t.intruders(state); len(intruders) > 0 {
			return "", errIntruders(t, intruders)
		}
		pool, nodes := kube.Pools.Get(state, t.pool), nodesByPool(state)[t.pool]
		if len(due(pool, nodes)) == 0 {
			return "", nil
		}
		if r.blind() {
			return fmt.Sprint("the API server: ", r.mirror.Err()), nil
		}
		if why := r.gateShut(state, t); why != "" {
			return "the gate of pool " + t.pool + ": " + why, nil
		}
		if expected = picks(state, pool, nodes); len(expected) > 0 {
			return "", nil
		}
		var reasons []string
		for _, node := range nodes {
			if why := unavailable(node); why != "" {
				reasons = append(reasons, why)
			}
		}
		return fmt.Sprintf("room in pool %s, which lets %s be unavailable: %s",
			t.pool, words.Count(mco.MaxUnavailable(pool, len(nodes)), "node"), listed(reasons)), nil
	})
	return expected, err
}

// startWave unpauses the pool until the operator has picked nodes, or until
// anything looks wrong. Whatever happens, it tries to leave the pool paused.
func (r *run) startWave(ctx context.Context, t *target, expected []*corev1.Node) error {
	waiting := map[string]string{} // what each node that is due is headed for now
	state := r.state()
	if !t.stands(state) {
		return nil
	}
	for _, node := range due(kube.Pools.Get(state, t.pool), nodesByPool(state)[t.pool]) {
		waiting[node.Name] = mco.DesiredConfig(node)
	}
	picked := func(state *kube.State) (right, wrong []string) {
		for _, name := range sortedKeys(waiting) {
			switch node := kube.Nodes.Get(state, name); {
			case node == nil || mco.DesiredConfig(node) == waiting[name]:
			case mco.DesiredConfig(node) == t.rendered:
				right = append(right, name)
			default:
				wrong = append(wrong, name+" to "+mco.DesiredConfig(node))
			}
		}
		return right, wrong
	}

	if err := r.awaitPick(ctx, t, func(state *kube.State) bool {
		right, wrong := picked(state)
		return len(right)+len(wrong) > 0
	}); err != nil {
		return err
	}
	paused, err := r.patchPool(ctx, t.pool, r.pausing(edit.Object{}, t.pool))
	if err != nil {
		return fmt.Errorf("pausing pool %s again: %w", t.pool, err)
	}
	r.guard(paused)
	if err := r.seen(ctx, paused); err != nil {
		return err
	}
	// The sync that picked one node goes on to pick the others.
	_, err = r.wait(ctx, t.pool, r.forOperators(), func(state *kube.State) (string, error) {
		right, wrong := picked(state)
		if len(wrong) > 0 {
			return "", fmt.Errorf("pool %s changed in the moment that it was unpaused, and the operator sent %s in place of the verified %s",
				t.pool, listed(wrong), t.rendered)
		}
		if len(right) >= len(expected) || r.observed(kube.Pools.Get(state, t.pool)) {
			return "", nil
		}
		return "the Machine Config Operator to see that pool " + t.pool + " is paused again", nil
	})
	return err
}

// awaitPick unpauses the pool, and returns when it is time to pause it again.
func (r *run) awaitPick(ctx context.Context, t *target, picked func(*kube.State) bool) error {
	r.unguard(t.pool, true)
	opened, err := r.editPool(ctx, t.pool, func(pool *mcfgv1.MachineConfigPool) (edit.Object, error) {
		if pauseOf(pool) == PausedByOther {
			return nil, errPausedByOther(pool)
		}
		if !pool.Spec.Paused || pool.Spec.Configuration.Name != t.rendered || !t.stands(r.mirror.State()) {
			return nil, nil
		}
		return unmarking(false), nil
	})
	if err != nil {
		return fmt.Errorf("unpausing pool %s: %w", t.pool, err)
	}
	if opened == nil || kube.Pools.Of(opened).Spec.Paused {
		return nil
	}
	patience := r.forOperators()
	if slices.ContainsFunc(kube.MachineOSConfigs.List(r.base), func(c *mcfgv1.MachineOSConfig) bool { return c.Spec.MachineConfigPool.Name == t.pool }) {
		patience = r.forNodes() // it builds an image first
	}
	var blind steady
	_, err = r.wait(ctx, t.pool, patience, func(state *kube.State) (string, error) {
		pool := kube.Pools.Get(state, t.pool)
		if pauseOf(pool) == PausedByOther && pool.Generation > opened.Meta.GetGeneration() {
			return "", errPausedByOther(pool)
		}
		if !r.blind() {
			blind = steady{}
		} else if blind.lasted("down") > mostBlind {
			return "", nil
		}
		if picked(state) || !t.stands(state) || r.windowClosed() || len(t.intruders(state)) > 0 || r.gateShut(state, t) != "" ||
			len(picks(state, pool, nodesByPool(state)[t.pool])) == 0 {
			return "", nil
		}
		return "the Machine Config Operator to pick a node of pool " + t.pool, nil
	})
	return err
}

func errPausedByOther(pool *mcfgv1.MachineConfigPool) error {
	return fmt.Errorf("someone else has paused pool %s%s, and that pause is theirs to lift", pool.Name, byManager(pool))
}

// finishWave waits for the nodes that are on their way to the target, and takes
// them through the gates. It reports whether there were any.
func (r *run) finishWave(ctx context.Context, t *target) (bool, error) {
	wave := r.follow(r.state(), t)
	if len(wave) == 0 {
		return false, nil
	}
	number := r.announce(t.pool, wave)
	var (
		failing steady
		lagging []string
	)
	_, err := r.wait(ctx, t.pool, r.forNodes(), func(state *kube.State) (string, error) {
		wave, lagging = r.follow(state, t), nil
		var reasons, failures []string
		for _, name := range wave {
			node := kube.Nodes.Get(state, name)
			why := r.unhealthy(state, name)
			switch {
			case node != nil && mco.DesiredConfig(node) != t.rendered:
				return "", fmt.Errorf("%s was sent to %s in place of the verified %s", name, mco.DesiredConfig(node), t.rendered)
			case node != nil && mco.Degraded(node):
				failures = append(failures, why)
			case node != nil && !mco.Done(node):
				why = name + " has not finished its update"
			}
			if why != "" {
				reasons, lagging = append(reasons, why), append(lagging, name)
			}
		}
		// A daemon retries, and one that failed on an earlier config says so until it starts on this one.
		if failure := strings.Join(failures, "; "); failing.lasted(fmt.Sprint(failure != "")) > r.options.Quiet && failure != "" {
			return "", errors.New(failure)
		}
		if len(reasons) == 0 {
			return "", nil
		}
		return fmt.Sprintf("wave %d of pool %s: %s", number, t.pool, listed(reasons)), nil
	})
	if err == nil && len(wave) > 0 {
		if err = r.gates(ctx, t, number, wave); err != nil {
			lagging = wave
		}
	}
	if err != nil {
		if !interruption(ctx, err) {
			r.setPhase(lagging, PhaseFailed)
		}
		return true, r.diagnosed(ctx, err, lagging)
	}
	r.setPhase(wave, PhaseDone)
	return true, nil
}
