package executor

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/words"
	"github.com/poolform/poolform/plan"
)

// progress tells the user how the nodes are doing. It follows the journal, and decides nothing.
type progress struct {
	report    *reporter
	parallel  bool
	nodeTimes map[string]time.Duration // of a reboot, by pool

	rows    []*NodeProgress
	byName  map[string]*NodeProgress
	waves   map[string]int // how many have begun, by pool
	updated []NodeProgress
	log     *runRecorder
}

// remaining adds up the waves to come: pool after pool, or those of the slowest pool.
func (p *progress) remaining() time.Duration {
	type wave struct {
		pool   string
		number int
	}
	longest := map[wave]time.Duration{}
	for _, row := range p.rows {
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
	if p.parallel {
		return slowest
	}
	return total
}

// begin makes a row for each node that has an update or a gate ahead of it, in those of the pools that are to roll out.
func (p *progress) begin(j *journal.Journal, state *kube.State, pools []string, planned *plan.Plan) {
	p.nodeTimes, p.byName, p.waves = map[string]time.Duration{}, map[string]*NodeProgress{}, map[string]int{}
	for _, pool := range planned.Pools {
		p.nodeTimes[pool.Name] = pool.NodeTime
	}
	members := mco.NodesByPool(state)
	for _, name := range pools {
		entry := j.Pools[name]
		if entry.State != journal.Verified {
			continue
		}
		actions := map[string]plan.NodeAction{}
		for _, step := range entry.Approved.Nodes {
			actions[step.Name] = step.Action
		}
		waves := forecast(j, state, name, members[name])
		for i, wave := range waves {
			for _, node := range wave {
				p.add(node, name, actions[node], i+1, len(waves))
			}
		}
	}
	if len(p.rows) > 0 {
		p.report.enter(StageRelease, "Rolling out to %s", words.Count(len(p.rows), "node"))
	}
	p.emit(p.rows)
}

// forecast groups a pool's nodes into the waves that they are likely to go in.
func forecast(j *journal.Journal, state *kube.State, name string, nodes []*corev1.Node) [][]string {
	pool, waiting := kube.Pools.Get(state, name), sets.New[string]()
	waiting.Insert(kube.Names(due(state, pool, nodes))...)
	begun := slices.DeleteFunc(kube.Names(nodes), func(node string) bool { return waiting.Has(node) || !j.Nodes[node].Gate.Unchecked() })
	waves := mco.Waves(pool, nodes, func(node *corev1.Node) bool { return waiting.Has(node.Name) }, mco.OperatorNode(state))
	// The forecast leaves out nodes that nothing would take as things stand. They are due all the same.
	for _, node := range slices.Concat(waves...) {
		delete(waiting, node)
	}
	waves = slices.AppendSeq(waves, slices.Chunk(sets.List(waiting), max(mco.MaxUnavailable(pool, len(nodes)), 1)))
	if len(begun) > 0 {
		waves = slices.Insert(waves, 0, begun)
	}
	return waves
}

func (p *progress) add(node, pool string, action plan.NodeAction, wave, waves int) {
	row := &NodeProgress{Name: node, Pool: pool, Action: action, Phase: PhaseWaiting, Wave: wave, Waves: waves, Since: time.Now(), Estimate: action.Takes(p.nodeTimes[pool])}
	p.rows, p.byName[node] = append(p.rows, row), row
}

// join adds rows for nodes that have joined a pool.
func (p *progress) join(j *journal.Journal, state *kube.State, pool string, nodes []string) {
	if p.byName == nil {
		return // no rollout is being shown
	}
	model, to := mco.NewModel(state), kube.MachineConfigs.Get(state, j.Pools[pool].Approved.Rendered)
	for _, name := range nodes {
		if node := kube.Nodes.Get(state, name); node != nil && p.byName[name] == nil {
			step := model.Step(node, kube.MachineConfigs.Get(state, mco.CurrentConfig(node)), to)
			p.add(name, pool, model.WithImage(step, node, mco.ImagesOf(state).Current(node).Image, j.Pools[pool].Approved.Image).Action, p.waves[pool]+1, p.waves[pool]+1)
		}
	}
}

// follow brings the rows up to date, and tells of each that has changed and of each wave that has begun.
func (p *progress) follow(j *journal.Journal, state *kube.State) {
	var changed []*NodeProgress
	started, busy := map[string][]string{}, sets.New[string]()
	p.rows = slices.DeleteFunc(p.rows, func(row *NodeProgress) bool {
		record, known := j.Nodes[row.Name]
		return row.Phase != PhaseDone && (!known || record.Left)
	})
	for _, row := range p.rows {
		if row.Phase == PhaseDone {
			continue
		}
		entry, record := j.Pools[row.Pool], j.Nodes[row.Name]
		if entry.State != journal.Rolling || record.Sent != driver.TargetOf(entry.Approved) || record.Gate == journal.NotMoved {
			continue
		}
		if row.Phase == PhaseWaiting {
			row.Started, started[row.Pool] = time.Now(), append(started[row.Pool], row.Name)
		} else if record.Gate.Unchecked() {
			busy.Insert(row.Pool)
		}
		phase := PhaseDone
		if node := kube.Nodes.Get(state, row.Name); record.Gate.Unchecked() && node == nil {
			phase = PhaseUpdating
		} else if record.Gate.Unchecked() {
			phase = phaseOf(node)
		}
		if phase != row.Phase {
			row.Phase, row.Since, changed = phase, time.Now(), append(changed, row)
			p.log.nodeMoved(*row, entry.Approved.Rendered, kube.Nodes.Get(state, row.Name))
		}
	}
	for pool, nodes := range started {
		if !busy.Has(pool) {
			p.waves[pool]++
		}
		for _, name := range nodes {
			p.byName[name].Wave, p.byName[name].Waves = p.waves[pool], max(p.byName[name].Waves, p.waves[pool])
		}
	}
	p.recordDurations(changed)
	p.emit(changed)
	for _, pool := range lists.Keys(started) {
		if row := p.byName[started[pool][0]]; !busy.Has(pool) {
			p.report.emit(Event{
				Kind: EventWave, Pool: pool, Remaining: p.remaining(),
				Message: fmt.Sprintf("Pool %s, wave %d of %d: %s", pool, row.Wave, row.Waves, words.List(slices.Sorted(slices.Values(started[pool])))),
			})
		}
	}
}

// recordDurations records how long finished nodes took. That is a better estimate for the other nodes than --node-time.
func (p *progress) recordDurations(changed []*NodeProgress) {
	type sort struct {
		pool   string
		action plan.NodeAction
	}
	took := map[sort]time.Duration{}
	for _, row := range changed {
		if row.Phase == PhaseDone && row.Action != plan.Unchanged {
			p.updated, took[sort{row.Pool, row.Action}] = append(p.updated, *row), row.Since.Sub(row.Started)
		}
	}
	if len(took) == 0 {
		return
	}
	for _, row := range p.rows {
		if time, known := took[sort{row.Pool, row.Action}]; known && row.Phase == PhaseWaiting {
			row.Estimate = time
		}
	}
}

func (p *progress) emit(rows []*NodeProgress) {
	if len(rows) == 0 {
		return
	}
	remaining := p.remaining()
	for _, row := range rows {
		message := fmt.Sprintf("%s (%s, wave %d of %d): %s", row.Name, row.Pool, row.Wave, row.Waves, row.Phase)
		switch row.Phase {
		case PhaseWaiting:
			message += " for its turn: " + string(row.Action)
		case PhaseDone:
			message += " after " + row.Since.Sub(row.Started).Round(time.Second).String()
		}
		p.report.emit(Event{Kind: EventNode, Pool: row.Pool, Node: new(*row), Remaining: remaining, Message: message})
	}
}

// fail shows the nodes that the journal has as failed.
func (p *progress) fail(j *journal.Journal) {
	var failed []*NodeProgress
	for _, row := range p.rows {
		if j.Nodes[row.Name].Gate == journal.Failed && row.Phase != PhaseWaiting {
			row.Phase, row.Since, failed = PhaseFailed, time.Now(), append(failed, row)
			p.log.nodeFailed(row.Name)
		}
	}
	p.emit(failed)
}

// wave returns the number of a pool's present wave in this run.
func (p *progress) wave(pool string) int { return max(p.waves[pool], 1) }

func phaseOf(node *corev1.Node) Phase {
	switch {
	case mco.Done(node):
		return PhaseChecking
	case !kube.KubeletReady(node):
		return PhaseRebooting
	case draining(node):
		return PhaseDraining
	}
	return PhaseUpdating
}
