package driver_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolform/poolform/executor/internal/driver"
	"github.com/poolform/poolform/internal/journal"
)

var histories = flag.Uint64("histories", 2000, "how many seeded histories each property test plays")

// world plays one random history: runs of poolform, the operator, crashes and other actors, in any order.
// It judges by what happens to the nodes and by what the gate command really said, never by the journal.
type world struct {
	t       *testing.T
	seed    uint64
	random  *rand.Rand
	cluster *cluster
	stored  *journal.Journal
	process *process // nil while poolform does not run
	log     []string
	counts  map[string]int

	// policyWorks is set if the runs may use the admission policy, and gatesPass once nothing goes wrong any more.
	policyWorks, gatesPass bool
	// unchecked has the nodes that have moved and that no gate command has passed since. Failed has those that one has failed.
	unchecked, failed map[*node]bool
	// moves counts each node's updates since its pool was last written to, and moved has those that had one in this rollout.
	moves map[*node]int
	moved map[*node]bool
	// gatedPools has the pools whose rollout has a gate command, and lost those that have lost a node that nobody has allowed.
	gatedPools, lost map[string]bool
	// excused has the pools in which nothing can hold nodes back any more: an admin has overridden poolform, or a best-effort gate has failed open.
	excused map[string]bool
	// handedBack has the pools that were unpaused for good, until a later run has them paused again.
	handedBack map[string]bool
	// unreported has the nodes that slipped through a best-effort gate, until a run says so.
	unreported map[string]int
}

func newWorld(t *testing.T, seed uint64, policyWorks bool, counts map[string]int) *world {
	random := rand.New(rand.NewPCG(seed, 11))
	return &world{
		t: t, seed: seed, random: random, cluster: newCluster(random), stored: journal.New(), counts: counts, policyWorks: policyWorks,
		unchecked: map[*node]bool{}, failed: map[*node]bool{}, moves: map[*node]int{}, moved: map[*node]bool{},
		gatedPools: map[string]bool{}, lost: map[string]bool{}, excused: map[string]bool{}, handedBack: map[string]bool{}, unreported: map[string]int{},
	}
}

func (w *world) logf(format string, values ...any) {
	w.log = append(w.log, fmt.Sprintf(format, values...))
}

func (w *world) fail(format string, values ...any) {
	w.t.Helper()
	w.t.Fatalf("seed %d: %s\n%s", w.seed, fmt.Sprintf(format, values...), strings.Join(w.log[max(0, len(w.log)-40):], "\n"))
}

func (w *world) chance(in int) bool { return w.random.IntN(in) == 0 }

func pick[T any](w *world, items ...T) T { return items[w.random.IntN(len(items))] }

// next is driver.Next, now and then with a check that it is pure.
func (w *world) next(j *journal.Journal, c *driver.Cluster, run *driver.Run) driver.Step {
	if !w.chance(200) {
		return driver.Next(j, c, run)
	}
	before := copyOf(j)
	step := driver.Next(j, c, run)
	if again := driver.Next(j, c, run); fmt.Sprint(step) != fmt.Sprint(again) || !reflect.DeepEqual(before, copyOf(j)) {
		w.fail("Next gave %+v and then %+v, or changed the journal", step, again)
	}
	return step
}

// began notes what a command that goes ahead means for the properties.
func (w *world) began(c command, found *journal.Journal, resumes []string) {
	for _, pool := range w.cluster.pools {
		entry, paused := found.Pools[pool.name]
		switch resumed := slices.Contains(resumes, pool.name); {
		case !paused: // a new rollout
			w.gatedPools[pool.name], w.lost[pool.name] = c.gated && c.kind != hold, false
			for _, n := range w.cluster.members(pool) {
				w.forgetGates(n)
			}
		case !resumed || c.kind == hold:
		case c.kind == rollback || c.dropGates || entry.Operation == journal.RollingBack:
			w.gatedPools[pool.name] = false
			fallthrough
		default:
			w.lost[pool.name] = w.lost[pool.name] && !c.allowLost && c.kind != rollback
		}
	}
}

func (w *world) forgetGates(n *node) {
	delete(w.unchecked, n)
	delete(w.failed, n)
	delete(w.moved, n)
	delete(w.moves, n)
}

// sent checks the properties whenever the operator sends a node to a config.
func (w *world) sent(pool *pool, n *node) {
	w.logf("  the operator sends %s to %s", n.name, n.desired)
	w.counts["nodes moved"]++
	fresh := !w.moved[n]
	w.unchecked[n], w.moved[n] = true, true
	if strings.HasSuffix(n.desired, stranger) {
		delete(w.moves, n) // the way back from a stranger's config is another update
	}
	entry, working := w.stored.Pools[pool.name]
	if beforeAnyWrite := entry.Approved == nil && strings.Contains(n.desired, old); !working || beforeAnyWrite || entry.State == journal.Done || w.handedBack[pool.name] || w.excused[pool.name] {
		return
	}
	w.moves[n]++
	unchecked := slices.DeleteFunc(w.cluster.members(pool), func(n *node) bool { return !w.unchecked[n] })
	switch {
	case strings.HasSuffix(n.desired, half) || strings.HasSuffix(n.desired, stranger) && w.policyWorks:
		w.fail("%s was sent to a config that nobody verified", n.name)
	case strings.HasSuffix(n.desired, stranger):
		w.excused[pool.name] = true
	case w.moves[n] > 1:
		w.fail("%s reboots twice", n.name)
	case w.process != nil && w.process.kind == forget && !w.process.recovering && n.label == "":
		w.fail("a forget has moved %s", n.name)
	case !fresh:
	case w.lost[pool.name] && !slices.Contains(w.stored.Pools[pool.name].Wave, n.name) && w.policyWorks:
		w.fail("%s moves although its pool has lost a node", n.name)
	case w.gatedPools[pool.name] && slices.ContainsFunc(unchecked, func(n *node) bool { return w.failed[n] }):
		w.fail("%s moves past a failed gate", n.name)
	case w.gatedPools[pool.name] && len(unchecked) > pool.maxUnavailable && (w.policyWorks || w.process != nil && w.process.opened[pool.name]):
		w.fail("%s moves before the last wave has passed its gate", n.name)
	case w.stored.Nodes[n.name].Sent == "": // one that joins and moves unwatched looks like one that joined with the new config
	case w.gatedPools[pool.name] && len(unchecked) > pool.maxUnavailable:
		w.unreported[pool.name]++
	}
}

func (w *world) noted(record driver.Record) {
	for _, note := range record.Notes {
		if note.Kind != driver.Ungated {
			continue
		}
		w.counts["ungated nodes reported"]++
		if delete(w.unreported, record.Pool); w.policyWorks && !w.excused[record.Pool] {
			w.fail("%v are reported as ungated, though the policy held", note.Nodes)
		}
	}
	for name, entry := range record.Nodes {
		// Nobody can tell whether a node that is gone had moved, so counting it as lost stands for the report.
		if entry.Gate == journal.Pending && !slices.ContainsFunc(w.cluster.nodes, func(n *node) bool { return n.name == name }) {
			delete(w.unreported, record.Pool)
		}
	}
	if errors.Is(record.Failure, driver.ErrNodeLost) {
		w.counts["stops for a lost node"]++
	}
}

// checkSafe checks what a run that has wound down leaves behind.
func (w *world) checkSafe(j *journal.Journal) {
	if w.cluster.policy != nil || slices.ContainsFunc(w.cluster.nodes, func(n *node) bool { return n.label != "" }) {
		w.fail("a run that has stopped leaves the policy or a label behind")
	}
	for _, pool := range w.cluster.pools {
		waiting := slices.ContainsFunc(w.cluster.members(pool), func(n *node) bool { return n.desired != pool.rendered })
		if entry, known := j.Pools[pool.name]; known && entry.State != journal.Done && entry.State != journal.Held && waiting && !pool.paused {
			w.fail("a run that has stopped leaves pool %s open", pool.name)
		}
		if w.unreported[pool.name] > 0 && !w.excused[pool.name] {
			w.fail("nobody has reported the nodes that moved ungated in pool %s", pool.name)
		}
	}
}

// operate takes one step of the operator, a node or a gate command.
func (w *world) operate() {
	pool, p := pick(w, w.cluster.pools...), w.process
	switch w.random.IntN(5) {
	case 0:
		pool.rendered = pool.wanted()
	case 1, 2:
		// The controller waits 5 s before each sync, in which a poolform that runs can pause the pool.
		reacting := !w.policyWorks && p != nil && !pool.paused && len(pool.syncing) == 0 && (len(p.parts) > 0 || isPause(driver.Next(p.journal, p.observe(), p.run)))
		if reacting {
			return
		}
		if n := w.cluster.sync(pool); n != nil {
			w.sent(pool, n)
		}
	case 3:
		if updating := slices.DeleteFunc(w.cluster.members(pool), (*node).done); len(updating) > 0 {
			pick(w, updating...).update()
		}
	case 4:
		if p != nil && p.gates[pool.name] != nil {
			w.endGate(p, pool.name)
		}
	}
}

func isPause(step driver.Step) bool {
	switch step.(type) {
	case driver.Pause, driver.Stop:
		return true
	}
	return false
}

func (w *world) endGate(p *process, pool string) {
	var err error
	if !w.gatesPass && w.chance(3) {
		err = errors.New("the gate command failed")
		w.counts["failed gates"]++
	}
	w.logf("  the gate of %v says %v", p.gates[pool], err)
	for _, n := range w.cluster.nodes {
		if slices.Contains(p.gates[pool], n.name) {
			if !n.done() {
				w.fail("the gate command ran before %s was back", n.name)
			}
			w.unchecked[n], w.failed[n] = err != nil, err != nil
		}
	}
	p.run.GateEnded(pool, err)
	delete(p.gates, pool)
}

// disturb has something else happen.
func (w *world) disturb() {
	pool, n := pick(w, w.cluster.pools...), pick(w, w.cluster.nodes...)
	if down := slices.DeleteFunc(slices.Clone(w.cluster.nodes), func(n *node) bool { return !n.down }); len(down) > 0 {
		n = pick(w, down...)
	}
	switch what := pick(w, "delete", "crash", "crash", "crash", "interrupt", "window", "cordon", "join", "delete", "stranger", "override", "sriov"); {
	case what == "crash" && w.process != nil:
		if len(w.process.opened) > 0 {
			w.counts["crashes while a pool was open"]++
		}
		w.logf("crash")
		w.process = nil
	case what == "interrupt" && w.process != nil:
		w.process.stop(errors.New("interrupted"))
	case what == "window" && w.process != nil:
		w.process.windowClosed = true
	case what == "cordon":
		n.cordoned = !n.cordoned
	case what == "join":
		w.logf("  %s joins", w.cluster.join(pool, "rendered-"+pool.name+"-"+old).name)
	case what == "delete" && n.down && len(w.cluster.nodes) > 1:
		w.logf("  %s is deleted", n.name)
		w.cluster.nodes, w.lost[n.pool] = slices.DeleteFunc(w.cluster.nodes, func(other *node) bool { return other == n }), true
	case what == "stranger" && pool.paused || what == "stranger" && pool.foreign || what == "stranger" && slices.Contains(w.cluster.policy, pool.name):
		w.logf("  a stranger's config comes to, or leaves, pool %s", pool.name)
		pool.foreign = !pool.foreign
		pool.revision++
	case what == "override" && w.chance(3):
		w.logf("  an admin unpauses pool %s and removes the policy", pool.name)
		pool.setPause(false, pool.mark, pool.reservedFor)
		w.excused[pool.name] = true
		for _, name := range w.cluster.policy {
			w.excused[name] = true
		}
		w.cluster.policy = nil
	case what == "sriov" && (pool.sriov || pool.content == old && pool.rendered == pool.wanted() && len(w.moved) == 0):
		w.toggleSRIOV(pool)
	}
}

func (w *world) toggleSRIOV(pool *pool) {
	pool.sriov = !pool.sriov
	w.logf("  SR-IOV's pause on pool %s: %t", pool.name, pool.sriov)
	if entry, known := w.stored.Pools[pool.name]; known && !pool.sriov && (entry.State != journal.Pausing || pool.content != old || pool.foreign || w.process == nil) {
		w.excused[pool.name] = true // it unpauses the pool, whoever else has paused it
	}
	pool.setPause(pool.sriov, pool.mark, pool.reservedFor)
}

func (w *world) randomCommand() command {
	return command{
		kind:  pick(w, apply, apply, apply, apply, hold, unrelated, forget, release, release, rollback),
		gated: !w.chance(4), dropGates: w.chance(10), allowLost: w.chance(3), parallel: w.chance(3), usePolicy: w.policyWorks,
		soak: pick(w, 0, 0, 3*time.Second),
	}
}

// play runs a random history, and then demands that the work can be ended.
func (w *world) play() {
	calm := pick(w, 15, 60, 300)
	for range 500 {
		switch {
		case w.chance(calm):
			w.disturb()
		case w.process == nil && w.chance(10):
			w.start(w.randomCommand())
		case w.process != nil && w.chance(2):
			w.process.advance()
		default:
			w.operate()
		}
	}
	w.heal()
	last := command{gated: true, soak: time.Second, allowLost: true, parallel: w.chance(2), usePolicy: w.policyWorks}
	marked := func(p *pool) bool { return p.paused && p.mark != "" }
	for runs, steps := 0, 0; w.process != nil || !w.stored.Empty() || slices.ContainsFunc(w.cluster.pools, marked); steps++ {
		switch {
		case runs > 4 || steps > 50_000:
			w.fail("the work does not end: %+v", w.stored.Progress)
		case w.process == nil:
			w.heal()
			last.kind = pick(w, release, rollback)
			if len(w.stored.Applies) == 0 {
				last.kind = release
			} else if halfWritten := len(w.stored.Unverified()) > 0 || w.stored.Undo != nil; halfWritten && last.kind == release {
				last.kind = apply
			}
			runs++
			w.start(last)
		case w.chance(2):
			w.process.advance()
		default:
			w.operate()
		}
	}
	w.checkSafe(w.stored)
	for _, pool := range w.cluster.pools {
		if pool.paused {
			w.fail("pool %s is left paused", pool.name)
		}
	}
}

func (w *world) heal() {
	w.gatesPass = true
	for _, n := range w.cluster.nodes {
		n.cordoned = false
	}
	for _, pool := range w.cluster.pools {
		if pool.foreign {
			pool.foreign = false
			pool.revision++
		}
		if pool.rendered = pool.wanted(); pool.sriov {
			w.toggleSRIOV(pool)
		}
	}
}

// playAll plays many histories, and demands that they reached the situations that matter.
func playAll(t *testing.T, policyWorks bool, situations ...string) {
	counts, seeds := map[string]int{}, *histories
	if testing.Short() {
		seeds, situations = seeds/10, nil // too few to reach each situation often
	}
	for seed := range seeds {
		newWorld(t, seed, policyWorks, counts).play()
	}
	for _, situation := range situations {
		if counts[situation] < 20 {
			t.Errorf("only %d %s in %d histories", counts[situation], situation, *histories)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%s: %d", name, counts[name])
	}
}

func TestWithThePolicyNoNodeMovesPastAFailedGateOrRebootsTwiceAndEveryRunCanEnd(t *testing.T) {
	t.Parallel()
	playAll(t, true, "failed gates", "crashes while a pool was open", "stops for a lost node")
}

func TestWithoutThePolicyOnlyACrashLetsANodeThroughAndThatIsReported(t *testing.T) {
	t.Parallel()
	playAll(t, false, "failed gates", "crashes while a pool was open", "ungated nodes reported")
}
