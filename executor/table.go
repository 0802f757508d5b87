package executor

import (
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// table follows the nodes of a rollout. It also decides which nodes make up the present wave.
type table struct {
	mutex    sync.Mutex
	nodeTime time.Duration
	rows     map[string]*NodeProgress
	waves    map[string]int // how many have begun, by pool
	updated  []NodeProgress
}

func (t *table) estimate(action plan.NodeAction) time.Duration {
	switch action {
	case plan.Reboot:
		return t.nodeTime
	case plan.Drain:
		return t.nodeTime / 2
	}
	return t.nodeTime / 20
}

// remaining adds up the waves to come: pool after pool, or those of the slowest pool.
func (t *table) remaining(parallel bool) time.Duration {
	type wave struct {
		pool   string
		number int
	}
	longest := map[wave]time.Duration{}
	for _, row := range t.rows {
		if left := row.Estimate; row.Phase != PhaseDone {
			if !row.Started.IsZero() {
				left -= time.Since(row.Started)
			}
			longest[wave{row.Pool, row.Wave}] = max(longest[wave{row.Pool, row.Wave}], left)
		}
	}
	var total, slowest time.Duration
	byPool := map[string]time.Duration{}
	for w, left := range longest {
		byPool[w.pool] += left
		total, slowest = total+left, max(slowest, byPool[w.pool])
	}
	if parallel {
		return slowest
	}
	return total
}

// lay makes a row for each node that has an update or a gate ahead of it, and returns how many.
// A node that an interrupted run updated may never have been through the gates.
func (r *run) lay(state *kube.State, pools []string, nodeTime time.Duration) int {
	t := &r.table
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.nodeTime, t.rows, t.waves = nodeTime, map[string]*NodeProgress{}, map[string]int{}
	actions, members := map[string]plan.NodeAction{}, nodesByPool(state)
	for _, step := range stepsOf(state) {
		actions[step.Name] = step.Action
	}
	var order []*NodeProgress
	for _, name := range pools {
		pool, nodes := kube.Pools.Get(state, name), members[name]
		if pool == nil {
			continue
		}
		var begun []string
		waiting := set{}
		waiting.add(namesOf(due(pool, nodes))...)
		for _, node := range nodes {
			if !waiting[node.Name] && mco.CurrentConfig(node) != "" && (mco.CurrentConfig(node) != mco.DesiredConfig(node) || r.resumed && r.moved(node)) {
				begun = append(begun, node.Name)
			}
		}
		waves := mco.Waves(pool, nodes, func(node *corev1.Node) bool { return waiting[node.Name] }, mco.OperatorNode(state))
		// The forecast leaves out nodes that nothing would take as things stand. They are due all the same.
		for _, node := range slices.Concat(waves...) {
			delete(waiting, node)
		}
		waves = slices.AppendSeq(waves, slices.Chunk(waiting.sorted(), max(mco.MaxUnavailable(pool, len(nodes)), 1)))
		if len(begun) > 0 {
			waves = slices.Insert(waves, 0, begun)
		}
		for i, wave := range waves {
			for _, node := range wave {
				t.rows[node] = &NodeProgress{
					Name: node, Pool: name, Action: actions[node], Phase: PhaseWaiting, Wave: i + 1, Waves: len(waves),
					Since: time.Now(), Estimate: t.estimate(actions[node]),
				}
				order = append(order, t.rows[node])
			}
		}
	}
	if len(order) > 0 {
		r.enter(StageRelease, "Rolling out to %s", words.Count(len(order), "node"))
	}
	remaining := t.remaining(r.options.Parallel)
	for _, row := range order {
		r.tellOf(row, remaining)
	}
	return len(order)
}

func (r *run) tellOf(row *NodeProgress, remaining time.Duration) {
	message := fmt.Sprintf("%s (%s, wave %d of %d): %s", row.Name, row.Pool, row.Wave, row.Waves, row.Phase)
	switch row.Phase {
	case PhaseWaiting:
		message += " for its turn: " + string(row.Action)
	case PhaseDone:
		message += " after " + row.Since.Sub(row.Started).Round(time.Second).String()
	}
	r.emit(Event{Kind: EventNode, Pool: row.Pool, Node: new(*row), Remaining: remaining, Message: message})
}

func phaseOf(node *corev1.Node) Phase {
	switch {
	case mco.Done(node):
		return PhaseChecking
	case !reportsReady(node):
		return PhaseRebooting
	case draining(node):
		return PhaseDraining
	}
	return PhaseUpdating
}

// follow brings a pool's rows up to date, and returns the present wave: the
// nodes that were sent to the target and are not yet through the gates.
func (r *run) follow(state *kube.State, aim *target) []string {
	t := &r.table
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, node := range nodesByPool(state)[aim.pool] {
		if t.rows[node.Name] == nil && mco.CurrentConfig(node) != "" && mco.CurrentConfig(node) != aim.rendered {
			step := mco.NewModel(state).Step(node, kube.MachineConfigs.Get(state, mco.CurrentConfig(node)), kube.MachineConfigs.Get(state, aim.rendered))
			next := t.waves[aim.pool] + 1
			t.rows[node.Name] = &NodeProgress{
				Name: node.Name, Pool: aim.pool, Action: step.Action, Phase: PhaseWaiting, Wave: next, Waves: next,
				Since: time.Now(), Estimate: t.estimate(step.Action),
			}
			r.warn(aim.pool, "%s has joined pool %s with an older config, and needs the update too: %s", node.Name, aim.pool, step.Action)
		}
	}
	var wave []string
	for _, name := range sortedKeys(t.rows) {
		row, node := t.rows[name], kube.Nodes.Get(state, name)
		switch {
		case row.Pool != aim.pool || row.Phase == PhaseDone:
			continue
		case node == nil && !controlPlane(row.Pool):
			r.notice(row.Pool, "%s has left the cluster", name)
			delete(t.rows, name)
			continue
		case row.Phase == PhaseWaiting && (node == nil || mco.DesiredConfig(node) != aim.rendered):
			continue
		case row.Phase == PhaseWaiting:
			if row.Started = time.Now(); !t.open(aim.pool) {
				t.waves[aim.pool]++
			}
			row.Wave = t.waves[aim.pool]
			row.Waves = max(row.Waves, row.Wave)
		}
		wave = append(wave, name)
		if node != nil {
			r.advance(row, phaseOf(node))
		}
	}
	return wave
}

// open reports whether a wave of the pool is under way.
func (t *table) open(pool string) bool {
	for _, row := range t.rows {
		if row.Pool == pool && row.Phase != PhaseWaiting && row.Phase != PhaseDone {
			return true
		}
	}
	return false
}

func (r *run) advance(row *NodeProgress, phase Phase) {
	if row.Phase == phase {
		return
	}
	row.Phase, row.Since = phase, time.Now()
	if phase == PhaseDone && row.Action != plan.Unchanged {
		r.table.updated = append(r.table.updated, *row)
		// What one node took says more about the others than the stated time.
		for _, other := range r.table.rows {
			if other.Phase == PhaseWaiting && other.Pool == row.Pool && other.Action == row.Action {
				other.Estimate = row.Since.Sub(row.Started)
			}
		}
	}
	r.tellOf(row, r.table.remaining(r.options.Parallel))
}

func (r *run) setPhase(nodes []string, phase Phase) {
	r.table.mutex.Lock()
	defer r.table.mutex.Unlock()
	for _, name := range nodes {
		if row := r.table.rows[name]; row != nil {
			r.advance(row, phase)
		}
	}
}

func (r *run) actionOf(node string) plan.NodeAction {
	r.table.mutex.Lock()
	defer r.table.mutex.Unlock()
	if row := r.table.rows[node]; row != nil {
		return row.Action
	}
	return plan.Reboot // what is not known counts as one
}

// announce tells that a wave has begun, and returns its number.
func (r *run) announce(pool string, wave []string) int {
	r.table.mutex.Lock()
	defer r.table.mutex.Unlock()
	row := r.table.rows[wave[0]]
	r.emit(Event{
		Kind: EventWave, Pool: pool, Remaining: r.table.remaining(r.options.Parallel),
		Message: fmt.Sprintf("Pool %s, wave %d of %d: %s", pool, row.Wave, row.Waves, listed(wave)),
	})
	return row.Wave
}
