package executor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
)

// target is what a pool was verified to roll out. Only that pool's goroutine touches it.
type target struct {
	pool     string
	rendered string
	// state is the cluster when the render was last proved, and sources the pool's then.
	state   *kube.State
	sources sources
	members map[string]mco.Member
}

// aim fixes the pools' present renders as their targets.
func (r *run) aim(state *kube.State, pools []string) {
	members := mco.Membership(state)
	for _, name := range pools {
		pool := kube.Pools.Get(state, name)
		r.targets[name] = &target{name, pool.Spec.Configuration.Name, state, sourcesOf(state, pool), members}
	}
}

// stands reports whether the pool and all that it renders from are as they were proved.
func (t *target) stands(state *kube.State) bool {
	pool := kube.Pools.Get(state, t.pool)
	return pool != nil && pool.Spec.Configuration.Name == t.rendered && maps.Equal(sourcesOf(state, pool), t.sources)
}

// intruders lists the nodes that someone has moved into the pool from another. No plan has shown their update.
func (t *target) intruders(state *kube.State) []string {
	var names []string
	for _, node := range due(kube.Pools.Get(state, t.pool), nodesByPool(state)[t.pool]) {
		if was, known := t.members[node.Name]; known && was.Pool != t.pool && mco.CurrentConfig(kube.Nodes.Get(t.state, node.Name)) != "" {
			names = append(names, node.Name)
		}
	}
	return names
}

// reprove checks a paused pool's sources again. If any was touched it waits for
// a fresh proof of the same render, and fails if the pool is headed for another.
// The Node Tuning Operator gets time: it can empty a pool's arguments and put them back.
func (r *run) reprove(ctx context.Context, t *target) error {
	for state := r.state(); !t.stands(state); state = r.state() {
		pool := kube.Pools.Get(state, t.pool)
		if pool == nil {
			return fmt.Errorf("pool %s was deleted by someone else", t.pool)
		}
		changed := sourcesOf(state, pool).changedSince(t.sources)
		onlyTuning := !slices.ContainsFunc(changed, func(name string) bool { return !strings.HasPrefix(name, tuningConfigPrefix) })
		if !onlyTuning {
			was, err1 := mco.NewModel(t.state).Merge(kube.Pools.Get(t.state, t.pool))
			is, err2 := mco.NewModel(state).Merge(pool)
			if err1 == nil && (err2 != nil || mco.Digest(was.Config) != mco.Digest(is.Config)) {
				return fmt.Errorf("someone else has changed MachineConfig %s, so pool %s would no longer roll out what was verified%s",
					listed(changed), t.pool, below(beyond(nil, r.configDiffs(was.Config, is.Config))))
			}
		}
		proved, err := r.settle(ctx, expectation{pools: []string{t.pool}, patient: onlyTuning, differences: func(state *kube.State) ([]string, error) {
			now := renderedOf(state, t.pool)
			if now.Name == t.rendered {
				return nil, nil
			}
			return append([]string{fmt.Sprintf("pool %s has moved from the verified %s to %s", t.pool, t.rendered, now.Name)},
				beyond(nil, r.configDiffs(renderedOf(t.state, t.pool), now))...), nil
		}})
		if err != nil {
			return err
		}
		t.state, t.sources = proved, sourcesOf(proved, kube.Pools.Get(proved, t.pool))
	}
	return nil
}

// below ends a sentence with the lines that detail it, if there are any.
func below(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return ":" + indented(lines)
}
